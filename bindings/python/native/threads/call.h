/* Python calls as tasks of another thread. */
#ifndef WKPY_CALL_H
#define WKPY_CALL_H

#include "bridge/wait.h"

/* Calls `function(object)` in a copy of the current context, and awaits what that returns if it is
 * awaitable. `object` must be a Python object. The factory's data is one too: the call. */
int wkpy_call_factory(PyObject *function, wk_factory *out);

/* Takes `join` and returns a future of its outcome. A cancel is passed on and waited for, and
 * dropping the future leaves the task running. */
wk_future wkpy_join_future(wk_join *join);

/* Takes a call and the future of its outcome. A cancel that comes before the call has begun ends
 * the wait at once, since its thread may be busy for long, and the call then never runs. Use the
 * future that this returns only with the GIL held. */
wk_future wkpy_withdrawable(wk_future outcome, PyObject *call);

/* A wait's `failed` for a task that belongs to somebody else. If it was cancelled, and not by the
 * waiter, that is a ClosedError. `wait` may be NULL. */
PyObject *wkpy_call_failed(wkpy_wait *wait, wk_value *error);

#endif
