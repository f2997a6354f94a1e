/* The runtime's clock and its timers.
 *
 * A timer never fires early, and on an idle runtime fires within about two milliseconds. Every
 * function here runs on any thread; a timer is used by one thread at a time.
 *
 * Timers fire only while their runtime is driven. The thread that drove it last, or else built it,
 * may by mistake wait for one in a block_on that does not drive it. That wait fails with
 * WK_E_NOT_DRIVEN once the timer has been due for three seconds and no other thread has come. */
#ifndef WAKEFUL_TIMER_H
#define WAKEFUL_TIMER_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* The runtime's time. It equals CLOCK_MONOTONIC until the clock is first paused, and where there is
 * no runtime. */
WK_API uint64_t wk_now(wk_handle *handle);

/* Nanoseconds since 1970 by the system's clock, which may be set back. It is never paused. */
WK_API uint64_t wk_wall_clock(void);

/* wk_now plus `delay`, or WK_FOREVER if that does not fit. */
WK_API uint64_t wk_deadline(wk_handle *handle, uint64_t delay);

/* Converts seconds, rounding up. Negative becomes 0 and too large becomes WK_FOREVER. Fails with
 * WK_E_INVALID for NaN. */
WK_API wk_status wk_duration_from_seconds(double seconds, uint64_t *out);

/* Sets a WK_CLOCK_ mode. Time goes on from where it stands. */
WK_API wk_status wk_clock_set_mode(wk_handle *handle, uint32_t mode);

/* The WK_CLOCK_ mode; WK_CLOCK_REAL where there is no runtime. */
WK_API uint32_t wk_clock_mode(wk_handle *handle);

/* Moves a paused or jumping clock forward. Fails with WK_E_INVALID on a real one. */
WK_API wk_status wk_clock_advance(wk_handle *handle, uint64_t duration);

/* Futures that resolve to nil when their time has come. Send. The delay counts from this call. They
 * fail with WK_E_CLOSED if the runtime shuts down first. */
WK_API wk_future wk_sleep(wk_handle *handle, uint64_t delay);
WK_API wk_future wk_sleep_until(wk_handle *handle, uint64_t deadline);

/* A sleep that can be reset and used again. It joins the wheel when it is first polled. */
typedef struct wk_timer wk_timer;

/* Makes a timer that is due at `deadline`. */
WK_API wk_status wk_timer_new(wk_handle *handle, uint64_t deadline, wk_timer **out);

/* Frees the timer, without a wake. */
WK_API void wk_timer_free(wk_timer *timer);

/* Moves the deadline, either way, before or after it has passed. A stored waker stays. One thread
 * at a time. */
WK_API void wk_timer_reset(wk_timer *timer, uint64_t deadline);

/* The time at which the timer is due. One thread at a time. */
WK_API uint64_t wk_timer_deadline(const wk_timer *timer);

/* Returns WK_OK once the deadline has passed, WK_E_AGAIN with a clone of `waker` stored before
 * that, and WK_E_CLOSED after shutdown. It ignores the coop budget. One thread at a time. */
WK_API wk_status wk_timer_poll(wk_timer *timer, wk_waker waker);

/* Queues `job`, which must last until it has run or is yours again, at `deadline`. In turn order,
 * jobs that are due together run by deadline. End the timer with wk_unschedule, whether it fired or
 * not, and call nothing else on it. On failure `run` is not called. */
WK_API wk_status wk_schedule_at(wk_handle *handle, wk_job *job, uint64_t deadline, wk_timer **out);

/* Takes `timer` and frees it. True if that came in time, and the job is yours again. False if its
 * `run` has been called or will be. */
WK_API bool wk_unschedule(wk_timer *timer);

WK_END_DECLS

#endif
