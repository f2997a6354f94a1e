/* Listening sockets, TCP and Unix. */
#include "base/sized.h"
#include "io/net/backoff.h"
#include "io/net/connection.h"
#include "io/net/socket.h"
#include "io/net/socket_file.h"
#include "sys/fd.h"

#include <sys/stat.h>
#include <wakeful/socket.h>

struct wk_listener {
    wk__resource resource;
    wk__endpoint path; /* of length 0 for TCP */
    pid_t creator;
    dev_t device; /* and inode, of the socket's file */
    ino_t inode;
    WK__ATOMIC(bool) has_linger_option; /* which its connections inherit */
};

/* The file may be another server's by now, and in a forked child it is the parent's. */
static void remove_socket_file(wk__resource *resource) {
    wk_listener *listener = (wk_listener *)resource;
    const char *path = listener->path.as.local.sun_path;
    struct stat file;
    if (listener->path.length && listener->creator == getpid() && lstat(path, &file) == 0 &&
        file.st_dev == listener->device && file.st_ino == listener->inode) {
        unlink(path);
    }
}

static const wk__resource_type listener_type = {sizeof(wk_listener), remove_socket_file};

wk_status wk__listener_open(wk_handle *handle, int fd, wk_listener **out) {
    void *listener;
    wk_status status = wk__resource_open(handle, &listener_type, fd, 0, WK_READABLE, &listener);
    *out = listener;
    return status;
}

void wk__listener_note_options(wk_listener *listener) {
    int32_t resets = 0;
    if (wk_listener_get_option(listener, WK_OPTION_RESET_ON_CLOSE, &resets) == WK_OK) {
        wk__store(&listener->has_linger_option, resets != 0);
    }
}

/* Takes `fd`. */
static wk_status start_listening(wk_handle *handle, int fd, uint32_t backlog, wk_listener **out) {
    wk_status status = wk__socket_listen(fd, backlog);
    if (status != WK_OK) {
        close(fd);
        return status;
    }
    return wk__listener_open(handle, fd, out);
}

wk_status wk_tcp_listen(wk_handle *handle, const char *host, uint16_t port,
                        const wk_socket_options *options, wk_listener **out) {
    wk_socket_options ours;
    int fd = -1;
    *out = NULL;
    wk_status status = wk__sized_read(&ours, sizeof ours, options);
    if (status == WK_OK) {
        status = wk__socket_bind_host(host, port, SOCK_STREAM, &ours, &fd);
    }
    return status == WK_OK ? start_listening(handle, fd, ours.backlog, out) : status;
}

static wk_status listen_on_name(wk_handle *handle, const wk__endpoint *endpoint,
                                const wk_socket_options *options, wk_listener **out) {
    wk_socket_options ours;
    int fd = -1;
    wk_status status = wk__sized_read(&ours, sizeof ours, options);
    if (status != WK_OK || (status = wk__socket_file_bind(endpoint, &ours, &fd)) != WK_OK) {
        return status;
    }
    status = start_listening(handle, fd, ours.backlog, out);
    const char *path = endpoint->as.local.sun_path;
    struct stat file;
    if (!*path) {
        return status; /* an abstract name has no file */
    }
    if (!*out) {
        unlink(path);
    } else if (lstat(path, &file) == 0) {
        (*out)->path = *endpoint;
        (*out)->creator = getpid();
        (*out)->device = file.st_dev;
        (*out)->inode = file.st_ino;
    }
    return status;
}

wk_status wk_unix_listen(wk_handle *handle, const char *path, const wk_socket_options *options,
                         wk_listener **out) {
    wk__endpoint endpoint;
    *out = NULL;
    wk_status status = wk__endpoint_path(path, &endpoint);
    return status == WK_OK ? listen_on_name(handle, &endpoint, options, out) : status;
}

wk_status wk_unix_listen_at(wk_handle *handle, const wk_address *address,
                            const wk_socket_options *options, wk_listener **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    wk__endpoint endpoint;
    *out = NULL;
    wk_status status = wk__endpoint_for(AF_UNIX, address, &endpoint);
    return status == WK_OK ? listen_on_name(handle, &endpoint, options, out) : status;
}

typedef struct accepting {
    wk__operation operation;
    wk__backoff backoff;
    uint64_t patience; /* what is left of it */
} accepting;

/* The connection stays queued and the listener readable, so trying again at once would spin. */
static bool is_shortage(wk_status status) {
    return status == WK_E_MFILE || status == WK_E_NFILE || status == WK_E_NOBUFS ||
           status == WK_E_NOSR || status == WK_E_NO_MEMORY;
}

/* accept() passes on the errors of a connection that died in the queue, and its manual says to
 * treat them like EAGAIN. EOPNOTSUPP has no other meaning here, since the socket is a stream. */
static bool is_the_peers_failure(wk_status status) {
    switch (status) {
    case WK_E_CONNABORTED:
    case WK_E_CONNRESET:
    case WK_E_HOSTDOWN:
    case WK_E_HOSTUNREACH:
    case WK_E_NETDOWN:
    case WK_E_NETUNREACH:
    case WK_E_NONET:
    case WK_E_NOPROTOOPT:
    case WK_E_PROTO:
    case WK_E_TIMEDOUT:
    case WK_E_UNSUPPORTED:
        return true;
    default:
        return false;
    }
}

static bool begin_pause(accepting *self, wk_handle *handle) {
    if (self->patience == 0 || wk__backoff_begin(&self->backoff, handle) != WK_OK) {
        return false;
    }
    self->patience -= self->backoff.delay < self->patience ? self->backoff.delay : self->patience;
    return true;
}

static wk_status attempt_accept(void *state, wk_context *cx, wk_value *out) {
    accepting *self = state;
    wk__resource *resource = self->operation.resource;
    wk_status status;
    while ((status = wk__backoff_poll(&self->backoff, cx->waker)) == WK_OK &&
           (status = wk_io_poll(resource->io, WK_READABLE, cx->waker)) == WK_OK) {
        int fd = wk__fd_accept(resource->fd);
        if (fd >= 0) {
            wk_stream *stream;
            status = wk__connection_open(resource->handle, fd, WK_READABLE | WK_WRITABLE, &stream);
            if (stream) {
                stream->is_lent = wk__load(&((wk_listener *)resource)->has_linger_option);
                *out = wk__stream_value(stream);
            }
            break;
        }
        if (is_the_peers_failure(wk_status_from_errno(errno))) {
            wk_io_clear(resource->io, WK_READABLE);
        } else if (!wk__resource_retry(resource, WK_READABLE, fd, &status) &&
                   !(is_shortage(status) && begin_pause(self, resource->handle))) {
            break;
        }
    }
    return status;
}

static void drop_accept(void *state) {
    wk_timer_free(((accepting *)state)->backoff.timer);
}

static const wk__operation_type accept_type = {
    WK__OPERATION_VTABLE("accept"), sizeof(accepting), WK_READABLE, attempt_accept, drop_accept,
};

wk_future wk_listener_accept_or_give_up(wk_listener *listener, uint64_t patience) {
    return wk__operation_new(&accept_type, listener, &(accepting){.patience = patience});
}

wk_future wk_listener_accept(wk_listener *listener) {
    return wk_listener_accept_or_give_up(listener, WK_FOREVER);
}

wk_future wk_listener_ready(wk_listener *listener) {
    return wk__resource_ready(listener, WK_READABLE);
}

wk_fd wk_listener_fd(wk_listener *listener) {
    return wk__resource_fd(listener);
}

wk_status wk_listener_address(wk_listener *listener, wk_address *out) {
    return wk__socket_address(listener, false, out);
}

wk_listener *wk_listener_retain(wk_listener *listener) {
    return wk__resource_retain(listener);
}

void wk_listener_release(wk_listener *listener) {
    wk__resource_release(listener);
}

void wk_listener_close(wk_listener *listener) {
    wk__resource_close(listener);
}
