/* Finding the runtime of the running loop, of any kind. */
#ifndef WKPY_GUEST_H
#define WKPY_GUEST_H

#include "asyncio/loop.h"

/* Stores the runtime that serves the running loop in `handle`. Returns a new reference to an object
 * that keeps it alive: the loop if it is ours, or else a lease on its guest. */
PyObject *wkpy_running_runtime(wk_handle **handle);

/* An "O&" converter from a Wakeful loop or a guest to its handle, borrowed from it. */
int wkpy_to_handle(PyObject *runtime, void *handle);

#endif
