/* A task's state. Only the files of the loop itself include this.
 *
 * On a Wakeful loop, a task of the runtime owns one reference and runs one step in each poll. The
 * runtime may poll without cause, so a step needs `is_resumable`. On any other loop, call_soon runs
 * the steps through a resumer. */
#ifndef WKPY_TASK_STATE_H
#define WKPY_TASK_STATE_H

#include "cpython/frames.h"
#include "cpython/mirror.h"
#include "future_state.h"
#include "task.h"

typedef struct wkpy_task {
    wkpy_future future;
    PyObject *coroutine;
    PyObject *context;  /* see context.h */
    PyObject *waiter;   /* the future that the coroutine awaits */
    PyObject *registry; /* see wkpy_register_task */
    wk_join *join;      /* while the runtime has the task, which is then in its loop's list */
    wkpy_link link;
    wkpy_site site;  /* where it was spawned */
    uint32_t number; /* for its name, if it is given none */
    uint32_t cancel_requests;
} wkpy_task;

static inline wkpy_task *wkpy_task_state(PyObject *task) {
    return (wkpy_task *)((char *)task + wkpy->task_offset);
}

/* Makes a native task, whatever the loop's factory. `name` and `context` may be NULL or None. */
PyObject *wkpy_task_new(wkpy_loop *loop, PyObject *coroutine, PyObject *name, PyObject *context,
                        bool is_eager);

/* Queues the next step. */
int wkpy_task_wake(PyObject *self);

/* Has asyncio and the runtime let go of a task that ended outside a poll. */
void wkpy_task_retire(PyObject *self);

/* Runs the first step inside this call, on the running loop. */
int wkpy_task_step_eagerly(PyObject *self);

/* Runs the next step of a task on a foreign loop, in its context. */
int wkpy_task_step_on_foreign_loop(PyObject *self);

/* Task.cancel, which returns 1, 0 or -1. `message` may be NULL. */
int wkpy_task_cancel(PyObject *self, PyObject *message);

/* A resumer is the callback through which a future of another kind, or a foreign loop, continues a
 * task. It works once. Its `__self__` is the task, as libraries expect of such a callback. */
PyObject *wkpy_resumer_new(PyObject *task);

/* Queues the step in place of a call, and returns true, if the task is the runtime's. */
bool wkpy_resumer_wake(PyObject *resumer);

#endif
