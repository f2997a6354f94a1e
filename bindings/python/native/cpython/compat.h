/* CPython's API as 3.13 has it, on 3.11 to 3.15. Include this before any other header. */
#ifndef WKPY_COMPAT_H
#define WKPY_COMPAT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#define WKPY_SINCE(minor) (PY_VERSION_HEX >= (0x03000000 | (minor) << 16))

/* Casts a function of any calling convention for a PyMethodDef. */
#define WKPY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* The first field of a static type, in a form that can be followed by a comma. */
#define WKPY_TYPE_HEAD                                                                             \
    { PyObject_HEAD_INIT(NULL) 0 }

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
