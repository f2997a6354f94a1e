/* What `await future` iterates over: it yields the future to the task, then gives its result. */
#include "coroutine.h"
#include "future_state.h"
#include "pool.h"

typedef struct iterator {
    PyObject_HEAD
    PyObject *future; /* NULL after the end */
} iterator;

static wkpy_pool pool;

static PySendResult iterator_send(PyObject *object, PyObject *Py_UNUSED(sent), PyObject **out) {
    iterator *self = (iterator *)object;
    if (self->future == NULL) {
        *out = Py_NewRef(Py_None);
        return PYGEN_RETURN;
    }
    wkpy_future *future = wkpy_future_state(self->future);
    if (future->phase != WKPY_PENDING) {
        PyObject *ended = self->future;
        self->future = NULL;
        *out = wkpy_future_get_result(ended);
        Py_DECREF(ended);
        return *out != NULL ? PYGEN_RETURN : PYGEN_ERROR;
    }
    if (future->is_blocking) {
        PyErr_SetString(PyExc_RuntimeError, "await wasn't used with future");
        *out = NULL;
        return PYGEN_ERROR;
    }
    future->is_blocking = true;
    *out = Py_NewRef(self->future);
    return PYGEN_NEXT;
}

static PyObject *iterator_next(PyObject *self) {
    return wkpy_coroutine_next(self, iterator_send);
}

static int iterator_traverse(iterator *self, visitproc visit, void *arg) {
    Py_VISIT(self->future);
    return 0;
}

static int iterator_clear(iterator *self) {
    Py_CLEAR(self->future);
    return 0;
}

static void iterator_dealloc(iterator *self) {
    PyObject_GC_UnTrack(self);
    iterator_clear(self);
    wkpy_pool_give(&pool, self);
}

static PyTypeObject iterator_type = {
    .ob_base = WKPY_TYPE_HEAD,
    .tp_name = "wakeful._native.FutureIter",
    .tp_basicsize = sizeof(iterator),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_as_async = &(PyAsyncMethods){.am_send = iterator_send},
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = iterator_next,
    .tp_methods = wkpy_coroutine_methods,
    .tp_traverse = (traverseproc)iterator_traverse,
    .tp_clear = (inquiry)iterator_clear,
    .tp_dealloc = (destructor)iterator_dealloc,
};

PyObject *wkpy_future_await(PyObject *future) {
    iterator *self =
        wkpy_future_check_setup(future) < 0 ? NULL : wkpy_pool_take(&pool, &iterator_type);
    if (self != NULL) {
        self->future = Py_NewRef(future);
        PyObject_GC_Track(self);
    }
    return (PyObject *)self;
}

int wkpy_future_init_await(void) {
    return PyType_Ready(&iterator_type);
}
