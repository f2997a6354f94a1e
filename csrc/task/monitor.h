/* What watches a runtime's polls: its histograms, its traces and its observer.
 *
 * - A runtime gets a monitor when one of those is first asked for, and keeps it. Its attached sets
 *   use the same one.
 * - While nothing watches, the hot paths test only the holder's own `is_monitored`, which follows
 *   `is_active` at the start of each round.
 * - `lock` guards all but `is_active`. It is taken before a trace's own. */
#ifndef WK_TASK_MONITOR_H
#define WK_TASK_MONITOR_H

#include "sys/clock.h"
#include "task/scheduler.h"

#include <wakeful/inspect.h>

/* In the low bits of a task's `since`, which are otherwise clear. */
enum {
    WK__SINCE_WOKEN = 1, /* it is the time of a wake, and not of the start of a wait */
    WK__SINCE_TRACED = 2 /* and an arrow starts there */
};

typedef struct wk__monitor {
    WK__ATOMIC(bool) is_active;
    wk__mutex lock;
    bool is_timing;
    wk_histogram poll_time;
    wk_histogram wake_delay;
    wk_poll_observer observe;
    void *observer_data;
    struct wk__tracing *traces;
} wk__monitor;

/* The monitor that watches `scheduler` now, or NULL. Any thread. */
static inline wk__monitor *wk__monitor_of(const wk__scheduler *scheduler) {
    const wk__scheduler *host = wk__peek(&scheduler->host);
    wk__monitor *monitor = wk__peek(&(host ? host : scheduler)->monitor);
    return wk__unlikely(monitor != NULL) && wk__peek(&monitor->is_active) ? monitor : NULL;
}

/* The holder, before it runs a round of jobs. */
static inline void wk__scheduler_begin_round(wk__scheduler *scheduler) {
    wk__this_thread.round_began =
        wk__monotonic_coarse() & ~(uint64_t)(WK__SINCE_WOKEN | WK__SINCE_TRACED);
    scheduler->is_monitored = wk__monitor_of(scheduler) != NULL;
}

/* Surround a change of a runtime's monitor, which the first makes if need be, and locks. It returns
 * NULL if there is no memory. Any thread. */
wk__monitor *wk__monitor_edit(wk__scheduler *scheduler);
void wk__monitor_commit(wk__scheduler *scheduler);

/* Inside such a change. */
wk_status wk__monitor_add_trace(wk__monitor *monitor, wk_trace *trace);

void wk__monitor_free(wk__scheduler *scheduler);

void wk__monitor_stamp_wake(wk__monitor *monitor, wk_task *task);

/* Whoever has set ACTIVE calls this before it queues the task on `scheduler`. */
static inline void wk__monitor_note_wake(const wk__scheduler *scheduler, wk_task *task) {
    wk__monitor *monitor = wk__monitor_of(scheduler);
    if (wk__unlikely(monitor != NULL)) {
        wk__monitor_stamp_wake(monitor, task);
    }
}

/* Surround the holder's other work, for the traces. Pass the second what the first returned. */
uint64_t wk__monitor_begin_slice(void);
void wk__monitor_end_slice(wk__scheduler *scheduler, const char *name, uint64_t began);

/* Writes out what the traces have recorded. */
void wk__monitor_flush(wk__scheduler *scheduler);

#endif
