/* The blocking half of a watcher. It turns the kernel's notices into changes, and keeps every
 * directory of the tree watched. Counted; one thread at a time uses it. */
#ifndef WK_IO_FS_TRACKER_H
#define WK_IO_FS_TRACKER_H

#include "io/offload.h"

typedef struct wk__tracker wk__tracker;

/* Copies `path`. NULL for lack of memory. */
wk__tracker *wk__tracker_new(const char *path, bool is_recursive);

/* These take a wk__tracker. Any thread. */
void *wk__tracker_retain(void *tracker);
void wk__tracker_release(void *tracker);

/* Blocks. Begins to watch, and stores an fd that is readable while notices wait, which the caller
 * owns; or a failure in `error`. */
wk_status wk__tracker_start(wk__tracker *self, wk__call *call, int *fd, wk_value *error);

/* A wk__work that takes in some notices. */
wk_status wk__tracker_update(wk__call *call, void *tracker, wk_value *out);

/* True if an update is due though no notice may be waiting. */
bool wk__tracker_is_behind(const wk__tracker *self);

/* As wk_fs_watcher_next, or WK_E_EMPTY. */
wk_status wk__tracker_take(wk__tracker *self, wk_value *out);

#endif
