/* A stream's kept failure, and the transport of a pipe that is its own. */
#include "io/stream/transport.h"

#include "sys/fd.h"

void wk__transport_note_failure(wk_stream *stream) {
    /* EPIPE is not among them: it follows a clean end of the peer's half, or a failure. */
    if (errno == ECONNRESET || errno == ECONNABORTED || errno == ECONNREFUSED ||
        errno == ETIMEDOUT || errno == ENETRESET || errno == ENETDOWN || errno == ENETUNREACH ||
        errno == EHOSTDOWN || errno == EHOSTUNREACH) {
        wk__store(&stream->failure, wk__errno_status());
    }
}

wk_status wk__transport_judge_end(wk_stream *stream, wk_context *cx) {
    /* A write on another thread may have been given the failure, and not yet have kept it. */
    if (wk__load(&stream->is_sending)) {
        wk_yield(cx);
        return WK_E_AGAIN;
    }
    stream->has_read_end = true;
    return wk__load(&stream->failure);
}

wk_status wk__transport_flush(wk_stream *stream, wk_context *cx) {
    wk__resource *resource = &stream->resource;
    wk_status status = WK_OK;
    while (resource->io &&
           wk__resource_retry(resource, WK_WRITABLE, wk__fd_flush(resource->fd), &status) &&
           (status = wk_io_poll(resource->io, WK_WRITABLE, cx->waker)) == WK_OK) {
    }
    return status;
}

static wk_status read_pipe(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                           size_t *count) {
    return wk__transport_read(stream, cx, read, buffer, capacity, count);
}

static wk_status write_pipe(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                            size_t *count) {
    return wk__transport_write(stream, cx, wk__write_quietly, stream->resource.fd, data, length,
                               count);
}

const wk__transport wk__pipe_transport = {
    .read = read_pipe,
    .write = write_pipe,
    .flush = WK__WRITES_BEHIND ? wk__transport_flush : NULL,
};
