/* Intervals: a tick every period, without drift. Any thread, one at a time. */
#ifndef WAKEFUL_INTERVAL_H
#define WAKEFUL_INTERVAL_H

#include <wakeful/timer.h>

WK_BEGIN_DECLS

/* A schedule of ticks. It has one owner, who frees it. */
typedef struct wk_interval wk_interval;

/* What happens when a tick is taken so late that the next is due too. */
enum {
    WK_MISSED_BURST, /* the missed ticks follow at once, until the schedule is caught up */
    WK_MISSED_DELAY, /* the schedule starts anew: the next tick is a full period later */
    WK_MISSED_SKIP   /* the missed ticks are dropped, and the schedule stays */
};

/* Makes an interval whose first tick is due at `start`, such as wk_now(handle). Fails with
 * WK_E_INVALID if `period` is 0 or `missed` is unknown. */
WK_API wk_status wk_interval_new(wk_handle *handle, uint64_t start, uint64_t period,
                                 uint32_t missed, wk_interval **out);

/* Frees the interval. */
WK_API void wk_interval_free(wk_interval *interval);

/* Resolves to the time at which the next tick was due, as an integer. Send, and may outlive the
 * interval. Cancelling it loses no tick. One wait at a time. */
WK_API wk_future wk_interval_tick(wk_interval *interval);

/* The same inside a poll of your own: WK_OK with the time in `due`, which may be NULL; WK_E_AGAIN
 * once a wake is arranged; or WK_E_CLOSED after shutdown. */
WK_API wk_status wk_interval_poll(wk_interval *interval, wk_context *cx, uint64_t *due);

/* Starts the schedule anew, with the next tick due at `start`. */
WK_API void wk_interval_reset(wk_interval *interval, uint64_t start);

WK_END_DECLS

#endif
