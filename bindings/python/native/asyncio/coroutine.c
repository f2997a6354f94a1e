#include "coroutine.h"
#include "cache.h"

PyObject *wkpy_coroutine_return(PyObject *value) {
    PyObject *stop = PyObject_CallOneArg(PyExc_StopIteration, value);
    Py_DECREF(value);
    if (stop != NULL) {
        PyErr_SetRaisedException(stop);
    }
    return NULL;
}

PyObject *wkpy_coroutine_send(PyObject *self, PyObject *sent) {
    PyObject *value;
    PySendResult result = Py_TYPE(self)->tp_as_async->am_send(self, sent, &value);
    return result == PYGEN_RETURN ? wkpy_coroutine_return(value) : value;
}

PyObject *wkpy_coroutine_close(PyObject *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    Py_TYPE(self)->tp_clear(self);
    Py_RETURN_NONE;
}

PyObject *wkpy_coroutine_thrown(PyObject *const *args, Py_ssize_t count) {
    if (count == 1 && PyExceptionInstance_Check(args[0])) {
        return Py_NewRef(args[0]);
    }
    PyObject *value = count > 1 && args[1] != Py_None ? args[1] : NULL;
    PyObject *traceback = count > 2 && args[2] != Py_None ? args[2] : NULL;
    if (count < 1 || count > 3 || (traceback != NULL && !PyTraceBack_Check(traceback)) ||
        !(PyExceptionClass_Check(args[0]) || (PyExceptionInstance_Check(args[0]) && !value))) {
        return PyErr_Format(PyExc_TypeError,
                            "throw() takes an exception, or its class, a value and a traceback");
    }
    if (WKPY_SINCE(12) && count > 1 &&
        PyErr_WarnEx(PyExc_DeprecationWarning, "throw() with several arguments is deprecated", 1)) {
        return NULL;
    }
    if (PyExceptionClass_Check(args[0])) {
        PyErr_SetObject(args[0], value);
    } else {
        PyErr_SetRaisedException(Py_NewRef(args[0]));
    }
    PyObject *exception = PyErr_GetRaisedException();
    if (traceback != NULL) {
        PyException_SetTraceback(exception, traceback);
    }
    return exception;
}

static PyObject *close_and_raise(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    PyObject *exception = wkpy_coroutine_thrown(args, count);
    if (exception != NULL) {
        WKPY_LOCK(self);
        Py_TYPE(self)->tp_clear(self);
        PyErr_SetRaisedException(exception);
    }
    return NULL;
}

PyMethodDef wkpy_coroutine_methods[] = {
    {"send", wkpy_coroutine_send, METH_O, NULL},
    {"throw", WKPY_METHOD(close_and_raise), METH_FASTCALL, NULL},
    {"close", wkpy_coroutine_close, METH_NOARGS, NULL},
    {0},
};

/* A coroutine whose result is known, and which may yield once before it returns it. */
typedef struct ready {
    PyObject_HEAD
    PyObject *result;                /* NULL after the end */
    int (*action)(PyObject *result); /* or NULL */
    bool must_yield;
} ready;

static PySendResult ready_send(PyObject *object, PyObject *Py_UNUSED(sent), PyObject **out) {
    WKPY_LOCK(object);
    ready *self = (ready *)object;
    if (self->result == NULL) {
        PyErr_SetString(PyExc_RuntimeError, "cannot reuse already awaited coroutine");
        *out = NULL;
        return PYGEN_ERROR;
    }
    if (self->must_yield) {
        self->must_yield = false;
        *out = Py_NewRef(Py_None);
        return PYGEN_NEXT;
    }
    *out = self->result;
    self->result = NULL;
    if (self->action != NULL && self->action(*out) < 0) {
        Py_CLEAR(*out);
        return PYGEN_ERROR;
    }
    return PYGEN_RETURN;
}

static PyObject *ready_next(PyObject *self) {
    return wkpy_coroutine_next(self, ready_send);
}

static int ready_traverse(ready *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->result);
    return 0;
}

static int ready_clear(ready *self) {
    Py_CLEAR(self->result);
    return 0;
}

static inline void destroy(void *self) {
    ready_clear(self);
    wkpy_recycle(WKPY_READIES, self);
}

static void ready_dealloc(ready *self) {
    PyObject_GC_UnTrack(self);
    wkpy_destroy(self, destroy);
}

static PyType_Slot ready_slots[] = {
    {Py_am_await, PyObject_SelfIter},
    {Py_am_send, ready_send},
    {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, ready_next},
    {Py_tp_methods, wkpy_coroutine_methods},
    {Py_tp_traverse, ready_traverse},
    {Py_tp_clear, ready_clear},
    {Py_tp_dealloc, ready_dealloc},
    {0},
};

static PyObject *new_ready(PyObject *result, bool must_yield, int (*action)(PyObject *)) {
    ready *self = result == NULL ? NULL : wkpy_reuse(WKPY_READIES, wkpy->types.ready);
    if (self == NULL) {
        Py_XDECREF(result);
        return NULL;
    }
    self->result = result;
    self->action = action;
    self->must_yield = must_yield;
    if (result != Py_None) {
        PyObject_GC_Track(self);
    }
    return (PyObject *)self;
}

PyObject *wkpy_ready(PyObject *result) {
    return new_ready(result, false, NULL);
}

PyObject *wkpy_yield_once(PyObject *result) {
    return new_ready(Py_NewRef(result), true, NULL);
}

PyObject *wkpy_when_awaited(int (*action)(PyObject *object), PyObject *object) {
    return new_ready(Py_NewRef(object), false, action);
}

int wkpy_init_coroutine(void) {
    wkpy->types.ready = wkpy_new_type("wakeful._native.Ready", sizeof(ready), 0, ready_slots, NULL);
    return wkpy->types.ready != NULL ? 0 : -1;
}
