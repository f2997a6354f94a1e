/* The transport of an fd that others use too, such as standard output.
 *
 * It stays blocking: O_NONBLOCK would reach the host's printf and the parent's shell. So a socket
 * is told not to wait in each call, and a pipe or terminal is opened anew for writing, which gets
 * us a mode of our own. Where that cannot be done, the kernel is asked just before each call, and a
 * write is no longer than a ready fd is sure to take. */
#include "io/stream/transport.h"
#include "sys/fd.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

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

static ssize_t write_if_ready(int fd, const void *bytes, size_t length) {
    return is_ready_now(fd, POLLOUT)
               ? wk__write_quietly(fd, bytes, length < PIPE_BUF ? length : PIPE_BUF)
               : -1;
}

/* A terminal that is ready promises room for one character only. */
static ssize_t write_while_ready(int fd, const void *bytes, size_t length) {
    size_t count = 0;
    while (count < length && count < PIPE_BUF && is_ready_now(fd, POLLOUT) &&
           write(fd, (const char *)bytes + count, 1) == 1) {
        count++;
    }
    return count > 0 ? (ssize_t)count : -1;
}

static ssize_t receive_at_once(int fd, void *bytes, size_t length) {
    return recv(fd, bytes, length, MSG_DONTWAIT);
}

static ssize_t send_at_once(int fd, const void *bytes, size_t length) {
    return send(fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

typedef struct shared_fd {
    wk__read_call read;
    wk__write_call write; /* NULL until the first write, which may set `own_fd` */
    int own_fd;
    bool is_pipe;
} shared_fd;

static void choose_write(shared_fd *shared, int fd) {
    bool is_terminal = isatty(fd);
    shared->own_fd = is_terminal || shared->is_pipe ? wk__fd_reopen(fd, is_terminal) : -1;
    shared->write = shared->own_fd >= 0 ? wk__write_quietly
                    : is_terminal       ? write_while_ready
                                        : write_if_ready;
}

/* For an fd that cannot be polled because it never waits, such as a regular file. */
static wk_status count_result(ssize_t result, size_t *count) {
    *count = result > 0 ? (size_t)result : 0;
    return result < 0 ? wk__errno_status() : WK_OK;
}

static wk_status read_shared(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                             size_t *count) {
    const shared_fd *shared = stream->layer;
    if (!stream->resource.io) {
        return count_result(read(stream->resource.fd, buffer, capacity), count);
    }
    return wk__transport_read(stream, cx, shared->read, buffer, capacity, count);
}

static wk_status write_shared(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                              size_t *count) {
    shared_fd *shared = stream->layer;
    int fd = stream->resource.fd;
    if (!stream->resource.io) {
        return count_result(write(fd, data, length), count);
    }
    if (!shared->write) {
        choose_write(shared, fd);
    }
    return wk__transport_write(stream, cx, shared->write, shared->own_fd >= 0 ? shared->own_fd : fd,
                               data, length, count);
}

static void close_shared(wk_stream *stream) {
    shared_fd *shared = stream->layer;
    wk_io_free(stream->resource.io);
    stream->resource.io = NULL;
    if (shared && shared->own_fd >= 0) {
        close(shared->own_fd);
    }
    wk_free(shared, sizeof *shared);
    if (stream->resource.fd >= 0 && close(stream->resource.fd) != 0 && errno != EINTR) {
        wk__stream_close_failed(stream, wk__errno_status());
    }
}

static const wk__transport shared_transport = {
    .read = read_shared,
    .write = write_shared,
    .flush = WK__WRITES_BEHIND ? wk__transport_flush : NULL,
    .close = close_shared,
};

static wk_status open_duplicate(wk_stream *stream, int fd) {
    wk__resource *resource = &stream->resource;
    struct stat kind;
    resource->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (resource->fd < 0 || fstat(resource->fd, &kind) != 0) {
        return wk__errno_status();
    }
    shared_fd *shared = stream->layer = wk_alloc(sizeof *shared);
    if (!shared) {
        return WK_E_NO_MEMORY;
    }
    *shared = S_ISSOCK(kind.st_mode) ? (shared_fd){receive_at_once, send_at_once, -1, false}
                                     : (shared_fd){read_if_ready, NULL, -1, S_ISFIFO(kind.st_mode)};
    wk_status status =
        wk_io_new(resource->handle, resource->fd, 0, WK_READABLE | WK_WRITABLE, &resource->io);
    return status == WK_E_PERM ? WK_OK : status;
}

wk_status wk_stream_share_fd(wk_handle *handle, wk_fd fd, wk_stream **out) {
    wk_status status = wk__stream_new(handle, &shared_transport, out);
    if (status == WK_OK) {
        status = open_duplicate(*out, fd);
    }
    if (status != WK_OK) {
        wk_stream_release(*out);
        *out = NULL;
    }
    return status;
}
