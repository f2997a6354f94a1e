/* The transports that wait for readiness: sockets, pipes, and fds that others use too. */
#include "io/sigpipe.h"
#include "io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

typedef ssize_t (*system_call)(int fd, void *bytes, size_t length);

static inline wk_status transfer(wk_stream *stream, wk_context *cx, uint32_t direction,
                                 system_call call, void *bytes, size_t length, size_t *count) {
    wk__resource *resource = &stream->resource;
    wk_status status;
    while ((status = wk_io_poll(resource->io, direction, cx->waker)) == WK_OK) {
        ssize_t result = call(resource->fd, bytes, length);
        if (wk__resource_retry(resource, direction, result, &status)) {
            continue;
        }
        if (result > 0 && (size_t)result < length) {
            /* The kernel's buffer ran out, so the next call would only say EAGAIN. */
            wk_io_clear(resource->io, direction);
        }
        *count = result > 0 ? (size_t)result : 0;
        break;
    }
    return status;
}

static ssize_t receive(int fd, void *bytes, size_t length) {
    return recv(fd, bytes, length, 0);
}

static ssize_t send_quietly(int fd, void *bytes, size_t length) {
    return send(fd, bytes, length, MSG_NOSIGNAL);
}

static ssize_t write_quietly(int fd, void *bytes, size_t length) {
    return wk__write_quietly(fd, bytes, length);
}

static wk_status read_socket(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                             size_t *count) {
    return transfer(stream, cx, WK_READABLE, receive, buffer, capacity, count);
}

static wk_status write_socket(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                              size_t *count) {
    return transfer(stream, cx, WK_WRITABLE, send_quietly, (void *)data, length, count);
}

static wk_status shut_down_socket(wk_stream *stream, wk_context *cx) {
    (void)cx;
    return shutdown(stream->resource.fd, SHUT_WR) == 0 ? WK_OK : wk__errno_status();
}

const wk__transport wk__socket_transport = {
    .read = read_socket,
    .write = write_socket,
    .shutdown = shut_down_socket,
};

static wk_status read_pipe(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                           size_t *count) {
    return transfer(stream, cx, WK_READABLE, read, buffer, capacity, count);
}

static wk_status write_pipe(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                            size_t *count) {
    return transfer(stream, cx, WK_WRITABLE, write_quietly, (void *)data, length, count);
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
    return wk__stream_open(handle, transport, fd, WK_READABLE | WK_WRITABLE, out);
}

/* A shared fd stays blocking: O_NONBLOCK would reach the host's printf and the parent's shell. So
 * the kernel is asked just before each call, and a write is no longer than a ready pipe takes. */

static bool is_ready_now(int fd, short events) {
    if (poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) > 0) {
        return true;
    }
    /* The wrong end of a pipe never becomes ready. */
    int wrong_mode = events == POLLIN ? O_WRONLY : O_RDONLY;
    errno = (fcntl(fd, F_GETFL) & O_ACCMODE) == wrong_mode ? EBADF : EAGAIN;
    return false;
}

static ssize_t read_if_ready(int fd, void *bytes, size_t length) {
    return is_ready_now(fd, POLLIN) ? read(fd, bytes, length) : -1;
}

static ssize_t write_if_ready(int fd, void *bytes, size_t length) {
    return is_ready_now(fd, POLLOUT) ? write_quietly(fd, bytes, length) : -1;
}

/* For an fd that cannot be watched because it never waits, such as a regular file. */
static wk_status count_result(ssize_t result, size_t *count) {
    *count = result > 0 ? (size_t)result : 0;
    return result < 0 ? wk__errno_status() : WK_OK;
}

static wk_status read_shared(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                             size_t *count) {
    if (!stream->resource.io) {
        return count_result(read(stream->resource.fd, buffer, capacity), count);
    }
    return transfer(stream, cx, WK_READABLE, read_if_ready, buffer, capacity, count);
}

static wk_status write_shared(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                              size_t *count) {
    if (!stream->resource.io) {
        return count_result(write(stream->resource.fd, data, length), count);
    }
    return transfer(stream, cx, WK_WRITABLE, write_if_ready, (void *)data,
                    length < PIPE_BUF ? length : PIPE_BUF, count);
}

static void close_shared(wk_stream *stream) {
    wk_io_free(stream->resource.io);
    stream->resource.io = NULL;
    if (stream->resource.fd >= 0) {
        close(stream->resource.fd);
    }
}

static const wk__transport shared_transport = {
    .read = read_shared,
    .write = write_shared,
    .close = close_shared,
};

static wk_status watch_duplicate(wk__resource *resource, int fd) {
    resource->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (resource->fd < 0) {
        return wk__errno_status();
    }
    wk_status status =
        wk_io_new(resource->handle, resource->fd, 0, WK_READABLE | WK_WRITABLE, &resource->io);
    return status == WK_E_PERM ? WK_OK : status;
}

wk_status wk_stream_share_fd(wk_handle *handle, int32_t fd, wk_stream **out) {
    wk_status status = wk__stream_new(handle, &shared_transport, out);
    if (status == WK_OK) {
        status = watch_duplicate(&(*out)->resource, fd);
    }
    if (status != WK_OK) {
        wk_stream_release(*out);
        *out = NULL;
    }
    return status;
}
