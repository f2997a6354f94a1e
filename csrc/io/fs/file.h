/* An open file. A disk is always "ready" and blocks all the same, so jobs do the work: on the ring
 * if the file is local, and else on the blocking pool.
 *
 * Invariants:
 * - The stream has one `job` at a time, which an operation with the turn starts or collects. Reads
 *   at an offset are the exception: they need the turn only to begin, and count as `users`.
 * - While a read's `job` is set, the block and its bounds are the job's. A change owns its bytes,
 *   so one that is withdrawn can stay in its queue.
 * - A read's job belongs to the stream, not to the read that started it, so a read that is dropped
 *   loses nothing: the next one collects the block.
 * - The fd's position is ahead of the user's by the block's and the stream's unread bytes. In a
 *   file that is open both ways, every operation has both directions, and a change seeks back over
 *   those.
 * - A job has a reference, so the fd and the block last for the kernel if the stream is closed
 *   meanwhile. A file that was written becomes a closing, which the end of the program waits for.
 */
#ifndef WK_IO_FS_FILE_H
#define WK_IO_FS_FILE_H

#include "io/fs/fs.h"
#include "io/stream/stream.h"
#include "runtime/closing.h"

enum { WK__FILE_BLOCK = 65536 };

typedef struct wk__file {
    wk__closing closing;
    wk__refs refs;
    wk_handle *handle; /* borrowed from the stream, and then from the list of closings */
    int fd;
    uint32_t directions;
    bool appends;
    bool is_local;
    bool is_remote; /* a regular file that is not known to be local */
    wk_future job;
    bool job_writes;
    WK__ATOMIC(uint32_t) users; /* jobs that may be using the fd, though their future is gone */
    bool has_asked;             /* the read's job has made its request */
    size_t start;               /* of the block's unread bytes */
    size_t end;
    char block[]; /* WK__FILE_BLOCK bytes, if it can be read */
} wk__file;

/* What a job is to change: a write, a sync, or with `truncates` the size, to the call's offset. */
typedef struct wk__file_change {
    wk__syscall syscall; /* all but the fd and the buffer */
    bool truncates;
    wk_value data;
} wk__file_change;

/* No wake would follow an EAGAIN of the file's own. */
static inline wk_status wk__file_final(wk_status status) {
    return status == WK_E_AGAIN ? WK_E_BUSY : status;
}

/* True if the stream's `layer` is a file. */
bool wk__stream_is_file(wk_stream *stream);

void wk__file_release(wk__file *file);

/* As wk__offload_steps, where the file is fit for that. */
wk_future wk__file_offload(wk__file *file, wk__work work, void *data, void (*drop)(void *data));

/* The rest is for an attempt. */

/* Collects the job, if there is one. */
wk_status wk__file_finish_job(wk__file *file, wk_context *cx);

/* These two need no job to be set, and both directions if the file can be read. */

/* Takes the change's data. Its outcome is the job's. */
wk_status wk__file_start_change(wk_stream *stream, wk__file_change change);

/* As lseek, from the user's position. What was read ahead is given up. */
wk_status wk__file_move(wk_stream *stream, int whence, int64_t offset, int64_t *position);

#endif
