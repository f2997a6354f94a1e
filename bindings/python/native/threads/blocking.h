/* Python code on a thread of the blocking pool, as it would run on one of an executor's. */
#ifndef WKPY_BLOCKING_H
#define WKPY_BLOCKING_H

#include "module.h"

/* The future of `run(call)` on the pool. Borrows `call`. `run` has the GIL, the calling thread's
 * signal mask, and the threading.local values that earlier calls left on its thread. What it
 * returns is wrapped, and what it raises is the future's error. */
wk_future wkpy_spawn_blocking(wk_handle *handle, PyObject *(*run)(PyObject *call), PyObject *call);

#endif
