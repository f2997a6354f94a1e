/* What the files of the file system share. */
#ifndef WK_IO_FS_FS_H
#define WK_IO_FS_FS_H

#include "base/buffer.h"
#include "io/offload.h"

#include <wakeful/fs.h>

/* Copying more than this would hold up the other tasks, and is worth a trip to the pool. */
enum { WK__LARGEST_RING_READ = 256 * 1024 };

typedef struct wk__fs_request wk__fs_request;
typedef wk_status (*wk__fs_step)(wk__fs_request *self, wk_value *out);

/* A call on a path, copied to the ring or the blocking pool. */
struct wk__fs_request {
    wk__fs_step perform; /* its next step */
    bool blocks;         /* from its first step, so it starts on the pool */
    bool is_cancellable; /* it has no effect, or commits `call` by itself */
    wk__call *call;
    const char *path;
    const char *other_path; /* "" if there is none */
    const char *subject;    /* the one of the two that an error names */
    wk_value data;
    uint32_t how;
    uint32_t permissions;
    uint64_t amount; /* an offset or a limit */
    bool option;     /* follow, parents or recursive */
    size_t size;     /* of this and the two paths, which follow it */

    /* What the steps pass on. The end of the request releases `fd` and `contents`. */
    wk__fs_step after_look_up;
    wk__fs_step use_fd; /* follows the open */
    int fd;
    int pause;
    wk__stat file;
    bool is_local; /* a regular file on a local file system */
    wk__buffer contents;
    size_t written;
    wk_status failure;
};

/* Ends a step: has `syscall` made, and goes on with `next`. */
static inline wk_status wk__fs_then(wk__fs_request *request, wk__syscall syscall,
                                    wk__fs_step next) {
    request->perform = next;
    wk__call_request(request->call, syscall);
    return WK_OK;
}

/* The outcome of that call, in the next step. */
static inline wk_status wk__fs_reply(const wk__fs_request *request) {
    return wk__syscall_status(wk__call_reply(request->call));
}

/* Nothing announces that the other end of a FIFO was opened, so we look again after a pause. This
 * returns the milliseconds of the next one. The first follows one of 0. */
static inline int wk__fs_next_pause(int last) {
    enum { LONGEST = 32 };
    return last == 0 ? 1 : last < LONGEST ? 2 * last : last;
}

/* Ends a step: describes `path` in `file`, or stores the `failure`, and goes on with `next`. */
wk_status wk__fs_look_up(wk__fs_request *self, bool follow, wk__fs_step next, wk_value *out);

/* A first step. Opens `path` as `how` says, and goes on with `use_fd`: on the pool unless the file
 * `is_local`. It commits the call if that has an effect. */
wk_status wk__open_file(wk__fs_request *self, wk_value *out);

/* Takes O_NONBLOCK off the fd that was opened. */
void wk__fs_allow_blocking(const wk__fs_request *self);

/* These are the `use_fd` of wk_fs_open, wk_fs_read and wk_fs_write. */
wk_status wk__make_stream(wk__fs_request *self, wk_value *out);
wk_status wk__read_whole(wk__fs_request *self, wk_value *out);
wk_status wk__write_whole(wk__fs_request *self, wk_value *out);

/* These perform wk_fs_copy and wk_fs_replace, and block. */
wk_status wk__copy_file(wk__fs_request *request, wk_value *out);
wk_status wk__replace_file(wk__fs_request *request, wk_value *out);

/* Removes `path` and all that it holds, and blocks meanwhile. It follows no symbolic link at or
 * below the last name of `path`, and fails with WK_E_INVALID if that name is "." or "..". */
wk_status wk__remove_tree(const char *path);

/* A stream of the current runtime on the file that `request` has opened. Takes its fd. */
wk_status wk__file_stream(wk__fs_request *request, wk_stream **out);

#endif
