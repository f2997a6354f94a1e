/* Python awaitables as futures. */
#ifndef WKPY_AWAITABLE_H
#define WKPY_AWAITABLE_H

#include "cpython/compat.h"

wk_future wkpy_bridge(PyObject *awaitable, PyObject *context, uint32_t conversion);
int wkpy_bridge_start(PyObject *awaitable, PyObject *context, uint32_t conversion,
                      PyObject **result, wk_future *pending);

/* Follows and cancels a task of the running loop, but returns nil and leaves its outcome alone. */
wk_future wkpy_bridge_follow(PyObject *task);

#endif
