/* CPython's API as 3.13 has it, on 3.11 to 3.15. Include this before any other header. */
#ifndef WKPY_COMPAT_H
#define WKPY_COMPAT_H

#include "state.h"

/* Ends a check of something private: fails with ImportError unless it `is_known`. */
static inline int wkpy_expect(bool is_known, const char *what) {
    if (!is_known) {
        PyErr_Format(PyExc_ImportError, "wakeful does not know this Python's %s", what);
    }
    return is_known ? 0 : -1;
}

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

/* The names that these had before they became public. */
#if !WKPY_SINCE(13)
#define Py_IsFinalizing _Py_IsFinalizing
#define PyObject_GetOptionalAttr _PyObject_LookupAttr

static inline int PyWeakref_GetRef(PyObject *reference, PyObject **out) {
    PyObject *object = PyWeakref_GET_OBJECT(reference);
    *out = object == Py_None ? NULL : Py_NewRef(object);
    return *out != NULL;
}
#endif

#endif
