/* Real time, and arithmetic on nanoseconds that cannot overflow. */
#ifndef WK_SYS_CLOCK_H
#define WK_SYS_CLOCK_H

#include "sys/atomic.h"

#include <time.h>
#include <wakeful/base.h>

static inline uint64_t wk__min(uint64_t first, uint64_t second) {
    return first < second ? first : second;
}

static inline uint64_t wk__time_add(uint64_t time, uint64_t duration) {
    return duration > WK_FOREVER - time ? WK_FOREVER : time + duration;
}

/* How long until `deadline`: 0 if it has passed, and WK_FOREVER if it never comes. */
static inline uint64_t wk__time_until(uint64_t deadline, uint64_t now) {
    if (deadline == WK_FOREVER) {
        return WK_FOREVER;
    }
    return deadline > now ? deadline - now : 0;
}

static inline uint64_t wk__nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * WK_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec wk__timespec(uint64_t time) {
    return (struct timespec){(time_t)(time / WK_SECOND), (long)(time % WK_SECOND)};
}

static inline uint64_t wk__monotonic(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return wk__nanoseconds(now);
}

static inline uint64_t wk__calendar_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return wk__nanoseconds(now);
}

/* Up to a few milliseconds behind wk__monotonic, and cheaper to read. */
static inline uint64_t wk__monotonic_coarse(void) {
#ifdef CLOCK_MONOTONIC_COARSE
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return wk__nanoseconds(now);
#else
    return wk__monotonic();
#endif
}

/* wk__word_wait, up to `deadline`. False, with no sleep, if that has passed. */
static inline bool wk__word_wait_until(WK__ATOMIC(uint32_t) * word, uint32_t expected,
                                       uint64_t deadline) {
    uint64_t timeout = wk__time_until(deadline, wk__monotonic());
    if (timeout > 0) {
        wk__word_wait(word, expected, timeout);
    }
    return timeout > 0;
}

/* Sleeps until `*count` has fallen to `most`. False if `deadline` comes first. */
static inline bool wk__count_wait(WK__ATOMIC(uint32_t) * count, uint32_t most, uint64_t deadline) {
    for (uint32_t seen; (seen = wk__load(count)) > most;) {
        if (!wk__word_wait_until(count, seen, deadline)) {
            return false;
        }
    }
    return true;
}

#endif
