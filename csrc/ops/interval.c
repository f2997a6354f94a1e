/* An interval is a timer whose deadline is always the next tick. */
#include "base/alloc.h"
#include "future/context.h"
#include "sys/clock.h"

#include <wakeful/describe.h>
#include <wakeful/interval.h>

struct wk_interval {
    wk__refs refs; /* its owner and its futures */
    wk_handle *handle;
    wk_timer *timer;
    uint64_t period;
    uint32_t missed;
};

wk_status wk_interval_new(wk_handle *handle, uint64_t start, uint64_t period, uint32_t missed,
                          wk_interval **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    if (period == 0 || missed > WK_MISSED_SKIP) {
        return WK_E_INVALID;
    }
    wk_timer *timer;
    wk_status status = wk_timer_new(handle, start, &timer);
    if (status != WK_OK) {
        return status;
    }
    *out = wk_alloc(sizeof **out);
    if (!*out) {
        wk_timer_free(timer);
        return WK_E_NO_MEMORY;
    }
    handle = wk_handle_retain(handle);
    **out = (wk_interval){1, handle, timer, period, missed};
    return WK_OK;
}

void wk_interval_free(wk_interval *interval) {
    if (interval && wk__refs_release(&interval->refs)) {
        wk_timer_free(interval->timer);
        wk_handle_release(interval->handle);
        wk__delete(interval);
    }
}

void wk_interval_reset(wk_interval *interval, uint64_t start) {
    if (interval) {
        wk_timer_reset(interval->timer, start);
    }
}

static uint64_t tick_after(const wk_interval *interval, uint64_t due) {
    uint64_t next = wk__time_add(due, interval->period);
    if (interval->missed == WK_MISSED_BURST) {
        return next;
    }
    uint64_t now = wk_now(interval->handle);
    if (now < next) {
        return next;
    }
    uint64_t into_period = interval->missed == WK_MISSED_SKIP ? (now - due) % interval->period : 0;
    return wk__time_add(now, interval->period - into_period);
}

wk_status wk_interval_poll(wk_interval *interval, wk_context *cx, uint64_t *due) {
    if (!interval) {
        return WK_E_INVALID;
    }
    if (!wk_coop_proceed(cx)) {
        return WK_E_AGAIN;
    }
    wk_status status = wk_timer_poll(interval->timer, cx->waker);
    if (status == WK_OK) {
        uint64_t deadline = wk_timer_deadline(interval->timer);
        wk_timer_reset(interval->timer, tick_after(interval, deadline));
        if (due) {
            *due = deadline;
        }
    }
    return wk__account(cx, status, "interval");
}

static wk_poll poll_tick(void *state, wk_context *cx, wk_value *out) {
    uint64_t due = 0;
    wk_status status = wk_interval_poll(state, cx, &due);
    if (status == WK_OK) {
        *out = wk_integer((int64_t)wk__min(due, INT64_MAX));
    }
    return wk__poll_with(status, out);
}

static void drop_tick(void *state) {
    wk_interval_free(state);
}

static void describe_tick(void *state, wk_description *out) {
    wk_describe_timer(out, "interval", ((wk_interval *)state)->timer);
}

wk_future wk_interval_tick(wk_interval *interval) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND, "interval",   poll_tick,
                                            drop_tick,     NULL,    describe_tick};
    if (!interval) {
        return wk_fail(WK_E_INVALID);
    }
    wk__refs_retain(&interval->refs);
    return (wk_future){interval, &vtable};
}
