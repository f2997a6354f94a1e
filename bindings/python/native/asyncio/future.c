/* A future: its outcome, and the callbacks and tasks that wait for it. */
#include "handle.h"
#include "task_state.h"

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

PyObject *wkpy_loop_or_default(PyObject *loop) {
    return loop == NULL || loop == Py_None ? PyObject_CallNoArgs(wkpy->asyncio.get_event_loop)
                                           : Py_NewRef(loop);
}

/* False if the future has a loop already. */
static bool bind_to_loop(PyObject *self, PyObject *loop) {
    WKPY_LOCK(self);
    wkpy_future *future = wkpy_future_state(self);
    if (future->loop != NULL) {
        return false;
    }
    future->is_native = wkpy_is_loop(loop);
    __atomic_store_n(&future->loop, Py_NewRef(loop), __ATOMIC_RELEASE);
    return true;
}

int wkpy_future_setup(PyObject *self, PyObject *loop) {
    wkpy_future *future = wkpy_future_state(self);
    if (!bind_to_loop(self, loop)) {
        PyErr_Format(PyExc_RuntimeError, "%s object is already initialized", wkpy_class_name(self));
        return -1;
    }
    int is_debug = future->is_native
                       ? ((wkpy_loop *)loop)->debug
                       : wkpy_truth(PyObject_CallMethodNoArgs(loop, wkpy->names.get_debug));
    if (is_debug > 0 && !Py_IsFinalizing()) {
        PyObject *stack = PyObject_CallNoArgs(wkpy->asyncio.extract_stack);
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
    WKPY_LOCK(loop);
    PyObject *self = PyType_GenericAlloc(wkpy->types.future, 0);
    if (self != NULL && wkpy_future_setup(self, (PyObject *)loop) < 0) {
        Py_CLEAR(self);
    }
    return self;
}

int wkpy_future_check_pending(PyObject *self) {
    if (wkpy_future_state(self)->phase != WKPY_PENDING) {
        PyErr_SetString(wkpy->errors.invalid_state, "invalid state");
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
        PyObject_Vectorcall(wkpy->asyncio.future_class, &loop, 0, wkpy->keywords.loop);
    PyObject *replacement = NULL;
    if (stock != NULL &&
        wkpy_discard(PyObject_CallMethodOneArg(stock, wkpy->names.set_exception, exception)) == 0) {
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
    return message == NULL ? PyObject_CallNoArgs(wkpy->errors.cancelled)
                           : PyObject_CallFunction(wkpy->errors.cancelled, "(O)", message);
}

/* Fails unless the future has returned or raised, and notes that its outcome was seen. */
static int retrieve(PyObject *self, const char *if_pending) {
    wkpy_future *future = wkpy_future_state(self);
    if (future->phase == WKPY_PENDING) {
        PyErr_SetString(wkpy->errors.invalid_state, if_pending);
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
    WKPY_LOCK_FUTURE(self);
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

PyObject *wkpy_future_get_exception(PyObject *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK_FUTURE(self);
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
    return wkpy_truth(PyObject_CallMethodNoArgs(future, wkpy->names.done));
}

int wkpy_future_resolve(PyObject *future, PyObject *result) {
    int is_done = wkpy_future_done(future);
    if (is_done != 0) {
        return is_done < 0 ? -1 : 0;
    }
    if (Py_IS_TYPE(future, wkpy->types.future)) {
        WKPY_LOCK_FUTURE(future);
        return wkpy_future_set_result(future, result);
    }
    return wkpy_discard(PyObject_CallMethodOneArg(future, wkpy->names.set_result, result));
}

PyObject *wkpy_future_result(PyObject *future) {
    return wkpy_is_exact_future(future) ? wkpy_future_get_result(future)
                                        : PyObject_CallMethodNoArgs(future, wkpy->names.result);
}

int wkpy_future_cancel(PyObject *future, PyObject *message) {
    if (Py_IS_TYPE(future, wkpy->types.future)) {
        WKPY_LOCK_FUTURE(future);
        return wkpy_future_set_cancelled(future, message);
    }
    PyObject *args[] = {future, message != NULL ? message : Py_None};
    Py_INCREF(args[0]);
    Py_INCREF(args[1]);
    int is_cancelled =
        wkpy_truth(PyObject_VectorcallMethod(wkpy->names.cancel, args, 1, wkpy->keywords.message));
    Py_DECREF(args[1]);
    Py_DECREF(args[0]);
    return is_cancelled;
}

static const char waker_capsule[] = "wakeful.waker";

int wkpy_foreign_call_soon(PyObject *loop, PyObject *callback, PyObject *argument,
                           PyObject *context) {
    PyObject *args[] = {loop, callback, argument != NULL ? argument : context, context};
    return wkpy_discard(PyObject_VectorcallMethod(wkpy->names.call_soon, args, argument ? 3 : 2,
                                                  wkpy->keywords.context));
}

static int queue_entry(PyObject *self, PyObject *callback, PyObject *context) {
    wkpy_future *future = wkpy_future_state(self);
    if (context == NULL && PyCapsule_CheckExact(callback)) {
        wk_waker_wake(*(wk_waker *)PyCapsule_GetPointer(callback, waker_capsule));
        return 0;
    }
    if (!future->is_native) {
        return wkpy_foreign_call_soon(future->loop, callback, self, context);
    }
    wkpy_loop *loop = (wkpy_loop *)future->loop;
    if (loop->debug && wkpy_discard(PyObject_CallMethod(future->loop, "_check_thread", NULL)) < 0) {
        return -1;
    }
    if (context == NULL) {
        return wkpy_task_wake(callback);
    }
    if (Py_IS_TYPE(callback, wkpy->types.resumer) && wkpy_resumer_wake(callback)) {
        return 0;
    }
    return wkpy_discard(wkpy_call_soon(wkpy->types.handle, loop, callback, &self, 1, context));
}

static PyObject *context_of_entry(PyObject *entry) {
    PyObject *context = PyTuple_GET_ITEM(entry, 1);
    return context == Py_None ? NULL : context;
}

int wkpy_future_finish(PyObject *self, wkpy_phase phase, PyObject *outcome) {
    wkpy_future *future = wkpy_future_state(self);
    if (phase == WKPY_RAISED &&
        wkpy_rare_set(future, WKPY_TRACEBACK, PyException_GetTraceback(outcome)) < 0) {
        PyErr_Clear(); /* the traceback will only be shorter */
    }
    PyObject *callback = future->callback;
    PyObject *context = future->callback_context;
    PyObject *more = wkpy_rare_take(future, WKPY_MORE_CALLBACKS);
    future->callback = NULL;
    future->outcome = Py_XNewRef(outcome);
    future->phase = (uint8_t)phase;
    future->logs_exception = phase == WKPY_RAISED;

    int status = callback != NULL ? queue_entry(self, callback, context) : 0;
    for (Py_ssize_t i = 0; status == 0 && more != NULL && i < PyList_GET_SIZE(more); i++) {
        PyObject *entry = PyList_GET_ITEM(more, i);
        status = queue_entry(self, PyTuple_GET_ITEM(entry, 0), context_of_entry(entry));
    }
    Py_XDECREF(callback);
    Py_XDECREF(context);
    Py_XDECREF(more);
    return status;
}

static PyObject *more_of(wkpy_future *future) {
    return wkpy_rare(future, WKPY_MORE_CALLBACKS);
}

int wkpy_future_add_callback(PyObject *self, PyObject *callback, PyObject *context) {
    wkpy_future *future = wkpy_future_state(self);
    if (wkpy_future_check_setup(self) < 0) {
        return -1;
    }
    if (future->phase != WKPY_PENDING) {
        return queue_entry(self, callback, context);
    }
    if (future->callback == NULL && more_of(future) == NULL) {
        future->callback = Py_NewRef(callback);
        future->callback_context = Py_XNewRef(context);
        return 0;
    }
    /* An allocation may run the collector, and so any code: the state is read again after them. */
    PyObject *entry = PyTuple_Pack(2, callback, context != NULL ? context : Py_None);
    PyObject *list = entry == NULL     ? NULL
                     : more_of(future) ? Py_NewRef(more_of(future))
                                       : PyList_New(0);
    int status = -1;
    if (list != NULL && future->phase != WKPY_PENDING) {
        status = queue_entry(self, callback, context);
    } else if (list != NULL) {
        bool has_list = more_of(future) != NULL ||
                        wkpy_rare_set(future, WKPY_MORE_CALLBACKS, Py_NewRef(list)) == 0;
        status = has_list ? PyList_Append(more_of(future), entry) : -1;
    }
    Py_XDECREF(list);
    Py_XDECREF(entry);
    return status;
}

PyObject *wkpy_future_entries(PyObject *self) {
    wkpy_future *future = wkpy_future_state(self);
    PyObject *entries = PyList_New(0);
    if (entries != NULL && future->callback != NULL) {
        PyObject *callback = Py_NewRef(future->callback);
        PyObject *context =
            Py_NewRef(future->callback_context ? future->callback_context : Py_None);
        PyObject *first = Py_BuildValue("(NN)", callback, context);
        if (first == NULL || PyList_Append(entries, first) < 0) {
            Py_CLEAR(entries);
        }
        Py_XDECREF(first);
    }
    if (entries != NULL && more_of(future) != NULL &&
        PyList_SetSlice(entries, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, more_of(future)) < 0) {
        Py_CLEAR(entries);
    }
    return entries;
}

/* A comparison may run any code, so an entry is removed only if it is still in its place. */
Py_ssize_t wkpy_future_remove_callback(PyObject *self, PyObject *callback) {
    wkpy_future *future = wkpy_future_state(self);
    Py_ssize_t removed = 0;
    int is_equal = 0;
    if (future->callback != NULL && future->callback_context != NULL) {
        PyObject *first = Py_NewRef(future->callback);
        is_equal = PyObject_RichCompareBool(first, callback, Py_EQ);
        if (is_equal > 0 && future->callback == first) {
            PyObject *context = future->callback_context;
            future->callback = future->callback_context = NULL;
            Py_XDECREF(context);
            Py_DECREF(first);
            removed++;
        }
        Py_DECREF(first);
    }
    for (Py_ssize_t i = 0;
         is_equal >= 0 && more_of(future) && i < PyList_GET_SIZE(more_of(future));) {
        PyObject *entry = Py_NewRef(PyList_GET_ITEM(more_of(future), i));
        is_equal = context_of_entry(entry) != NULL
                       ? PyObject_RichCompareBool(PyTuple_GET_ITEM(entry, 0), callback, Py_EQ)
                       : 0;
        PyObject *list = more_of(future);
        if (is_equal > 0 && list && i < PyList_GET_SIZE(list) &&
            PyList_GET_ITEM(list, i) == entry) {
            is_equal = PyList_SetSlice(list, i, i + 1, NULL);
            removed++;
        } else {
            i++;
        }
        Py_DECREF(entry);
    }
    return is_equal < 0 ? -1 : removed;
}

static void free_waker(PyObject *capsule) {
    wk_waker *waker = PyCapsule_GetPointer(capsule, waker_capsule);
    wk_waker_drop(*waker);
    PyMem_Free(waker);
}

static PyObject *wake_capsule(PyObject *capsule, PyObject *Py_UNUSED(future)) {
    wk_waker_wake(*(wk_waker *)PyCapsule_GetPointer(capsule, waker_capsule));
    Py_RETURN_NONE;
}

int wkpy_future_add_waker(PyObject *future, wk_waker waker) {
    static PyMethodDef wake = {"wake", wake_capsule, METH_O, NULL};
    wk_waker *clone = PyMem_Malloc(sizeof *clone);
    if (clone == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    PyObject *capsule = PyCapsule_New(clone, waker_capsule, free_waker);
    if (capsule == NULL) {
        PyMem_Free(clone);
        return -1;
    }
    *clone = wk_waker_clone(waker);
    int status = -1;
    if (wkpy_is_exact_future(future)) {
        WKPY_LOCK_FUTURE(future);
        status = wkpy_future_add_callback(future, capsule, NULL);
    } else {
        PyObject *callback = PyCFunction_New(&wake, capsule);
        if (callback != NULL) {
            status = wkpy_discard(
                PyObject_CallMethodOneArg(future, wkpy->names.add_done_callback, callback));
            Py_DECREF(callback);
        }
    }
    Py_DECREF(capsule);
    return status;
}
