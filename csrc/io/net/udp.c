/* Datagram sockets, UDP and Unix. */
#include "base/sized.h"
#include "io/net/backoff.h"
#include "io/net/socket.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <wakeful/udp.h>

struct wk_udp {
    wk__resource resource;
    int family;
};

static const wk__resource_type udp_type = {sizeof(wk_udp), NULL};

/* Takes `fd`. */
static wk_status open_udp(wk_handle *handle, int fd, int family, wk_udp **out) {
    void *socket;
    wk_status status =
        wk__resource_open(handle, &udp_type, fd, 0, WK_READABLE | WK_WRITABLE, &socket);
    if ((*out = socket)) {
        (*out)->family = family;
    }
    return status;
}

wk_status wk_udp_bind(wk_handle *handle, const char *host, uint16_t port,
                      const wk_socket_options *options, wk_udp **out) {
    wk_socket_options ours;
    int fd = -1;
    *out = NULL;
    wk_status status = wk__sized_read(&ours, sizeof ours, options);
    if (status != WK_OK ||
        (status = wk__socket_bind_host(host, port, SOCK_DGRAM, &ours, &fd)) != WK_OK) {
        return status;
    }
    wk__endpoint bound;
    (void)wk__endpoint_of(fd, false, &bound);
    return open_udp(handle, fd, bound.as.any.sa_family, out);
}

wk_status wk_udp_new(wk_handle *handle, uint32_t family, wk_udp **out) {
    int system_family = wk__system_family(family);
    if (!out || system_family == AF_UNSPEC) {
        return WK_E_INVALID;
    }
    *out = NULL;
    int fd = -1;
    wk_status status = wk__socket_open(system_family, SOCK_DGRAM, &(wk_socket_options){0}, &fd);
    return status == WK_OK ? open_udp(handle, fd, system_family, out) : status;
}

wk_status wk_udp_bind_to(wk_udp *socket, const wk_address *address) {
    return socket ? wk__socket_bind_address(socket, socket->family, address) : WK_E_INVALID;
}

static wk_status find_peer(const wk_udp *socket, const char *host, uint16_t port,
                           wk__endpoint *out) {
    wk_status status = socket ? wk__endpoint_host(host, port, out) : WK_E_INVALID;
    if (status == WK_OK) {
        wk__endpoint_adapt(socket->family, out);
    }
    return status;
}

static wk_status connect_to(wk_udp *socket, const wk__endpoint *peer) {
    wk_status status = wk__resource_enter(socket);
    if (status != WK_OK) {
        return status;
    }
    /* The BSDs take a connect back and then complain of the family. */
    if (connect(socket->resource.fd, &peer->as.any, peer->length) != 0 &&
        !(peer->as.any.sa_family == AF_UNSPEC && errno == EAFNOSUPPORT)) {
        status = wk__errno_status();
    }
    wk__resource_leave(socket);
    return status;
}

/* Linux also takes back a port that it chose, which the socket's peers know by now. */
static wk_status disconnect(wk_udp *socket) {
    wk_address before;
    wk_address after;
    wk_status status = wk_udp_address(socket, &before);
    if (status != WK_OK ||
        (status = connect_to(socket, &(wk__endpoint){.length = sizeof(struct sockaddr_in6)})) !=
            WK_OK ||
        (status = wk_udp_address(socket, &after)) != WK_OK || after.port == before.port) {
        return status;
    }
    after.port = before.port;
    return wk_udp_bind_to(socket, &after);
}

wk_status wk_udp_connect(wk_udp *socket, const char *host, uint16_t port) {
    wk__endpoint peer;
    wk_status status = find_peer(socket, host, port, &peer);
    return status == WK_OK ? connect_to(socket, &peer) : status;
}

wk_status wk_udp_connect_to(wk_udp *socket, const wk_address *address) {
    if (!socket) {
        return WK_E_INVALID;
    }
    if (!address) {
        return disconnect(socket);
    }
    wk__endpoint peer;
    wk_status status = wk__endpoint_for(socket->family, address, &peer);
    return status == WK_OK ? connect_to(socket, &peer) : status;
}

typedef struct sending {
    wk__operation operation;
    const void *data;
    size_t length;
    wk__endpoint peer; /* of length 0 for the connected one */
    wk__backoff backoff;
} sending;

static wk_status attempt_send(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    sending *self = state;
    wk__resource *resource = self->operation.resource;
    const struct sockaddr *peer = self->peer.length ? &self->peer.as.any : NULL;
    wk_status status;
    while ((status = wk__backoff_poll(&self->backoff, cx->waker)) == WK_OK &&
           (status = wk_io_poll(resource->io, WK_WRITABLE, cx->waker)) == WK_OK) {
        ssize_t count =
            sendto(resource->fd, self->data, self->length, MSG_NOSIGNAL, peer, self->peer.length);
        if (count < 0 && errno == EAGAIN && peer && peer->sa_family == AF_UNIX) {
            /* Readiness covers the queue of a connected peer only. */
            if ((status = wk__backoff_begin(&self->backoff, resource->handle)) != WK_OK) {
                break;
            }
        } else if (!wk__resource_retry(resource, WK_WRITABLE, count, &status)) {
            break;
        }
    }
    return status;
}

static void drop_send(void *state) {
    wk_timer_free(((sending *)state)->backoff.timer);
}

static const wk__operation_type send_type = {
    WK__OPERATION_VTABLE("udp send"), sizeof(sending), WK_WRITABLE, attempt_send, drop_send,
};

wk_future wk_udp_send(wk_udp *socket, const void *data, size_t length, const char *host,
                      uint16_t port) {
    if (!data && length > 0) {
        return wk_fail(WK_E_INVALID);
    }
    sending plan = {.data = data, .length = length};
    wk_status status = host ? find_peer(socket, host, port, &plan.peer) : WK_OK;
    return status == WK_OK ? wk__operation_new(&send_type, socket, &plan) : wk_fail(status);
}

wk_future wk_udp_send_to(wk_udp *socket, const void *data, size_t length,
                         const wk_address *address) {
    if (!socket || (!data && length > 0)) {
        return wk_fail(WK_E_INVALID);
    }
    sending plan = {.data = data, .length = length};
    wk_status status = address ? wk__endpoint_for(socket->family, address, &plan.peer) : WK_OK;
    return status == WK_OK ? wk__operation_new(&send_type, socket, &plan) : wk_fail(status);
}

typedef struct receiving {
    wk__operation operation;
    void *buffer;
    size_t capacity;
    wk_address *sender;
} receiving;

static wk_status receive(receiving *self, wk_context *cx, void *buffer, size_t capacity, int flags,
                         size_t *length) {
    wk_udp *socket = self->operation.resource;
    wk__resource *resource = &socket->resource;
    wk_status status;
    while ((status = wk_io_poll(resource->io, WK_READABLE, cx->waker)) == WK_OK) {
        wk__endpoint sender = {.length = sizeof sender.as};
        ssize_t count =
            recvfrom(resource->fd, buffer, capacity, flags, &sender.as.any, &sender.length);
        if (wk__resource_retry(resource, WK_READABLE, count, &status)) {
            continue;
        }
        *length = status == WK_OK ? (size_t)count : 0;
        sender.as.any.sa_family = (sa_family_t)socket->family; /* an unnamed sender has none */
        return status == WK_OK && self->sender ? wk__endpoint_describe(&sender, self->sender)
                                               : status;
    }
    return status;
}

static wk_status attempt_receive(void *state, wk_context *cx, wk_value *out) {
    receiving *self = state;
    size_t length = 0;
    wk_status status = receive(self, cx, self->buffer, self->capacity, 0, &length);
    *out = status == WK_OK ? wk_integer((int64_t)length) : wk_nil();
    return status;
}

/* The datagram leaves the kernel only once its value exists, so a lack of memory loses nothing. */
static wk_status attempt_receive_whole(void *state, wk_context *cx, wk_value *out) {
    receiving *self = state;
    int fd = ((wk__resource *)self->operation.resource)->fd;
    char first;
    size_t length = 0;
    int waiting = 0;
    wk_status status = receive(self, cx, &first, 1, MSG_PEEK, &length);
    if (status != WK_OK) {
        return status;
    }
    if (ioctl(fd, FIONREAD, &waiting) != 0) {
        return wk__errno_status();
    }
    size_t capacity = (size_t)waiting + 1;
    char *bytes = wk_alloc(capacity);
    status = bytes ? receive(self, cx, bytes, capacity, MSG_PEEK, &length) : WK_E_NO_MEMORY;
    if (status == WK_OK && (status = wk_bytes(bytes, length, out)) == WK_OK &&
        (status = receive(self, cx, &first, 1, 0, &length)) != WK_OK) {
        wk_value_drop(out);
    }
    wk_free(bytes, capacity);
    return status;
}

static const wk__operation_type receive_type = {
    WK__OPERATION_VTABLE("udp receive"), sizeof(receiving), WK_READABLE, attempt_receive, NULL,
};

wk_future wk_udp_recv(wk_udp *socket, void *buffer, size_t capacity, wk_address *sender) {
    receiving plan = {.buffer = buffer, .capacity = capacity, .sender = sender};
    return buffer ? wk__operation_new(&receive_type, socket, &plan) : wk_fail(WK_E_INVALID);
}

wk_future wk_udp_recv_whole(wk_udp *socket, wk_address *sender) {
    static const wk__operation_type type = {
        WK__OPERATION_VTABLE("udp receive"),
        sizeof(receiving),
        WK_READABLE,
        attempt_receive_whole,
        NULL,
    };
    return wk__operation_new(&type, socket, &(receiving){.sender = sender});
}

wk_future wk_udp_ready(wk_udp *socket, uint32_t direction) {
    return wk__resource_ready(socket, direction);
}

wk_fd wk_udp_fd(wk_udp *socket) {
    return wk__resource_fd(socket);
}

wk_status wk_udp_peer_address(wk_udp *socket, wk_address *out) {
    return wk__socket_address(socket, true, out);
}

wk_status wk_udp_address(wk_udp *socket, wk_address *out) {
    return wk__socket_address(socket, false, out);
}

wk_udp *wk_udp_retain(wk_udp *socket) {
    return wk__resource_retain(socket);
}

void wk_udp_release(wk_udp *socket) {
    wk__resource_release(socket);
}

void wk_udp_close(wk_udp *socket) {
    wk__resource_close(socket);
}
