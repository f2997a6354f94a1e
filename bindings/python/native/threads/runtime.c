/* What wakeful.Runtime does with its loop's runtime: the Core, ticks, the clock, metrics and dumps.
 */
#include "asyncio/task.h"
#include "bridge/awaitable.h"
#include "bridge/value.h"
#include "threads/block.h"

static int open_loop(PyObject *object, void *out) {
    if (!wkpy_is_loop(object)) {
        PyErr_SetString(PyExc_TypeError, "expected a wakeful.Loop");
        return 0;
    }
    if (((wkpy_loop *)object)->runtime == NULL) {
        PyErr_SetString(wkpy->errors.closed, "the Runtime is closed");
        return 0;
    }
    *(wkpy_loop **)out = (wkpy_loop *)object;
    return 1;
}

static int duration(PyObject *seconds, void *out) {
    return wkpy_duration(seconds, out) == 0;
}

/* The handle outlasts the runtime, so this takes a closed loop too. */
static int any_handle(PyObject *object, void *out) {
    wk_handle *handle = wkpy_is_loop(object) ? ((wkpy_loop *)object)->handle : NULL;
    if (handle == NULL) {
        PyErr_SetString(PyExc_TypeError, "expected a wakeful.Loop");
    }
    *(wk_handle **)out = handle;
    return handle != NULL;
}

/* Fails with WK_E_CLOSED once `until` is closed, and with WK_E_AGAIN if Python has raised. */
static wk_status wait_for_core(wk_handle *handle, PyObject *until) {
    wk_value value;
    if (wkpy_to_value(until, WK_PYTHON_COPY, &value) < 0) {
        return WK_E_AGAIN;
    }
    wk_future futures[] = {wk_channel_recv(wk_channel_from_value(&value)), wk_core_reserve(handle)};
    wk_value_drop(&value);
    wk_poll poll = wkpy_sleep_on(wk_select_biased(futures, 2, NULL), WK_FOREVER, &value);
    wk_status status = poll == WK_FAILED ? wk_error_status(&value) : WK_OK;
    wk_value_drop(&value);
    return poll == WK_PENDING ? WK_E_AGAIN : status;
}

static PyObject *reserve_core(PyObject *Py_UNUSED(module), PyObject *args) {
    wk_handle *handle;
    PyObject *until;
    if (!PyArg_ParseTuple(args, "O&O", any_handle, &handle, &until)) {
        return NULL;
    }
    wk_status status =
        until == Py_None ? wk_core_try_reserve(handle) : wait_for_core(handle, until);
    if (status == WK_OK || status == WK_E_CORE_HELD || status == WK_E_CLOSED) {
        return PyBool_FromLong(status == WK_OK);
    }
    return status == WK_E_AGAIN ? NULL : wkpy_raise_status(status);
}

static PyObject *release_core(PyObject *Py_UNUSED(module), PyObject *loop) {
    wk_handle *handle;
    if (!any_handle(loop, (void *)&handle)) {
        return NULL;
    }
    wk_core_release(handle);
    Py_RETURN_NONE;
}

static PyObject *holds_core(PyObject *Py_UNUSED(module), PyObject *loop) {
    wk_handle *handle;
    return any_handle(loop, (void *)&handle) ? PyBool_FromLong(wk_handle_holds_core(handle)) : NULL;
}

static PyObject *foreign_sets(PyObject *Py_UNUSED(module), PyObject *loop) {
    wk_handle *handle;
    return any_handle(loop, (void *)&handle) ? PyLong_FromSize_t(wk_core_foreign_sets(handle))
                                             : NULL;
}

static PyObject *tick(PyObject *Py_UNUSED(module), PyObject *args) {
    wkpy_loop *loop;
    uint64_t budget;
    if (!PyArg_ParseTuple(args, "O&O&", open_loop, &loop, duration, &budget)) {
        return NULL;
    }
    if (loop->last_work != NULL) {
        return wkpy_raise_status(WK_E_NESTED);
    }
    wk_tick_report report = {.size = sizeof report};
    PyObject *last = Py_NewRef(Py_None);
    loop->last_work = &last;
    wkpy_thread_cache = &loop->cache;
    wk_status status = wk_runtime_tick(loop->runtime, budget, &report);
    wkpy_thread_cache = NULL;
    loop->last_work = NULL;
    if (wkpy_loop_raise_fatal(loop) < 0 || status != WK_OK) {
        Py_DECREF(last);
        return PyErr_Occurred() ? NULL : wkpy_raise_status(status);
    }
    return Py_BuildValue("INNyN", report.polls, wkpy_seconds_or_none(report.timeout),
                         wkpy_seconds_or_none(report.overrun), report.overrun_name, last);
}

static PyObject *runtime_fd(PyObject *Py_UNUSED(module), PyObject *object) {
    wkpy_loop *loop;
    return open_loop(object, (void *)&loop) ? PyLong_FromLong(wk_runtime_fd(loop->runtime)) : NULL;
}

static PyObject *next_timeout(PyObject *Py_UNUSED(module), PyObject *object) {
    wkpy_loop *loop;
    return open_loop(object, (void *)&loop)
               ? wkpy_seconds_or_none(wk_runtime_next_timeout(loop->runtime))
               : NULL;
}

static PyObject *advance_clock(PyObject *Py_UNUSED(module), PyObject *args) {
    wkpy_loop *loop;
    uint64_t step;
    if (!PyArg_ParseTuple(args, "O&O&", open_loop, &loop, duration, &step)) {
        return NULL;
    }
    wk_status status = wk_clock_advance(loop->handle, step);
    if (status == WK_E_INVALID) {
        return PyErr_Format(PyExc_RuntimeError,
                            "only a paused clock can be advanced; use Runtime(paused=True)");
    }
    return status == WK_OK ? Py_NewRef(Py_None) : wkpy_raise_status(status);
}

static PyObject *set_clock(PyObject *Py_UNUSED(module), PyObject *args) {
    wkpy_loop *loop;
    uint32_t mode;
    if (!PyArg_ParseTuple(args, "O&I", open_loop, &loop, &mode)) {
        return NULL;
    }
    wk_status status = wk_clock_set_mode(loop->handle, mode);
    return status == WK_OK ? Py_NewRef(Py_None) : wkpy_raise_status(status);
}

static PyObject *metrics(PyObject *Py_UNUSED(module), PyObject *object) {
    wkpy_loop *loop;
    if (!open_loop(object, (void *)&loop)) {
        return NULL;
    }
    wk_metrics read = {.size = sizeof read};
    wk_status status = wk_handle_metrics(loop->handle, &read);
    if (status != WK_OK) {
        return wkpy_raise_status(status);
    }
#define FIELD(name) #name, (unsigned long long)read.name
    return Py_BuildValue("{sKsKsKsKsKsKsNsKsKsKsKsKsKsK}", FIELD(spawned_tasks), FIELD(polls),
                         FIELD(forced_yields), FIELD(remote_schedules), FIELD(driver_polls),
                         FIELD(parks), "busy_time", wkpy_seconds_or_none(read.busy_time),
                         FIELD(live_tasks), FIELD(local_queue_depth), FIELD(remote_queue_depth),
                         FIELD(timers), FIELD(io_sources), FIELD(blocking_threads),
                         FIELD(blocking_jobs));
#undef FIELD
}

static void list_task(void *data, const wk_task_info *info) {
    PyObject **list = data;
    if (*list == NULL || wkpy_is_follower(info->future)) {
        return;
    }
    PyObject *task = wkpy_task_of(info->future);
    const char *name = wk_task_name(info->task);
    const char *site = wk_task_site(info->task);
    PyObject *entry =
        Py_BuildValue("OyyyO", task ? task : Py_None, name ? name : info->future.vtable->name, site,
                      info->waiting_on, info->is_ready ? Py_True : Py_False);
    if (entry == NULL || PyList_Append(*list, entry) < 0) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(entry);
}

static PyObject *list_tasks(PyObject *Py_UNUSED(module), PyObject *object) {
    wkpy_loop *loop;
    PyObject *list = open_loop(object, (void *)&loop) ? PyList_New(0) : NULL;
    if (list == NULL) {
        return NULL;
    }
    /* A collection could run a finalizer, and so end a task in the middle of the visit. */
    int was_enabled = PyGC_Disable();
    wk_status status = wk_handle_visit_tasks(loop->handle, list_task, (void *)&list);
    if (was_enabled) {
        PyGC_Enable();
    }
    if (list != NULL && status != WK_OK) {
        Py_DECREF(list);
        return wkpy_raise_status(status);
    }
    return list;
}

int wkpy_init_runtime(void) {
    static PyMethodDef functions[] = {
        {"reserve_core", reserve_core, METH_VARARGS,
         "reserve_core(loop, until, /)\n--\n\n"
         "Waits for the Core until the channel `until` is closed, or with None does not wait.\n\n"
         "Returns whether this thread has reserved it."},
        {"release_core", release_core, METH_O, "release_core(loop, /)\n--\n\n"},
        {"holds_core", holds_core, METH_O, "holds_core(loop, /)\n--\n\n"},
        {"foreign_sets", foreign_sets, METH_O, "foreign_sets(loop, /)\n--\n\n"},
        {"tick", tick, METH_VARARGS,
         "tick(loop, budget, /)\n--\n\n"
         "Returns the polls, timeout, overrun, its task's name, and the last Python work to run."},
        {"runtime_fd", runtime_fd, METH_O, "runtime_fd(loop, /)\n--\n\n"},
        {"next_timeout", next_timeout, METH_O, "next_timeout(loop, /)\n--\n\n"},
        {"advance_clock", advance_clock, METH_VARARGS, "advance_clock(loop, seconds, /)\n--\n\n"},
        {"set_clock", set_clock, METH_VARARGS, "set_clock(loop, mode, /)\n--\n\n"},
        {"metrics", metrics, METH_O, "metrics(loop, /)\n--\n\n"},
        {"list_tasks", list_tasks, METH_O,
         "list_tasks(loop, /)\n--\n\n"
         "For each live task: the Python task or None, its name, site, wait and readiness."},
        {0},
    };
    if (PyModule_AddIntConstant(wkpy->module, "CLOCK_REAL", WK_CLOCK_REAL) < 0 ||
        PyModule_AddIntConstant(wkpy->module, "CLOCK_PAUSED", WK_CLOCK_PAUSED) < 0 ||
        PyModule_AddIntConstant(wkpy->module, "CLOCK_JUMPING", WK_CLOCK_JUMPING) < 0) {
        return -1;
    }
    return PyModule_AddFunctions(wkpy->module, functions);
}
