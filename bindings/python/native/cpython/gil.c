#include "gil.h"

#include <pthread.h>
#include <stdatomic.h>

/* Per process, as threads ask these before they have an interpreter. */
static atomic_bool gate_is_shut;
static atomic_int threads_inside;
static pthread_key_t exit_key;

static _Thread_local PyThreadState *kept_state;
static _Thread_local bool is_inside;

bool wkpy_gil_take(wkpy_gil *gil) {
    gil->passed_gate = !is_inside && (kept_state || PyGILState_GetThisThreadState() == NULL);
    if (gil->passed_gate) {
        atomic_fetch_add(&threads_inside, 1);
        if (atomic_load(&gate_is_shut) || Py_IsFinalizing()) {
            atomic_fetch_sub(&threads_inside, 1);
            return false;
        }
        is_inside = true;
    } else if (Py_IsFinalizing() && !PyGILState_Check()) {
        return false;
    }
    gil->state = PyGILState_Ensure();
    return true;
}

void wkpy_gil_release(const wkpy_gil *gil) {
    PyGILState_Release(gil->state);
    if (gil->passed_gate) {
        is_inside = false;
        atomic_fetch_sub(&threads_inside, 1);
    }
}

/* CPython frees a thread's state with the last PyGILState_Release, so this takes one more hold. */
void wkpy_gil_keep_thread_state(void) {
    if (kept_state == NULL && pthread_setspecific(exit_key, PyThreadState_Get()) == 0) {
        kept_state = PyThreadState_Get();
        (void)PyGILState_Ensure();
    }
}

/* Runs as the thread ends. Once the gate is shut, the interpreter frees the state itself. */
static void free_thread_state(void *state) {
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        return;
    }
    if (PyThreadState_Get() == state) {
        PyGILState_Release(PyGILState_LOCKED);
    } else {
        /* The C library has already emptied the key under which CPython keeps the state, so the
         * thread has been given a second one. */
#if WKPY_SINCE(12)
        /* Private: without this, deleting the first state would also drop the second. */
        ((PyThreadState *)state)->_status.bound_gilstate = 0;
#endif
        PyThreadState_Clear(state);
        PyThreadState_Delete(state);
    }
    wkpy_gil_release(&gil);
    kept_state = NULL;
}

static void forget_threads(void) {
    atomic_store(&threads_inside, 0);
}

static PyObject *shut_gate(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    atomic_store(&gate_is_shut, true);
    return PyBool_FromLong(atomic_load(&threads_inside) <= 0);
}

typedef struct stopped_call {
    PyObject *function, *argument, *result;
} stopped_call;

static void call_now(void *data) {
    stopped_call *call = data;
    call->result = PyObject_CallOneArg(call->function, call->argument);
}

static PyObject *with_world_stopped(PyObject *Py_UNUSED(module), PyObject *args) {
    stopped_call call = {0};
    if (PyArg_UnpackTuple(args, "with_world_stopped", 2, 2, &call.function, &call.argument)) {
        wkpy_with_world_stopped(call_now, &call);
    }
    return call.result;
}

#ifdef Py_GIL_DISABLED
/* Tries what free_threading.h takes from CPython's private fields. */
static int check_free_threading(void) {
    PyObject *object = PyList_New(0);
    if (object == NULL) {
        return -1;
    }
    wkpy_disown(object);
    bool is_known = Py_REFCNT(object) == 1 && wkpy_try_incref(object);
    if (is_known) {
        Py_DECREF(object);
        WKPY_LOCK(object);
        is_known = PyThreadState_Get()->critical_section == (uintptr_t)&wkpy_section &&
                   wkpy_section._cs_mutex == &object->ob_mutex && Py_REFCNT(object) == 1;
    }
    Py_DECREF(object);
    return wkpy_expect(is_known, "locks and reference counts");
}
#endif

int wkpy_init_gil(void) {
    static PyMethodDef functions[] = {
        {"shut_gate", shut_gate, METH_NOARGS,
         "shut_gate()\n--\n\n"
         "Keeps foreign threads out of Python from now on. True if none is still inside."},
        {"with_world_stopped", with_world_stopped, METH_VARARGS,
         "with_world_stopped(function, argument, /)\n--\n\n"
         "Calls a built-in function, which must run no Python code, while no other thread does."},
        {0},
    };
#ifdef Py_GIL_DISABLED
    if (check_free_threading() < 0) {
        return -1;
    }
#endif
#if WKPY_SINCE(12)
    PyThreadState *state = PyThreadState_Get();
    if (state->_status.bound_gilstate != (state == PyGILState_GetThisThreadState())) {
        PyErr_SetString(PyExc_ImportError, "this Python's thread state is not as wakeful expects");
        return -1;
    }
#endif
    if (pthread_atfork(NULL, NULL, forget_threads) != 0 ||
        pthread_key_create(&exit_key, free_thread_state) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    return PyModule_AddFunctions(wkpy->module, functions);
}
