/* A timeout polls its child before its timer, so a result that is ready wins. */
#include "base/alloc.h"
#include "ops/combinator.h"

#include <wakeful/combine.h>
#include <wakeful/timer.h>

typedef struct timeout {
    wk_future child;
    wk_timer *timer;
    wk_status verdict; /* WK_OK until the timer ends; then what the child's cancellation becomes */
    bool is_cancelled; /* from outside, which is not this timeout's to rename */
} timeout;

static wk_poll poll_stopping(timeout *self, wk_context *cx, wk_value *out) {
    wk_poll outcome = wk_future_poll(self->child, cx, out);
    if (wk__is_cancellation(outcome, out) && !self->is_cancelled) {
        wk_value_drop(out);
        return wk_poll_fail(out, self->verdict);
    }
    return outcome;
}

static wk_poll poll_timeout(void *state, wk_context *cx, wk_value *out) {
    timeout *self = state;
    if (self->verdict != WK_OK) {
        return poll_stopping(self, cx, out);
    }
    wk_poll outcome = wk_future_poll(self->child, cx, out);
    if (outcome != WK_PENDING) {
        return outcome;
    }
    /* The timer ignores the coop budget, so a child that always spends it is still stopped. */
    wk_status status = wk_timer_poll(self->timer, cx->waker);
    if (status == WK_E_AGAIN) {
        return WK_PENDING;
    }
    self->verdict = status == WK_OK ? WK_E_TIMEOUT : status;
    if (!wk__stop_child(&self->child)) {
        return wk_poll_fail(out, self->verdict);
    }
    return poll_stopping(self, cx, out);
}

static void drop_timeout(void *state) {
    timeout *self = state;
    wk_future_drop(&self->child);
    wk_timer_free(self->timer);
    wk__delete(self);
}

static void cancel_timeout(void *state) {
    timeout *self = state;
    self->is_cancelled = true;
    wk_future_cancel(self->child);
}

static void describe_timeout(void *state, wk_description *out) {
    const timeout *self = state;
    wk_describe_future(out, self->child);
    wk_describe_timer(out, "timeout", self->timer);
}

wk_future wk_timeout_at(wk_handle *handle, uint64_t deadline, wk_future future) {
    static const wk_future_vtable vtables[] = WK__COMBINATOR_VTABLES(
        "timeout", poll_timeout, drop_timeout, cancel_timeout, describe_timeout);
    timeout *self = wk__alloc(sizeof *self);
    if (!self) {
        return wk__refuse(&future, 1, WK_E_NO_MEMORY);
    }
    *self = (timeout){.child = future};
    wk_status status = wk_timer_new(handle, deadline, &self->timer);
    if (status != WK_OK) {
        wk__delete(self);
        return wk__refuse(&future, 1, status);
    }
    return (wk_future){self, &vtables[wk__traits_of(&future, 1)]};
}

wk_future wk_timeout(wk_handle *handle, uint64_t delay, wk_future future) {
    return wk_timeout_at(handle, wk_deadline(handle, delay), future);
}
