/* The transport of an open file. A disk is always "ready" and blocks all the same, so one job at a
 * time moves a block between the file and the stream, on the blocking pool.
 *
 * Invariants:
 * - While a read's `job` is set, the block and its bounds are the job's. A write's job has a copy
 * of its bytes, so one that is withdrawn can stay in the pool's queue.
 * - A read's job belongs to the stream, not to the read that started it, so a read that is dropped
 *   loses nothing: the next one collects the block.
 * - The fd's position is ahead of the user's by the block's and the stream's unread bytes. In a
 *   file that is open both ways, every operation has both directions, and a write seeks back over
 * those.
 * - A job has a reference, so the fd stays open for it if the stream is closed meanwhile. If it
 *   writes, the file becomes a closing, which the end of the program waits for. */
#include "base/alloc.h"
#include "io/fs/fs.h"
#include "io/stream/stream.h"
#include "runtime/closing.h"

#include <errno.h>
#include <unistd.h>

enum { BLOCK_SIZE = 65536 };

typedef struct open_file {
    wk__closing closing;
    wk__refs refs;
    wk_handle *handle; /* borrowed from the stream, and then from the list of closings */
    int fd;
    uint32_t directions;
    wk_future job;
    bool job_writes;
    WK__ATOMIC(uint32_t) writers; /* jobs that may be using the fd, though their future is gone */
    size_t start;                 /* of the block's unread bytes */
    size_t end;
    char block[BLOCK_SIZE];
} open_file;

typedef struct outgoing {
    open_file *file;
    size_t length;
    char bytes[];
} outgoing;

/* A network file system may report a failed write only here. EINTR leaves the fd closed too. */
static wk_status close_fd(open_file *file) {
    int fd = file->fd;
    file->fd = -1;
    return fd < 0 || close(fd) == 0 || errno == EINTR ? WK_OK : wk__errno_status();
}

static void release_file(void *data) {
    open_file *file = data;
    if (wk__refs_release(&file->refs)) {
        (void)close_fd(file);
        wk__delete(file);
    }
}

/* The pool's threads block every signal, so no call in these two is interrupted. */

static wk_status read_block(void *data, wk_value *out) {
    (void)out;
    open_file *file = data;
    ssize_t count = read(file->fd, file->block, BLOCK_SIZE);
    file->start = 0;
    file->end = count > 0 ? (size_t)count : 0;
    return count < 0 ? wk__errno_status() : WK_OK;
}

static wk_status write_block(wk__call *call, void *data, wk_value *out) {
    (void)out;
    const outgoing *self = data;
    wk__fetch_add(&self->file->writers, 1);
    wk_status status = wk__call_commit(call);
    for (size_t done = 0; status == WK_OK && done < self->length;) {
        ssize_t count = write(self->file->fd, self->bytes + done, self->length - done);
        status = count < 0 ? wk__errno_status() : WK_OK;
        done += (size_t)count;
    }
    wk__fetch_sub(&self->file->writers, 1);
    return status;
}

static void drop_outgoing(void *data) {
    outgoing *self = data;
    release_file(self->file);
    wk_free(self, sizeof *self + self->length);
}

/* No wake would follow an EAGAIN of the file's own. */
static wk_status as_final(wk_status status) {
    return status == WK_E_AGAIN ? WK_E_BUSY : status;
}

static wk_status finish_job(open_file *file, wk_context *cx) {
    if (!file->job.vtable) {
        return WK_OK;
    }
    wk_value result = wk_nil();
    wk_poll outcome = wk_future_poll(file->job, cx, &result);
    if (outcome == WK_PENDING) {
        return WK_E_AGAIN;
    }
    wk_status status = outcome == WK_READY ? WK_OK : wk_error_status(&result);
    wk_value_drop(&result);
    wk_future_drop(&file->job);
    return as_final(status);
}

static wk_status finish_job_without_waker(open_file *file) {
    wk_context nobody = wk_context_new((wk_waker){0});
    return finish_job(file, &nobody);
}

static void start_read(open_file *file) {
    file->job_writes = false;
    wk__refs_retain(&file->refs);
    file->job = wk_spawn_blocking(file->handle, read_block, file, release_file);
}

static wk_status start_write(open_file *file, const void *data, size_t length) {
    outgoing *job = wk_alloc(sizeof *job + length);
    if (!job) {
        return WK_E_NO_MEMORY;
    }
    job->file = file;
    job->length = length;
    memcpy(job->bytes, data, length);
    file->job_writes = true;
    wk__refs_retain(&file->refs);
    file->job = wk__offload(file->handle, write_block, job, drop_outgoing);
    wk_status status = finish_job_without_waker(file); /* the first poll queues it */
    return status == WK_E_AGAIN ? WK_OK : status;
}

static wk_status flush_file(wk_stream *stream, wk_context *cx) {
    open_file *file = stream->layer;
    return file->directions & WK_WRITABLE && file->job_writes ? finish_job(file, cx) : WK_OK;
}

static wk_status read_file(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                           size_t *count) {
    open_file *file = stream->layer;
    wk_status status = file->directions & WK_READABLE ? flush_file(stream, cx) : WK_E_BADF;
    if (status != WK_OK) {
        return status;
    }
    if (!file->job.vtable && file->start == file->end) {
        start_read(file);
    }
    status = finish_job(file, cx);
    if (status == WK_OK) {
        *count = file->end - file->start < capacity ? file->end - file->start : capacity;
        memcpy(buffer, file->block + file->start, *count);
        file->start += *count;
    }
    return status;
}

/* These two need both directions, and no job. */

static size_t count_unread(wk_stream *stream) {
    const open_file *file = stream->layer;
    return file->end - file->start + wk__buffer_length(&stream->input);
}

static wk_status move_position(wk_stream *stream, int whence, int64_t offset, int64_t *position) {
    open_file *file = stream->layer;
    int64_t ahead = whence == SEEK_CUR ? (int64_t)count_unread(stream) : 0;
    if (offset < INT64_MIN + ahead) {
        return WK_E_INVALID;
    }
    *position = lseek(file->fd, (off_t)(offset - ahead), whence);
    if (*position < 0) {
        return wk__errno_status();
    }
    file->start = file->end = 0;
    wk__buffer_clear(&stream->input);
    return WK_OK;
}

static wk_status write_file(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                            size_t *count) {
    open_file *file = stream->layer;
    wk_status status = file->directions & WK_WRITABLE ? finish_job(file, cx) : WK_E_BADF;
    if (status == WK_OK && file->directions & WK_READABLE && count_unread(stream) > 0) {
        int64_t position = 0;
        status = move_position(stream, SEEK_CUR, 0, &position);
    }
    if (status == WK_OK) {
        *count = length < BLOCK_SIZE ? length : BLOCK_SIZE;
        status = start_write(file, data, *count);
    }
    return status;
}

static void stop_file_write(wk_stream *stream, bool is_dropped) {
    open_file *file = stream->layer;
    if (is_dropped) {
        wk_future_drop(&file->job);
    } else if (file->job.vtable) {
        wk_future_cancel(file->job);
    }
}

/* Closes the fd, unless a job still has it: then WK_E_AGAIN. Returns a last write's failure too. */
static wk_status finish_file(open_file *file) {
    wk_status status = finish_job_without_waker(file);
    if (status == WK_E_AGAIN || wk__load(&file->writers) > 0) {
        return WK_E_AGAIN;
    }
    wk_status closed = as_final(close_fd(file));
    return file->job_writes && status != WK_OK && status != WK_E_CANCELLED ? status : closed;
}

static wk__closing_step step_closing(wk__closing *closing) {
    open_file *file = (open_file *)closing;
    wk_status status = finish_file(file);
    if (status != WK_OK && status != WK_E_AGAIN) {
        wk__closings_fail(file->handle, status);
    }
    return status == WK_E_AGAIN ? WK__CLOSING_STALLED : WK__CLOSING_ENDED;
}

static void leave_file(open_file *file) {
    wk_future_drop(&file->job);
    release_file(file);
}

static void release_closing(wk__closing *closing) {
    open_file *file = (open_file *)closing;
    if (!closing->is_delivered && !closing->is_reported) {
        wk__closings_fail(file->handle, WK_E_TIMEOUT);
    }
    leave_file(file);
}

static void close_file(wk_stream *stream) {
    static const wk__closing_type closing_type = {step_closing, NULL, release_closing};
    open_file *file = stream->layer;
    wk_status status = wk__closings_are_forked(file->handle) ? WK_OK : finish_file(file);
    if (status == WK_E_AGAIN && file->job_writes) {
        file->closing.type = &closing_type;
        wk__closings_add(file->handle, &file->closing);
        return;
    }
    if (status != WK_OK && status != WK_E_AGAIN) {
        wk__stream_close_failed(stream, status);
    }
    leave_file(file);
}

static const wk__transport file_transport = {
    .read = read_file,
    .write = write_file,
    .flush = flush_file,
    .close = close_file,
    .stop_write = stop_file_write,
};

wk_status wk__file_stream(int fd, uint32_t directions, wk_stream **out) {
    open_file *file = wk__new(open_file);
    if (!file) {
        close(fd);
        return WK_E_NO_MEMORY;
    }
    file->refs = 1;
    file->fd = fd;
    file->directions = directions;
    wk_status status = wk__stream_new(NULL, &file_transport, out);
    if (status != WK_OK) {
        release_file(file);
        return status;
    }
    file->handle = (*out)->resource.handle;
    (*out)->uses_pool = true;
    (*out)->layer = file;
    (*out)->resource.fd = fd;
    (*out)->resource.forced_directions = directions == (WK_READABLE | WK_WRITABLE) ? directions : 0;
    return WK_OK;
}

typedef struct seeking {
    wk__operation operation;
    int whence;
    int64_t offset;
} seeking;

static wk_status attempt_seek(void *state, wk_context *cx, wk_value *out) {
    seeking *self = state;
    wk_stream *stream = self->operation.resource;
    int64_t position = 0;
    wk_status status = finish_job(stream->layer, cx);
    if (status == WK_OK &&
        (status = move_position(stream, self->whence, self->offset, &position)) == WK_OK) {
        *out = wk_integer(position);
    }
    return status;
}

static const wk__operation_type seek_type = {
    WK__OPERATION_VTABLE("seek"), sizeof(seeking), WK_READABLE | WK_WRITABLE, attempt_seek, NULL,
};

static bool is_file(wk_stream *stream) {
    wk__mutex_lock(&stream->resource.lock);
    bool is_one = stream->transport == &file_transport;
    wk__mutex_unlock(&stream->resource.lock);
    return is_one;
}

wk_future wk_stream_seek(wk_stream *stream, uint32_t origin, int64_t offset) {
    static const int whences[] = {
        [WK_SEEK_START] = SEEK_SET, [WK_SEEK_CURRENT] = SEEK_CUR, [WK_SEEK_END] = SEEK_END};
    if (!stream || origin > WK_SEEK_END) {
        return wk_fail(WK_E_INVALID);
    }
    if (!is_file(stream)) {
        return wk_fail(WK_E_SPIPE);
    }
    return wk__operation_new(&seek_type, stream,
                             &(seeking){.whence = whences[origin], .offset = offset});
}
