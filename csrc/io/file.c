/* The transport of an open file. A disk is always "ready" and blocks all the same, so one job at a
 * time moves a block between the file and the stream, on the blocking pool.
 *
 * Invariants:
 * - While `job` is set, the block and its bounds are the job's.
 * - The job belongs to the stream, not to the read that started it, so a read that is dropped loses
 *   nothing: the next one collects the block.
 * - The job has a reference, so the fd stays open for it if the stream is closed meanwhile. */
#include "io/file.h"

#include "base/alloc.h"
#include "io/stream.h"

#include <unistd.h>
#include <wakeful/blocking.h>

enum { BLOCK_SIZE = 65536 };

typedef struct open_file {
    wk__refs refs;
    int fd;
    bool writable;
    wk_future job;
    size_t start;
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
    if (file->writable) {
        return wk__write_fully(file->fd, file->block, file->end);
    }
    ssize_t count = read(file->fd, file->block, BLOCK_SIZE);
    file->start = 0;
    file->end = count > 0 ? (size_t)count : 0;
    return count < 0 ? wk__errno_status() : WK_OK;
}

static void start_job(wk_stream *stream) {
    open_file *file = stream->layer;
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

static wk_status read_file(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                           size_t *count) {
    open_file *file = stream->layer;
    if (file->writable) {
        return WK_E_BADF;
    }
    if (!file->job.vtable && file->start == file->end) {
        start_job(stream);
    }
    wk_status status = finish_job(file, cx);
    if (status == WK_OK) {
        *count = file->end - file->start < capacity ? file->end - file->start : capacity;
        memcpy(buffer, file->block + file->start, *count);
        file->start += *count;
    }
    return status;
}

static wk_status flush_file(wk_stream *stream, wk_context *cx) {
    open_file *file = stream->layer;
    return file->writable ? finish_job(file, cx) : WK_OK;
}

static wk_status write_file(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                            size_t *count) {
    open_file *file = stream->layer;
    wk_status status = file->writable ? finish_job(file, cx) : WK_E_BADF;
    if (status == WK_OK) {
        *count = file->end = length < BLOCK_SIZE ? length : BLOCK_SIZE;
        memcpy(file->block, data, *count);
        start_job(stream);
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

wk_status wk__file_stream(wk_handle *handle, int fd, bool writable, wk_stream **out) {
    open_file *file = wk__new(open_file);
    if (!file) {
        close(fd);
        return WK_E_NO_MEMORY;
    }
    file->refs = 1;
    file->fd = fd;
    file->writable = writable;
    wk_status status = wk__stream_new(handle, &file_transport, out);
    if (status != WK_OK) {
        release_file(file);
        return status;
    }
    (*out)->layer = file;
    (*out)->resource.fd = fd;
    return WK_OK;
}
