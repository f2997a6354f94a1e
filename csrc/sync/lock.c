#include "sync/lock.h"

#include "sync/fence.h"

/* The owner wakes nobody as it leaves, so this is how often another thread looks. */
#define LOOK_EVERY (50 * WK_MICROSECOND)

static WK__COLD void end_bias(wk__lock *lock) {
    wk__store(&lock->owner, 0);
    wk__fence_all_threads();
    while (wk__load(&lock->is_inside)) {
        wk__word_wait(&lock->is_inside, true, LOOK_EVERY);
    }
}

void wk__lock_enter_by_mutex(wk__lock *lock) {
    wk__mutex_lock(&lock->mutex);
    if (wk__unlikely(wk__stat_get(&lock->owner))) {
        end_bias(lock);
    }
    lock->has_mutex = true;
    uint64_t thread = wk__thread_id();
    if (lock->sole_user != thread) {
        lock->sole_user = lock->sole_user ? WK__NO_THREAD : thread;
    } else if (++lock->uses == WK__BIAS_AFTER && wk__can_fence_all_threads()) {
        wk__store(&lock->owner, thread);
    }
}
