/* Making a connection: look the name up, then try each address until one answers. */
#include "io/net/connect.h"

#include "base/alloc.h"
#include "base/sized.h"
#include "io/net/backoff.h"
#include "io/net/connection.h"
#include "io/net/socket.h"
#include "sys/fd.h"

#include <stdio.h>

typedef struct connecting {
    wk_handle *handle;
    wk_socket_options options;
    wk__endpoint local;  /* of length 0 to let the system choose */
    wk__endpoint remote; /* the one being tried; of length 0 between tries */
    wk_future lookup;    /* until it has ended */
    wk_value addresses;  /* its result */
    size_t tried;
    uint16_t port;
    wk_stream *stream; /* while the kernel is connecting it */
    wk__backoff backoff;
    char subject[300]; /* of an error's message */
} connecting;

/* Returns WK_E_AGAIN, and no stream, for a Unix socket whose listener's queue is full. */
static wk_status begin_try(connecting *self) {
    int fd;
    wk_status status =
        self->local.length
            ? wk__socket_bind(&self->local, SOCK_STREAM, &self->options, &fd)
            : wk__socket_open(self->remote.as.any.sa_family, SOCK_STREAM, &self->options, &fd);
    if (status != WK_OK) {
        return status;
    }
    bool connected = connect(fd, &self->remote.as.any, self->remote.length) == 0;
    if (!connected && errno != EINPROGRESS && errno != EINTR) {
        status = wk__errno_status();
        close(fd);
        return status;
    }
    return wk__connection_open(self->handle, fd, connected ? WK_WRITABLE : 0, &self->stream);
}

static wk_status poll_try(connecting *self, wk_context *cx) {
    while (!self->stream) {
        wk_status status = wk__backoff_poll(&self->backoff, cx->waker);
        if (status == WK_OK && (status = begin_try(self)) == WK_E_AGAIN) {
            status = wk__backoff_begin(&self->backoff, self->handle);
        }
        if (status != WK_OK) {
            return status;
        }
    }
    wk_status status = wk_io_poll(self->stream->resource.io, WK_WRITABLE, cx->waker);
    if (status != WK_OK) {
        return status;
    }
    int error = 0;
    socklen_t length = sizeof error;
    if (getsockopt(self->stream->resource.fd, SOL_SOCKET, SO_ERROR, &error, &length) != 0) {
        return wk__errno_status();
    }
    return error ? wk_status_from_errno(error) : WK_OK;
}

static bool pick_next_address(connecting *self) {
    while (self->addresses.kind == WK_LIST && self->tried < self->addresses.as.list.count) {
        const char *address = self->addresses.as.list.items[self->tried++].as.string.data;
        if (wk__endpoint_numeric(address, self->port, &self->remote) == WK_OK) {
            return true;
        }
    }
    return false;
}

static wk_poll poll_connect(void *state, wk_context *cx, wk_value *out) {
    connecting *self = state;
    if (self->lookup.vtable) {
        wk_poll outcome = wk_future_poll(self->lookup, cx, out);
        if (outcome != WK_READY) {
            return outcome;
        }
        wk_future_drop(&self->lookup);
        self->addresses = *out;
        *out = wk_nil();
    }
    if (!wk_coop_proceed(cx)) {
        return WK_PENDING;
    }
    wk_status status = WK_E_DNS;
    while (self->remote.length || pick_next_address(self)) {
        status = poll_try(self, cx);
        if (status == WK_E_AGAIN) {
            return WK_PENDING;
        }
        if (status == WK_OK) {
            break;
        }
        wk_stream_release(self->stream);
        self->stream = NULL;
        self->remote.length = 0;
    }
    wk_coop_spend(cx);
    if (status != WK_OK) {
        wk__fail_about(out, status, self->subject);
        return WK_FAILED;
    }
    *out = wk__stream_value(self->stream);
    self->stream = NULL;
    return WK_READY;
}

static void drop_connect(void *state) {
    connecting *self = state;
    wk_future_drop(&self->lookup);
    wk_value_drop(&self->addresses);
    wk_stream_release(self->stream);
    wk_timer_free(self->backoff.timer);
    wk_handle_release(self->handle);
    wk__delete(self);
}

static const wk_future_vtable connect_vtable = {
    sizeof(wk_future_vtable), WK_SEND, "connect", poll_connect, drop_connect, NULL,
};

/* Moves `plan` into a future, unless `status` is a failure. */
static wk_future start(wk_handle *handle, connecting *plan, wk_status status) {
    if (status == WK_OK) {
        status = wk__default_handle(&handle);
    }
    connecting *self = status == WK_OK ? wk_alloc(sizeof *self) : NULL;
    if (!self) {
        wk_future_drop(&plan->lookup);
        wk_value error;
        wk__fail_about(&error, status == WK_OK ? WK_E_NO_MEMORY : status, plan->subject);
        return wk_failed(error);
    }
    *self = *plan;
    self->handle = wk_handle_retain(handle);
    return (wk_future){self, &connect_vtable};
}

static wk_future start_tcp(wk_handle *handle, const char *host, connecting *plan,
                           const wk_socket_options *options) {
    (void)snprintf(plan->subject, sizeof plan->subject, "%.255s port %u", host, plan->port);
    wk_status status = wk__sized_read(&plan->options, sizeof plan->options, options);
    if (status == WK_OK && plan->options.local_host &&
        wk__endpoint_numeric(plan->options.local_host, 0, &plan->local) != WK_OK) {
        status = WK_E_ADDRNOTAVAIL;
    }
    plan->options.local_host = NULL;
    return start(handle, plan, status);
}

wk_future wk__tcp_connect_resolved(wk_handle *handle, const char *host, wk_future lookup,
                                   uint16_t port, const wk_socket_options *options) {
    return start_tcp(handle, host, &(connecting){.lookup = lookup, .port = port}, options);
}

wk_future wk_tcp_connect(wk_handle *handle, const char *host, uint16_t port,
                         const wk_socket_options *options) {
    if (!host) {
        return wk_fail(WK_E_INVALID);
    }
    connecting plan = {.port = port};
    if (wk__endpoint_numeric(host, port, &plan.remote) == WK_OK) {
        return start_tcp(handle, host, &plan, options);
    }
    wk_future lookup = wk_dns_resolve(handle, host, WK_FAMILY_ANY);
    return wk__tcp_connect_resolved(handle, host, lookup, port, options);
}

wk_future wk_unix_connect(wk_handle *handle, const char *path) {
    connecting plan = {0};
    (void)snprintf(plan.subject, sizeof plan.subject, "%.255s", path ? path : "no path");
    return start(handle, &plan, wk__endpoint_path(path, &plan.remote));
}

wk_status wk_unix_pair(wk_handle *handle, wk_stream **first, wk_stream **second) {
    int fds[2];
    *first = *second = NULL;
    if (wk__fd_socket_pair(fds, false) != 0) {
        return wk__errno_status();
    }
    uint32_t ready = WK_READABLE | WK_WRITABLE;
    wk_status status = wk__connection_open(handle, fds[0], ready, first);
    if (status != WK_OK) {
        close(fds[1]);
        return status;
    }
    status = wk__connection_open(handle, fds[1], ready, second);
    if (status != WK_OK) {
        wk_stream_release(*first);
        *first = NULL;
    }
    return status;
}
