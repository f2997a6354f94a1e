/* The executor's side of a context: what becomes of a yield. */
#ifndef WK_FUTURE_CONTEXT_H
#define WK_FUTURE_CONTEXT_H

#include "base/queue.h"

#include <wakeful/future.h>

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

/* Wakes and drops the wakers. The tasks are the caller's to queue. */
void wk__deferred_wake(wk__deferred *deferred);
void wk__deferred_free(wk__deferred *deferred);

#endif
