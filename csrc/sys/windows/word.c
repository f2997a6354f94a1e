#include "sys/atomic.h"
#include "sys/clock.h"

#include <windows.h>

void wk__word_wait(WK__ATOMIC(uint32_t) * word, uint32_t expected, uint64_t timeout) {
    uint64_t milliseconds = timeout / WK_MILLISECOND + (timeout % WK_MILLISECOND != 0);
    WaitOnAddress(word, &expected, sizeof expected, (DWORD)wk__min(milliseconds, INFINITE));
}

void wk__word_wake(WK__ATOMIC(uint32_t) * word) {
    WakeByAddressAll(word);
}
