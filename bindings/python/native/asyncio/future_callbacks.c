/* Whoever waits for a future: adding and removing them, and queueing them when it ends. */
#include "handle.h"
#include "task_state.h"

static const char waker_capsule[] = "wakeful.waker";

int wkpy_foreign_call_soon(PyObject *loop, PyObject *callback, PyObject *argument,
                           PyObject *context) {
    PyObject *args[] = {loop, callback, argument != NULL ? argument : context, context};
    return wkpy_discard(PyObject_VectorcallMethod(wkpy_names.call_soon, args, argument ? 3 : 2,
                                                  wkpy_asyncio.context_keyword));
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
    if (Py_IS_TYPE(callback, &wkpy_resumer_type) && wkpy_resumer_wake(callback)) {
        return 0;
    }
    return wkpy_discard(wkpy_call_soon(loop, callback, &self, 1, context));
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
        status = wkpy_future_add_callback(future, capsule, NULL);
    } else {
        PyObject *callback = PyCFunction_New(&wake, capsule);
        if (callback != NULL) {
            status = wkpy_discard(
                PyObject_CallMethodOneArg(future, wkpy_names.add_done_callback, callback));
            Py_DECREF(callback);
        }
    }
    Py_DECREF(capsule);
    return status;
}
