/* The coroutine protocol for types that are written in C, in terms of their am_send slot. */
#ifndef WKPY_COROUTINE_H
#define WKPY_COROUTINE_H

#include "cpython/compat.h"

/* Takes `value`, raises a StopIteration for it, and returns NULL. */
PyObject *wkpy_coroutine_return(PyObject *value);

/* The exception that the arguments of throw() stand for. */
PyObject *wkpy_coroutine_thrown(PyObject *const *args, Py_ssize_t count);

/* A tp_iternext in terms of `send`, which the compiler can then inline. */
static inline PyObject *wkpy_coroutine_next(PyObject *self, sendfunc send) {
    PyObject *value;
    PySendResult result = send(self, Py_None, &value);
    if (result != PYGEN_RETURN) {
        return value;
    }
    if (value == Py_None) {
        Py_DECREF(value);
        return NULL;
    }
    return wkpy_coroutine_return(value);
}

/* send(), and a close() that calls tp_clear. */
PyObject *wkpy_coroutine_send(PyObject *self, PyObject *sent);
PyObject *wkpy_coroutine_close(PyObject *self, PyObject *unused);

/* Those, and a throw() that closes and raises. */
extern PyMethodDef wkpy_coroutine_methods[];

/* An awaitable that returns `result` at once. Takes `result`, and passes NULL on. */
PyObject *wkpy_ready(PyObject *result);

/* An awaitable that lets other ready work run and then returns `result`, which it borrows. */
PyObject *wkpy_yield_once(PyObject *result);

/* An awaitable that calls `action` on `object`, which it borrows, and then returns the object. */
PyObject *wkpy_when_awaited(int (*action)(PyObject *object), PyObject *object);

#endif
