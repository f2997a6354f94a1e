/* wakeful.Task, a subclass of asyncio's whose coroutine is stepped by a task of the runtime. */
#ifndef WKPY_TASK_H
#define WKPY_TASK_H

#include "loop.h"

/* loop.create_task(coroutine, name=name, context=context), which honours the task factory. `name`
 * and `context` may be NULL. */
PyObject *wkpy_create_task(wkpy_loop *loop, PyObject *coroutine, PyObject *name, PyObject *context);

/* A native task whose first step runs inside this call, on every Python. The loop must be running
 * on this thread. If that step ends it, the runtime never sees it. `context` may be NULL. */
PyObject *wkpy_task_start_eagerly(wkpy_loop *loop, PyObject *coroutine, PyObject *context);

/* The native task whose coroutine is running on this thread, borrowed; or NULL, with no error. */
PyObject *wkpy_current_task(void);

/* The context of that task's poll, which has its waker and its budget; or NULL. */
wk_context *wkpy_current_context(void);

/* Tells that task that the wait which is about to yield may finish its work when it is cancelled.
 */
void wkpy_note_cancels(void);

/* Undoes that for a wait that does not yield after all. Returns the CancelledError that the task
 * would have been resumed with, or NULL. */
PyObject *wkpy_take_noted_cancel(void);

/* Whether a future with this vtable is a native task. */
bool wkpy_is_task_vtable(const wk_future_vtable *vtable);

/* The loop of wkpy_current_task, borrowed; or NULL. */
wkpy_loop *wkpy_current_task_loop(void);

/* Visits the loop's unfinished tasks. */
int wkpy_tasks_traverse(wkpy_loop *loop, visitproc visit, void *arg);

#endif
