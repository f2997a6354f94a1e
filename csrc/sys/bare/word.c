/* With one thread, nothing changes a word during a wait. */
#include "sys/clock.h"

void wk__word_wait(WK__ATOMIC(uint32_t) * word, uint32_t expected, uint64_t timeout) {
    if (wk__load(word) == expected) {
        struct timespec pause = wk__timespec(wk__min(timeout, WK_SECOND)); /* callers loop */
        nanosleep(&pause, NULL);
    }
}

void wk__word_wake(WK__ATOMIC(uint32_t) * word) {
    (void)word;
}
