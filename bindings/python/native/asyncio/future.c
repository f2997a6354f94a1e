/* Making a future, and setting and reading its outcome. */
#include "future_state.h"

int wkpy_rare_set(wkpy_future *future, size_t which, PyObject *value) {
    if (value == Py_None) {
        Py_CLEAR(value);
    }
    if (future->rare == NULL && value != NULL &&
        (future->rare = (PyObject **)PyMem_Calloc(WKPY_RARE_COUNT, sizeof(PyObject *))) == NULL) {
        Py_DECREF(value);
        PyErr_NoMemory();
        return -1;
    }
    if (future->rare != NULL) {
        Py_XSETREF(future->rare[which], value);
    }
    return 0;
}

int wkpy_future_setup(PyObject *self, PyObject *loop) {
    wkpy_future *future = wkpy_future_state(self);
    loop = loop == NULL || loop == Py_None ? PyObject_CallNoArgs(wkpy_asyncio.get_event_loop)
                                           : Py_NewRef(loop);
    if (loop == NULL) {
        return -1;
    }
    if (future->loop != NULL) {
        Py_DECREF(loop);
        PyErr_Format(PyExc_RuntimeError, "%s object is already initialized",
                     _PyType_Name(Py_TYPE(self)));
        return -1;
    }
    future->loop = loop;
    future->is_native = wkpy_is_loop(loop);
    int is_debug = future->is_native
                       ? ((wkpy_loop *)loop)->debug
                       : wkpy_truth(PyObject_CallMethodNoArgs(loop, wkpy_names.get_debug));
    if (is_debug > 0 && !Py_IsFinalizing()) {
        PyObject *stack = PyObject_CallNoArgs(wkpy_asyncio.extract_stack);
        return stack == NULL ? -1 : wkpy_rare_set(future, WKPY_SOURCE_TRACEBACK, stack);
    }
    return is_debug < 0 ? -1 : 0;
}

int wkpy_future_check_setup(PyObject *self) {
    if (wkpy_future_state(self)->loop == NULL) {
        PyErr_SetString(PyExc_RuntimeError, "Future object is not initialized.");
        return -1;
    }
    return 0;
}

PyObject *wkpy_future_new(wkpy_loop *loop) {
    PyObject *self = PyType_GenericAlloc(wkpy_future_type, 0);
    if (self != NULL && wkpy_future_setup(self, (PyObject *)loop) < 0) {
        Py_CLEAR(self);
    }
    return self;
}

int wkpy_future_check_pending(PyObject *self) {
    if (wkpy_future_state(self)->phase != WKPY_PENDING) {
        PyErr_SetString(wkpy_asyncio.invalid_state_error, "invalid state");
        return -1;
    }
    return wkpy_future_check_setup(self);
}

int wkpy_future_set_result(PyObject *self, PyObject *result) {
    return wkpy_future_check_pending(self) < 0 ? -1
                                               : wkpy_future_finish(self, WKPY_RETURNED, result);
}

/* Takes a StopIteration, which would look like the end of the coroutine that awaits it. Older
 * Pythons refuse it and newer ones wrap it, so a future of asyncio's own gets to decide. */
static PyObject *replace_stop_iteration(PyObject *loop, PyObject *exception) {
    PyObject *stock =
        PyObject_Vectorcall(wkpy_asyncio.future_class, &loop, 0, wkpy_asyncio.loop_keyword);
    PyObject *replacement = NULL;
    if (stock != NULL &&
        wkpy_discard(PyObject_CallMethodOneArg(stock, wkpy_names.set_exception, exception)) == 0) {
        replacement = PyObject_CallMethod(stock, "exception", NULL);
    }
    Py_XDECREF(stock);
    Py_DECREF(exception);
    return replacement;
}

int wkpy_future_set_exception(PyObject *self, PyObject *exception) {
    if (wkpy_future_check_pending(self) < 0) {
        return -1;
    }
    exception =
        PyExceptionClass_Check(exception) ? PyObject_CallNoArgs(exception) : Py_NewRef(exception);
    if (exception != NULL && !PyExceptionInstance_Check(exception)) {
        Py_CLEAR(exception);
        PyErr_SetString(PyExc_TypeError, "invalid exception object");
    }
    if (exception != NULL && PyErr_GivenExceptionMatches(exception, PyExc_StopIteration)) {
        exception = replace_stop_iteration(wkpy_future_state(self)->loop, exception);
    }
    /* Making the exception ran Python code, which may have ended the future. */
    int status = exception == NULL || wkpy_future_check_pending(self) < 0
                     ? -1
                     : wkpy_future_finish(self, WKPY_RAISED, exception);
    Py_XDECREF(exception);
    return status;
}

int wkpy_future_set_cancelled(PyObject *self, PyObject *message) {
    wkpy_future *future = wkpy_future_state(self);
    if (wkpy_future_check_setup(self) < 0) {
        return -1;
    }
    future->logs_exception = false;
    if (future->phase != WKPY_PENDING) {
        return 0;
    }
    PyObject *before = wkpy_rare_take(future, WKPY_CANCEL_MESSAGE); /* may have a finalizer */
    int status = wkpy_rare_set(future, WKPY_CANCEL_MESSAGE, Py_XNewRef(message)) < 0
                     ? -1
                     : wkpy_future_finish(self, WKPY_CANCELLED, NULL);
    Py_XDECREF(before);
    return status < 0 ? -1 : 1;
}

PyObject *wkpy_future_cancelled_error(PyObject *self) {
    wkpy_future *future = wkpy_future_state(self);
    if (future->phase == WKPY_CANCELLED && future->outcome != NULL) {
        PyObject *error = future->outcome;
        future->outcome = NULL;
        return error;
    }
    PyObject *message = wkpy_rare(future, WKPY_CANCEL_MESSAGE);
    return message == NULL ? PyObject_CallNoArgs(wkpy_cancelled_error)
                           : PyObject_CallFunction(wkpy_cancelled_error, "(O)", message);
}

/* Fails unless the future has returned or raised, and notes that its outcome was seen. */
static int retrieve(PyObject *self, const char *if_pending) {
    wkpy_future *future = wkpy_future_state(self);
    if (future->phase == WKPY_PENDING) {
        PyErr_SetString(wkpy_asyncio.invalid_state_error, if_pending);
        return -1;
    }
    if (future->phase == WKPY_CANCELLED) {
        PyObject *error = wkpy_future_cancelled_error(self);
        if (error != NULL) {
            PyErr_SetObject((PyObject *)Py_TYPE(error), error);
            Py_DECREF(error);
        }
        return -1;
    }
    future->logs_exception = false;
    return wkpy_future_check_setup(self);
}

PyObject *wkpy_future_get_result(PyObject *self) {
    wkpy_future *future = wkpy_future_state(self);
    if (retrieve(self, "Result is not set.") < 0) {
        return NULL;
    }
    if (future->phase == WKPY_RETURNED) {
        return Py_NewRef(future->outcome);
    }
    /* Each awaiter starts from the same traceback, so that it does not grow with their number. */
    PyObject *traceback = wkpy_rare(future, WKPY_TRACEBACK);
    if (PyException_SetTraceback(future->outcome, traceback != NULL ? traceback : Py_None) == 0) {
        PyErr_SetObject((PyObject *)Py_TYPE(future->outcome), future->outcome);
    }
    return NULL;
}

PyObject *wkpy_future_get_exception(PyObject *self) {
    wkpy_future *future = wkpy_future_state(self);
    if (retrieve(self, "Exception is not set.") < 0) {
        return NULL;
    }
    return Py_NewRef(future->phase == WKPY_RAISED ? future->outcome : Py_None);
}

int wkpy_future_done(PyObject *future) {
    if (wkpy_is_exact_future(future)) {
        return wkpy_future_state(future)->phase != WKPY_PENDING;
    }
    return wkpy_truth(PyObject_CallMethodNoArgs(future, wkpy_names.done));
}

int wkpy_future_resolve(PyObject *future, PyObject *result) {
    int is_done = wkpy_future_done(future);
    if (is_done != 0) {
        return is_done < 0 ? -1 : 0;
    }
    if (Py_IS_TYPE(future, wkpy_future_type)) {
        return wkpy_future_set_result(future, result);
    }
    return wkpy_discard(PyObject_CallMethodOneArg(future, wkpy_names.set_result, result));
}

PyObject *wkpy_future_result(PyObject *future) {
    return wkpy_is_exact_future(future) ? wkpy_future_get_result(future)
                                        : PyObject_CallMethodNoArgs(future, wkpy_names.result);
}

int wkpy_future_cancel_with(PyObject *future, PyObject *message) {
    if (Py_IS_TYPE(future, wkpy_future_type)) {
        return wkpy_future_set_cancelled(future, message);
    }
    PyObject *args[] = {future, message != NULL ? message : Py_None};
    Py_INCREF(args[0]);
    Py_INCREF(args[1]);
    int is_cancelled = wkpy_truth(
        PyObject_VectorcallMethod(wkpy_names.cancel, args, 1, wkpy_asyncio.message_keyword));
    Py_DECREF(args[1]);
    Py_DECREF(args[0]);
    return is_cancelled;
}

int wkpy_future_cancel(PyObject *future) {
    return wkpy_future_cancel_with(future, NULL);
}
