/* The slow path of the lock in atomic.h: it spins a little, and then sleeps on its word. */
#include "sys/atomic.h"

#include <wakeful/base.h>

/* Our locks are held for a few instructions, so a short spin usually saves the system call. */
enum { SPINS = 200 };

WK__COLD void wk__mutex_lock_contended(wk__mutex *mutex) {
    for (int spin = 0; spin < SPINS; spin++) {
        uint32_t expected = WK__UNLOCKED;
        if (wk__load(&mutex->state) == expected && wk__cas(&mutex->state, &expected, WK__LOCKED)) {
            return;
        }
    }
    while (wk__swap(&mutex->state, WK__CONTENDED) != WK__UNLOCKED) {
        wk__word_wait(&mutex->state, WK__CONTENDED, WK_FOREVER);
    }
}
