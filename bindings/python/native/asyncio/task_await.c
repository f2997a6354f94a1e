/* Making a task wait for what its coroutine has yielded, or refusing it as asyncio does. */
#include "task_state.h"

/* Has the next step throw a RuntimeError into the coroutine. */
static int refuse_yield(PyObject *self, const char *format, PyObject *first, PyObject *second) {
    PyErr_Format(PyExc_RuntimeError, format, first, second);
    PyObject *error = PyErr_GetRaisedException();
    return wkpy_rare_set(&wkpy_task_state(self)->future, WKPY_MISUSE, error) < 0
               ? -1
               : wkpy_task_wake(self);
}

static PyObject *loop_of(PyObject *future) {
    PyObject *get_loop;
    if (PyObject_GetOptionalAttr(future, wkpy_names.get_loop, &get_loop) < 0) {
        return NULL;
    }
    PyObject *loop =
        get_loop ? PyObject_CallNoArgs(get_loop) : PyObject_GetAttr(future, wkpy_names._loop);
    Py_XDECREF(get_loop);
    return loop;
}

static int subscribe_by_methods(PyObject *self, PyObject *future) {
    if (PyObject_SetAttr(future, wkpy_names._asyncio_future_blocking, Py_False) < 0) {
        return -1;
    }
    PyObject *args[] = {future, wkpy_resumer_new(self), wkpy_task_state(self)->context};
    int status = args[1] == NULL
                     ? -1
                     : wkpy_discard(PyObject_VectorcallMethod(wkpy_names.add_done_callback, args, 2,
                                                              wkpy_asyncio.context_keyword));
    Py_XDECREF(args[1]);
    return status;
}

Py_NO_INLINE int wkpy_task_await_future(PyObject *self, PyObject *future, PyObject *its_loop,
                                        bool is_blocking) {
    wkpy_task *task = wkpy_task_state(self);
    if (its_loop != task->future.loop) {
        return refuse_yield(self, "Task %R got Future %R attached to a different loop", self,
                            future);
    }
    if (!is_blocking) {
        return refuse_yield(self, "yield was used instead of yield from in task %R with %R", self,
                            future);
    }
    if (future == self) {
        return refuse_yield(self, "Task cannot await on itself: %R", self, NULL);
    }
    int status;
    if (task->future.is_native && wkpy_is_exact_future(future)) {
        wkpy_future_state(future)->is_blocking = false;
        status = wkpy_future_add_callback(future, self, NULL);
    } else {
        status = subscribe_by_methods(self, future);
    }
    if (status < 0 || wkpy_add_awaited_by(future, self) < 0) {
        return -1;
    }
    Py_XSETREF(task->waiter, Py_NewRef(future));
    if (task->future.must_cancel) {
        status = wkpy_future_cancel_with(future, wkpy_rare(&task->future, WKPY_CANCEL_MESSAGE));
        task->future.must_cancel = status <= 0;
    }
    return status < 0 ? -1 : 0;
}

Py_NO_INLINE int wkpy_task_await_other(PyObject *self, PyObject *yielded) {
    PyObject *flag;
    if (PyObject_GetOptionalAttr(yielded, wkpy_names._asyncio_future_blocking, &flag) < 0) {
        return -1;
    }
    if (flag == NULL || flag == Py_None) {
        Py_XDECREF(flag);
        if (PyGen_Check(yielded)) {
            return refuse_yield(
                self, "yield was used instead of yield from for generator in task %R with %R", self,
                yielded);
        }
        return refuse_yield(self, "Task got bad yield: %R", yielded, NULL);
    }
    int is_blocking = wkpy_truth(flag);
    PyObject *loop = is_blocking < 0 ? NULL : loop_of(yielded);
    int status = loop == NULL ? -1 : wkpy_task_await_future(self, yielded, loop, is_blocking);
    Py_XDECREF(loop);
    return status;
}
