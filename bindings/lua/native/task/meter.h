/* The time that a state's Lua code takes, and its share of each turn of the runtime.
 *
 * - A stretch is a poll of a task, or a call outside any task. Stretches nest, and only the
 *   outermost one is timed.
 * - Slices are real time, since that is what other work waits for. Limits and statistics are CPU
 *   time, so that a loaded machine fails no script.
 * - The states of a thread that were busy in one turn divide one slice among them in the next. */
#ifndef WKL_TASK_METER_H
#define WKL_TASK_METER_H

#include "task/types.h"

typedef struct wkl_meter {
    bool is_on; /* the state has a time slice or a memory limit */
    uint32_t depth;
    uint64_t began_at;
    uint64_t allowance;  /* the stretch is overdue after this long */
    uint64_t cpu_before; /* the thread's CPU time, at most a millisecond before the stretch */
    uint64_t cpu_time;   /* of all the stretches that have ended */

    uint64_t turn;      /* the one that `share` is for */
    uint64_t share;     /* what is left of it */
    uint64_t busy_turn; /* the last one in which the state used all of its share */
} wkl_meter;

typedef struct wkl_stretch {
    uint64_t real_time;
    uint64_t cpu_time;
} wkl_stretch;

/* The CPU time of this thread. A system call. */
uint64_t wkl_cpu_now(void);

void wkl_meter_begin(wkl_meter *meter, uint64_t allowance);

/* Returns zeros for a stretch that is inside another. */
wkl_stretch wkl_meter_end(wkl_meter *meter);

/* The real time that the stretch has taken so far, and the CPU time within that. */
uint64_t wkl_meter_elapsed(const wkl_meter *meter);
uint64_t wkl_meter_cpu_time(const wkl_meter *meter, uint64_t elapsed);

/* False outside a stretch. */
bool wkl_meter_is_overdue(const wkl_meter *meter);

/* How long the state's tasks may still run in this turn. Only with a time slice. */
uint64_t wkl_share_left(wkl_state *state);
void wkl_spend_share(wkl_state *state, uint64_t time);

#endif
