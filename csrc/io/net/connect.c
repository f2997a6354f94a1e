/* Making a connection: look the name up, then try its addresses side by side, as RFC 8305 has it.
 *
 * So an address that never answers, as where IPv6 is routed nowhere, costs a short delay and not
 * the minutes of TCP's timeout. */
#include "io/net/connect.h"

#include "base/alloc.h"
#include "base/sized.h"
#include "io/net/backoff.h"
#include "io/net/connection.h"
#include "io/net/socket.h"
#include "io/secret.h"
#include "sys/fd.h"

#include <stdio.h>

#define HEAD_START (250 * WK_MILLISECOND)

/* At once. A further try takes the place of the oldest. */
enum { MOST_TRIES = 8 };

typedef struct connecting {
    wk_handle *handle;
    wk_socket_options options;
    wk__endpoint local; /* of length 0 to let the system choose */
    wk__endpoint next;  /* to be tried; of length 0 if none is left */
    wk_future lookup;   /* until it has ended */
    wk_value addresses; /* its result */
    size_t unused[2];   /* where to look there for the next address of IPv4, and of IPv6 */
    uint16_t port;
    wk_stream *tries[MOST_TRIES]; /* that the kernel is connecting, oldest first */
    size_t try_count;
    wk_timer *head_start; /* of the newest try */
    bool is_next_due;
    wk_status failure; /* the most telling so far */
    wk__backoff backoff;
    char subject[300]; /* of an error's message */
} connecting;

static bool pick_address_of(connecting *self, bool is_ipv6) {
    size_t *index = &self->unused[is_ipv6];
    while (self->addresses.kind == WK_LIST && *index < self->addresses.as.list.count) {
        const char *address = self->addresses.as.list.items[(*index)++].as.string.data;
        if ((strchr(address, ':') != NULL) == is_ipv6 &&
            wk__endpoint_numeric(address, self->port, &self->next) == WK_OK) {
            return true;
        }
    }
    return false;
}

static void pick_address(connecting *self, bool prefers_ipv6) {
    if (!pick_address_of(self, prefers_ipv6) && !pick_address_of(self, !prefers_ipv6)) {
        self->next.length = 0;
    }
}

static wk_status open_socket(const connecting *self, int *fd) {
    int family = self->next.as.any.sa_family;
    wk__endpoint local = self->local;
    if (!local.length && self->options.local_port) {
        wk_address everywhere = {.port = (uint16_t)self->options.local_port};
        wk_status status = wk__endpoint_for(family, &everywhere, &local);
        if (status != WK_OK) {
            return status;
        }
    }
    return local.length ? wk__socket_bind(&local, SOCK_STREAM, &self->options, fd)
                        : wk__socket_open(family, SOCK_STREAM, &self->options, fd);
}

/* The caller owns the stream. */
static wk_stream *remove_try(connecting *self, size_t index) {
    wk_stream *stream = self->tries[index];
    for (self->try_count--; index < self->try_count; index++) {
        self->tries[index] = self->tries[index + 1];
    }
    return stream;
}

/* Returns WK_E_AGAIN for a Unix socket whose listener's queue is full. */
static wk_status begin_try(connecting *self) {
    int fd = -1;
    bool is_done = false;
    wk_status status = open_socket(self, &fd);
    if (status != WK_OK) {
        return status;
    }
    if ((status = wk__connection_begin(fd, &self->next, &is_done)) != WK_OK) {
        close(fd);
        return status;
    }
    if (self->try_count == MOST_TRIES) {
        wk_stream_release(remove_try(self, 0));
    }
    status = wk__connection_open(self->handle, fd, is_done ? WK_WRITABLE : 0,
                                 &self->tries[self->try_count]);
    self->try_count += status == WK_OK;
    return status;
}

/* That one family has no route here says less than what became of a try in the other. */
static void note_failure(connecting *self, wk_status status) {
    bool has_no_route =
        status == WK_E_NETUNREACH || status == WK_E_ADDRNOTAVAIL || status == WK_E_AFNOSUPPORT;
    if (self->failure == WK_OK || !has_no_route) {
        self->failure = status;
    }
}

/* Moves on to the next address. WK_E_AGAIN if that has to wait. */
static wk_status advance(connecting *self, wk_context *cx) {
    wk_status status;
    while ((status = wk__backoff_poll(&self->backoff, cx->waker)) == WK_OK &&
           (status = begin_try(self)) == WK_E_AGAIN &&
           (status = wk__backoff_begin(&self->backoff, self->handle)) == WK_OK) {
    }
    if (status == WK_E_AGAIN) {
        return status;
    }
    pick_address(self, self->next.as.any.sa_family != AF_INET6);
    wk_timer_free(self->head_start);
    self->head_start = NULL;
    self->is_next_due = status != WK_OK;
    if (status != WK_OK) {
        note_failure(self, status);
    } else if (self->next.length) {
        /* A runtime without timers tries one address after another. */
        (void)wk_timer_new(self->handle, wk_deadline(self->handle, HEAD_START), &self->head_start);
    }
    return WK_OK;
}

/* Returns a try that has succeeded, which the caller owns, or NULL. Drops those that failed. */
static wk_stream *poll_tries(connecting *self, wk_context *cx) {
    for (size_t index = 0; index < self->try_count;) {
        wk_stream *stream = self->tries[index];
        wk_status status = wk_io_poll(stream->resource.io, WK_WRITABLE, cx->waker);
        if (status == WK_E_AGAIN) {
            index++;
            continue;
        }
        remove_try(self, index);
        if (status == WK_OK && (status = wk__connection_failure(stream)) == WK_OK) {
            return stream;
        }
        wk_stream_release(stream);
        note_failure(self, status);
        self->is_next_due = true;
    }
    return NULL;
}

static bool should_advance(connecting *self, wk_context *cx) {
    return self->next.length &&
           (self->try_count == 0 || self->is_next_due ||
            (self->head_start && wk_timer_poll(self->head_start, cx->waker) == WK_OK));
}

static void drop_tries(connecting *self) {
    while (self->try_count > 0) {
        wk_stream_release(self->tries[--self->try_count]);
    }
    wk_timer_free(self->head_start);
    self->head_start = NULL;
}

static wk_poll poll_lookup(connecting *self, wk_context *cx, wk_value *out) {
    wk_poll outcome = wk_future_poll(self->lookup, cx, out);
    if (outcome == WK_READY) {
        wk_future_drop(&self->lookup);
        self->addresses = *out;
        *out = wk_nil();
        const wk_value *list = &self->addresses;
        pick_address(self, list->kind == WK_LIST && list->as.list.count > 0 &&
                               strchr(list->as.list.items[0].as.string.data, ':'));
    }
    return outcome;
}

static wk_poll poll_connect(void *state, wk_context *cx, wk_value *out) {
    connecting *self = state;
    wk_poll outcome = self->lookup.vtable ? poll_lookup(self, cx, out) : WK_READY;
    if (outcome != WK_READY) {
        return outcome;
    }
    if (!wk_coop_proceed(cx)) {
        return WK_PENDING;
    }
    wk_stream *winner;
    while (!(winner = poll_tries(self, cx)) && should_advance(self, cx)) {
        if (advance(self, cx) == WK_E_AGAIN) {
            return WK_PENDING;
        }
    }
    if (!winner && self->try_count > 0) {
        return WK_PENDING;
    }
    drop_tries(self);
    wk_coop_spend(cx);
    if (!winner) {
        wk__fail_about(out, self->failure == WK_OK ? WK_E_DNS : self->failure, self->subject);
        return WK_FAILED;
    }
    *out = wk__stream_value(winner);
    return WK_READY;
}

static void drop_connect(void *state) {
    connecting *self = state;
    wk_future_drop(&self->lookup);
    wk_value_drop(&self->addresses);
    drop_tries(self);
    wk_timer_free(self->backoff.timer);
    wk_handle_release(self->handle);
    wk__delete(self);
}

static void describe_connect(void *state, wk_description *out) {
    const connecting *self = state;
    wk_describe_wait(out, self->lookup.vtable ? "lookup" : "connect", "%s",
                     wk__without_key_text(self->subject));
}

static const wk_future_vtable connect_vtable = {
    sizeof(wk_future_vtable), WK_SEND, "connect", poll_connect, drop_connect, NULL,
    describe_connect};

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
    if (status == WK_OK && plan->options.local_port > UINT16_MAX) {
        status = WK_E_INVALID;
    }
    if (status == WK_OK && plan->options.local_host &&
        wk__endpoint_numeric(plan->options.local_host, (uint16_t)plan->options.local_port,
                             &plan->local) != WK_OK) {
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
    if (wk__endpoint_numeric(host, port, &plan.next) == WK_OK) {
        return start_tcp(handle, host, &plan, options);
    }
    wk_future lookup = wk_dns_resolve(handle, host, WK_FAMILY_ANY);
    return wk__tcp_connect_resolved(handle, host, lookup, port, options);
}

wk_future wk_unix_connect(wk_handle *handle, const char *path) {
    connecting plan = {0};
    (void)snprintf(plan.subject, sizeof plan.subject, "%.255s", path ? path : "no path");
    return start(handle, &plan, wk__endpoint_path(path, &plan.next));
}

wk_future wk_unix_connect_to(wk_handle *handle, const wk_address *address) {
    connecting plan = {0};
    wk_status status = wk__endpoint_for(AF_UNIX, address, &plan.next);
    if (address) {
        bool is_abstract = !address->host[0] && address->port;
        (void)snprintf(plan.subject, sizeof plan.subject, "%s%.120s", is_abstract ? "@" : "",
                       address->host + is_abstract);
    }
    return start(handle, &plan, status);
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
