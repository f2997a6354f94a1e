/* The lock of atomic.h: it spins a little, and then sleeps on its word. */
#include "base/atomic.h"
#include "base/platform.h"

#include <wakeful/base.h>

/* A test that explores schedules supplies its own locks. */
#ifndef WK_EXPLORE

enum { UNLOCKED, LOCKED, CONTENDED };

/* Our locks are held for a few instructions, so a short spin usually saves the system call. */
enum { SPINS = 200 };

static WK__COLD void lock_contended(wk__mutex *mutex) {
    for (int spin = 0; spin < SPINS; spin++) {
        uint32_t expected = UNLOCKED;
        if (wk__load(&mutex->state) == UNLOCKED && wk__cas(&mutex->state, &expected, LOCKED)) {
            return;
        }
    }
    while (wk__swap(&mutex->state, CONTENDED) != UNLOCKED) {
        wk__word_wait(&mutex->state, CONTENDED, WK_FOREVER);
    }
}

void wk__mutex_lock(wk__mutex *mutex) {
    uint32_t expected = UNLOCKED;
    if (!wk__cas(&mutex->state, &expected, LOCKED)) {
        lock_contended(mutex);
    }
}

void wk__mutex_unlock(wk__mutex *mutex) {
    if (wk__swap(&mutex->state, UNLOCKED) == CONTENDED) {
        wk__word_wake(&mutex->state);
    }
}

#endif
