#ifndef WK_IO_NET_BACKOFF_H
#define WK_IO_NET_BACKOFF_H

#include <wakeful/timer.h>

/* Pauses, each longer than the last, between tries of a call that no readiness announces. Zero it
 * to begin, and free the timer at the end. */
typedef struct wk__backoff {
    wk_timer *timer; /* during a pause */
    uint64_t delay;
} wk__backoff;

wk_status wk__backoff_begin(wk__backoff *backoff, wk_handle *handle);

/* WK_OK if no pause is under way, and otherwise as wk_timer_poll. */
wk_status wk__backoff_poll(wk__backoff *backoff, wk_waker waker);

#endif
