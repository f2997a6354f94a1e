/* The driver's side of timers. The user's side is in the public header. */
#ifndef WK_DRIVER_TIMER_H
#define WK_DRIVER_TIMER_H

#include "driver/driver.h"

#include <wakeful/timer.h>

/* With `job`, as wk_schedule_at; without, as wk_timer_new. Any thread. */
wk_status wk__timer_new(wk__driver *driver, uint64_t deadline, wk_job *job, wk_timer **out);

/* The holder wakes, or queues the job of, each timer that is due. False if none was. */
bool wk__timers_fire(wk__driver *driver);

/* The holder does that to every timer, due or not. */
void wk__timers_stop(wk__driver *driver);

#endif
