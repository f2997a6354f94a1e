/* Waiting for an fd that stays its owner's, who may close it meanwhile.
 *
 * If the runtime owns the fd, its close ends the wait at once. Of any other close the kernel says
 * nothing, so a wait that goes on looks for one at growing intervals. */
#include "base/alloc.h"
#include "driver/source.h"
#include "io/resource.h"
#include "runtime/handle.h"

#include <poll.h>
#include <wakeful/wakeful.h>

#define FIRST_INTERVAL (50 * WK_MILLISECOND)
#define LONGEST_INTERVAL (800 * WK_MILLISECOND)

typedef struct awaiting {
    wk_handle *handle; /* `io` keeps it alive */
    wk_io *io;
    uint32_t direction;
    wk_timer *next_check; /* or NULL */
    uint64_t interval;
    uint64_t began; /* in real time; each check is a poll, and would restart the task's own count */
} awaiting;

static bool is_open(wk_io *io) {
    return wk__poller_is_open(&io->driver->poller, &io->registration);
}

static bool is_ready_now(const awaiting *self) {
    short events = self->direction == WK_READABLE ? POLLIN : POLLOUT;
    return poll(&(struct pollfd){.fd = wk_io_fd(self->io), .events = events}, 1, 0) > 0;
}

/* Returns WK_E_AGAIN while the fd is open. */
static wk_status check_for_close(awaiting *self, wk_waker waker) {
    for (;;) {
        if (!self->next_check) {
            /* A jumping clock would race from one check to the next. */
            if (self->handle->flags & WK_RUNTIME_NO_TIME ||
                wk__load(&self->handle->driver.clock.mode) != WK_CLOCK_REAL) {
                return WK_E_AGAIN;
            }
            uint64_t deadline = wk_deadline(self->handle, self->interval);
            wk_status status = wk_timer_new(self->handle, deadline, &self->next_check);
            if (status != WK_OK) {
                return status;
            }
        }
        wk_status status = wk_timer_poll(self->next_check, waker);
        if (status != WK_OK) {
            return status;
        }
        if (!is_open(self->io)) {
            return WK_E_BADF;
        }
        wk_timer_free(self->next_check);
        self->next_check = NULL;
        self->interval = wk__min(2 * self->interval, LONGEST_INTERVAL);
    }
}

static wk_status attempt(awaiting *self, wk_waker waker) {
    wk_status status;
    while ((status = wk_io_poll(self->io, self->direction, waker)) == WK_OK) {
        /* In this order, so that the answer is not about another file with the same number. */
        bool is_ready = is_ready_now(self);
        if (!is_open(self->io)) {
            return WK_E_BADF;
        }
        if (is_ready) {
            return WK_OK;
        }
        wk_io_clear(self->io, self->direction);
    }
    return status == WK_E_AGAIN ? check_for_close(self, waker) : status;
}

static wk_poll poll_ready(void *state, wk_context *cx, wk_value *out) {
    wk_status status = wk_coop_proceed(cx) ? attempt(state, cx->waker) : WK_E_AGAIN;
    return wk__poll_with(wk__account(cx, status, NULL), out);
}

static void drop_ready(void *state) {
    awaiting *self = state;
    wk_timer_free(self->next_check);
    wk_io_free(self->io);
    wk__delete(self);
}

static void describe_ready(void *state, wk_description *out) {
    const awaiting *self = state;
    wk_describe_fd(out, self->direction == WK_READABLE ? "readable" : "writable",
                   wk_io_fd(self->io));
    wk_describe_waited(out, wk__monotonic() - self->began);
}

static const wk_future_vtable ready_vtable = {
    .size = sizeof ready_vtable,
    .flags = WK_SEND,
    .name = "fd readiness",
    .poll = poll_ready,
    .drop = drop_ready,
    .describe = describe_ready,
};

wk_future wk_fd_ready(wk_handle *handle, wk_fd fd, uint32_t direction) {
    if (direction != WK_READABLE && direction != WK_WRITABLE) {
        return wk_fail(WK_E_INVALID);
    }
    wk_io *io = NULL;
    wk_status status = wk__default_handle(&handle);
    if (status != WK_OK || (status = wk__io_observe(handle, fd, &io)) != WK_OK) {
        /* An fd that cannot be polled never waits. */
        return status == WK_E_PERM ? wk_ready(wk_nil()) : wk_fail(status);
    }
    awaiting *self = wk_alloc(sizeof *self);
    if (!self) {
        wk_io_free(io);
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = (awaiting){handle, io, direction, NULL, FIRST_INTERVAL, wk__monotonic_coarse()};
    return (wk_future){self, &ready_vtable};
}
