/* The transport of an open file. A disk is always "ready" and blocks all the same, so one job at a
 * time moves a block between the file and the stream, on the blocking pool.
 *
 * Invariants:
 * - While `job` is set, the block and its bounds are the job's.
 * - The job belongs to the stream, not to the read that started it, so a read that is dropped loses
 *   nothing: the next one collects the block.
 * - The fd's position is ahead of the user's by the block's and the stream's unread bytes. In a
 *   file that is open both ways, every operation has both directions, and a write gives those back.
 * - The job has a reference, so the fd stays open for it if the stream is closed meanwhile. */
#include "io/file.h"

#include "base/alloc.h"
#include "io/stream.h"

#include <unistd.h>
#include <wakeful/blocking.h>
#include <wakeful/fs.h>

enum { BLOCK_SIZE = 65536 };

typedef struct open_file {
    wk__refs refs;
    int fd;
    uint32_t directions;
    wk_future job;
    size_t outgoing; /* bytes that the job writes; 0 if it reads */
    size_t start;    /* of the block's unread bytes */
    size_t end;
    char block[BLOCK_SIZE];
} open_file;

static void release_file(void *data) {
    open_file *file = data;
    if (wk__refs_release(&file->refs)) {
        close(file->fd);
        wk__delete(file);
    }
}

/* The pool's threads block every signal, so no call here is interrupted. */
wk_status wk__write_fully(int fd, const char *bytes, size_t length) {
    while (length > 0) {
        ssize_t count = write(fd, bytes, length);
        if (count < 0) {
            return wk__errno_status();
        }
        bytes += count;
        length -= (size_t)count;
    }
    return WK_OK;
}

static wk_status move_block(void *data, wk_value *out) {
    (void)out;
    open_file *file = data;
    if (file->outgoing > 0) {
        return wk__write_fully(file->fd, file->block, file->outgoing);
    }
    ssize_t count = read(file->fd, file->block, BLOCK_SIZE);
    file->start = 0;
    file->end = count > 0 ? (size_t)count : 0;
    return count < 0 ? wk__errno_status() : WK_OK;
}

static void start_job(wk_stream *stream, size_t outgoing) {
    open_file *file = stream->layer;
    file->outgoing = outgoing;
    wk__refs_retain(&file->refs);
    file->job = wk_spawn_blocking(stream->resource.handle, move_block, file, release_file);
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
    return status == WK_E_AGAIN ? WK_E_BUSY : status; /* no wake would follow this one */
}

static wk_status flush_file(wk_stream *stream, wk_context *cx) {
    open_file *file = stream->layer;
    return file->directions & WK_WRITABLE && file->outgoing > 0 ? finish_job(file, cx) : WK_OK;
}

static wk_status read_file(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                           size_t *count) {
    open_file *file = stream->layer;
    wk_status status = file->directions & WK_READABLE ? flush_file(stream, cx) : WK_E_BADF;
    if (status != WK_OK) {
        return status;
    }
    if (!file->job.vtable && file->start == file->end) {
        start_job(stream, 0);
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
        memcpy(file->block, data, *count);
        start_job(stream, *count);
    }
    return status;
}

static void close_file(wk_stream *stream) {
    open_file *file = stream->layer;
    wk_future_drop(&file->job);
    release_file(file);
}

static const wk__transport file_transport = {
    .read = read_file,
    .write = write_file,
    .flush = flush_file,
    .close = close_file,
};

wk_status wk__file_stream(wk_handle *handle, int fd, uint32_t directions, wk_stream **out) {
    open_file *file = wk__new(open_file);
    if (!file) {
        close(fd);
        return WK_E_NO_MEMORY;
    }
    file->refs = 1;
    file->fd = fd;
    file->directions = directions;
    wk_status status = wk__stream_new(handle, &file_transport, out);
    if (status != WK_OK) {
        release_file(file);
        return status;
    }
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
    wk_future future;
    seeking *self = wk__operation_new(&seek_type, stream, &future);
    if (self) {
        self->whence = whences[origin];
        self->offset = offset;
    }
    return future;
}
