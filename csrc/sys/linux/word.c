/* Sleeping on a word, with a futex. */
#include "sys/atomic.h"
#include "sys/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void wk__word_wait(WK__ATOMIC(uint32_t) * word, uint32_t expected, uint64_t timeout) {
    struct timespec limit = wk__timespec(timeout);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, timeout == WK_FOREVER ? NULL : &limit);
}

void wk__word_wake(WK__ATOMIC(uint32_t) * word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}
