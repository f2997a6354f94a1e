/* Tasks that are ready but may not run: another task of their state is pre-empted, or the state has
 * used up its share of the turn.
 *
 * - They run in the order in which they were held, and before any task that is woken later.
 *   Cancelled ones go first, or a timeout would wait for all the work of other calls.
 * - Unless a task is pre-empted, the first of them is released, and so is in the runtime's queue.
 * - A held task runs no Lua. Its timeouts and cancellations still take effect. */
#ifndef WKL_TASK_HOLD_H
#define WKL_TASK_HOLD_H

#include "task/types.h"

/* Whether the task may run now. If not, it is held. */
bool wkl_admit(wkl_task *task, bool has_share);

/* Lets the next ones run, unless a task is pre-empted. */
void wkl_release_held(wkl_state *state);

/* Has each of them look at its cancellation again. */
void wkl_wake_held(wkl_state *state);

/* For a task that has ended. */
void wkl_retire_preemption(wkl_task *task);

#endif
