/* Yielding, and the coop budget that forces it. */
#include "future/context.h"

#include "base/alloc.h"
#include "base/thread.h"

enum { FIRST_CAPACITY = 8 };

wk_context wk_context_new(wk_waker waker) {
    return (wk_context){.waker = waker, .budget = WK_COOP_BUDGET};
}

bool wk__deferred_add(wk__deferred *deferred, wk_waker waker) {
    if (deferred->count > 0 && wk_waker_equal(deferred->wakers[deferred->count - 1], waker)) {
        return true;
    }
    if (deferred->count == deferred->capacity) {
        size_t capacity = deferred->capacity ? deferred->capacity * 2 : FIRST_CAPACITY;
        wk_waker *wakers = wk__resize(deferred->wakers, deferred->capacity * sizeof *wakers,
                                      capacity * sizeof *wakers);
        if (!wakers) {
            return false;
        }
        deferred->wakers = wakers;
        deferred->capacity = capacity;
    }
    deferred->wakers[deferred->count++] = wk_waker_clone(waker);
    return true;
}

void wk__deferred_wake(wk__deferred *deferred) {
    for (size_t index = 0; index < deferred->count; index++) {
        wk__wake_and_drop(deferred->wakers[index]);
    }
    deferred->count = 0;
}

void wk__deferred_free(wk__deferred *deferred) {
    wk_free(deferred->wakers, deferred->capacity * sizeof *deferred->wakers);
}

static WK__NOINLINE wk_poll yield_by_waker(wk_waker waker) {
    /* With no driver to wait for, or no memory, an early return is better than none. */
    wk__deferred *deferred = wk__this_thread.scope.deferred;
    if (!deferred || !wk__deferred_add(deferred, waker)) {
        wk_waker_wake(waker);
    }
    return WK_PENDING;
}

wk_poll wk_yield(wk_context *cx) {
    wk__poll_frame *frame = cx->task;
    if (!frame || frame->waker_data != cx->waker.data) {
        return yield_by_waker(cx->waker);
    }
    frame->yielded = true;
    return WK_PENDING;
}

static wk_poll poll_yield(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    bool *has_yielded = state;
    if (*has_yielded) {
        return WK_READY;
    }
    *has_yielded = true;
    return wk_yield(cx);
}

static void drop_yield(void *state) {
    wk__delete((bool *)state);
}

wk_future wk_yield_now(void) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,    "yield",
                                            poll_yield,    drop_yield, NULL};
    bool *has_yielded = wk__new(bool);
    return has_yielded ? (wk_future){has_yielded, &vtable} : wk_fail(WK_E_NO_MEMORY);
}
