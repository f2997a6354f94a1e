/* wakeful.timeout: asyncio.timeout with no Python code on the way in or out. */
#include "coroutine.h"
#include "task_state.h"

#include <math.h>

typedef enum { CREATED, ACTIVE, EXPIRING, EXPIRED, FINISHED } timeout_state;

typedef struct timeout {
    PyObject_HEAD
    wkpy_loop *loop;
    PyObject *task;       /* of any kind; set while the block runs */
    struct alarm *alarm;  /* or NULL */
    double when;          /* NaN for none */
    long cancel_requests; /* that the task had on entry */
    timeout_state state;
} timeout;

/* Apart from the timeout, as a job that is queued cannot be taken back and may outlive it. */
typedef struct alarm {
    wk_job job;
    wk_timer *timer; /* NULL for a job that went straight to the queue */
    timeout *owner;  /* borrowed; NULL once that has let go */
    PyObject *task;  /* a task that its loop does not keep alive, or NULL */
    wkpy_loop *loop; /* borrowed: its runtime runs or drops the job before it goes */
} alarm_job;

static void free_alarm(alarm_job *alarm) {
    PyObject *task = alarm->task;
    wk_free(alarm, sizeof *alarm);
    Py_XDECREF(task);
}

static void expire(wk_job *job, wk_status status) {
    alarm_job *alarm = wkpy_container_of(job, alarm_job, job);
    WKPY_LOCK(alarm->loop);
    timeout *self = alarm->owner;
    if (alarm->timer != NULL) {
        wk_unschedule(alarm->timer);
    }
    if (self != NULL) {
        self->alarm = NULL;
    }
    if (self != NULL && status == WK_OK) {
        self->state = EXPIRING;
        PyObject *task = Py_NewRef(self->task);
        if (wkpy_future_cancel(task, NULL) < 0) {
            wkpy_loop_report(alarm->loop, "Exception while a timeout expired", "task", task);
        }
        Py_DECREF(task);
    }
    free_alarm(alarm);
}

static void disarm(timeout *self) {
    alarm_job *alarm = self->alarm;
    self->alarm = NULL;
    if (alarm != NULL && alarm->timer != NULL && wk_unschedule(alarm->timer)) {
        free_alarm(alarm);
    } else if (alarm != NULL) {
        alarm->timer = NULL;
        alarm->owner = NULL;
    }
}

/* A past deadline goes straight to the queue, so it comes before the task's next step. */
static int arm(timeout *self) {
    uint64_t deadline;
    disarm(self);
    if (isnan(self->when)) {
        return 0;
    }
    if (wkpy_loop_check_open(self->loop) < 0 || wkpy_deadline_of(self->when, &deadline) < 0) {
        return -1;
    }
    wk_handle *handle = self->loop->handle;
    wk_status status = WK_E_NO_MEMORY;
    alarm_job *alarm = wk_alloc(sizeof *alarm);
    if (alarm != NULL) {
        *alarm = (alarm_job){.job.run = expire, .owner = self, .loop = self->loop};
        status = deadline <= wk_now(handle)
                     ? wk_schedule(handle, &alarm->job)
                     : wk_schedule_at(handle, &alarm->job, deadline, &alarm->timer);
    }
    if (status != WK_OK) {
        wk_free(alarm, sizeof *alarm);
        wkpy_raise_status(status);
        return -1;
    }
    alarm->task = Py_IS_TYPE(self->task, wkpy->types.task) ? NULL : Py_NewRef(self->task);
    self->alarm = alarm;
    return 0;
}

static long call_for_count(PyObject *task, PyObject *method) {
    PyObject *result = PyObject_CallMethodNoArgs(task, method);
    long count = result == NULL ? -1 : PyLong_AsLong(result);
    Py_XDECREF(result);
    return count;
}

static int enter(PyObject *object) {
    timeout *self = (timeout *)object;
    WKPY_LOCK(self->loop);
    PyObject *task = Py_XNewRef(wkpy_current_task());
    if (task == NULL && (task = PyObject_CallNoArgs(wkpy->asyncio.current_task)) == NULL) {
        return -1;
    }
    if (self->state != CREATED || task == Py_None) {
        Py_DECREF(task);
        PyErr_SetString(PyExc_RuntimeError, self->state != CREATED
                                                ? "Timeout has already been entered"
                                                : "Timeout should be used inside a task");
        return -1;
    }
    self->state = ACTIVE;
    self->task = task;
    self->cancel_requests = Py_IS_TYPE(task, wkpy->types.task) && !wkpy_may_owe_cancellation()
                                ? (long)wkpy_task_state(task)->cancel_requests
                                : call_for_count(task, wkpy->names.cancelling);
    return self->cancel_requests < 0 && PyErr_Occurred() ? -1 : arm(self);
}

static PyObject *timeout_enter(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return wkpy_when_awaited(enter, self);
}

static PyObject *timeout_exit(timeout *self, PyObject *const *args, Py_ssize_t count) {
    WKPY_LOCK(self->loop);
    if (count != 3) {
        return PyErr_Format(PyExc_TypeError,
                            "__aexit__() takes a class, an exception and a traceback");
    }
    if (self->task == NULL) {
        return PyErr_Format(PyExc_RuntimeError, "Timeout has not been entered");
    }
    PyObject *task = self->task;
    bool has_expired = self->state == EXPIRING;
    self->task = NULL;
    self->state = has_expired ? EXPIRED : FINISHED;
    disarm(self);
    int status = 0;
    if (has_expired) {
        /* With more requests than on entry, someone else has cancelled the task too. */
        long left = call_for_count(task, wkpy->names.uncancel);
        status = PyErr_Occurred() ? -1 : 0;
        if (status == 0 && left <= self->cancel_requests) {
            status = wkpy_discard(PyObject_CallOneArg(wkpy->package.blame_timeout, args[1]));
        }
    }
    Py_DECREF(task);
    return status < 0 ? NULL : wkpy_ready(Py_NewRef(Py_None));
}

/* Seconds as a double, with NaN for None. */
static int read_seconds(PyObject *seconds, double *out) {
    *out = seconds == Py_None ? NAN : PyFloat_AsDouble(seconds);
    if (*out == -1.0 && PyErr_Occurred()) {
        return -1;
    }
    uint64_t refused;
    return seconds != Py_None && isnan(*out) ? wkpy_nanoseconds(*out, &refused) : 0;
}

static const char *const state_names[] = {"created", "active", "expiring", "expired", "finished"};

static PyObject *timeout_reschedule(timeout *self, PyObject *seconds) {
    WKPY_LOCK(self->loop);
    double when;
    if (read_seconds(seconds, &when) < 0) {
        return NULL;
    }
    if (self->state != ACTIVE || self->task == NULL) {
        return self->state == CREATED
                   ? PyErr_Format(PyExc_RuntimeError, "Timeout has not been entered")
                   : PyErr_Format(PyExc_RuntimeError, "Cannot change state of %s Timeout",
                                  state_names[self->state]);
    }
    self->when = when;
    return arm(self) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *timeout_when(timeout *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self->loop);
    return isnan(self->when) ? Py_NewRef(Py_None) : PyFloat_FromDouble(self->when);
}

static PyObject *timeout_expired(timeout *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self->loop);
    return PyBool_FromLong(self->state == EXPIRING || self->state == EXPIRED);
}

static PyObject *timeout_repr(timeout *self) {
    WKPY_LOCK(self->loop);
    if (self->state != ACTIVE) {
        return PyUnicode_FromFormat("<Timeout [%s]>", state_names[self->state]);
    }
    PyObject *when = timeout_when(self, NULL);
    PyObject *repr = when ? PyUnicode_FromFormat("<Timeout [active] when=%R>", when) : NULL;
    Py_XDECREF(when);
    return repr;
}

static int timeout_traverse(timeout *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->loop);
    Py_VISIT(self->task);
    return 0;
}

static int timeout_clear(timeout *self) {
    WKPY_LOCK(self->loop);
    disarm(self);
    Py_CLEAR(self->task);
    return 0;
}

static void timeout_dealloc(timeout *self) {
    PyObject_GC_UnTrack(self);
    timeout_clear(self);
    Py_DECREF(self->loop);
    wkpy_recycle(WKPY_TIMEOUTS, self);
}

static PyMethodDef methods[] = {
    {"__aenter__", WKPY_METHOD(timeout_enter), METH_NOARGS, NULL},
    {"__aexit__", WKPY_METHOD(timeout_exit), METH_FASTCALL, NULL},
    {"when", WKPY_METHOD(timeout_when), METH_NOARGS,
     "when($self, /)\n--\n\nThe deadline, by the loop's clock, or None."},
    {"reschedule", WKPY_METHOD(timeout_reschedule), METH_O,
     "reschedule($self, when, /)\n--\n\nMove the deadline, or remove it with None."},
    {"expired", WKPY_METHOD(timeout_expired), METH_NOARGS,
     "expired($self, /)\n--\n\nWhether the deadline came before the end of the block."},
    {0},
};

static PyType_Slot timeout_slots[] = {
    {Py_tp_doc, "The context manager that wakeful.timeout returns."},
    {Py_tp_repr, timeout_repr},
    {Py_tp_methods, methods},
    {Py_tp_traverse, timeout_traverse},
    {Py_tp_clear, timeout_clear},
    {Py_tp_dealloc, timeout_dealloc},
    {0},
};

static PyObject *new_timeout(wkpy_loop *loop, double delay) {
    timeout *self = wkpy_reuse(WKPY_TIMEOUTS, wkpy->types.timeout);
    if (self != NULL) {
        self->loop = (wkpy_loop *)Py_NewRef(loop);
        self->when = wkpy_seconds(wk_now(loop->handle)) + delay;
        self->task = NULL;
        self->alarm = NULL;
        self->state = CREATED;
        PyObject_GC_Track(self);
    }
    return (PyObject *)self;
}

static PyObject *timeout_after(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                               PyObject *keywords) {
    static const wkpy_signature signature = {"timeout", 1, 1, {"delay"}};
    PyObject *delay = NULL;
    double seconds;
    if (wkpy_parse(&signature, args, count, keywords, &delay) < 0 ||
        read_seconds(delay, &seconds) < 0) {
        return NULL;
    }
    PyObject *loop = wkpy_running_loop();
    if (loop == NULL) {
        return NULL;
    }
    PyObject *result = wkpy_is_loop(loop) ? new_timeout((wkpy_loop *)loop, seconds)
                                          : wkpy_call("asyncio", "timeout", "(O)", delay);
    Py_DECREF(loop);
    return result;
}

int wkpy_init_timeout(void) {
    static PyMethodDef functions[] = {
        {"timeout", WKPY_METHOD(timeout_after), METH_FASTCALL | METH_KEYWORDS,
         "timeout($module, /, delay)\n--\n\n"
         "Cancel the block after `delay` seconds and raise TimeoutError, as asyncio.timeout does."},
        {0},
    };
    wkpy->types.timeout = wkpy_new_type("wakeful.Timeout", sizeof(timeout), 0, timeout_slots, NULL);
    if (wkpy_export(wkpy->types.timeout) < 0) {
        return -1;
    }
    return PyModule_AddFunctions(wkpy->module, functions);
}
