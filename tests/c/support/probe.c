#include "probe.h"

#include <stdio.h>
#include <stdlib.h>

/* Not a cmocka assertion, since this may be any thread. */
static void forbid(bool happened, const char *what) {
    if (happened) {
        (void)fprintf(stderr, "a probe was %s\n", what);
        abort();
    }
}

static bool take_yield(int *left) {
    if (*left > 0) {
        --*left;
        return true;
    }
    return *left < 0;
}

static wk_poll follow_script(probe *self, wk_context *cx, wk_value *out) {
    wk_atomic_waker_register(&self->waker, cx->waker);
    if (self->cancels > 0) {
        return take_yield(&self->cleanup_yields) ? wk_yield(cx) : wk_poll_fail(out, WK_E_CANCELLED);
    }
    if (take_yield(&self->yields)) {
        return wk_yield(cx);
    }
    if (self->held && !self->released) {
        return WK_PENDING;
    }
    *out = self->result;
    self->result = wk_nil();
    return out->kind == WK_ERROR ? WK_FAILED : WK_READY;
}

static wk_poll poll_probe(void *state, wk_context *cx, wk_value *out) {
    probe *self = state;
    forbid(self->ended || self->drops > 0, "polled after its end");
    forbid(self->polling, "polled inside its own poll");
    self->polling = true;
    self->poll_thread = pthread_self();
    if (self->on_poll) {
        self->on_poll(self, cx);
    }
    wk_poll outcome = follow_script(self, cx, out);
    self->ended = outcome != WK_PENDING;
    self->polling = false;
    gate_open(&self->polls);
    return outcome;
}

static void cancel_probe(void *state) {
    probe *self = state;
    forbid(self->drops > 0, "cancelled after its drop");
    forbid(self->polling, "cancelled inside its own poll");
    self->cancel_thread = pthread_self();
    if (self->on_cancel) {
        self->on_cancel(self);
    }
    gate_open(&self->cancels);
}

static void drop_probe(void *state) {
    probe *self = state;
    forbid(self->drops > 0, "dropped twice");
    forbid(self->polling, "dropped inside its own poll");
    self->drop_thread = pthread_self();
    if (self->on_drop) {
        self->on_drop(self);
    }
    wk_atomic_waker_clear(&self->waker);
    wk_value_drop(&self->result);
    gate_open(&self->drops);
}

#define PROBE_VTABLE(send_flag, cancel_slot)                                                       \
    {                                                                                              \
        .size = sizeof(wk_future_vtable), .flags = (send_flag), .name = "probe",                   \
        .poll = poll_probe, .drop = drop_probe, .cancel = (cancel_slot)                            \
    }

wk_future probe_future(probe *self) {
    static const wk_future_vtable vtables[2][2] = {
        {PROBE_VTABLE(WK_SEND, NULL), PROBE_VTABLE(WK_SEND, cancel_probe)},
        {PROBE_VTABLE(0, NULL), PROBE_VTABLE(0, cancel_probe)},
    };
    return (wk_future){.state = self, .vtable = &vtables[self->local][self->cooperative]};
}

void probe_wake(probe *self) {
    wk_atomic_waker_wake(&self->waker);
}

void probe_release(probe *self) {
    self->released = true;
    probe_wake(self);
}
