#include "time/clock.h"

#define STANDSTILL (5 * WK_SECOND)

/* WK_FOREVER never comes. */
static uint64_t after(uint64_t time, uint64_t duration) {
    return wk__min(wk__time_add(time, duration), WK_FOREVER - 1);
}

static uint64_t read_locked(const wk__clock *clock, uint64_t real) {
    bool is_running = clock->mode == WK_CLOCK_REAL || clock->is_waiting;
    return is_running ? after(clock->base, wk__time_until(real, clock->running_from)) : clock->base;
}

uint64_t wk__clock_read(wk__clock *clock) {
    wk__mutex_lock(&clock->lock);
    uint64_t now = read_locked(clock, wk__monotonic());
    wk__mutex_unlock(&clock->lock);
    return now;
}

wk_status wk__clock_set_mode(wk__clock *clock, uint32_t mode) {
    if (mode > WK_CLOCK_JUMPING) {
        return WK_E_INVALID;
    }
    wk__mutex_lock(&clock->lock);
    if (mode != WK_CLOCK_REAL) {
        wk__store(&clock->was_paused, true);
    }
    uint64_t real = wk__monotonic();
    clock->base = read_locked(clock, real);
    clock->running_from = real;
    clock->is_waiting = false;
    wk__store(&clock->mode, mode);
    wk__mutex_unlock(&clock->lock);
    return WK_OK;
}

uint64_t wk__clock_wait_for_work(wk__clock *clock, bool is_waiting) {
    wk__mutex_lock(&clock->lock);
    uint64_t real = wk__monotonic();
    if (clock->mode == WK_CLOCK_JUMPING && clock->is_waiting != is_waiting) {
        clock->base = read_locked(clock, real);
        clock->running_from = real + STANDSTILL;
        clock->is_waiting = is_waiting;
    }
    uint64_t standstill = wk__time_until(clock->running_from, real);
    wk__mutex_unlock(&clock->lock);
    return standstill;
}

static wk_status move(wk__clock *clock, uint64_t duration, uint64_t at_least) {
    wk__mutex_lock(&clock->lock);
    bool is_paused = clock->mode != WK_CLOCK_REAL;
    if (is_paused) {
        clock->base = after(clock->base > at_least ? clock->base : at_least, duration);
    }
    wk__mutex_unlock(&clock->lock);
    return is_paused ? WK_OK : WK_E_INVALID;
}

wk_status wk__clock_advance(wk__clock *clock, uint64_t duration) {
    return move(clock, duration, 0);
}

wk_status wk__clock_advance_to(wk__clock *clock, uint64_t time) {
    return move(clock, 0, time);
}
