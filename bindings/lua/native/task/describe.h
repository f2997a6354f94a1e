/* What a dump shows of a Lua task. This only reads the coroutines, and runs no Lua. */
#ifndef WKL_TASK_DESCRIBE_H
#define WKL_TASK_DESCRIBE_H

#include "task/types.h"

/* The `describe` slot of a task's future. */
void wkl_describe_task(void *data, wk_description *out);

/* Adds a wait for `task`, unless that is NULL. */
void wkl_describe_awaited(wk_description *out, const wkl_task *task);

#endif
