/* asyncio's records of all tasks and of each loop's current one. They have only private names, and
 * asyncio.all_tasks and asyncio.current_task are right only if every kind of task keeps them. */
#ifndef WKPY_TASKS_H
#define WKPY_TASKS_H

#include "compat.h"

/* Lists the task for asyncio.all_tasks, and leaves a reference in `entry`. Unregister the task
 * once it has ended. If it is cleared or freed first, forget it. Both empty `entry`, and do nothing
 * if it is empty. */
int wkpy_register_task(PyObject *task, PyObject **entry);
void wkpy_unregister_task(PyObject *task, PyObject **entry);
void wkpy_forget_task(PyObject **entry);

/* Surround a step, for asyncio.current_task. */
int wkpy_enter_task(PyObject *loop, PyObject *task);
int wkpy_leave_task(PyObject *loop, PyObject *task);

/* The same for a loop of ours, but quicker: between steps it may leave None as the loop's current
 * task, and sets `has_slot` then. asyncio's own tasks cannot start a step until that slot is
 * vacated, so do that before any other callback. */
int wkpy_enter_native_task(PyObject *loop, PyObject *task, bool *has_slot);
int wkpy_leave_native_task(PyObject *loop, PyObject *task);
int wkpy_vacate_task_slot(PyObject *loop, bool *has_slot);

/* asyncio.current_task(loop). */
PyObject *wkpy_task_running_on(PyObject *loop);

/* Makes `task`, which may be None, the loop's current one, and returns the one before or None. */
PyObject *wkpy_swap_task(PyObject *loop, PyObject *task);

/* Keep asyncio's call graph, where it has one. */
int wkpy_add_awaited_by(PyObject *future, PyObject *task);
int wkpy_discard_awaited_by(PyObject *future, PyObject *task);

#endif
