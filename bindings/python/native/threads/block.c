/* Waiting for a future on a thread that runs no loop.
 *
 * Unlike wk_block_on, this polls with the GIL held, and sleeps on a Python lock: a wait on that
 * ends when a signal arrives, so that Ctrl-C works. */
#include "block.h"

#include "bridge/value.h"

#include <stdatomic.h>

typedef struct sleeper {
    atomic_int references;
    atomic_bool is_woken; /* the lock is released, or about to be */
    PyThread_type_lock lock;
} sleeper;

static const wk_waker_vtable sleeper_vtable;

static wk_waker sleeper_clone(void *data) {
    atomic_fetch_add(&((sleeper *)data)->references, 1);
    return (wk_waker){data, &sleeper_vtable};
}

static void sleeper_wake(void *data) {
    sleeper *self = data;
    if (!atomic_exchange(&self->is_woken, true)) {
        PyThread_release_lock(self->lock);
    }
}

static void sleeper_drop(void *data) {
    sleeper *self = data;
    if (atomic_fetch_sub(&self->references, 1) == 1) {
        PyThread_free_lock(self->lock);
        wk_free(self, sizeof *self);
    }
}

static const wk_waker_vtable sleeper_vtable = {sizeof(wk_waker_vtable), sleeper_clone, sleeper_wake,
                                               sleeper_drop};

static sleeper *sleeper_new(void) {
    sleeper *self = wk_alloc(sizeof *self);
    PyThread_type_lock lock = self ? PyThread_allocate_lock() : NULL;
    if (lock == NULL) {
        wk_free(self, sizeof *self);
        PyErr_NoMemory();
        return NULL;
    }
    PyThread_acquire_lock(lock, WAIT_LOCK);
    *self = (sleeper){.references = 1, .lock = lock};
    return self;
}

static int sleeper_sleep(sleeper *self, uint64_t patience) {
    uint64_t delay = Py_MIN(patience, 3600 * WK_SECOND) / WK_MICROSECOND + 1;
    PyThreadState *thread = PyEval_SaveThread();
    if (PyThread_acquire_lock_timed(self->lock, (PY_TIMEOUT_T)delay, 1) == PY_LOCK_ACQUIRED) {
        atomic_store(&self->is_woken, false);
    }
    PyEval_RestoreThread(thread);
    return PyErr_CheckSignals();
}

int wkpy_check_may_block(const wkpy_wait_kind *kind, PyObject *timeout, uint64_t *limit) {
    *limit = WK_FOREVER;
    if (timeout != Py_None && wkpy_duration(timeout, limit) < 0) {
        return -1;
    }
    PyObject *loop = PyObject_CallNoArgs(wkpy->asyncio.peek_running_loop);
    if (loop != NULL && (loop != Py_None || wk_is_polling())) {
        PyErr_Format(wkpy->errors.wrong_thread,
                     "%s_blocking() would stop the loop that this thread runs; use `await %s()`",
                     kind->name, kind->name);
        Py_CLEAR(loop);
    }
    Py_XDECREF(loop);
    return loop ? 0 : -1;
}

/* Returns WK_PENDING if a signal handler has raised, or if the future was stopped at the limit. */
static wk_poll poll_until(sleeper *self, wk_future future, uint64_t limit, wk_value *outcome) {
    uint64_t start = wkpy_real_time();
    bool is_stopping = false;
    for (;;) {
        wk_context cx = wk_context_new((wk_waker){self, &sleeper_vtable});
        wk_poll poll = wk_future_poll(future, &cx, outcome);
        if (is_stopping && poll == WK_FAILED && wk_error_status(outcome) == WK_E_CANCELLED) {
            wk_value_drop(outcome);
            return WK_PENDING;
        }
        if (poll != WK_PENDING) {
            return poll;
        }
        uint64_t spent = wkpy_real_time() - start;
        if (!is_stopping && spent >= limit) {
            is_stopping = true;
            if (!wk_future_cancel(future)) {
                return WK_PENDING;
            }
        } else if (sleeper_sleep(self, is_stopping ? WK_FOREVER : limit - spent) < 0) {
            return WK_PENDING;
        }
    }
}

wk_poll wkpy_sleep_on(wk_future future, uint64_t limit, wk_value *outcome) {
    sleeper *self = sleeper_new();
    wk_poll poll = WK_PENDING;
    if (self != NULL) {
        poll = poll_until(self, future, limit, outcome);
        sleeper_drop(self);
    }
    wk_future_drop(&future);
    return poll;
}

PyObject *wkpy_block_on(const wkpy_wait_kind *kind, wk_future future, PyObject *timeout) {
    uint64_t limit;
    if (wkpy_check_may_block(kind, timeout, &limit) < 0) {
        wk_future_drop(&future);
        return NULL;
    }
    wk_value outcome = wk_nil();
    wk_poll poll = wkpy_sleep_on(future, limit, &outcome);
    if (poll == WK_PENDING) {
        return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_TimeoutError, "the wait timed out");
    }
    return poll == WK_READY ? wkpy_take_value(&outcome) : kind->failed(NULL, &outcome);
}
