/* Failures that nobody will take. */
#ifndef WK_TASK_REPORT_H
#define WK_TASK_REPORT_H

#include <wakeful/task.h>

/* Hands the task's result, which is a failure, to its scheduler's hook. */
void wk__report_task(wk_task *task);

/* Drops the outcome of a future that is no task. A failure other than a cancellation or a timeout
 * is first reported where this thread is polling, as that of a task called `name`. */
void wk__discard_outcome(wk_poll outcome, wk_value *value, const char *name);

#endif
