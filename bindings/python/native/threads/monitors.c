/* The native halves of wakeful.watchdog, dump_on_signal, trace and metrics.
 *
 * Python's own threads do the waiting, because Lua lets go of the GIL only if there are such. */
#include "asyncio/loop.h"
#include "bridge/guest.h"
#include "dump.h"

/* Watchdog. */

typedef struct watchdog {
    PyObject_HEAD
    wkpy_loop *loop;
    wk_watchdog *inner;
    bool is_waiting;
} watchdog;

static PyObject *watchdog_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *loop;
    PyObject *seconds;
    wk_handle *handle;
    uint64_t threshold;
    if (!PyArg_ParseTuple(args, "O!O", wkpy->types.loop, &loop, &seconds) ||
        !wkpy_to_handle(loop, (void *)&handle) || wkpy_duration(seconds, &threshold) < 0) {
        return NULL;
    }
    watchdog *self = (watchdog *)type->tp_alloc(type, 0);
    if (self != NULL) {
        self->loop = (wkpy_loop *)Py_NewRef(loop);
        if (wkpy_check_status(wk_watchdog_new(handle, threshold, &self->inner)) < 0) {
            Py_CLEAR(self);
        }
    }
    return (PyObject *)self;
}

static void watchdog_dealloc(watchdog *self) {
    wk_watchdog_free(self->inner);
    Py_DECREF(self->loop);
    wkpy_free(self);
}

/* A task of C keeps the GIL while it runs, so it is looked at before we ask for that. Returns NULL
 * if Python holds the loop, or if it has gone on. */
static wk_dump *look_at_stall(const watchdog *self) {
    wk_dump *dump = NULL;
    if (__atomic_load_n(&self->loop->current_work, __ATOMIC_RELAXED) == NULL &&
        wk_dump_new(&dump) == WK_OK &&
        (wk_dump_add_running(dump, self->loop->handle) != WK_OK ||
         !wk_watchdog_is_held(self->inner))) {
        wk_dump_free(dump);
        return NULL;
    }
    return dump;
}

static PyObject *watchdog_wait(watchdog *self, PyObject *Py_UNUSED(unused)) {
    if (self->is_waiting) {
        return PyErr_Format(PyExc_RuntimeError, "another thread is waiting on this watchdog");
    }
    uint64_t held;
    self->is_waiting = true;
    PyThreadState *thread = PyEval_SaveThread();
    wk_status status = wk_watchdog_wait(self->inner, &held);
    wk_dump *dump = status == WK_OK ? look_at_stall(self) : NULL;
    PyEval_RestoreThread(thread);
    self->is_waiting = false;
    if (status != WK_OK) {
        Py_RETURN_NONE;
    }
    return Py_BuildValue("dN", wkpy_seconds(held),
                         dump ? wkpy_dump_wrap(dump) : Py_NewRef(Py_None));
}

static PyObject *watchdog_is_held(watchdog *self, PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(!self->is_waiting && wk_watchdog_is_held(self->inner));
}

static PyObject *watchdog_stop(watchdog *self, PyObject *Py_UNUSED(unused)) {
    wk_watchdog_stop(self->inner);
    Py_RETURN_NONE;
}

static PyMethodDef watchdog_methods[] = {
    {"wait", WKPY_METHOD(watchdog_wait), METH_NOARGS, NULL},
    {"is_held", WKPY_METHOD(watchdog_is_held), METH_NOARGS, NULL},
    {"stop", WKPY_METHOD(watchdog_stop), METH_NOARGS, NULL},
    {0},
};

/* SignalWatch. It has a runtime of its own, since the loops in question may be blocked. */

typedef struct signal_watch {
    PyObject_HEAD
    wk_runtime *runtime;
    wk_signal *inner;
} signal_watch;

static PyObject *signal_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    int number;
    signal_watch *self =
        PyArg_ParseTuple(args, "i", &number) ? (signal_watch *)type->tp_alloc(type, 0) : NULL;
    if (self == NULL) {
        return NULL;
    }
    wk_status status = wk_runtime_new(NULL, &self->runtime);
    if (status == WK_OK) {
        status = wk_signal_watch(wk_runtime_handle(self->runtime), number, 0, &self->inner);
    }
    if (status == WK_OK) {
        return (PyObject *)self;
    }
    Py_DECREF(self);
    return status == WK_E_INVALID
               ? PyErr_Format(PyExc_ValueError, "%d is not a signal that can be caught", number)
               : wkpy_raise_status(status);
}

static void signal_dealloc(signal_watch *self) {
    wk_signal_release(self->inner);
    wk_runtime_free(self->runtime);
    wkpy_free(self);
}

static PyObject *signal_wait(signal_watch *self, PyObject *Py_UNUSED(unused)) {
    PyThreadState *thread = PyEval_SaveThread();
    wk_status status = wk_runtime_block_on(self->runtime, wk_signal_next(self->inner), NULL);
    PyEval_RestoreThread(thread);
    return PyBool_FromLong(status == WK_OK);
}

static PyObject *signal_close(signal_watch *self, PyObject *Py_UNUSED(unused)) {
    wk_signal_close(self->inner);
    Py_RETURN_NONE;
}

static PyMethodDef signal_methods[] = {
    {"wait", WKPY_METHOD(signal_wait), METH_NOARGS, NULL},
    {"close", WKPY_METHOD(signal_close), METH_NOARGS, NULL},
    {0},
};

/* Trace. */

typedef struct trace {
    PyObject_HEAD
    wk_trace *inner; /* NULL once closed */
    PyObject *path;
} trace;

static PyObject *raise_about_file(wk_status status, PyObject *path) {
    if ((errno = wk_status_to_errno(status)) == 0) {
        return wkpy_raise_status(status);
    }
    return PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError, path);
}

static PyObject *trace_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *path;
    PyObject *bytes;
    unsigned long long limit;
    if (!PyArg_ParseTuple(args, "OK", &path, &limit) ||
        !PyUnicode_FSConverter(path, (void *)&bytes)) {
        return NULL;
    }
    trace *self = (trace *)type->tp_alloc(type, 0);
    if (self != NULL) {
        self->path = Py_NewRef(path);
        wk_status status = wk_trace_open(PyBytes_AS_STRING(bytes), limit, &self->inner);
        if (status != WK_OK) {
            Py_SETREF(self, (trace *)raise_about_file(status, path));
        }
    }
    Py_DECREF(bytes);
    return (PyObject *)self;
}

static void trace_dealloc(trace *self) {
    wk_trace_close(self->inner);
    Py_DECREF(self->path);
    wkpy_free(self);
}

static PyObject *trace_add(trace *self, PyObject *runtime) {
    WKPY_LOCK(self);
    wk_handle *handle;
    if (!wkpy_to_handle(runtime, (void *)&handle)) {
        return NULL;
    }
    wk_status status = self->inner != NULL ? wk_trace_add(self->inner, handle) : WK_OK;
    return wkpy_none_unless_failed(wkpy_check_status(status));
}

static PyObject *trace_close(trace *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    wk_status status = wk_trace_close(self->inner);
    self->inner = NULL;
    return status == WK_OK || status == WK_E_LIMIT ? PyBool_FromLong(status == WK_OK)
                                                   : raise_about_file(status, self->path);
}

static PyMethodDef trace_methods[] = {
    {"add", WKPY_METHOD(trace_add), METH_O, NULL},
    {"close", WKPY_METHOD(trace_close), METH_NOARGS, NULL},
    {0},
};

/* Metrics. */

static PyObject *from_histogram(const wk_histogram *histogram) {
    PyObject *counts = PyTuple_New(WK_HISTOGRAM_BUCKETS);
    for (Py_ssize_t i = 0; counts != NULL && i < WK_HISTOGRAM_BUCKETS; i++) {
        PyObject *count = PyLong_FromUnsignedLongLong(histogram->counts[i]);
        PyTuple_SET_ITEM(counts, i, count);
        if (count == NULL) {
            Py_CLEAR(counts);
        }
    }
    return Py_BuildValue("dN", wkpy_seconds(histogram->sum), counts);
}

static PyObject *read_metrics(PyObject *Py_UNUSED(module), PyObject *runtime) {
    static const char *const backends[] = {"unused", "pool", "io_uring"};
    wk_metrics read = {.size = sizeof read};
    wk_histogram poll_time = {0};
    wk_histogram wake_delay = {0};
    wk_handle *handle;
    if (runtime != Py_None &&
        (!wkpy_to_handle(runtime, (void *)&handle) ||
         wkpy_check_status(wk_handle_metrics(handle, &read)) < 0 ||
         wkpy_check_status(wk_handle_histograms(handle, &poll_time, &wake_delay)) < 0)) {
        return NULL;
    }
#define FIELD(name) #name, (unsigned long long)read.name
    return Py_BuildValue(
        "{sKsKsKsKsKsKsdsKsKsKsKsKsKsKsNsNsKss}", FIELD(spawned_tasks), FIELD(polls),
        FIELD(forced_yields), FIELD(remote_schedules), FIELD(driver_polls), FIELD(parks),
        "busy_time", wkpy_seconds(read.busy_time), FIELD(live_tasks), FIELD(local_queue_depth),
        FIELD(remote_queue_depth), FIELD(timers), FIELD(io_sources), FIELD(blocking_threads),
        FIELD(blocking_jobs), "poll_time", from_histogram(&poll_time), "wake_delay",
        from_histogram(&wake_delay), FIELD(ring_jobs), "file_backend", backends[read.file_backend]);
#undef FIELD
}

static int add_type(const char *name, size_t size, newfunc make, void *dealloc,
                    PyMethodDef *methods) {
    PyType_Slot slots[] = {
        {Py_tp_new, make}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
    return wkpy_export(wkpy_new_type(name, size, 0, slots, NULL));
}

int wkpy_init_monitors(void) {
    static PyMethodDef functions[] = {{"read_metrics", read_metrics, METH_O, NULL}, {0}};
    if (add_type("wakeful._native.Watchdog", sizeof(watchdog), watchdog_new, watchdog_dealloc,
                 watchdog_methods) < 0 ||
        add_type("wakeful._native.SignalWatch", sizeof(signal_watch), signal_new, signal_dealloc,
                 signal_methods) < 0 ||
        add_type("wakeful._native.Trace", sizeof(trace), trace_new, trace_dealloc, trace_methods) <
            0) {
        return -1;
    }
    return PyModule_AddFunctions(wkpy->module, functions);
}
