/* wakeful.Future, a subclass of asyncio's. */
#ifndef WKPY_FUTURE_H
#define WKPY_FUTURE_H

#include "loop.h"

/* loop.create_future(). */
PyObject *wkpy_future_new(wkpy_loop *loop);

/* The rest take any kind of asyncio future, and are quick for ours. */

/* 1 or 0, or -1 on failure. */
int wkpy_future_done(PyObject *future);

/* Sets the result, which it borrows, unless the future is done already. */
int wkpy_future_resolve(PyObject *future, PyObject *result);

/* future.result(), and future.cancel(msg=message), which returns 1, 0 or -1. `message` may be NULL.
 */
PyObject *wkpy_future_result(PyObject *future);
int wkpy_future_cancel(PyObject *future, PyObject *message);

/* Wakes a clone of `waker` once the future is done. */
int wkpy_future_add_waker(PyObject *future, wk_waker waker);

#endif
