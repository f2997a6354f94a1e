/* The native half of LocalPool: a wk_local_pool whose workers each run a Python function. */
#include "bridge/value.h"
#include "call.h"
#include "cpython/gil.h"
#include "local.h"

typedef struct pool {
    PyObject_HEAD
    wk_local_pool *inner;
} pool;

/* That function is given `serve(local_set, done)`, which takes the pool's calls into the set and
 * resolves `done` at shutdown. It must keep the set alive, and close it before it returns.
 * The capsule's context is the wk_worker, or NULL once that has served or the function returned. */
static PyObject *serve(PyObject *capsule, PyObject *args) {
    PyObject *local_set, *done;
    wk_local_set *set;
    if (!PyArg_ParseTuple(args, "OO", &local_set, &done) ||
        (set = wkpy_local_set(local_set)) == NULL) {
        return NULL;
    }
    wk_worker *worker = PyCapsule_GetContext(capsule);
    PyCapsule_SetContext(capsule, NULL);
    wk_status status = worker
                           ? wkpy_spawn_resolver(set, wk_worker_serve(worker, set, local_set), done)
                           : WK_E_CLOSED;
    return status == WK_OK ? Py_NewRef(Py_None) : wkpy_raise_status(status);
}

/* `function` is borrowed from the pool's maker, who waits until this worker serves or returns. */
static wk_status run_worker(void *function, uint32_t Py_UNUSED(index), wk_worker *given) {
    static PyMethodDef method = {"serve", serve, METH_VARARGS, NULL};
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        return WK_E_CLOSED;
    }
    Py_INCREF(function);
    PyObject *capsule = PyCapsule_New(given, NULL, NULL);
    PyObject *result = NULL;
    if (capsule != NULL) {
        PyCapsule_SetContext(capsule, given);
        result = PyObject_CallFunction(function, "(N)", PyCFunction_New(&method, capsule));
        PyCapsule_SetContext(capsule, NULL);
        Py_DECREF(capsule);
    }
    if (wkpy_discard(result) < 0) {
        PyErr_WriteUnraisable(function);
    }
    Py_DECREF(function);
    wkpy_gil_release(&gil);
    return WK_E_FAILED; /* read only if it never served */
}

static PyObject *pool_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    wk_local_pool_config config = {.size = sizeof config, .run = run_worker};
    PyObject *function;
    if (!PyArg_ParseTuple(args, "IO", &config.threads, &function)) {
        return NULL;
    }
    config.data = function;
    pool *self = (pool *)type->tp_alloc(type, 0);
    if (self == NULL) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    wk_status status = wk_local_pool_new(&config, &self->inner);
    PyEval_RestoreThread(thread);
    if (status != WK_OK) {
        Py_DECREF(self);
        return wkpy_raise_status(status);
    }
    return (PyObject *)self;
}

static wk_local_pool *inner(PyObject *self) {
    return ((pool *)self)->inner;
}

static void pool_dealloc(PyObject *self) {
    wk_local_pool_free(inner(self));
    wkpy_free(self);
}

static PyObject *pool_spawn(PyObject *self, PyObject *args) {
    static const wkpy_wait_kind pinned = {.name = "LocalPool.spawn_pinned",
                                          .failed = wkpy_call_failed};
    PyObject *function;
    uint32_t index = WK_ANY_WORKER;
    wk_factory factory;
    if (!PyArg_ParseTuple(args, "O|I", &function, &index) ||
        wkpy_call_factory(function, &factory) < 0) {
        return NULL;
    }
    PyObject *call = Py_NewRef(factory.data);
    wk_join *join;
    wk_status status = wk_spawn_pinned_on(inner(self), index, factory, &join);
    if (status == WK_OK) {
        return wkpy_wait_new(&pinned, wkpy_withdrawable(wkpy_join_future(join), call), NULL, NULL);
    }
    Py_DECREF(call);
    return status == WK_E_CLOSED ? PyErr_Format(wkpy->errors.closed, "the LocalPool is closed")
                                 : wkpy_raise_status(status);
}

static PyObject *pool_shutdown(PyObject *self, PyObject *args) {
    PyObject *grace_seconds, *limit_seconds;
    uint64_t grace, limit;
    if (!PyArg_ParseTuple(args, "OO", &grace_seconds, &limit_seconds) ||
        wkpy_duration(grace_seconds, &grace) < 0 || wkpy_duration(limit_seconds, &limit) < 0) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    wk_status status = wk_local_pool_shutdown(inner(self), grace, limit);
    PyEval_RestoreThread(thread);
    return PyBool_FromLong(status != WK_E_TIMEOUT);
}

static Py_ssize_t pool_length(PyObject *self) {
    return wk_local_pool_threads(inner(self));
}

static PyMethodDef pool_methods[] = {
    {"spawn", pool_spawn, METH_VARARGS,
     "Starts `function(local_set)` on the given worker, or else on the least loaded."},
    {"shutdown", pool_shutdown, METH_VARARGS,
     "shutdown($self, grace, limit, /)\n--\n\n"
     "Stops the workers. False if some are still running after `limit` seconds."},
    {0},
};

static PyType_Slot pool_slots[] = {
    {Py_tp_doc, "Pool(threads, function, /)\n--\n\n"
                "Threads, one a processor for 0, that each run `function(serve)`."},
    {Py_tp_new, pool_new},
    {Py_tp_dealloc, pool_dealloc},
    {Py_tp_methods, pool_methods},
    {Py_sq_length, pool_length},
    {0},
};

int wkpy_init_pool(void) {
    if (wkpy_export(wkpy_new_type("wakeful._native.Pool", sizeof(pool), 0, pool_slots, NULL)) < 0) {
        return -1;
    }
    return PyModule_AddIntConstant(wkpy->module, "MAX_WORKERS", WK_MAX_WORKERS);
}
