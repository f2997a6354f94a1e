#include "gil.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_bool gate_is_shut;
static atomic_int threads_inside;

bool wkpy_gil_take(wkpy_gil *gil) {
    gil->passed_gate = PyGILState_GetThisThreadState() == NULL;
    if (gil->passed_gate) {
        atomic_fetch_add(&threads_inside, 1);
        if (atomic_load(&gate_is_shut)) {
            atomic_fetch_sub(&threads_inside, 1);
            return false;
        }
    } else if (Py_IsFinalizing() && !PyGILState_Check()) {
        return false;
    }
    gil->state = PyGILState_Ensure();
    return true;
}

void wkpy_gil_release(const wkpy_gil *gil) {
    PyGILState_Release(gil->state);
    if (gil->passed_gate) {
        atomic_fetch_sub(&threads_inside, 1);
    }
}

static void forget_threads(void) {
    atomic_store(&threads_inside, 0);
}

static PyObject *shut_gate(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    atomic_store(&gate_is_shut, true);
    return PyBool_FromLong(atomic_load(&threads_inside) <= 0);
}

int wkpy_init_gil(PyObject *module) {
    static PyMethodDef functions[] = {
        {"shut_gate", shut_gate, METH_NOARGS,
         "shut_gate()\n--\n\n"
         "Keeps foreign threads out of Python from now on. True if none is still inside."},
        {0},
    };
    if (pthread_atfork(NULL, NULL, forget_threads) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
