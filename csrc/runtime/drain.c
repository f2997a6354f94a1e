/* Waiting for closed streams, in a runtime that goes on afterwards. */
#include "base/alloc.h"
#include "runtime/handle.h"

#include <stdio.h>

typedef struct drain {
    wk_handle *handle;
    uint64_t last_serial;
    uint64_t given_up;
    uint64_t patience;
    uint64_t deadline;
    wk_waiter waiter;
    bool has_begun;
} drain;

/* Under the lock. */
static bool concerns(drain *self, wk__closing *closing) {
    return closing->serial <= self->last_serial && !closing->is_reported &&
           wk__closing_is_awaited(&self->handle->closings, closing);
}

/* False while the drain has to wait. Otherwise counts the closings that it gives up on. */
static bool is_over(drain *self, uint64_t *undelivered) {
    wk__closings *closings = &self->handle->closings;
    wk__mutex_lock(&closings->lock);
    uint64_t end = 0;
    wk__list_each (link, &closings->list) {
        uint64_t its_end = wk__time_add(wk__closing_of(link)->last_advance, self->patience);
        end = its_end > end && concerns(self, wk__closing_of(link)) ? its_end : end;
    }
    end = wk__min(end, self->deadline);
    bool has_ended = wk__monotonic() >= end;
    bool is_sooner = !has_ended && wk__closings_sweep_by(closings, end);
    *undelivered = closings->given_up - self->given_up;
    wk__list_each (link, &closings->list) {
        if (has_ended && concerns(self, wk__closing_of(link))) {
            wk__closing_of(link)->is_reported = true;
            ++*undelivered;
        }
    }
    wk__mutex_unlock(&closings->lock);
    if (is_sooner) {
        wk__handle_unpark(self->handle);
    }
    return has_ended;
}

static wk_poll report(wk_status failure, uint64_t undelivered, wk_value *out) {
    char file[160] = "";
    char message[320];
    if (failure == WK_OK && undelivered == 0) {
        return WK_READY;
    }
    if (failure != WK_OK) {
        (void)snprintf(file, sizeof file, "%sa closed file may be incomplete: %s",
                       undelivered ? "; and " : "", wk_status_message(failure));
    }
    (void)snprintf(message, sizeof message,
                   "gave up waiting for %llu closed stream%s, whose last bytes may not arrive%s",
                   (unsigned long long)undelivered, undelivered == 1 ? "" : "s", file);
    *out =
        wk_error_new(undelivered ? WK_E_TIMEOUT : failure, undelivered ? message : file, wk_nil());
    return WK_FAILED;
}

static wk_poll poll_drain(void *state, wk_context *cx, wk_value *out) {
    drain *self = state;
    if (!wk_coop_proceed(cx)) {
        return WK_PENDING;
    }
    if (!self) {
        wk_coop_spend(cx);
        return WK_READY;
    }
    if (wk__driver_is_forked(&self->handle->driver)) {
        return wk_poll_fail(out, WK_E_FORKED);
    }
    wk__closings *closings = &self->handle->closings;
    /* The runtime may have been left undriven, or be so now. */
    wk__closings_sweep(self->handle, !self->has_begun);
    if (!self->has_begun) {
        self->has_begun = true;
        wk__fetch_add(&closings->drains, 1);
    }
    while (wk__notify_poll(&closings->swept, &self->waiter, cx->waker)) {
    }
    uint64_t undelivered = 0;
    if (!is_over(self, &undelivered)) {
        return WK_PENDING;
    }
    wk_coop_spend(cx);
    return report(wk__swap(&closings->failure, WK_OK), undelivered, out);
}

static void drop_drain(void *state) {
    drain *self = state;
    if (!self) {
        return;
    }
    if (self->has_begun && !wk__driver_is_forked(&self->handle->driver)) {
        wk__notify_leave(&self->handle->closings.swept, &self->waiter);
        wk__fetch_sub(&self->handle->closings.drains, 1);
    }
    wk_handle_release(self->handle);
    wk__delete(self);
}

wk_future wk_handle_drain(wk_handle *handle, uint64_t patience, uint64_t limit) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,    "closing streams",
                                            poll_drain,    drop_drain, NULL};
    wk_status status = wk__handle_resolve(&handle);
    if (status != WK_OK) {
        return wk_fail(status);
    }
    wk__closings *closings = &handle->closings;
    drain plan = {.patience = patience, .deadline = wk__time_add(wk__monotonic(), limit)};
    wk__mutex_lock(&closings->lock);
    plan.last_serial = closings->serial;
    plan.given_up = closings->given_up;
    bool is_needed = closings->count > 0 || wk__load(&closings->failure) != WK_OK;
    wk__mutex_unlock(&closings->lock);
    if (!is_needed) {
        return (wk_future){NULL, &vtable};
    }
    drain *self = wk_alloc(sizeof *self);
    if (!self) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = plan;
    self->handle = wk_handle_retain(handle);
    return (wk_future){self, &vtable};
}

wk_status wk_handle_drain_blocking(wk_handle *handle, uint64_t patience, uint64_t limit,
                                   wk_value *error) {
    if (!error) {
        return WK_E_INVALID;
    }
    *error = wk_nil();
    handle = handle ? handle : wk_handle_current();
    wk_future future = wk_handle_drain(handle, patience, limit);
    for (;;) {
        wk_context nobody = wk_context_new((wk_waker){0});
        wk_poll outcome = wk_future_poll(future, &nobody, error);
        if (outcome != WK_PENDING) {
            wk_future_drop(&future);
            return outcome == WK_READY ? WK_OK : wk_error_status(error);
        }
        wk__closings_sleep(handle, WK_FOREVER);
    }
}
