/* Reading and writing an fd once it is ready.
 *
 * The kernel reports the failure of a connection once, to whichever call comes first, and later
 * reads find a plain end. So the stream keeps the failure, and returns it in place of that end. */
#ifndef WK_IO_STREAM_TRANSPORT_H
#define WK_IO_STREAM_TRANSPORT_H

#include "io/stream/stream.h"

#include <errno.h>
#include <sys/types.h>

/* read() and write(), or their like. They never wait. */
typedef ssize_t (*wk__read_call)(int fd, void *bytes, size_t length);
typedef ssize_t (*wk__write_call)(int fd, const void *bytes, size_t length);

/* Keeps the failure in errno, if it is the end of the connection. */
void wk__transport_note_failure(wk_stream *stream);

/* What a read returns that has found the end: WK_OK, the kept failure, or WK_E_AGAIN with a yield.
 */
wk_status wk__transport_judge_end(wk_stream *stream, wk_context *cx);

/* The `flush` of a pipe or a terminal, where WK__WRITES_BEHIND. */
wk_status wk__transport_flush(wk_stream *stream, wk_context *cx);

/* One write, with no look at readiness. One thread at a time. */
static inline ssize_t wk__transport_send(wk_stream *stream, wk__write_call call, int fd,
                                         const void *data, size_t length) {
    wk__store(&stream->is_sending, true);
    ssize_t result = call(fd, data, length);
    if (result < 0) {
        wk__transport_note_failure(stream);
    } else {
        stream->has_written = true;
    }
    wk__store(&stream->is_sending, false);
    return result;
}

static inline size_t wk__transport_count(wk_stream *stream, uint32_t direction, ssize_t result,
                                         size_t length) {
    if (result > 0 && (size_t)result < length &&
        !stream->resource.is_eager[direction == WK_WRITABLE]) {
        /* The kernel's buffer ran out, so the next call would most likely say EAGAIN. */
        wk_io_clear(stream->resource.io, direction);
    }
    return result > 0 ? (size_t)result : 0;
}

static inline wk_status wk__transport_read(wk_stream *stream, wk_context *cx, wk__read_call call,
                                           void *buffer, size_t capacity, size_t *count) {
    wk__resource *resource = &stream->resource;
    wk_status status;
    while ((status = wk_io_poll(resource->io, WK_READABLE, cx->waker)) == WK_OK) {
        ssize_t result = call(resource->fd, buffer, capacity);
        if (result < 0) {
            wk__transport_note_failure(stream);
        }
        if (!wk__resource_retry(resource, WK_READABLE, result, &status)) {
            stream->has_read = true;
            *count = wk__transport_count(stream, WK_READABLE, result, capacity);
            return result == 0 ? wk__transport_judge_end(stream, cx) : status;
        }
    }
    return status;
}

/* `fd` is the stream's own, or another that is ready when that is. */
static inline wk_status wk__transport_write(wk_stream *stream, wk_context *cx, wk__write_call call,
                                            int fd, const void *data, size_t length,
                                            size_t *count) {
    wk__resource *resource = &stream->resource;
    wk_status status;
    while ((status = wk_io_poll(resource->io, WK_WRITABLE, cx->waker)) == WK_OK) {
        ssize_t result = wk__transport_send(stream, call, fd, data, length);
        if (!wk__resource_retry(resource, WK_WRITABLE, result, &status)) {
            *count = wk__transport_count(stream, WK_WRITABLE, result, length);
            break;
        }
    }
    return status;
}

#endif
