/* Handle and TimerHandle: subclasses of asyncio's that are jobs of the runtime.
 * The caller of each function here has locked the loop. */
#ifndef WKPY_HANDLE_H
#define WKPY_HANDLE_H

#include "loop.h"

/* loop.call_soon(callback, *args, context=context) from any thread. Returns a handle of `type`.
 * `context` may be NULL or None for a copy of the current one. */
PyObject *wkpy_call_soon(PyTypeObject *type, wkpy_loop *loop, PyObject *callback,
                         PyObject *const *args, Py_ssize_t count, PyObject *context);

/* A TimerHandle for `deadline` of the runtime's clock, which is `when` in seconds. */
PyObject *wkpy_call_at(wkpy_loop *loop, uint64_t deadline, PyObject *when, PyObject *callback,
                       PyObject *const *args, Py_ssize_t count, PyObject *context);

/* A handle that is not queued, for a callback that runs many times, such as a reader's. `args` is a
 * tuple. */
PyObject *wkpy_handle_new(wkpy_loop *loop, PyObject *callback, PyObject *args, PyObject *context);

/* Runs such a handle now, unless it is cancelled, and reports what it raises to its loop. */
void wkpy_handle_run(PyObject *object);

/* handle.cancel(), for one of ours. */
int wkpy_handle_cancel(PyObject *object);

/* Visits the loop's queued handles. */
int wkpy_handles_traverse(wkpy_loop *loop, visitproc visit, void *arg);

#endif
