/* A runtime's clock: real time, until it is paused. Any thread. */
#ifndef WK_TIME_CLOCK_H
#define WK_TIME_CLOCK_H

#include "sys/atomic.h"
#include "sys/clock.h"

#include <wakeful/runtime.h>

/* Zeroed, it is real. */
typedef struct wk__clock {
    WK__ATOMIC(bool) was_paused; /* until then, reading it needs no lock */
    WK__ATOMIC(uint32_t) mode;   /* written under the lock */
    wk__mutex lock;
    bool is_waiting;       /* see wk__clock_wait_for_work */
    uint64_t base;         /* its time when it was last set or moved */
    uint64_t running_from; /* the real time from which it runs on from there */
} wk__clock;

uint64_t wk__clock_read(wk__clock *clock);

static inline uint64_t wk__clock_now(wk__clock *clock) {
    return wk__load(&clock->was_paused) ? wk__clock_read(clock) : wk__monotonic();
}

wk_status wk__clock_set_mode(wk__clock *clock, uint32_t mode);

/* Begins or ends a jumping clock's wait for work that runs in real time. The clock stands still at
 * first, so that tests repeat exactly, and then runs, so that a timeout still ends work that never
 * would. Returns for how much longer it stands. */
uint64_t wk__clock_wait_for_work(wk__clock *clock, bool is_waiting);

/* Both fail with WK_E_INVALID on a real clock, and never move it back. */
wk_status wk__clock_advance(wk__clock *clock, uint64_t duration);
wk_status wk__clock_advance_to(wk__clock *clock, uint64_t time);

#endif
