/* Making a task. The order of events is that of asyncio's Task. */
#include "context.h"
#include "task_state.h"

static int fill_in(PyObject *self, PyObject *loop, PyObject *coroutine, PyObject *name,
                   PyObject *context) {
    static uint32_t last_number;
    wkpy_task *task = wkpy_task_state(self);
    if (wkpy_future_setup(self, loop) < 0) {
        return -1;
    }
    int is_coroutine = PyCoro_CheckExact(coroutine)
                           ? 1
                           : wkpy_truth(PyObject_CallOneArg(wkpy_asyncio.iscoroutine, coroutine));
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
        task->number = ++last_number;
    } else if ((name = PyObject_Str(name)) == NULL ||
               wkpy_rare_set(&task->future, WKPY_NAME, name) < 0) {
        return -1;
    }
    Py_XSETREF(task->coroutine, Py_NewRef(coroutine));
    Py_CLEAR(task->context);
    return wkpy_context_capture(&task->context, context);
}

static int is_running_here(wkpy_future *future) {
    if (future->is_native) {
        return ((wkpy_loop *)future->loop)->thread == PyThread_get_thread_ident();
    }
    return wkpy_truth(PyObject_CallMethod(future->loop, "is_running", NULL));
}

int wkpy_task_setup(PyObject *self, PyObject *loop, PyObject *coroutine, PyObject *name,
                    PyObject *context, bool is_eager) {
    wkpy_task *task = wkpy_task_state(self);
    if (fill_in(self, loop, coroutine, name, context) < 0) {
        return -1;
    }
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
    PyObject *self = PyType_GenericAlloc(wkpy_task_type, 0);
    if (self && wkpy_task_setup(self, (PyObject *)loop, coroutine, name, context, is_eager) < 0) {
        Py_CLEAR(self);
    }
    return self;
}

PyObject *wkpy_task_start_eagerly(wkpy_loop *loop, PyObject *coroutine, PyObject *context) {
    PyObject *self = PyType_GenericAlloc(wkpy_task_type, 0);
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
