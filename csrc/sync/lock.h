/* The lock of a primitive. Most are only ever used by one thread, and then it costs no atomic
 * instruction: the lock is biased to a thread that has had it to itself for long enough.
 *
 * - That owner enters by setting `is_inside` and then reading `owner` again, with no fence between.
 * - Any other thread takes the mutex, clears `owner`, has the system put a fence into every thread,
 *   and waits for `is_inside` to clear. That fence falls before the owner's read, which then sees
 *   the change, or after its write, which the other thread then sees.
 * - A lock is biased at most once, so `is_inside` has one writer, and the dear fence is paid once.
 *
 * Zeroed, it is unlocked. It is not recursive, and may be freed once its last holder has left. */
#ifndef WK_SYNC_LOCK_H
#define WK_SYNC_LOCK_H

#include "base/atomic.h"
#include "base/thread.h"

/* How often its first thread takes a lock before it is biased: enough to repay a fence. */
enum { WK__BIAS_AFTER = 1024 };

typedef struct wk__lock {
    WK__ATOMIC(uint64_t) owner; /* or 0 */
    WK__ATOMIC(uint32_t) is_inside;
    wk__mutex mutex;

    /* The holder's. */
    uint64_t sole_user; /* 0 at first; WK__NO_THREAD once there has been a second */
    uint32_t uses;
    bool has_mutex;
} wk__lock;

void wk__lock_enter_by_mutex(wk__lock *lock);

static WK__INLINE void wk__lock_enter(wk__lock *lock) {
    uint64_t thread = wk__thread_id();
    /* Relaxed is enough for these two: the third access decides, as the top of this file says. */
    if (wk__likely(wk__stat_get(&lock->owner) == thread)) {
        WK__STEP(&lock->is_inside, wk__stat_set(&lock->is_inside, true));
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if (wk__likely(wk__load(&lock->owner) == thread)) {
            return;
        }
        wk__store(&lock->is_inside, false);
    }
    wk__lock_enter_by_mutex(lock);
}

static WK__INLINE void wk__lock_leave(wk__lock *lock) {
    if (lock->has_mutex) {
        lock->has_mutex = false;
        wk__mutex_unlock(&lock->mutex);
    } else {
        wk__store(&lock->is_inside, false);
    }
}

#endif
