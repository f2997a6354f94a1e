/* The native half of LocalPool: a wk_local_pool whose workers each run a Python function. */
#include "bridge/value.h"
#include "call.h"
#include "cpython/gil.h"
#include "local.h"

typedef struct pool {
    PyObject_HEAD
    wk_local_pool *inner;
} pool;

/* What that function is given. `inner` is NULL once it has served or returned. */
typedef struct worker {
    PyObject_HEAD
    wk_worker *inner;
} worker;

static PyObject *worker_serve(PyObject *object, PyObject *args) {
    worker *self = (worker *)object;
    PyObject *local_set, *done;
    wk_local_set *set;
    if (!PyArg_ParseTuple(args, "OO", &local_set, &done) ||
        (set = wkpy_local_set(local_set)) == NULL) {
        return NULL;
    }
    wk_status status = WK_E_CLOSED;
    if (self->inner != NULL) {
        status = wkpy_spawn_resolver(set, wk_worker_serve(self->inner, set, local_set), done);
        self->inner = NULL;
    }
    return status == WK_OK ? Py_NewRef(Py_None) : wkpy_raise_status(status);
}

static PyMethodDef worker_methods[] = {
    {"serve", worker_serve, METH_VARARGS,
     "serve($self, local_set, done, /)\n--\n\n"
     "Takes the pool's calls into the set, and resolves `done` at shutdown. Keep the set alive, "
     "and close it before the worker's function returns."},
    {0},
};

static PyType_Slot worker_slots[] = {
    {Py_tp_methods, worker_methods},
    {0},
};

/* `function` is borrowed from the pool's maker, who waits until this worker serves or returns. */
static wk_status run_worker(void *function, uint32_t Py_UNUSED(index), wk_worker *given) {
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        return WK_E_CLOSED;
    }
    Py_INCREF(function);
    worker *self = PyObject_New(worker, wkpy->types.worker);
    PyObject *result = NULL;
    if (self != NULL) {
        self->inner = given;
        result = PyObject_CallOneArg(function, (PyObject *)self);
        self->inner = NULL;
    }
    if (result == NULL) {
        PyErr_WriteUnraisable(function);
    }
    Py_XDECREF(result);
    Py_XDECREF(self);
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
                "Threads, one a processor for 0, that each run `function(worker)`."},
    {Py_tp_new, pool_new},
    {Py_tp_dealloc, pool_dealloc},
    {Py_tp_methods, pool_methods},
    {Py_sq_length, pool_length},
    {0},
};

int wkpy_init_pool(void) {
    wkpy->types.worker =
        wkpy_new_type("wakeful._native.Worker", sizeof(worker), 0, worker_slots, NULL);
    if (wkpy_export(wkpy->types.worker) < 0 ||
        wkpy_export(wkpy_new_type("wakeful._native.Pool", sizeof(pool), 0, pool_slots, NULL)) < 0) {
        return -1;
    }
    return PyModule_AddIntConstant(wkpy->module, "MAX_WORKERS", WK_MAX_WORKERS);
}
