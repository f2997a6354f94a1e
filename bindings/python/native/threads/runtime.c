/* The loop's private methods for wakeful.Runtime: the Core, ticks and the clock. */
#include "asyncio/loop.h"
#include "threads/block.h"

static bool is_open(wkpy_loop *loop) {
    WKPY_LOCK(loop);
    if (loop->runtime == NULL) {
        PyErr_SetString(wkpy->errors.closed, "the Runtime is closed");
    }
    return loop->runtime != NULL;
}

/* Fails with WK_E_CLOSED once `until` is closed, and with WK_E_AGAIN if Python has raised. */
static wk_status wait_for_core(wk_handle *handle, PyObject *until) {
    wk_future futures[] = {wk_channel_recv(wkpy->api.channel(until)), wk_core_reserve(handle)};
    wk_value value = wk_nil();
    wk_poll poll = wkpy_sleep_on(wk_select_biased(futures, 2, NULL), WK_FOREVER, &value);
    wk_status status = poll == WK_FAILED ? wk_error_status(&value) : WK_OK;
    wk_value_drop(&value);
    return poll == WK_PENDING ? WK_E_AGAIN : status;
}

/* The handle outlasts the runtime, so the methods of the Core work on a closed loop too. */
static PyObject *reserve_core(wkpy_loop *loop, PyObject *until) {
    wk_status status =
        until == Py_None ? wk_core_try_reserve(loop->handle) : wait_for_core(loop->handle, until);
    if (status == WK_OK || status == WK_E_CORE_HELD || status == WK_E_CLOSED) {
        return PyBool_FromLong(status == WK_OK);
    }
    return status == WK_E_AGAIN ? NULL : wkpy_raise_status(status);
}

static PyObject *release_core(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    wk_core_unreserve(loop->handle);
    Py_RETURN_NONE;
}

static PyObject *holds_core(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(wk_handle_holds_core(loop->handle));
}

static PyObject *get_pins(wkpy_loop *loop, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(wk_core_foreign_sets(loop->handle));
}

static PyObject *tick(wkpy_loop *loop, PyObject *seconds) {
    WKPY_LOCK(loop);
    uint64_t budget;
    if (wkpy_duration(seconds, &budget) < 0 || !is_open(loop)) {
        return NULL;
    }
    if (loop->last_work != NULL) {
        return wkpy_raise_status(WK_E_NESTED);
    }
    wk_tick_report report = {.size = sizeof report};
    PyObject *last = Py_NewRef(Py_None);
    loop->last_work = &last;
    wkpy_thread_cache = &loop->cache;
    wk_status status;
    {
        WKPY_UNLOCKED;
        status = wk_runtime_tick(loop->runtime, budget, &report);
    }
    wkpy_thread_cache = NULL;
    loop->last_work = NULL;
    if (wkpy_loop_raise_fatal(loop) < 0 || status != WK_OK) {
        Py_DECREF(last);
        return PyErr_Occurred() ? NULL : wkpy_raise_status(status);
    }
    return Py_BuildValue("INNyN", report.polls, wkpy_seconds_or_none(report.timeout),
                         wkpy_seconds_or_none(report.overrun), report.overrun_name, last);
}

static PyObject *runtime_fd(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(loop);
    return is_open(loop) ? PyLong_FromLong(wk_runtime_fd(loop->runtime)) : NULL;
}

static PyObject *next_timeout(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(loop);
    return is_open(loop) ? wkpy_seconds_or_none(wk_runtime_next_timeout(loop->runtime)) : NULL;
}

static PyObject *advance_clock(wkpy_loop *loop, PyObject *seconds) {
    uint64_t step;
    if (wkpy_duration(seconds, &step) < 0 || !is_open(loop)) {
        return NULL;
    }
    wk_status status = wk_clock_advance(loop->handle, step);
    if (status == WK_E_INVALID) {
        return PyErr_Format(PyExc_RuntimeError,
                            "only a paused clock can be advanced; use Runtime(paused=True)");
    }
    return status == WK_OK ? Py_NewRef(Py_None) : wkpy_raise_status(status);
}

static PyObject *set_clock(wkpy_loop *loop, PyObject *args) {
    uint32_t mode;
    if (!PyArg_ParseTuple(args, "I", &mode) || !is_open(loop)) {
        return NULL;
    }
    wk_status status = wk_clock_set_mode(loop->handle, mode);
    return status == WK_OK ? Py_NewRef(Py_None) : wkpy_raise_status(status);
}

int wkpy_init_runtime(void) {
    static PyMethodDef methods[] = {
        {"_reserve_core", WKPY_METHOD(reserve_core), METH_O,
         "Waits for the Core until the given channel is closed, or with None does not wait.\n\n"
         "Returns whether this thread has reserved it."},
        {"_release_core", WKPY_METHOD(release_core), METH_NOARGS, NULL},
        {"_holds_core", WKPY_METHOD(holds_core), METH_NOARGS, NULL},
        {"_tick", WKPY_METHOD(tick), METH_O,
         "Returns the polls, timeout, overrun, its task's name, and the last Python work to run."},
        {"_runtime_fd", WKPY_METHOD(runtime_fd), METH_NOARGS, NULL},
        {"_next_timeout", WKPY_METHOD(next_timeout), METH_NOARGS, NULL},
        {"_advance_clock", WKPY_METHOD(advance_clock), METH_O, NULL},
        {"_set_clock", WKPY_METHOD(set_clock), METH_VARARGS, NULL},
        {0},
    };
    static PyGetSetDef properties[] = {
        {"_pins", (getter)get_pins, NULL,
         "How many open LocalSets, such as those of Lua states, only other threads can drive.",
         NULL},
        {0},
    };
    if (PyModule_AddIntConstant(wkpy->module, "CLOCK_REAL", WK_CLOCK_REAL) < 0 ||
        PyModule_AddIntConstant(wkpy->module, "CLOCK_PAUSED", WK_CLOCK_PAUSED) < 0 ||
        PyModule_AddIntConstant(wkpy->module, "CLOCK_JUMPING", WK_CLOCK_JUMPING) < 0) {
        return -1;
    }
    return wkpy_extend_type(wkpy->types.loop, methods, properties);
}
