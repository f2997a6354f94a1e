/* A oneshot is one allocation that the two halves share, with no lock.
 *
 * The sender writes the outcome and then sets SENT; from then on the outcome is the receiver's,
 * unless that same step showed ABANDONED. The half that leaves last frees the memory. */
#include "sync/oneshot.h"

#include "base/alloc.h"
#include "sys/atomic.h"

enum { SENT = 1, SENDER_GONE = 2, ABANDONED = 4 };

struct wk_oneshot {
    wk__refs refs;
    WK__ATOMIC(uint32_t) state;
    bool is_withdrawn; /* the receiver's: it was cancelled before anything was sent */
    wk_poll outcome;
    wk_value value;
    wk_atomic_waker receiver;
    wk_atomic_waker sender;
};

static void release(wk_oneshot *self) {
    if (wk__refs_release(&self->refs)) {
        wk_atomic_waker_clear(&self->receiver);
        wk_atomic_waker_clear(&self->sender);
        wk__delete(self);
    }
}

wk_poll wk__oneshot_poll(void *state, wk_context *cx, wk_value *out) {
    wk_oneshot *self = state;
    if (!wk_coop_proceed(cx)) {
        return WK_PENDING;
    }
    uint32_t seen = wk__load(&self->state);
    if (!seen) {
        wk_atomic_waker_register(&self->receiver, cx->waker);
        seen = wk__load(&self->state);
    }
    if (!seen) {
        return WK_PENDING;
    }
    wk_coop_spend(cx);
    if (!(seen & SENT) || self->is_withdrawn) {
        return wk_poll_fail(out, self->is_withdrawn ? WK_E_CANCELLED : WK_E_CLOSED);
    }
    *out = self->value;
    self->value = wk_nil();
    return self->outcome;
}

void wk__oneshot_cancel(void *state) {
    wk_oneshot *self = state;
    if (!(wk__fetch_or(&self->state, ABANDONED) & (SENT | ABANDONED))) {
        self->is_withdrawn = true;
        wk_atomic_waker_wake(&self->sender);
    }
}

void wk__oneshot_drop(void *state) {
    wk_oneshot *self = state;
    if ((wk__fetch_or(&self->state, ABANDONED) & SENT) && !self->is_withdrawn) {
        wk_value_drop(&self->value);
    }
    wk_atomic_waker_clear(&self->receiver);
    wk_atomic_waker_wake(&self->sender);
    release(self);
}

wk_status wk_oneshot_new(wk_oneshot **sender, wk_future *receiver) {
    static const wk_future_vtable vtable = {sizeof vtable,    WK_SEND,          "oneshot",
                                            wk__oneshot_poll, wk__oneshot_drop, wk__oneshot_cancel};
    if (!sender || !receiver) {
        return WK_E_INVALID;
    }
    *sender = wk__new(wk_oneshot);
    if (!*sender) {
        *receiver = wk_fail(WK_E_NO_MEMORY);
        return WK_E_NO_MEMORY;
    }
    (*sender)->refs = 2;
    *receiver = (wk_future){*sender, &vtable};
    return WK_OK;
}

void wk_oneshot_free(wk_oneshot *sender) {
    if (!sender) {
        return;
    }
    if (!wk__fetch_or(&sender->state, SENDER_GONE)) {
        wk_atomic_waker_wake(&sender->receiver);
    }
    wk_atomic_waker_clear(&sender->sender);
    release(sender);
}

static wk_status settle(wk_oneshot *self, wk_poll outcome, wk_value *value) {
    if (!self) {
        return WK_E_INVALID;
    }
    if (!wk_value_is_send(value)) {
        return WK_E_NOT_SEND;
    }
    if (wk__load(&self->state)) {
        return WK_E_CLOSED;
    }
    self->outcome = outcome;
    self->value = *value;
    if (wk__fetch_or(&self->state, SENT) & ABANDONED) {
        return WK_E_CLOSED;
    }
    *value = wk_nil();
    wk_atomic_waker_wake(&self->receiver);
    return WK_OK;
}

wk_status wk_oneshot_send(wk_oneshot *sender, wk_value *value) {
    return settle(sender, WK_READY, value);
}

wk_status wk_oneshot_fail(wk_oneshot *sender, wk_value *error) {
    return settle(sender, WK_FAILED, error);
}

bool wk_oneshot_is_abandoned(wk_oneshot *sender, wk_waker waker) {
    if (!sender) {
        return true;
    }
    if (waker.vtable) {
        wk_atomic_waker_register(&sender->sender, waker);
    }
    return wk__load(&sender->state) & ABANDONED;
}
