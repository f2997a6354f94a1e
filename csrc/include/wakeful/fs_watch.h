/* Watching a file or a directory for changes, on Linux. Elsewhere wk_fs_watch fails with
 * WK_E_UNSUPPORTED.
 *
 * A watcher is counted, closed and shared between tasks as a stream is. Every function here runs on
 * any thread, and every future is Send. */
#ifndef WAKEFUL_FS_WATCH_H
#define WAKEFUL_FS_WATCH_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* A counted source of changes to a file or a directory. */
typedef struct wk_fs_watcher wk_fs_watcher;

/* What happened to a path. A rename is a removal and a creation. A change may be reported twice. */
enum {
    WK_CHANGE_CREATED,  /* or replaced; all that a new directory holds is reported too */
    WK_CHANGE_MODIFIED, /* its contents or its attributes */
    WK_CHANGE_REMOVED,  /* with all that it held */
    WK_CHANGE_OVERFLOW, /* changes were lost, so look at everything again; the watch goes on */
    WK_CHANGE_UNWATCHED /* changes inside this directory will be missed */
};

/* Flags of wk_fs_watch. */
enum { WK_WATCH_RECURSIVE = 1 }; /* it follows no symbolic link below `path` */

/* Resolves to a watcher that sees every later change: see wk_fs_watcher_take. Copies `path`, which
 * must exist. A file is watched by its name, so also after it was replaced or removed. */
WK_API wk_future wk_fs_watch(wk_handle *handle, const char *path, uint32_t flags);

/* Returns the watcher in `value`, a future's result, which the caller owns, and leaves nil; or NULL
 * if it is none. */
WK_API wk_fs_watcher *wk_fs_watcher_take(wk_value *value);

/* Resolves to the next change, as a list: its path in bytes, which starts with the watched one; a
 * WK_CHANGE_; and for WK_CHANGE_UNWATCHED the wk_status that says why, or else WK_OK. Dropping it
 * loses no change. After the removal of the watched directory, it fails with WK_E_NOENT. */
WK_API wk_future wk_fs_watcher_next(wk_fs_watcher *watcher);

/* Add and release a reference to the watcher. The last release closes it. */
WK_API wk_fs_watcher *wk_fs_watcher_retain(wk_fs_watcher *watcher);
WK_API void wk_fs_watcher_release(wk_fs_watcher *watcher);

/* Stops watching: waiting and later futures fail with WK_E_CLOSED. Release it still. */
WK_API void wk_fs_watcher_close(wk_fs_watcher *watcher);

WK_END_DECLS

#endif
