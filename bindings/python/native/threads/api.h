/* What the parts of Wakeful's own API share: values, channels, and work on other threads. */
#ifndef WKPY_API_H
#define WKPY_API_H

#include "gil.h"
#include "wait.h"

#include <wakeful/python.h>

/* value.c. The public header describes the conversions. */

static inline wk_value wkpy_wrap(PyObject *object) {
    return wk_host(&wkpy_object_type, Py_NewRef(object));
}

int wkpy_to_value(PyObject *object, uint32_t conversion, wk_value *out);
PyObject *wkpy_from_value(const wk_value *value);
int wkpy_register_host_type(const wk_host_type *type, PyObject *(*convert)(const wk_value *value));

/* wkpy_from_value that takes the value, and so has no need to clone it. */
PyObject *wkpy_take_value(wk_value *value);

/* wkpy_take_value as a wait's `ready`. */
PyObject *wkpy_ready_value(wkpy_wait *wait, wk_value *result);

/* Takes the raised exception. */
wk_value wkpy_take_error(void);

/* runtime.c */

/* A float, or None for WK_FOREVER. */
PyObject *wkpy_seconds(uint64_t time);

/* channel.c */

wk_channel *wkpy_channel_share(PyObject *object);
PyObject *wkpy_channel_wrap(wk_channel *shared);

/* bridge.c: Python awaitables as futures. */

wk_future wkpy_bridge(PyObject *awaitable, PyObject *context, uint32_t conversion);
int wkpy_bridge_start(PyObject *awaitable, PyObject *context, uint32_t conversion,
                      PyObject **result, wk_future *pending);

/* Follows and cancels a task of the running loop, but gives nil and leaves its outcome alone. */
wk_future wkpy_bridge_follow(PyObject *task);
bool wkpy_is_follower(wk_future future);

/* call.c: Python calls as tasks of another thread. */

/* Calls `function(object)` in a copy of the current context, and awaits what that gives if it is
 * awaitable. `object` must be a Python object. The factory's data is one too: the call. */
int wkpy_call_factory(PyObject *function, wk_factory *out);

/* Takes `join` and gives a future of its outcome. A cancel is passed on and waited for, and
 * dropping the future leaves the task running. */
wk_future wkpy_join_future(wk_join *join);

/* Takes a call and the future of its outcome. A cancel that comes before the call has begun ends
 * the wait at once, since its thread may be busy for long, and the call then never runs. Use the
 * future that this gives only with the GIL held. */
wk_future wkpy_withdrawable(wk_future outcome, PyObject *call);

/* A wait's `failed` for a task that belongs to somebody else. If it was cancelled, and not by the
 * waiter, that is a ClosedError. `wait` may be NULL. */
PyObject *wkpy_call_failed(wkpy_wait *wait, wk_value *error);

/* block.c */

/* Takes `future` and sleeps until it ends, without the GIL. Gives its outcome as `kind` would; or
 * stops it as wk_timeout does after `timeout` (seconds or None), or raises what a signal handler
 * raised. Refused on a thread that runs a loop. */
PyObject *wkpy_block_on(const wkpy_wait_kind *kind, wk_future future, PyObject *timeout);

/* Makes the checks of wkpy_block_on, for a future that starts work as soon as it is made. */
int wkpy_check_may_block(const wkpy_wait_kind *kind, PyObject *timeout, uint64_t *limit);

/* local.c */

/* The set of a wakeful.LocalSet that has not been freed, borrowed from it. */
wk_local_set *wkpy_local_set(PyObject *object);

/* Takes `future`, runs it on `set`, and resolves the asyncio future `done` with None however it
 * ends. No Python task is involved, so a program that cancels all of those does not disturb it. */
wk_status wkpy_spawn_signal(wk_local_set *set, wk_future future, PyObject *done);

#endif
