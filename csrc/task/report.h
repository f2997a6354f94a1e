/* Failures that nobody will take. */
#ifndef WK_TASK_REPORT_H
#define WK_TASK_REPORT_H

#include "task/scheduler.h"

/* Hands the task's result, which is a failure, to its scheduler's hook. */
void wk__report_task(wk_task *task);

/* The same for a future that is no task, as if it were one called `name`. `scheduler` may be NULL.
 */
void wk__report_future(wk__scheduler *scheduler, const char *name, const wk_value *error);

#endif
