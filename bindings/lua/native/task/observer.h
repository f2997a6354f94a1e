/* Whoever waits for a state's tasks to end: wk.run, or the graceful close. */
#ifndef WKL_TASK_OBSERVER_H
#define WKL_TASK_OBSERVER_H

#include "task/types.h"

typedef struct wkl_observer {
    wk_waker waker; /* woken when the last awaited task ends, and at a stall */
    size_t awaited; /* how many live tasks it waits for */
    bool has_stalled;
    volatile bool is_interrupted; /* by a second Ctrl-C, while a task was running */
} wkl_observer;

/* Replaces `*slot` by a clone of `waker`, unless they are equal. */
void wkl_store_waker(wk_waker *slot, wk_waker waker);

void wkl_await_task(wkl_task *task);

/* Cancels and awaits every task that has no scope: a scope cancels its own children, when its
 * shields allow. */
void wkl_cancel_tasks(wkl_state *state);

/* True once no task is left. Tasks that cleanup spawns may serve it, so they are cancelled only
 * after the awaited ones have ended. */
bool wkl_wind_down(wkl_state *state, const wk_context *cx);

/* Forgets the waker, and ends the tasks that are left where they stand. */
void wkl_stop_observing(wkl_state *state);

#endif
