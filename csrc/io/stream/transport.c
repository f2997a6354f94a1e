/* The transports of sockets and pipes that are the stream's own. */
#include "io/stream/transport.h"

#include "io/net/connection.h"
#include "io/sigpipe.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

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

static ssize_t receive(int fd, void *bytes, size_t length) {
    return recv(fd, bytes, length, 0);
}

ssize_t wk__send_quietly(int fd, void *bytes, size_t length) {
    return send(fd, bytes, length, MSG_NOSIGNAL);
}

static ssize_t write_quietly(int fd, void *bytes, size_t length) {
    return wk__write_quietly(fd, bytes, length);
}

static wk_status read_socket(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                             size_t *count) {
    return wk__transport_read(stream, cx, receive, buffer, capacity, count);
}

static wk_status write_socket(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                              size_t *count) {
    return wk__transport_write(stream, cx, wk__send_quietly, stream->resource.fd, data, length,
                               count);
}

static wk_status shut_down_socket(wk_stream *stream, wk_context *cx) {
    (void)cx;
    stream->has_shut_down = true;
    return shutdown(stream->resource.fd, SHUT_WR) == 0 ? WK_OK : wk__errno_status();
}

static void close_socket(wk_stream *stream) {
    wk__linger(stream, (wk__buffer){0}, false);
}

const wk__transport wk__socket_transport = {
    .read = read_socket,
    .write = write_socket,
    .shutdown = shut_down_socket,
    .close = close_socket,
};

static wk_status read_pipe(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                           size_t *count) {
    return wk__transport_read(stream, cx, read, buffer, capacity, count);
}

static wk_status write_pipe(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                            size_t *count) {
    return wk__transport_write(stream, cx, write_quietly, stream->resource.fd, data, length, count);
}

const wk__transport wk__pipe_transport = {.read = read_pipe, .write = write_pipe};

wk_status wk_stream_from_fd(wk_handle *handle, int32_t fd, wk_stream **out) {
    struct stat kind;
    *out = NULL;
    if (fstat(fd, &kind) != 0) {
        return wk__errno_status();
    }
    const wk__transport *transport =
        S_ISSOCK(kind.st_mode) ? &wk__socket_transport : &wk__pipe_transport;
    wk_status status = wk__stream_open(handle, transport, fd, WK_READABLE | WK_WRITABLE, out);
    if (status == WK_OK) {
        (*out)->is_lent = true;
    }
    return status;
}
