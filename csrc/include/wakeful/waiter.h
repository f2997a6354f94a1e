/* What channels, semaphores and the other primitives have in common.
 *
 * They need no runtime, and work on any thread and between runtimes. Waiters are served in the
 * order they came, and one that is chosen and then cancelled passes its turn to the next.
 *
 * A wait comes in up to three forms:
 * - a future, which keeps the primitive alive and is Send;
 * - a `try` function, which never waits and never overtakes a waiter;
 * - a `poll` function, for use inside a poll of your own, which allocates nothing. It returns
 * WK_OK, an error, or WK_E_AGAIN once a wake is arranged, and keeps to the coop budget.
 *
 * A function that is passed a value by pointer takes it, and leaves nil, only if it succeeds. */
#ifndef WAKEFUL_WAITER_H
#define WAKEFUL_WAITER_H

#include <wakeful/future.h>

WK_BEGIN_DECLS

/* A place in a queue, for the `poll` functions. Zero it to begin. After WK_E_AGAIN it must not move
 * until you have repeated the call to another outcome, or called the primitive's `leave`. It can
 * then be used again. Leaving with an idle waiter does nothing. All fields are private. */
typedef struct wk_waiter {
    struct wk_waiter *next;
    struct wk_waiter *previous;
    struct wk_waiter **queue;
    wk_waker waker;
    uint64_t amount;
    uint32_t state;
    uint32_t role;
} wk_waiter;

WK_END_DECLS

#endif
