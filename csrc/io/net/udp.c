/* UDP sockets. */
#include "base/sized.h"
#include "io/net/socket.h"

#include <string.h>
#include <wakeful/udp.h>

struct wk_udp {
    wk__resource resource;
    bool is_ipv6;
};

static const wk__resource_type udp_type = {sizeof(wk_udp), NULL};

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
    void *socket;
    status = wk__resource_open(handle, &udp_type, fd, 0, WK_READABLE | WK_WRITABLE, &socket);
    if ((*out = socket)) {
        (*out)->is_ipv6 = bound.as.any.sa_family == AF_INET6;
    }
    return status;
}

/* A socket that serves both families names an IPv4 peer by its mapped address. */
static wk_status find_peer(const wk_udp *socket, const char *host, uint16_t port,
                           wk__endpoint *out) {
    wk_status status = socket ? wk__endpoint_host(host, port, out) : WK_E_INVALID;
    if (status == WK_OK && socket->is_ipv6 && out->as.any.sa_family == AF_INET) {
        struct sockaddr_in6 mapped = {.sin6_family = AF_INET6,
                                      .sin6_port = out->as.ipv4.sin_port,
                                      .sin6_addr.s6_addr = {[10] = 0xff, [11] = 0xff}};
        memcpy(&mapped.sin6_addr.s6_addr[12], &out->as.ipv4.sin_addr, sizeof(struct in_addr));
        *out = (wk__endpoint){.as.ipv6 = mapped, .length = sizeof mapped};
    }
    return status;
}

wk_status wk_udp_connect(wk_udp *socket, const char *host, uint16_t port) {
    wk__endpoint peer;
    wk_status status = find_peer(socket, host, port, &peer);
    if (status != WK_OK || (status = wk__resource_enter(socket)) != WK_OK) {
        return status;
    }
    if (connect(socket->resource.fd, &peer.as.any, peer.length) != 0) {
        status = wk__errno_status();
    }
    wk__resource_leave(socket);
    return status;
}

typedef struct sending {
    wk__operation operation;
    const void *data;
    size_t length;
    wk__endpoint peer; /* of length 0 for the connected one */
} sending;

static wk_status attempt_send(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    sending *self = state;
    wk__resource *resource = self->operation.resource;
    const struct sockaddr *peer = self->peer.length ? &self->peer.as.any : NULL;
    wk_status status;
    while ((status = wk_io_poll(resource->io, WK_WRITABLE, cx->waker)) == WK_OK) {
        ssize_t count =
            sendto(resource->fd, self->data, self->length, MSG_NOSIGNAL, peer, self->peer.length);
        if (!wk__resource_retry(resource, WK_WRITABLE, count, &status)) {
            break;
        }
    }
    return status;
}

static const wk__operation_type send_type = {
    WK__OPERATION_VTABLE("udp send"), sizeof(sending), WK_WRITABLE, attempt_send, NULL,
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

typedef struct receiving {
    wk__operation operation;
    void *buffer;
    size_t capacity;
    wk_address *sender;
} receiving;

static wk_status attempt_receive(void *state, wk_context *cx, wk_value *out) {
    receiving *self = state;
    wk__resource *resource = self->operation.resource;
    wk_status status;
    while ((status = wk_io_poll(resource->io, WK_READABLE, cx->waker)) == WK_OK) {
        wk__endpoint sender = {.length = sizeof sender.as};
        ssize_t count =
            recvfrom(resource->fd, self->buffer, self->capacity, 0, &sender.as.any, &sender.length);
        if (wk__resource_retry(resource, WK_READABLE, count, &status)) {
            continue;
        }
        if (status == WK_OK && self->sender) {
            status = wk__endpoint_describe(&sender, self->sender);
        }
        *out = status == WK_OK ? wk_integer(count) : wk_nil();
        break;
    }
    return status;
}

static const wk__operation_type receive_type = {
    WK__OPERATION_VTABLE("udp receive"), sizeof(receiving), WK_READABLE, attempt_receive, NULL,
};

wk_future wk_udp_recv(wk_udp *socket, void *buffer, size_t capacity, wk_address *sender) {
    receiving plan = {.buffer = buffer, .capacity = capacity, .sender = sender};
    return buffer ? wk__operation_new(&receive_type, socket, &plan) : wk_fail(WK_E_INVALID);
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
