/* What the files of the file system share. */
#ifndef WK_IO_FS_FS_H
#define WK_IO_FS_FS_H

#include "io/offload.h"

#include <wakeful/fs.h>

/* A call on a path, copied to the blocking pool. */
typedef struct wk__fs_request {
    wk_status (*perform)(struct wk__fs_request *self, wk_value *out);
    bool is_cancellable; /* `perform` has no effect, or commits `call` by itself */
    wk__call *call;
    const char *path;
    const char *other_path; /* "" if there is none */
    wk_value data;
    uint32_t how;
    uint32_t permissions;
    uint64_t amount; /* an offset or a limit */
    bool option;     /* follow, parents or recursive */
    size_t size;     /* of this and the two paths, which follow it */
} wk__fs_request;

/* These perform wk_fs_open, wk_fs_read and wk_fs_write. Each commits the call if it has an effect.
 */
wk_status wk__open_stream(wk__fs_request *request, wk_value *out);
wk_status wk__read_whole(wk__fs_request *request, wk_value *out);
wk_status wk__write_whole(wk__fs_request *request, wk_value *out);

/* Removes `path` and all that it holds, and blocks meanwhile. It follows no symbolic link at or
 * below the last name of `path`, and fails with WK_E_INVALID if that name is "." or "..". */
wk_status wk__remove_tree(const char *path);

/* A stream of the current runtime that uses `fd`, which it takes, in `directions`, on the pool. */
wk_status wk__file_stream(int fd, uint32_t directions, wk_stream **out);

#endif
