/* The class Task: making a task, its methods, and freeing it. */
#include "cpython/context.h"
#include "task_state.h"

/* Without a GIL, each thread takes numbers a block at a time, so that loops share no counter. */
static uint32_t next_number(void) {
#ifdef Py_GIL_DISABLED
    enum { BLOCK = 1024 };
    static _Thread_local uint32_t last;
    if (last % BLOCK == 0) {
        last = (wkpy->last_task_number += BLOCK) - BLOCK;
    }
    return ++last;
#else
    return ++wkpy->last_task_number;
#endif
}

static int fill_in(PyObject *self, PyObject *loop, PyObject *coroutine, PyObject *name,
                   PyObject *context) {
    wkpy_task *task = wkpy_task_state(self);
    if (wkpy_future_setup(self, loop) < 0) {
        return -1;
    }
    int is_coroutine = PyCoro_CheckExact(coroutine)
                           ? 1
                           : wkpy_truth(PyObject_CallOneArg(wkpy->asyncio.iscoroutine, coroutine));
    if (is_coroutine == 0) {
        PyErr_Format(PyExc_TypeError, "a coroutine was expected, got %R", coroutine);
    }
    if (is_coroutine <= 0) {
        return -1;
    }
    if (context != NULL && context != Py_None && !PyContext_CheckExact(context)) {
        PyErr_Format(PyExc_TypeError, "a contextvars.Context was expected, got %s",
                     Py_TYPE(context)->tp_name);
        return -1;
    }
    if (name == NULL || name == Py_None) {
        task->number = next_number();
    } else if ((name = PyObject_Str(name)) == NULL ||
               wkpy_rare_set(&task->future, WKPY_NAME, name) < 0) {
        return -1;
    }
    Py_XSETREF(task->coroutine, Py_NewRef(coroutine));
    Py_CLEAR(task->context);
    if (wkpy_mirror_task(self, coroutine, wkpy_rare(&task->future, WKPY_NAME), task->number) < 0) {
        return -1;
    }
    return wkpy_context_capture(&task->context, context);
}

static int is_running_here(wkpy_future *future) {
    if (future->is_native) {
        return ((wkpy_loop *)future->loop)->thread == PyThread_get_thread_ident();
    }
    return wkpy_truth(PyObject_CallMethod(future->loop, "is_running", NULL));
}

static int set_up(PyObject *self, PyObject *loop, PyObject *coroutine, PyObject *name,
                  PyObject *context, bool is_eager) {
    WKPY_LOCK(loop);
    wkpy_task *task = wkpy_task_state(self);
    if (fill_in(self, loop, coroutine, name, context) < 0) {
        return -1;
    }
    wkpy_find_site(&task->site);
    int starts_now = is_eager ? is_running_here(&task->future) : 0;
    if (starts_now < 0 || wkpy_register_task(self, &task->registry) < 0) {
        return -1;
    }
    task->future.logs_if_pending = true;
    if (!starts_now) {
        return wkpy_task_wake(self);
    }
    if (wkpy_task_step_eagerly(self) < 0) {
        task->future.logs_if_pending = false;
        return -1;
    }
    return 0;
}

PyObject *wkpy_task_new(wkpy_loop *loop, PyObject *coroutine, PyObject *name, PyObject *context,
                        bool is_eager) {
    PyObject *self = PyType_GenericAlloc(wkpy->types.task, 0);
    if (self && set_up(self, (PyObject *)loop, coroutine, name, context, is_eager) < 0) {
        Py_CLEAR(self);
    }
    return self;
}

PyObject *wkpy_task_start_eagerly(wkpy_loop *loop, PyObject *coroutine, PyObject *context) {
    WKPY_LOCK(loop);
    PyObject *self = PyType_GenericAlloc(wkpy->types.task, 0);
    if (self == NULL) {
        return NULL;
    }
    wkpy_task *task = wkpy_task_state(self);
    if (fill_in(self, (PyObject *)loop, coroutine, NULL, context) < 0 ||
        wkpy_task_step_eagerly(self) < 0 ||
        (task->future.phase == WKPY_PENDING && wkpy_register_task(self, &task->registry) < 0)) {
        Py_DECREF(self);
        return NULL;
    }
    task->future.logs_if_pending = true;
    return self;
}

static PyObject *task_cancel(PyObject *self, PyObject *const *args, Py_ssize_t count,
                             PyObject *keywords) {
    WKPY_LOCK_FUTURE(self);
    static const wkpy_signature signature = {"cancel", 0, 1, {"msg"}};
    PyObject *message = NULL;
    int is_cancelled = wkpy_parse(&signature, args, count, keywords, &message) < 0
                           ? -1
                           : wkpy_task_cancel(self, message);
    return is_cancelled < 0 ? NULL : PyBool_FromLong(is_cancelled);
}

static PyObject *task_cancelling(PyObject *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK_FUTURE(self);
    return PyLong_FromUnsignedLong(wkpy_task_state(self)->cancel_requests);
}

static PyObject *task_uncancel(PyObject *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK_FUTURE(self);
    wkpy_task *task = wkpy_task_state(self);
    if (task->cancel_requests > 0 && --task->cancel_requests == 0 && WKPY_SINCE(13)) {
        task->future.must_cancel = false;
    }
    return PyLong_FromUnsignedLong(task->cancel_requests);
}

static PyObject *task_set_result(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(result)) {
    return PyErr_Format(PyExc_RuntimeError, "Task does not support set_result operation");
}

static PyObject *task_set_exception(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(exception)) {
    return PyErr_Format(PyExc_RuntimeError, "Task does not support set_exception operation");
}

static PyObject *task_get_coro(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return wkpy_get_object(self, WKPY_OFFSET(wkpy_task, coroutine));
}

static PyObject *task_get_context(PyObject *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK_FUTURE(self);
    return Py_XNewRef(wkpy_context_fill(&wkpy_task_state(self)->context));
}

static PyObject *task_get_name(PyObject *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK_FUTURE(self);
    wkpy_task *task = wkpy_task_state(self);
    PyObject *name = wkpy_rare(&task->future, WKPY_NAME);
    return name != NULL ? Py_NewRef(name) : PyUnicode_FromFormat("Task-%u", task->number);
}

static PyObject *task_set_name(PyObject *self, PyObject *value) {
    WKPY_LOCK_FUTURE(self);
    PyObject *name = PyObject_Str(value);
    if (name == NULL || wkpy_rare_set(wkpy_future_state(self), WKPY_NAME, name) < 0) {
        return NULL;
    }
    wkpy_mirror_name(self, wkpy_rare(wkpy_future_state(self), WKPY_NAME));
    Py_RETURN_NONE;
}

/* get_stack and print_stack are inherited: they only call Python code that reads attributes. */
static PyMethodDef methods[] = {
    {"cancel", WKPY_METHOD(task_cancel), METH_FASTCALL | METH_KEYWORDS,
     "cancel($self, /, msg=None)\n--\n\n"
     "Have CancelledError raised in the coroutine. False if the task is done already."},
    {"cancelling", task_cancelling, METH_NOARGS,
     "cancelling($self, /)\n--\n\nThe calls of cancel(), less those of uncancel()."},
    {"uncancel", task_uncancel, METH_NOARGS,
     "uncancel($self, /)\n--\n\nTake back one cancel(), and return how many are left."},
    {"set_result", task_set_result, METH_O,
     "set_result($self, result, /)\n--\n\nRefused: only its coroutine ends a task."},
    {"set_exception", task_set_exception, METH_O,
     "set_exception($self, exception, /)\n--\n\nRefused: only its coroutine ends a task."},
    {"get_coro", task_get_coro, METH_NOARGS, "get_coro($self, /)\n--\n\nThe task's coroutine."},
    {"get_context", task_get_context, METH_NOARGS,
     "get_context($self, /)\n--\n\nThe contextvars.Context in which it runs."},
    {"get_name", task_get_name, METH_NOARGS, "get_name($self, /)\n--\n\nThe task's name."},
    {"set_name", task_set_name, METH_O, "set_name($self, value, /)\n--\n\nName it str(value)."},
    {0},
};

/* greenback wraps the coroutine of a running task. Without a setter it would write to our memory,
 * at an offset that it may have learnt from one of asyncio's own tasks. */
static int set_coroutine(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    WKPY_LOCK_FUTURE(self);
    if (wkpy_check_not_deleted(value) < 0 || wkpy_future_check_setup(self) < 0) {
        return -1;
    }
    Py_XSETREF(wkpy_task_state(self)->coroutine, Py_NewRef(value));
    wkpy_mirror_coroutine(self, value);
    return 0;
}

static PyObject *get_site(PyObject *self, void *Py_UNUSED(closure)) {
    WKPY_LOCK_FUTURE(self);
    return wkpy_site_as_tuple(&wkpy_task_state(self)->site);
}

#define FIELD(name) WKPY_OFFSET(wkpy_task, name)

static PyGetSetDef properties[] = {
    {"_coro", wkpy_get_object, set_coroutine, NULL, FIELD(coroutine)},
    {"_site", get_site, NULL, "The file and line that spawned it, or None.", NULL},
    {"_fut_waiter", wkpy_get_object, NULL, NULL, FIELD(waiter)},
    {"_must_cancel", wkpy_get_flag, NULL, NULL, FIELD(future.must_cancel)},
    {"_log_destroy_pending", wkpy_get_flag, wkpy_set_flag, NULL, FIELD(future.logs_if_pending)},
    {0},
};

static int task_init(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"coro", "loop", "name", "context", "eager_start", NULL};
    PyObject *coroutine;
    PyObject *loop = NULL;
    PyObject *name = NULL;
    PyObject *context = NULL;
    int is_eager = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$OOOp:Task", names, &coroutine, &loop,
                                     &name, &context, &is_eager) ||
        (loop = wkpy_loop_or_default(loop)) == NULL) {
        return -1;
    }
    int status = set_up(self, loop, coroutine, name, context, is_eager);
    Py_DECREF(loop);
    return status;
}

static PyObject *task_repr(PyObject *self) {
    return wkpy_future_check_setup(self) < 0 ? NULL
                                             : PyObject_CallOneArg(wkpy->asyncio.task_repr, self);
}

static bool is_lost(wkpy_task *task) {
    return task->future.phase == WKPY_PENDING && task->future.logs_if_pending &&
           task->future.loop != NULL;
}

static void task_finalize(PyObject *self) {
    WKPY_LOCK_FUTURE(self);
    if (is_lost(wkpy_task_state(self))) {
        PyObject *raised = PyErr_GetRaisedException();
        wkpy_future_log(self, "task", PyUnicode_FromString("Task was destroyed but it is pending!"),
                        NULL);
        PyErr_SetRaisedException(raised);
    }
    wkpy_future_finalize(self);
}

static int task_traverse(PyObject *self, visitproc visit, void *arg) {
    wkpy_task *task = wkpy_task_state(self);
    Py_VISIT(task->coroutine);
    Py_VISIT(task->context);
    Py_VISIT(task->waiter);
    return wkpy_future_traverse(self, wkpy->types.task->tp_base, visit, arg);
}

static void clear_state(wkpy_task *task) {
    task->future.is_resumable = task->future.logs_if_pending = false;
    wkpy_forget_task(&task->registry);
    Py_CLEAR(task->context);
    Py_CLEAR(task->coroutine);
    Py_CLEAR(task->waiter);
    Py_CLEAR(task->site.code);
}

static int task_clear(PyObject *self) {
    clear_state(wkpy_task_state(self));
    return wkpy_future_clear(self, wkpy->types.task->tp_base);
}

static void task_dealloc(PyObject *self) {
    wkpy_task *task = wkpy_task_state(self);
    if ((is_lost(task) || task->future.logs_exception) &&
        PyObject_CallFinalizerFromDealloc(self) < 0) {
        return;
    }
    PyObject_GC_UnTrack(self);
    Py_TRASHCAN_BEGIN(self, task_dealloc);
    clear_state(task);
    wkpy_mirror_thread(self);
    wkpy_future_free(self, wkpy->types.task->tp_base);
    Py_TRASHCAN_END;
}

int wkpy_init_task(void) {
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Task(coro, *, loop=None, name=None, context=None, eager_start=False)\n--\n\n"
                    "An asyncio.Task that is a task of the Wakeful runtime."},
        {Py_tp_init, task_init},
        {Py_tp_repr, task_repr},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {Py_am_await, wkpy_future_await},
        {Py_tp_iter, wkpy_future_await},
        {Py_tp_finalize, task_finalize},
        {Py_tp_traverse, task_traverse},
        {Py_tp_clear, task_clear},
        {Py_tp_dealloc, task_dealloc},
        {0},
    };
    if ((wkpy->pending = PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type)) == NULL) {
        return -1;
    }
    wkpy_keep_for_ever(wkpy->pending);
    wkpy->task_offset = ((PyTypeObject *)wkpy->asyncio.task_class)->tp_basicsize;
    wkpy->types.task = wkpy_new_type("wakeful.Task", wkpy->task_offset + sizeof(wkpy_task),
                                     Py_TPFLAGS_BASETYPE, slots, wkpy->asyncio.task_class);
    if (wkpy_export(wkpy->types.task) < 0) {
        return -1;
    }
    /* Task cannot inherit from our Future, as it has asyncio's Task for a base. */
    return wkpy_extend_type(wkpy->types.task, wkpy_future_methods, wkpy_future_properties);
}
