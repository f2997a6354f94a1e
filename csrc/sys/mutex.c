/* The slow path of the lock in atomic.h: it spins a little, and then sleeps on its word. */
#include "sys/atomic.h"

#include <wakeful/base.h>

/* Our locks are held for a few instructions, so a short spin usually saves the system call. */
enum { SPINS = 200 };

/* A sleep lasts this long only if the holder was pre-empted in the middle of its unlock. Otherwise
 * the holder sees the mark and wakes us, or the kernel sees the word change and does not sleep. */
#define LONGEST_SLEEP WK_MILLISECOND

WK__COLD void wk__mutex_lock_contended(wk__mutex *mutex) {
    for (int spin = 0; spin < SPINS; spin++) {
        uint32_t expected = WK__UNLOCKED;
        if (wk__load(&mutex->state) == expected && wk__cas(&mutex->state, &expected, WK__LOCKED)) {
            return;
        }
    }
    while (wk__swap(&mutex->state, WK__CONTENDED) != WK__UNLOCKED) {
        wk__word_wait(&mutex->state, WK__CONTENDED, LONGEST_SLEEP);
    }
}
