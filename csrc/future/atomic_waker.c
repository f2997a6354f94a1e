/* The atomic waker. Whoever moves `state` away from IDLE has the waker field to itself.
 *
 * Nobody waits. A waker that finds the slot busy leaves its bit behind, and the registrar does the
 * wake for it. A registrar that finds it busy wakes itself. Both sides write the state word, which
 * is what orders a producer's condition before the consumer's check. */
#include "future/context.h"

enum { IDLE = 0, REGISTERING = 1, TAKING = 2 };

static wk_waker take(wk_atomic_waker *slot) {
    if (wk__fetch_or(&slot->state, TAKING) != IDLE) {
        return (wk_waker){0};
    }
    wk_waker waker = wk__waker_take(&slot->waker);
    wk__fetch_and(&slot->state, ~(uintptr_t)TAKING);
    return waker;
}

void wk_atomic_waker_register(wk_atomic_waker *slot, wk_waker waker) {
    uintptr_t state = IDLE;
    if (!wk__cas(&slot->state, &state, REGISTERING)) {
        wk_waker_wake(waker);
        return;
    }
    wk_waker old = {0};
    if (!wk_waker_equal(slot->waker, waker)) {
        old = slot->waker;
        slot->waker = wk_waker_clone(waker);
    }
    state = REGISTERING;
    if (!wk__cas(&slot->state, &state, IDLE)) {
        wk_waker raced = wk__waker_take(&slot->waker);
        wk__swap(&slot->state, IDLE);
        wk__wake_and_drop(raced);
    }
    wk_waker_drop(old);
}

void wk_atomic_waker_wake(wk_atomic_waker *slot) {
    wk__wake_and_drop(take(slot));
}

void wk_atomic_waker_clear(wk_atomic_waker *slot) {
    wk_waker_drop(take(slot));
}
