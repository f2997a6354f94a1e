/* The directories that a notifier watches: a tree of names, with an index by the notifier's ids.
 *
 * A directory knows only its own name, so renaming one takes all below it along. */
#ifndef WK_IO_FS_DIRECTORIES_H
#define WK_IO_FS_DIRECTORIES_H

#include "base/buffer.h"
#include "base/list.h"

typedef struct wk__directory {
    int id;
    char *name;                   /* NULL for the root */
    struct wk__directory *parent; /* likewise */
    wk__link children;
    wk__link in_parent;
    struct wk__directory *next_in_bucket;

    /* For whoever scans them. */
    uint64_t last_scan;
    wk__link in_scan;
} wk__directory;

/* Zeroed, it is empty. */
typedef struct wk__directories {
    wk__directory **buckets;
    size_t capacity; /* 0 or a power of two */
    size_t count;
} wk__directories;

wk__directory *wk__directories_find(const wk__directories *all, int id);

/* Adds a directory that has no place yet. NULL for lack of memory. */
wk__directory *wk__directories_add(wk__directories *all, int id);

/* Gives it a place, or another one. Fails with WK_E_LOOP if that is below itself. */
wk_status wk__directory_move(wk__directory *directory, wk__directory *parent, const char *name);

/* The directory after `directory` in a walk of the whole tree, parents first; or NULL. */
wk__directory *wk__directory_next(wk__directory *directory, bool skips_children);

/* Frees a directory and all below it, and removes them from the `notifier` unless that is -1. */
void wk__directories_remove(wk__directories *all, wk__directory *top, int notifier);

/* Appends a path and its final zero: `root`, the way down to `directory`, and `name` if not empty.
 */
wk_status wk__directory_path(const wk__directory *directory, const char *root, const char *name,
                             wk__buffer *out);

#endif
