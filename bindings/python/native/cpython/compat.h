/* CPython's API as 3.13 has it, on 3.11 to 3.15. Include this before any other header. */
#ifndef WKPY_COMPAT_H
#define WKPY_COMPAT_H

#include "support.h"

#if !WKPY_SINCE(12)
static inline PyObject *PyErr_GetRaisedException(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (type == NULL) {
        return NULL;
    }
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback != NULL) {
        PyException_SetTraceback(value, traceback);
        Py_DECREF(traceback);
    }
    Py_DECREF(type);
    return value;
}

static inline void PyErr_SetRaisedException(PyObject *exception) {
    if (exception == NULL) {
        PyErr_Clear();
        return;
    }
    PyErr_Restore(Py_NewRef(Py_TYPE(exception)), exception, PyException_GetTraceback(exception));
}
#endif

/* From 3.12, deleting a state that PyGILState_Ensure made also drops the calling thread's current
 * one, unless the state knows that it is no longer bound. */
static inline void wkpy_unbind_thread_state(PyThreadState *state) {
#if WKPY_SINCE(12)
    state->_status.bound_gilstate = 0;
#else
    (void)state;
#endif
}

#if !WKPY_SINCE(13)
#define Py_IsFinalizing _Py_IsFinalizing
#define PyObject_GetOptionalAttr _PyObject_LookupAttr
#define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
#endif

#endif
