/* The inside of a poll: wakers, the coop budget, and what becomes of a yield. */
#ifndef WK_FUTURE_CONTEXT_H
#define WK_FUTURE_CONTEXT_H

#include "base/queue.h"

#include <wakeful/inline.h>

static inline wk_waker wk__waker_take(wk_waker *slot) {
    wk_waker waker = *slot;
    *slot = (wk_waker){0};
    return waker;
}

/* Takes `waker`. */
static inline void wk__wake_and_drop(wk_waker waker) {
    wk_waker_wake(waker);
    wk_waker_drop(waker);
}

/* Ends a `poll` function: an outcome spends the coop budget, and a wait gets `wait` as its name. */
static inline wk_status wk__account(wk_context *cx, wk_status status, const char *wait) {
    if (status != WK_E_AGAIN) {
        wk_coop_spend(cx);
    } else if (!cx->waiting_on) {
        cx->waiting_on = wait;
    }
    return status;
}

/* Ends a future's poll with what a `poll` function returned. */
static inline wk_poll wk__poll_with(wk_status status, wk_value *out) {
    if (status == WK_OK) {
        return WK_READY;
    }
    return status == WK_E_AGAIN ? WK_PENDING : wk_poll_fail(out, status);
}

/* What a task's context points to. A yield with the task's own waker only sets the flag, and the
 * task goes back into a queue without a touch of its state word. */
typedef struct wk__poll_frame {
    void *waker_data;
    bool yielded;
} wk__poll_frame;

/* Those who yielded and come back after the next driver poll. Zeroed, it is empty. */
typedef struct wk__deferred {
    wk__queue tasks;
    bool has_foreign_tasks; /* one of them may belong in another queue than the Core's */
    wk_waker *wakers;
    size_t count;
    size_t capacity;
} wk__deferred;

static inline bool wk__deferred_is_empty(const wk__deferred *deferred) {
    return wk__queue_is_empty(&deferred->tasks) && deferred->count == 0;
}

/* Keeps a clone of `waker`. False if there is no memory. */
bool wk__deferred_add(wk__deferred *deferred, wk_waker waker);

/* Wakes and drops the wakers. The tasks are the caller's to queue. */
void wk__deferred_wake(wk__deferred *deferred);
void wk__deferred_free(wk__deferred *deferred);

#endif
