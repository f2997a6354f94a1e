/* LoopBase: the life of the runtime, running it, and what becomes of a callback's exception. */
#include "loop.h"

#include "handle.h"
#include "task.h"

#include <time.h>

static _Thread_local PyThreadState *parked;

static void release_gil(void *Py_UNUSED(data)) {
    parked = PyEval_SaveThread();
}

static void acquire_gil(void *Py_UNUSED(data)) {
    PyEval_RestoreThread(parked);
}

/* A signal that interrupts the sleep gets a poll of the root, whoever has the wakeup fd by now. */
static void release_gil_until_signal(void *loop) {
    release_gil(loop);
    errno = 0;
}

static void acquire_gil_after_signal(void *loop) {
    bool was_interrupted = errno == EINTR;
    acquire_gil(loop);
    if (was_interrupted) {
        wk_waker_wake(((wkpy_loop *)loop)->root);
    }
}

/* Advances every few milliseconds, and costs next to nothing to read. */
static uint64_t coarse_milliseconds(void) {
    struct timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / WK_MILLISECOND;
}

/* CPython passes the GIL to a thread that has asked for it, and runs signal handlers, only while it
 * runs bytecode. Tasks of C and Lua run none, so a loop that is busy with them calls an empty
 * function now and then. */
static void run_bytecode(void *data) {
    WKPY_LOCK(data);
    wkpy_loop *loop = data;
    uint64_t now = coarse_milliseconds();
    if (now == loop->bytecode_time || loop->fatal != NULL) {
        return;
    }
    loop->bytecode_time = now;
    if (wkpy_discard(PyObject_CallMethodNoArgs((PyObject *)loop, wkpy->names._checkpoint)) < 0) {
        wkpy_loop_interrupt(loop);
    }
}

/* For a runtime with no loop of ours, which has nowhere to raise a signal handler's exception. A
 * waiting thread asks for the GIL after 5 ms without a release, and only then is sure to get it. */
static void offer_gil(void *Py_UNUSED(data)) {
    enum { INTERVAL_MILLISECONDS = 20 };
    static _Thread_local uint64_t last_offer;
    if (coarse_milliseconds() - last_offer >= INTERVAL_MILLISECONDS) {
        PyEval_RestoreThread(PyEval_SaveThread());
        last_offer = coarse_milliseconds();
    }
}

const wk_park_hooks wkpy_park_hooks = {
    .size = sizeof(wk_park_hooks),
    .on_park = release_gil,
    .on_unpark = acquire_gil,
    .on_busy = offer_gil,
};

PyObject *wkpy_running_loop(void) {
    wkpy_loop *loop = wkpy_current_task_loop();
    return loop != NULL ? Py_NewRef(loop) : PyObject_CallNoArgs(wkpy->asyncio.get_running_loop);
}

int wkpy_loop_check_open(wkpy_loop *loop) {
    if (loop->closed || loop->runtime == NULL) {
        PyErr_SetString(PyExc_RuntimeError, "Event loop is closed");
        return -1;
    }
    return 0;
}

void wkpy_loop_interrupt(wkpy_loop *loop) {
    WKPY_LOCK(loop);
    PyObject *exception = PyErr_GetRaisedException();
    Py_XSETREF(loop->fatal, exception);
    wk_waker_wake(loop->root);
    if (loop->handle != NULL) {
        wk_handle_interrupt(loop->handle);
    }
}

int wkpy_loop_raise_fatal(wkpy_loop *loop) {
    WKPY_LOCK(loop);
    PyObject *exception = loop->fatal;
    if (exception == NULL) {
        return 0;
    }
    loop->fatal = NULL;
    PyErr_SetRaisedException(exception);
    return -1;
}

void wkpy_loop_report(wkpy_loop *loop, const char *message, const char *key, PyObject *object) {
    PyObject *exception = PyErr_GetRaisedException();
    if (wkpy_is_fatal(exception)) {
        PyErr_SetRaisedException(exception);
        wkpy_loop_interrupt(loop);
        return;
    }
    WKPY_UNLOCKED;
    PyObject *context = Py_BuildValue("{szsN}", "message", message, "exception", exception);
    if (context == NULL || (key && object && PyDict_SetItemString(context, key, object) < 0) ||
        wkpy_discard(PyObject_CallMethod((PyObject *)loop, "_report", "O", context)) < 0) {
        wkpy_loop_interrupt(loop);
    }
    Py_XDECREF(context);
}

uint64_t wkpy_real_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * WK_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t wkpy_debug_begin(wkpy_loop *loop, PyObject *work) {
    if (PyObject_SetAttrString((PyObject *)loop, "_current_handle", work) < 0) {
        wkpy_loop_interrupt(loop);
    }
    return wkpy_real_time();
}

void wkpy_debug_end(wkpy_loop *loop, PyObject *work, uint64_t begin) {
    double seconds = (double)(wkpy_real_time() - begin) / WK_SECOND;
    if (PyObject_SetAttrString((PyObject *)loop, "_current_handle", Py_None) < 0 ||
        wkpy_discard(PyObject_CallMethod((PyObject *)loop, "_log_if_slow", "Od", work, seconds)) <
            0) {
        wkpy_loop_interrupt(loop);
    }
}

/* Python's own steps are logged with their repr, by wkpy_debug_end. */
static void log_slow_poll(void *loop, const wk_poll_report *report) {
    if (!wkpy_is_task_vtable(report->vtable) &&
        wkpy_discard(PyObject_CallMethod(loop, "_log_if_slow_poll", "sd", report->name,
                                         wkpy_seconds(report->duration))) < 0) {
        wkpy_loop_interrupt(loop);
    }
}

static void describe_root(void *Py_UNUSED(state), wk_description *out) {
    wk_describe_proxy(out);
}

/* The root future is polled between turns, so the turn in which stop() is called runs to its end.
 * A loop that is stopped before it runs gets one turn. */
static wk_poll poll_until_stopped(void *state, wk_context *cx, wk_value *Py_UNUSED(out)) {
    WKPY_LOCK(state);
    wkpy_loop *loop = state;
    if (loop->root.vtable != NULL) {
        if (loop->fatal == NULL && PyErr_CheckSignals() < 0) {
            wkpy_loop_interrupt(loop);
        }
        return loop->stopping || loop->fatal != NULL ? WK_READY : WK_PENDING;
    }
    loop->root = wk_waker_clone(cx->waker);
    if (loop->stopping || loop->fatal != NULL) {
        wk_waker_wake(loop->root);
    }
    return WK_PENDING;
}

static PyObject *loop_drive(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(loop);
    static const wk_future_vtable until_stopped = {
        .size = sizeof(wk_future_vtable),
        .name = "run_forever",
        .poll = poll_until_stopped,
        .describe = describe_root,
    };
    if (wkpy_loop_check_open(loop) < 0) {
        return NULL;
    }
    if (loop->is_driven) {
        return PyErr_Format(PyExc_RuntimeError, "This event loop is already running");
    }
    loop->is_driven = true;
    wkpy_thread_cache = &loop->cache;
    wk_status status;
    {
        WKPY_UNLOCKED;
        status = wk_runtime_block_on(loop->runtime, (wk_future){loop, &until_stopped}, NULL);
    }
    wkpy_thread_cache = NULL;
    loop->is_driven = false;
    wk_waker_drop(loop->root);
    loop->root = (wk_waker){0};
    if (wkpy_loop_raise_fatal(loop) < 0) {
        return NULL;
    }
    return status == WK_OK ? Py_NewRef(Py_None) : wkpy_raise_status(status);
}

static PyObject *loop_stop(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(loop);
    loop->stopping = true;
    wk_waker_wake(loop->root);
    Py_RETURN_NONE;
}

static PyObject *loop_open_runtime(wkpy_loop *loop, PyObject *clock) {
    WKPY_LOCK(loop);
    unsigned long mode = PyLong_AsUnsignedLong(clock);
    if (PyErr_Occurred()) {
        return NULL;
    }
    if (mode > WK_CLOCK_JUMPING) {
        return PyErr_Format(PyExc_ValueError, "%R is not a clock mode", clock);
    }
    if (loop->handle != NULL) {
        return PyErr_Format(PyExc_RuntimeError, "the loop is already initialized");
    }
    wk_park_hooks park_hooks = {
        .size = sizeof park_hooks,
        .data = loop,
        .on_park = release_gil_until_signal,
        .on_unpark = acquire_gil_after_signal,
        .on_busy = run_bytecode,
    };
    wk_runtime_config config = {
        .size = sizeof config,
        .order = WK_ORDER_TURN,
        .clock = (uint32_t)mode,
        .task_hooks = &wkpy_task_hooks,
        .park_hooks = &park_hooks,
    };
    wk_status status = wk_runtime_new(&config, &loop->runtime);
    if (status != WK_OK) {
        return wkpy_raise_status(status);
    }
    loop->handle = wk_handle_retain(wk_runtime_handle(loop->runtime));
    loop->closed = false;
    Py_RETURN_NONE;
}

/* Marks the loop as closed. The caller owns the result, which may be NULL. */
static wk_runtime *take_runtime(wkpy_loop *loop) {
    wk_runtime *runtime = loop->runtime;
    loop->runtime = NULL;
    loop->closed = true;
    wkpy_cache_clear(&loop->cache);
    return runtime;
}

PyObject *wkpy_close_runtime(wk_runtime *runtime) {
    if (runtime == NULL) {
        Py_RETURN_NONE;
    }
    wk_value error = wk_nil();
    wk_status status = wk_handle_drain_blocking(wk_runtime_handle(runtime), WK_DRAIN_PATIENCE,
                                                WK_DRAIN_LIMIT, &error);
    wk_runtime_free(runtime);
    bool has_raised =
        status != WK_OK && status != WK_E_FORKED &&
        PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "wakeful: %s", wk_error_message(&error)) < 0;
    wk_value_drop(&error);
    return has_raised ? NULL : Py_NewRef(Py_None);
}

static PyObject *loop_close_runtime(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(loop);
    if (loop->is_driven || loop->last_work != NULL || loop->thread != 0) {
        return PyErr_Format(PyExc_RuntimeError, "Cannot close a running event loop");
    }
    wk_runtime *runtime = take_runtime(loop);
    WKPY_UNLOCKED;
    return wkpy_close_runtime(runtime);
}

static PyObject *loop_get_debug(wkpy_loop *loop, void *Py_UNUSED(unused)) {
    WKPY_LOCK(loop);
    return PyBool_FromLong(loop->debug);
}

static PyObject *loop_is_running(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(loop);
    return PyBool_FromLong(loop->thread != 0);
}

static PyObject *loop_is_closed(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(loop);
    return PyBool_FromLong(loop->closed);
}

static int set_debug_flag(wkpy_loop *loop, PyObject *value, void *Py_UNUSED(closure)) {
    WKPY_LOCK(loop);
    int truth = value != NULL ? PyObject_IsTrue(value) : 0;
    bool has_changed = loop->debug != (truth > 0);
    loop->debug = (char)(truth > 0);
    if (has_changed && loop->handle != NULL &&
        wk_handle_observe_polls(loop->handle, loop->debug ? log_slow_poll : NULL, loop) ==
            WK_E_NO_MEMORY) {
        PyErr_NoMemory();
        return -1;
    }
    return truth < 0 ? -1 : 0;
}

static PyObject *get_thread_id(wkpy_loop *loop, void *Py_UNUSED(closure)) {
    WKPY_LOCK(loop);
    return loop->thread != 0 ? PyLong_FromUnsignedLong(loop->thread) : Py_NewRef(Py_None);
}

static int set_thread_id(wkpy_loop *loop, PyObject *value, void *Py_UNUSED(closure)) {
    WKPY_LOCK(loop);
    unsigned long thread = value != NULL && value != Py_None ? PyLong_AsUnsignedLong(value) : 0;
    if (PyErr_Occurred()) {
        return -1;
    }
    loop->thread = thread;
    return thread == 0 ? wkpy_vacate_task_slot((PyObject *)loop, &loop->has_task_slot) : 0;
}

static PyObject *loop_new(PyTypeObject *type, PyObject *Py_UNUSED(args),
                          PyObject *Py_UNUSED(keywords)) {
    wkpy_loop *loop = (wkpy_loop *)type->tp_alloc(type, 0);
    if (loop != NULL) {
        loop->closed = true;
        loop->task_factory = Py_NewRef(Py_None);
        loop->handles = (wkpy_link){&loop->handles, &loop->handles};
        loop->tasks = (wkpy_link){&loop->tasks, &loop->tasks};
    }
    return (PyObject *)loop;
}

static int loop_traverse(wkpy_loop *loop, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(loop));
    Py_VISIT(loop->task_factory);
    Py_VISIT(loop->fatal);
    if (loop->handles.next == NULL) {
        return 0; /* still inside tp_alloc */
    }
    int status = wkpy_handles_traverse(loop, visit, arg);
    return status != 0 ? status : wkpy_tasks_traverse(loop, visit, arg);
}

static int loop_clear(wkpy_loop *loop) {
    wk_runtime_free(take_runtime(loop));
    Py_CLEAR(loop->task_factory);
    Py_CLEAR(loop->fatal);
    return 0;
}

static void loop_dealloc(wkpy_loop *loop) {
    PyObject_GC_UnTrack(loop);
    loop_clear(loop);
    wk_handle_release(loop->handle);
    wkpy_free(loop);
}

static PyMethodDef methods[] = {
    {"stop", WKPY_METHOD(loop_stop), METH_NOARGS,
     "stop($self, /)\n--\n\nMake run_forever return at the end of this turn."},
    {"get_debug", WKPY_METHOD(loop_get_debug), METH_NOARGS,
     "get_debug($self, /)\n--\n\nWhether debug mode is on."},
    {"is_running", WKPY_METHOD(loop_is_running), METH_NOARGS,
     "is_running($self, /)\n--\n\nWhether a thread is running the loop."},
    {"is_closed", WKPY_METHOD(loop_is_closed), METH_NOARGS,
     "is_closed($self, /)\n--\n\nWhether the loop has been closed."},
    {"_open_runtime", WKPY_METHOD(loop_open_runtime), METH_O, NULL},
    {"_close_runtime", WKPY_METHOD(loop_close_runtime), METH_NOARGS, NULL},
    {"_drive", WKPY_METHOD(loop_drive), METH_NOARGS, NULL},
    {0},
};

/* The code that the loop inherits from asyncio reads and writes these. */
static PyMemberDef members[] = {
    {"_closed", T_BOOL, offsetof(wkpy_loop, closed), 0, NULL},
    {"_stopping", T_BOOL, offsetof(wkpy_loop, stopping), 0, NULL},
    {"_task_factory", T_OBJECT, offsetof(wkpy_loop, task_factory), 0, NULL},
    {"_current_work", T_OBJECT, offsetof(wkpy_loop, current_work), READONLY, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"_debug", (getter)loop_get_debug, (setter)set_debug_flag, NULL, NULL},
    {"_thread_id", (getter)get_thread_id, (setter)set_thread_id, NULL, NULL},
    {0},
};

static PyType_Slot loop_slots[] = {
    {Py_tp_doc, "The native half of wakeful.Loop."},
    {Py_tp_new, loop_new},
    {Py_tp_traverse, loop_traverse},
    {Py_tp_clear, loop_clear},
    {Py_tp_dealloc, loop_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {Py_tp_getset, properties},
    {0},
};

int wkpy_init_loop(void) {
    wkpy->types.loop = wkpy_new_type("wakeful._native.LoopBase", sizeof(wkpy_loop),
                                     Py_TPFLAGS_BASETYPE, loop_slots, NULL);
    return wkpy_export(wkpy->types.loop);
}
