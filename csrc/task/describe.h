/* Describing tasks. Each function runs on their holder's thread, or in a copy of the process. */
#ifndef WK_TASK_DESCRIBE_H
#define WK_TASK_DESCRIBE_H

#include "future/description.h"
#include "task/task.h"

/* The task has not completed. */
void wk__task_describe(wk_task *task, bool is_running, wk_description *out);

/* Describes the tasks that are no daemons, oldest first, except `running`. */
void wk__scheduler_describe(wk__scheduler *scheduler, const wk_task *running, wk_description *out);

/* Writes the task's name, and its owner's if it has one. Only just before its poll. */
enum { WK__TITLE_SIZE = sizeof(wk__labels) + 8 };
void wk__task_title(wk_task *task, char title[WK__TITLE_SIZE]);

#endif
