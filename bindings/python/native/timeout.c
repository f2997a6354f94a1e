/* wakeful.timeout: asyncio.timeout with no Python code on the way in or out. */
#include "coroutine.h"
#include "handle.h"
#include "loop_calls.h"
#include "task_state.h"
#include "wait.h"

#include <math.h>

typedef enum { CREATED, ACTIVE, EXPIRING, EXPIRED, FINISHED } timeout_state;

typedef struct timeout {
    PyObject_HEAD
    wkpy_loop *loop;
    PyObject *when;       /* a float, or None */
    PyObject *task;       /* of any kind; set while the block runs */
    PyObject *timer;      /* the handle that calls `expire`, or NULL */
    long cancel_requests; /* that the task had on entry */
    timeout_state state;
} timeout;

static PyTypeObject timeout_type;
static PyObject *expire_function;

static PyObject *expire(PyObject *Py_UNUSED(module), PyObject *object) {
    timeout *self = (timeout *)object;
    if (!Py_IS_TYPE(object, &timeout_type) || self->state != ACTIVE || self->task == NULL) {
        Py_RETURN_NONE;
    }
    self->state = EXPIRING;
    Py_CLEAR(self->timer);
    return wkpy_future_cancel(self->task) < 0 ? NULL : Py_NewRef(Py_None);
}

static int disarm(timeout *self) {
    PyObject *timer = self->timer;
    self->timer = NULL;
    int status = timer != NULL ? wkpy_handle_cancel(timer) : 0;
    Py_XDECREF(timer);
    return status;
}

/* A deadline that has passed goes straight to the queue, and so comes before the task's next step.
 */
static int arm(timeout *self) {
    if (self->when == Py_None) {
        return 0;
    }
    PyObject *object = (PyObject *)self;
    PyObject *context =
        Py_IS_TYPE(self->task, wkpy_task_type) ? wkpy_task_state(self->task)->context : NULL;
    uint64_t deadline;
    if (wkpy_deadline_of(PyFloat_AS_DOUBLE(self->when), &deadline) < 0) {
        return -1;
    }
    PyObject *timer =
        deadline <= wk_now(self->loop->handle)
            ? wkpy_call_soon(self->loop, expire_function, &object, 1, context)
            : wkpy_call_at(self->loop, deadline, self->when, expire_function, &object, 1, context);
    Py_XSETREF(self->timer, timer);
    return timer == NULL ? -1 : 0;
}

static long call_for_count(PyObject *task, PyObject *method) {
    PyObject *result = PyObject_CallMethodNoArgs(task, method);
    long count = result == NULL ? -1 : PyLong_AsLong(result);
    Py_XDECREF(result);
    return count;
}

static int enter(PyObject *object) {
    timeout *self = (timeout *)object;
    PyObject *task = Py_XNewRef(wkpy_current_task());
    if (task == NULL && (task = PyObject_CallNoArgs(wkpy_asyncio.current_task)) == NULL) {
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
    self->cancel_requests = Py_IS_TYPE(task, wkpy_task_type)
                                ? (long)wkpy_task_state(task)->cancel_requests
                                : call_for_count(task, wkpy_names.cancelling);
    return self->cancel_requests < 0 && PyErr_Occurred() ? -1 : arm(self);
}

static PyObject *timeout_enter(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return wkpy_when_awaited(enter, self);
}

static PyObject *timeout_exit(timeout *self, PyObject *const *args, Py_ssize_t count) {
    if (count != 3) {
        PyErr_SetString(PyExc_TypeError, "__aexit__() takes a class, an exception and a traceback");
        return NULL;
    }
    if (self->task == NULL) {
        PyErr_SetString(PyExc_RuntimeError, "Timeout has not been entered");
        return NULL;
    }
    PyObject *task = self->task;
    bool has_expired = self->state == EXPIRING;
    self->task = NULL;
    self->state = has_expired ? EXPIRED : FINISHED;
    int status = disarm(self);
    if (status == 0 && has_expired) {
        /* With more requests than on entry, someone else has cancelled the task too. */
        long left = call_for_count(task, wkpy_names.uncancel);
        status = PyErr_Occurred() ? -1 : 0;
        if (status == 0 && left <= self->cancel_requests) {
            status = wkpy_discard(wkpy_call("wakeful._run", "blame_timeout", "(O)", args[1]));
        }
    }
    Py_DECREF(task);
    return status < 0 ? NULL : wkpy_ready(Py_NewRef(Py_None));
}

/* `base + seconds` as a float, or None for None. */
static PyObject *moment(double base, PyObject *seconds) {
    if (seconds == Py_None) {
        Py_RETURN_NONE;
    }
    double when = base + PyFloat_AsDouble(seconds);
    uint64_t deadline;
    if (PyErr_Occurred() || (isnan(when) && wkpy_deadline_of(when, &deadline) < 0)) {
        return NULL;
    }
    return PyFloat_FromDouble(when);
}

static const char *const state_names[] = {"created", "active", "expiring", "expired", "finished"};

static PyObject *timeout_reschedule(timeout *self, PyObject *seconds) {
    PyObject *when = moment(0, seconds);
    if (when == NULL) {
        return NULL;
    }
    if (self->state != ACTIVE || self->task == NULL) {
        Py_DECREF(when);
        return self->state == CREATED
                   ? PyErr_Format(PyExc_RuntimeError, "Timeout has not been entered")
                   : PyErr_Format(PyExc_RuntimeError, "Cannot change state of %s Timeout",
                                  state_names[self->state]);
    }
    Py_SETREF(self->when, when);
    return disarm(self) < 0 || (self->task != NULL && arm(self) < 0) ? NULL : Py_NewRef(Py_None);
}

static PyObject *timeout_when(timeout *self, PyObject *Py_UNUSED(unused)) {
    return Py_NewRef(self->when);
}

static PyObject *timeout_expired(timeout *self, PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(self->state == EXPIRING || self->state == EXPIRED);
}

static PyObject *timeout_repr(timeout *self) {
    return self->state == ACTIVE ? PyUnicode_FromFormat("<Timeout [active] when=%R>", self->when)
                                 : PyUnicode_FromFormat("<Timeout [%s]>", state_names[self->state]);
}

static int timeout_traverse(timeout *self, visitproc visit, void *arg) {
    Py_VISIT(self->loop);
    Py_VISIT(self->task);
    Py_VISIT(self->timer);
    return 0;
}

static int timeout_clear(timeout *self) {
    Py_CLEAR(self->task);
    Py_CLEAR(self->timer);
    return 0;
}

static void timeout_dealloc(timeout *self) {
    PyObject_GC_UnTrack(self);
    timeout_clear(self);
    Py_DECREF(self->when);
    Py_DECREF(self->loop);
    PyObject_GC_Del(self);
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

static PyTypeObject timeout_type = {
    .ob_base = WKPY_TYPE_HEAD,
    .tp_name = "wakeful.Timeout",
    .tp_doc = "The context manager that wakeful.timeout returns.",
    .tp_basicsize = sizeof(timeout),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_repr = (reprfunc)timeout_repr,
    .tp_methods = methods,
    .tp_traverse = (traverseproc)timeout_traverse,
    .tp_clear = (inquiry)timeout_clear,
    .tp_dealloc = (destructor)timeout_dealloc,
};

static PyObject *new_timeout(wkpy_loop *loop, PyObject *delay) {
    PyObject *when = moment(wkpy_seconds(wk_now(loop->handle)), delay);
    timeout *self = when == NULL ? NULL : PyObject_GC_New(timeout, &timeout_type);
    if (self == NULL) {
        Py_XDECREF(when);
        return NULL;
    }
    self->loop = (wkpy_loop *)Py_NewRef(loop);
    self->when = when;
    self->task = self->timer = NULL;
    self->state = CREATED;
    PyObject_GC_Track(self);
    return (PyObject *)self;
}

static PyObject *timeout_after(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                               PyObject *keywords) {
    static const wkpy_signature signature = {"timeout", 1, 1, {"delay"}};
    PyObject *delay = NULL;
    PyObject *loop =
        wkpy_parse(&signature, args, count, keywords, &delay) < 0 ? NULL : wkpy_running_loop();
    if (loop == NULL) {
        return NULL;
    }
    PyObject *result = wkpy_is_loop(loop) ? new_timeout((wkpy_loop *)loop, delay)
                       : wkpy_discard(moment(0, delay)) < 0
                           ? NULL
                           : wkpy_call("asyncio", "timeout", "(O)", delay);
    Py_DECREF(loop);
    return result;
}

int wkpy_init_timeout(PyObject *module) {
    static PyMethodDef expire_definition = {"expire_timeout", expire, METH_O, NULL};
    static PyMethodDef functions[] = {
        {"timeout", WKPY_METHOD(timeout_after), METH_FASTCALL | METH_KEYWORDS,
         "timeout($module, /, delay)\n--\n\n"
         "Cancel the block after `delay` seconds and raise TimeoutError, as asyncio.timeout does."},
        {0},
    };
    expire_function = PyCFunction_New(&expire_definition, NULL);
    if (expire_function == NULL || PyModule_AddType(module, &timeout_type) < 0) {
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}
