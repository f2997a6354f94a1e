/* Python on the library's threads, and waits on threads that run no loop.
 *
 * A thread that wants the GIL while the interpreter finalizes is ended or hung in the middle of its
 * work. So ours pass a gate, which the package's exit handler shuts and then waits at. */
#include "api.h"
#include "asyncio.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_bool gate_is_shut;
static atomic_int threads_inside;

bool wkpy_thread_enter(PyGILState_STATE *state) {
    atomic_fetch_add(&threads_inside, 1);
    if (atomic_load(&gate_is_shut)) {
        atomic_fetch_sub(&threads_inside, 1);
        return false;
    }
    *state = PyGILState_Ensure();
    return true;
}

void wkpy_thread_leave(PyGILState_STATE state) {
    PyGILState_Release(state);
    atomic_fetch_sub(&threads_inside, 1);
}

static void forget_threads(void) {
    atomic_store(&threads_inside, 0);
}

static PyObject *shut_gate(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    atomic_store(&gate_is_shut, true);
    return PyBool_FromLong(atomic_load(&threads_inside) <= 0);
}

/* What wk_block_on does, but on a Python lock, whose wait ends when a signal arrives. */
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

static int sleeper_sleep(sleeper *self, uint64_t start, uint64_t limit) {
    uint64_t spent = wkpy_real_time() - start;
    if (spent >= limit) {
        PyErr_SetString(PyExc_TimeoutError, "the wait timed out");
        return -1;
    }
    uint64_t delay = Py_MIN(limit - spent, 3600 * WK_SECOND) / WK_MICROSECOND + 1;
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
    PyObject *loop = PyObject_CallNoArgs(wkpy_asyncio.peek_running_loop);
    if (loop != NULL && (loop != Py_None || wk_is_polling())) {
        PyErr_Format(wkpy_wrong_thread_error,
                     "%s_blocking() would stop the loop that this thread runs; use `await %s()`",
                     kind->name, kind->name);
        Py_CLEAR(loop);
    }
    Py_XDECREF(loop);
    return loop ? 0 : -1;
}

PyObject *wkpy_block_on(const wkpy_wait_kind *kind, wk_future future, PyObject *timeout) {
    uint64_t limit, start = wkpy_real_time();
    sleeper *self = NULL;
    wk_value outcome = wk_nil();
    wk_poll poll = WK_PENDING;
    if (wkpy_check_may_block(kind, timeout, &limit) == 0 && (self = sleeper_new()) != NULL) {
        do {
            wk_context cx = wk_context_new((wk_waker){self, &sleeper_vtable});
            poll = wk_future_poll(future, &cx, &outcome);
        } while (poll == WK_PENDING && sleeper_sleep(self, start, limit) == 0);
        sleeper_drop(self);
    }
    wk_future_drop(&future);
    if (poll == WK_PENDING) {
        return NULL;
    }
    return (poll == WK_READY ? kind->ready : kind->failed)(NULL, &outcome);
}

int wkpy_init_threads(PyObject *module) {
    static PyMethodDef functions[] = {
        {"shut_gate", shut_gate, METH_NOARGS,
         "shut_gate()\n--\n\n"
         "Keeps the library's threads out of Python from now on. True if none is still inside."},
        {0},
    };
    if (pthread_atfork(NULL, NULL, forget_threads) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
