/* A wk_future as a Python coroutine object.
 *
 * Each resumption polls the future, in the awaiting task, so a result is never taken on behalf of a
 * task that is then cancelled. A native task lends its own waker. Any other task, also on a foreign
 * loop, waits on an asyncio future that a wake resolves.
 *
 * An exception that is thrown in, such as a cancellation, drops the future and goes on. If the
 * future has a `cancel` slot, that is called instead and the future is polled to its end; the
 * exception then goes on, unless the future failed with something other than WK_E_CANCELLED. A
 * cancellation also gives way to a result, and is then raised at the task's next wait. */
#ifndef WKPY_WAIT_H
#define WKPY_WAIT_H

#include "asyncio/loop.h"

typedef struct wkpy_wait wkpy_wait;

/* Static. Every function is optional. */
typedef struct wkpy_wait_kind {
    const char *name; /* the coroutine's __qualname__, such as "Channel.recv" */

    /* The future uses no timer or socket, so a foreign loop needs a runtime only if it waits. */
    bool is_standalone;

    /* It has no effect unless it is awaited, and so warns as a forgotten coroutine does. */
    bool is_lazy;

    /* Its first poll may run another task of the runtime. */
    bool runs_tasks;

    /* Sets wait->future when the wait is first resumed, on the running loop's runtime. */
    int (*start)(wkpy_wait *wait, wk_handle *handle);

    /* Take the future's outcome. The defaults are wkpy_take_value and wkpy_raise_error. */
    PyObject *(*ready)(wkpy_wait *wait, wk_value *result);
    PyObject *(*failed)(wkpy_wait *wait, wk_value *error);
} wkpy_wait_kind;

struct wkpy_wait {
    PyObject_HEAD
    const wkpy_wait_kind *kind;
    wk_future future; /* dropped before `owner` and `argument` are released */

    /* For the kind's own use. The objects are owned, and may be NULL. */
    PyObject *owner;
    PyObject *argument;
    uint64_t number;

    /* Private. */
    bool has_started;
    bool has_ended;
    bool is_polling;
    PyObject *runtime; /* keeps `handle` alive */
    wk_handle *handle;
    PyObject *thrown; /* while a cooperative stop is under way */
    PyObject *relay;  /* its cell, or NULL */
    wk_join *daemon;  /* the relay's, unless that failed to start */
};

/* Takes `future`, which is empty if the kind has `start`. Borrows `owner` and `argument`. */
PyObject *wkpy_wait_new(const wkpy_wait_kind *kind, wk_future future, PyObject *owner,
                        PyObject *argument);

/* If `awaitable` is a wait that nobody has begun, asks its future to stop, if that can be asked. */
void wkpy_wait_cancel_early(PyObject *awaitable);

#endif
