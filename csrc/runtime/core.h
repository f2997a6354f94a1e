/* Taking the Core, the steps of the loop that its holder runs, and putting it back. */
#ifndef WK_RUNTIME_CORE_H
#define WK_RUNTIME_CORE_H

#include "runtime/handle.h"
#include "task/monitor.h"

/* False if it is taken, by this thread or another. The holder retains the handle. */
bool wk__core_take(wk_handle *handle);
void wk__core_release(wk_handle *handle);

/* wk__core_take in turn with other waiters. If false, `waker` is woken when that may change, and
 * the waiter has to leave `core_is_free`. */
bool wk__core_poll_take(wk_handle *handle, wk_waiter *waiter, wk_waker waker);

/* Whether this thread has reserved the Core and is not using it. */
static inline bool wk__core_is_reserved_here(wk_handle *handle) {
    return wk__scheduler_is_here(&handle->scheduler) && handle->core.reservation == WK__RESERVED;
}

/* Whether a call further up this thread's stack is using the Core. */
static inline bool wk__core_is_in_use_here(wk_handle *handle) {
    return wk__scheduler_is_here(&handle->scheduler) && handle->core.reservation != WK__RESERVED;
}

/* Surround the running of tasks. `outer` keeps the thread's scope meanwhile. */
void wk__core_enter(wk_handle *handle, wk__scope *outer);
void wk__core_leave(wk_handle *handle, const wk__scope *outer);

/* Comes before a sleep, and as the holder leaves. */
void wk__core_end_busy(wk_handle *handle);

/* One round of the loop, in the runtime's order. It sleeps at most `limit`, and not at all once the
 * root future is woken. */
void wk__core_turn(wk_handle *handle, uint64_t limit);

/* Its two steps. */
void wk__core_run_batch(wk_handle *handle);
void wk__core_poll_or_park(wk_handle *handle, uint64_t limit);

/* A driver poll that never sleeps or skips the sources. If `may_jump`, a jumping clock may move. */
void wk__core_poll(wk_handle *handle, bool may_jump);

/* Fails with WK_E_INVALID for an unknown order. */
wk_status wk__order_configure(wk_handle *handle, uint32_t order);

/* The jobs that `scheduler` may run before the next driver poll. `handle` may be NULL. */
size_t wk__order_batch_size(const wk_handle *handle, wk__scheduler *scheduler);

/* The most jobs that run between two calls of the on_busy hook. */
enum { WK__BUSY_INTERVAL = 8 };

static inline void wk__core_report_busy(wk_handle *handle) {
    if (handle->park_hooks.on_busy) {
        handle->park_hooks.on_busy(handle->park_hooks.data);
    }
}

/* How long the holder could sleep now, the root future aside. */
uint64_t wk__core_timeout(wk_handle *handle);

/* After a turn with this `limit`: whether a build without threads would now sleep for ever. */
static inline bool wk__core_is_deadlocked(wk_handle *handle, uint64_t limit) {
    return !WK__HAS_THREADS && limit == WK_FOREVER && !wk__load(&handle->is_woken) &&
           wk__core_timeout(handle) == WK_FOREVER;
}

#endif
