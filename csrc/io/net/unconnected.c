/* A stream socket before its listen or connect.
 *
 * It is never waited for, so the driver does not know its fd. Becoming a listener or a stream moves
 * the fd on: `is_claimed` lets one call at a time try that, and the close then leaves the fd open.
 */
#include "io/net/connection.h"
#include "io/net/socket.h"

#include <unistd.h>
#include <wakeful/socket.h>

struct wk_socket {
    wk__resource resource;
    int family;
    WK__ATOMIC(bool) is_claimed;
};

static void close_unless_moved(wk__resource *resource) {
    if (!wk__load(&((wk_socket *)resource)->is_claimed)) {
        close(resource->fd);
    }
}

static const wk__resource_type socket_type = {sizeof(wk_socket), close_unless_moved};

wk_status wk_socket_new(wk_handle *handle, uint32_t family, wk_socket **out) {
    int system_family = wk__system_family(family);
    if (!out || system_family == AF_UNSPEC) {
        return WK_E_INVALID;
    }
    *out = NULL;
    int fd = -1;
    wk_socket_options options = {.flags = WK_SOCKET_NAGLE};
    wk_status status = wk__socket_open(system_family, SOCK_STREAM, &options, &fd);
    if (status != WK_OK) {
        return status;
    }
    void *socket;
    status = wk__resource_new(handle, &socket_type, &socket);
    if (!(*out = socket)) {
        close(fd);
        return status;
    }
    (*out)->resource.fd = fd;
    (*out)->family = system_family;
    return WK_OK;
}

wk_status wk_socket_bind(wk_socket *socket, const wk_address *address) {
    return socket ? wk__socket_bind_address(socket, socket->family, address) : WK_E_INVALID;
}

static wk_status claim(wk_socket *socket) {
    wk_status status = wk__resource_enter(socket);
    if (status == WK_OK && wk__swap(&socket->is_claimed, true)) {
        wk__resource_leave(socket);
        return WK_E_CLOSED;
    }
    return status;
}

/* True if the fd is now the caller's. */
static bool end_claim(wk_socket *socket, wk_status status) {
    if (status == WK_OK) {
        wk__resource_close(socket);
    } else {
        wk__store(&socket->is_claimed, false);
    }
    wk__resource_leave(socket);
    return status == WK_OK;
}

wk_status wk_socket_listen(wk_socket *socket, uint32_t backlog, wk_listener **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    wk_status status = claim(socket);
    if (status != WK_OK) {
        return status;
    }
    const wk__resource *resource = &socket->resource;
    status = wk__socket_listen(resource->fd, backlog);
    if (end_claim(socket, status)) {
        status = wk__listener_open(resource->handle, resource->fd, out);
        wk__listener_note_options(*out);
    }
    return status;
}

wk_status wk_socket_connect(wk_socket *socket, const wk_address *address, wk_stream **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    wk__endpoint remote;
    wk_status status = socket ? wk__endpoint_for(socket->family, address, &remote) : WK_E_INVALID;
    if (status != WK_OK || (status = claim(socket)) != WK_OK) {
        return status;
    }
    const wk__resource *resource = &socket->resource;
    bool is_done = false;
    status = wk__connection_begin(resource->fd, &remote, &is_done);
    if (end_claim(socket, status)) {
        status =
            wk__connection_open(resource->handle, resource->fd, is_done ? WK_WRITABLE : 0, out);
    }
    if (*out) {
        (*out)->is_connecting = !is_done;
        (*out)->is_lent = true; /* the close looks at the user's options, and spares duplicates */
    }
    return status;
}

/* A read or a write may have taken the kernel's one report of the failure, and has then kept it. */
static wk_status attempt_connected(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    wk_stream *stream = ((wk__operation *)state)->resource;
    wk__resource *resource = &stream->resource;
    wk__endpoint peer;
    if (stream->is_connecting && !wk__endpoint_of(resource->fd, true, &peer)) {
        wk_status status = wk__resource_poll_ready(resource, WK_WRITABLE, cx);
        if (status != WK_OK || (status = wk__connection_failure(stream)) != WK_OK) {
            return status;
        }
    }
    stream->is_connecting = false;
    return WK_OK;
}

static const wk__operation_type connected_type = {
    WK__OPERATION_VTABLE("connect"), sizeof(wk__operation), WK_WRITABLE, attempt_connected, NULL,
};

wk_future wk_stream_connected(wk_stream *stream) {
    return wk__operation_new(&connected_type, stream, &(wk__operation){0});
}

wk_fd wk_socket_fd(wk_socket *socket) {
    return wk__resource_fd(socket);
}

wk_status wk_socket_address(wk_socket *socket, wk_address *out) {
    return wk__socket_address(socket, false, out);
}

void wk_socket_close(wk_socket *socket) {
    wk__resource_close(socket);
}

void wk_socket_release(wk_socket *socket) {
    wk__resource_release(socket);
}
