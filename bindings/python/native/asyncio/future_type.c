/* The class Future. Task has the same methods and properties, and adds its own. */
#include "coroutine.h"
#include "cpython/context.h"
#include "task_state.h"

static PyObject *or_none(PyObject *object) {
    return Py_NewRef(object != NULL ? object : Py_None);
}

static PyObject *future_result(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return wkpy_future_get_result(self);
}

/* Passes `status` on. `asyncio.Future.cancel(task)` and the like end a task between its steps. */
static int after_ending(PyObject *self, int status) {
    if (!Py_IS_TYPE(self, wkpy->types.future) && PyObject_TypeCheck(self, wkpy->types.task) &&
        wkpy_future_state(self)->phase != WKPY_PENDING) {
        wkpy_task_retire(self);
    }
    return status;
}

static PyObject *future_set_result(PyObject *self, PyObject *result) {
    WKPY_LOCK_FUTURE(self);
    return wkpy_none_unless_failed(after_ending(self, wkpy_future_set_result(self, result)));
}

static PyObject *future_set_exception(PyObject *self, PyObject *exception) {
    WKPY_LOCK_FUTURE(self);
    return wkpy_none_unless_failed(after_ending(self, wkpy_future_set_exception(self, exception)));
}

static PyObject *future_add_done_callback(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                          PyObject *keywords) {
    WKPY_LOCK_FUTURE(self);
    static const wkpy_signature signature = {"add_done_callback", 1, 1, {"fn", "context"}};
    PyObject *given[] = {NULL, NULL};
    if (wkpy_parse(&signature, args, count, keywords, given) < 0) {
        return NULL;
    }
    PyObject *context =
        given[1] == NULL || given[1] == Py_None ? PyContext_CopyCurrent() : Py_NewRef(given[1]);
    int status = context == NULL ? -1 : wkpy_future_add_callback(self, given[0], context);
    Py_XDECREF(context);
    return wkpy_none_unless_failed(status);
}

static PyObject *future_remove_done_callback(PyObject *self, PyObject *callback) {
    WKPY_LOCK_FUTURE(self);
    Py_ssize_t removed =
        wkpy_future_check_setup(self) < 0 ? -1 : wkpy_future_remove_callback(self, callback);
    return removed < 0 ? NULL : PyLong_FromSsize_t(removed);
}

static PyObject *future_cancel(PyObject *self, PyObject *const *args, Py_ssize_t count,
                               PyObject *keywords) {
    WKPY_LOCK_FUTURE(self);
    static const wkpy_signature signature = {"cancel", 0, 1, {"msg"}};
    PyObject *message = NULL;
    if (wkpy_parse(&signature, args, count, keywords, &message) < 0) {
        return NULL;
    }
    int is_cancelled = after_ending(self, wkpy_future_set_cancelled(self, message));
    return is_cancelled < 0 ? NULL : PyBool_FromLong(is_cancelled);
}

static PyObject *future_cancelled(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(wkpy_future_state(self)->phase == WKPY_CANCELLED);
}

static PyObject *future_done(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(wkpy_future_state(self)->phase != WKPY_PENDING);
}

static PyObject *future_get_loop(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return wkpy_future_check_setup(self) < 0 ? NULL : Py_NewRef(wkpy_future_state(self)->loop);
}

static PyObject *future_make_cancelled_error(PyObject *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK_FUTURE(self);
    return wkpy_future_cancelled_error(self);
}

PyMethodDef wkpy_future_methods[] = {
    {"result", future_result, METH_NOARGS,
     "result($self, /)\n--\n\nReturn the result, or raise the exception or CancelledError."},
    {"exception", wkpy_future_get_exception, METH_NOARGS,
     "exception($self, /)\n--\n\nReturn the exception or None, or raise CancelledError."},
    {"set_result", future_set_result, METH_O,
     "set_result($self, result, /)\n--\n\nEnd the future with a result."},
    {"set_exception", future_set_exception, METH_O,
     "set_exception($self, exception, /)\n--\n\nEnd the future with an exception."},
    {"add_done_callback", WKPY_METHOD(future_add_done_callback), METH_FASTCALL | METH_KEYWORDS,
     "add_done_callback($self, fn, /, *, context=None)\n--\n\nQueue fn(future) once it is done."},
    {"remove_done_callback", future_remove_done_callback, METH_O,
     "remove_done_callback($self, fn, /)\n--\n\nRemove each `fn`, and return how many there were."},
    {"cancel", WKPY_METHOD(future_cancel), METH_FASTCALL | METH_KEYWORDS,
     "cancel($self, /, msg=None)\n--\n\nCancel the future. False if it is done already."},
    {"cancelled", future_cancelled, METH_NOARGS,
     "cancelled($self, /)\n--\n\nWhether it ended by being cancelled."},
    {"done", future_done, METH_NOARGS, "done($self, /)\n--\n\nWhether it has ended, in any way."},
    {"get_loop", future_get_loop, METH_NOARGS, "get_loop($self, /)\n--\n\nThe loop it belongs to."},
    {"_make_cancelled_error", future_make_cancelled_error, METH_NOARGS, NULL},
    {0},
};

PyObject *wkpy_get_object(PyObject *self, void *offset) {
    WKPY_LOCK_FUTURE(self);
    return or_none(*(PyObject **)((char *)wkpy_future_state(self) + (size_t)offset));
}

PyObject *wkpy_get_flag(PyObject *self, void *offset) {
    WKPY_LOCK_FUTURE(self);
    return PyBool_FromLong(*((bool *)wkpy_future_state(self) + (size_t)offset));
}

int wkpy_check_not_deleted(PyObject *value) {
    if (value == NULL) {
        PyErr_SetString(PyExc_AttributeError, "cannot delete attribute");
        return -1;
    }
    return 0;
}

int wkpy_set_flag(PyObject *self, PyObject *value, void *offset) {
    WKPY_LOCK_FUTURE(self);
    int truth = wkpy_check_not_deleted(value) < 0 ? -1 : PyObject_IsTrue(value);
    if (truth >= 0) {
        *((bool *)wkpy_future_state(self) + (size_t)offset) = truth;
    }
    return truth < 0 ? -1 : 0;
}

static int set_log_traceback(PyObject *self, PyObject *value, void *offset) {
    int truth = value != NULL ? PyObject_IsTrue(value) : 0;
    if (truth > 0) {
        PyErr_SetString(PyExc_ValueError, "_log_traceback can only be set to False");
    }
    return truth != 0 ? -1 : wkpy_set_flag(self, value, offset);
}

static int set_cancel_message(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    WKPY_LOCK_FUTURE(self);
    if (wkpy_check_not_deleted(value) < 0) {
        return -1;
    }
    return wkpy_rare_set(wkpy_future_state(self), WKPY_CANCEL_MESSAGE, Py_NewRef(value));
}

static PyObject *get_rare(PyObject *self, void *which) {
    WKPY_LOCK_FUTURE(self);
    return or_none(wkpy_rare(wkpy_future_state(self), (size_t)which));
}

static PyObject *get_state(PyObject *self, void *Py_UNUSED(closure)) {
    static const char *const names[] = {"PENDING", "CANCELLED", "FINISHED", "FINISHED"};
    return PyUnicode_InternFromString(names[wkpy_future_state(self)->phase]);
}

/* The outcome of a future that has ended in `phase`. */
static PyObject *get_outcome(PyObject *self, void *phase) {
    WKPY_LOCK_FUTURE(self);
    wkpy_future *future = wkpy_future_state(self);
    return or_none(future->phase == (size_t)phase ? future->outcome : NULL);
}

/* Pairs of callback and context, or None if there are none, as asyncio's Future returns them. */
static PyObject *get_callbacks(PyObject *self, void *Py_UNUSED(closure)) {
    WKPY_LOCK_FUTURE(self);
    PyObject *entries = wkpy_future_entries(self);
    for (Py_ssize_t i = entries != NULL ? PyList_GET_SIZE(entries) : 0; i-- > 0;) {
        PyObject *entry = PyList_GET_ITEM(entries, i);
        PyObject *waiter = PyTuple_GET_ITEM(entry, 0);
        if (PyTuple_GET_ITEM(entry, 1) != Py_None) {
            continue;
        }
        int status;
        if (PyCapsule_CheckExact(waiter)) {
            status = PySequence_DelItem(entries, i);
        } else {
            PyObject *context = Py_XNewRef(wkpy_context_fill(&wkpy_task_state(waiter)->context));
            PyObject *pair =
                context == NULL ? NULL : Py_BuildValue("(NN)", wkpy_resumer_new(waiter), context);
            status = pair == NULL ? -1 : PyList_SetItem(entries, i, pair);
        }
        if (status < 0) {
            Py_DECREF(entries);
            return NULL;
        }
    }
    if (entries != NULL && PyList_GET_SIZE(entries) == 0) {
        Py_SETREF(entries, Py_NewRef(Py_None));
    }
    return entries;
}

#define FIELD(name) WKPY_OFFSET(wkpy_future, name)

PyGetSetDef wkpy_future_properties[] = {
    {"_asyncio_future_blocking", wkpy_get_flag, wkpy_set_flag, NULL, FIELD(is_blocking)},
    {"_log_traceback", wkpy_get_flag, set_log_traceback, NULL, FIELD(logs_exception)},
    {"_cancel_message", get_rare, set_cancel_message, NULL, (void *)WKPY_CANCEL_MESSAGE},
    {"_loop", wkpy_get_object, NULL, NULL, FIELD(loop)},
    {"_source_traceback", get_rare, NULL, NULL, (void *)WKPY_SOURCE_TRACEBACK},
    {"_state", get_state, NULL, NULL, NULL},
    {"_result", get_outcome, NULL, NULL, (void *)WKPY_RETURNED},
    {"_exception", get_outcome, NULL, NULL, (void *)WKPY_RAISED},
    {"_callbacks", get_callbacks, NULL, NULL, NULL},
    {0},
};

/* What `await future` iterates over: it yields the future to the task, then returns its result. */
typedef struct iterator {
    PyObject_HEAD
    PyObject *future; /* NULL after the end */
} iterator;

static PySendResult iterator_send(PyObject *object, PyObject *Py_UNUSED(sent), PyObject **out) {
    WKPY_LOCK(object);
    iterator *self = (iterator *)object;
    if (self->future == NULL) {
        *out = Py_NewRef(Py_None);
        return PYGEN_RETURN;
    }
    wkpy_future *future = wkpy_future_state(self->future);
    if (future->phase != WKPY_PENDING) {
        PyObject *ended = self->future;
        self->future = NULL;
        *out = wkpy_future_get_result(ended);
        Py_DECREF(ended);
        return *out != NULL ? PYGEN_RETURN : PYGEN_ERROR;
    }
    if (future->is_blocking) {
        PyErr_SetString(PyExc_RuntimeError, "await wasn't used with future");
        *out = NULL;
        return PYGEN_ERROR;
    }
    future->is_blocking = true;
    *out = Py_NewRef(self->future);
    return PYGEN_NEXT;
}

static PyObject *iterator_next(PyObject *self) {
    return wkpy_coroutine_next(self, iterator_send);
}

static int iterator_traverse(iterator *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->future);
    return 0;
}

static int iterator_clear(iterator *self) {
    Py_CLEAR(self->future);
    return 0;
}

static void iterator_dealloc(iterator *self) {
    PyObject_GC_UnTrack(self);
    iterator_clear(self);
    wkpy_recycle(WKPY_ITERATORS, self);
}

static PyType_Slot iterator_slots[] = {
    {Py_am_send, iterator_send},         {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, iterator_next},     {Py_tp_methods, wkpy_coroutine_methods},
    {Py_tp_traverse, iterator_traverse}, {Py_tp_clear, iterator_clear},
    {Py_tp_dealloc, iterator_dealloc},   {0},
};

PyObject *wkpy_future_await(PyObject *future) {
    iterator *self = wkpy_future_check_setup(future) < 0
                         ? NULL
                         : wkpy_reuse(WKPY_ITERATORS, wkpy->types.future_iterator);
    if (self != NULL) {
        self->future = Py_NewRef(future);
        PyObject_GC_Track(self);
    }
    return (PyObject *)self;
}

static int future_init(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"loop", NULL};
    PyObject *loop = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$O:Future", names, &loop) ||
        (loop = wkpy_loop_or_default(loop)) == NULL) {
        return -1;
    }
    int status;
    {
        WKPY_LOCK(loop);
        status = wkpy_future_setup(self, loop);
    }
    Py_DECREF(loop);
    return status;
}

static PyObject *future_repr(PyObject *self) {
    return wkpy_future_check_setup(self) < 0 ? NULL
                                             : PyObject_CallOneArg(wkpy->asyncio.future_repr, self);
}

void wkpy_future_log(PyObject *self, const char *key, PyObject *message, PyObject *exception) {
    wkpy_future *future = wkpy_future_state(self);
    PyObject *source = wkpy_rare(future, WKPY_SOURCE_TRACEBACK);
    PyObject *context = Py_BuildValue("{sNsO}", "message", message, key, self);
    if (context == NULL ||
        (exception != NULL && PyDict_SetItemString(context, "exception", exception) < 0) ||
        (source != NULL && PyDict_SetItemString(context, "source_traceback", source) < 0) ||
        wkpy_discard(PyObject_CallMethod(future->loop, "call_exception_handler", "O", context)) <
            0) {
        PyErr_WriteUnraisable(future->loop);
    }
    Py_XDECREF(context);
}

void wkpy_future_finalize(PyObject *self) {
    WKPY_LOCK_FUTURE(self);
    wkpy_future *future = wkpy_future_state(self);
    if (!future->logs_exception || future->loop == NULL) {
        return;
    }
    future->logs_exception = false;
    PyObject *raised = PyErr_GetRaisedException();
    PyObject *message =
        PyUnicode_FromFormat("%s exception was never retrieved", wkpy_class_name(self));
    wkpy_future_log(self, "future", message, future->outcome);
    PyErr_SetRaisedException(raised);
}

int wkpy_future_traverse(PyObject *self, PyTypeObject *base, visitproc visit, void *arg) {
    wkpy_future *future = wkpy_future_state(self);
    Py_VISIT(future->loop);
    Py_VISIT(future->callback);
    Py_VISIT(future->outcome);
    for (size_t i = 0; future->rare != NULL && i < WKPY_RARE_COUNT; i++) {
        Py_VISIT(future->rare[i]);
    }
    /* A base that is a heap type looks after the reference to the class, here and in dealloc. */
    if (!PyType_HasFeature(base, Py_TPFLAGS_HEAPTYPE)) {
        Py_VISIT(Py_TYPE(self));
    }
    return base->tp_traverse(self, visit, arg);
}

static void clear_state(wkpy_future *future) {
    future->is_native = false;
    Py_CLEAR(future->loop);
    Py_CLEAR(future->outcome);
    Py_CLEAR(future->callback);
    PyObject **rare = future->rare;
    if (rare != NULL) {
        future->rare = NULL;
        for (size_t i = 0; i < WKPY_RARE_COUNT; i++) {
            Py_XDECREF(rare[i]);
        }
        PyMem_Free((void *)rare);
    }
}

int wkpy_future_clear(PyObject *self, PyTypeObject *base) {
    clear_state(wkpy_future_state(self));
    return base->tp_clear(self);
}

void wkpy_future_free(PyObject *self, PyTypeObject *base) {
    PyTypeObject *type = Py_TYPE(self);
    clear_state(wkpy_future_state(self));
    base->tp_dealloc(self);
    if (!PyType_HasFeature(base, Py_TPFLAGS_HEAPTYPE)) {
        Py_DECREF(type);
    }
}

static int future_traverse(PyObject *self, visitproc visit, void *arg) {
    return wkpy_future_traverse(self, wkpy->types.future->tp_base, visit, arg);
}

static int future_clear(PyObject *self) {
    return wkpy_future_clear(self, wkpy->types.future->tp_base);
}

static void future_dealloc(PyObject *self) {
    if (wkpy_future_state(self)->logs_exception && PyObject_CallFinalizerFromDealloc(self) < 0) {
        return;
    }
    PyObject_GC_UnTrack(self);
    Py_TRASHCAN_BEGIN(self, future_dealloc);
    wkpy_future_free(self, wkpy->types.future->tp_base);
    Py_TRASHCAN_END;
}

int wkpy_init_future(void) {
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Future(*, loop=None)\n--\n\nAn asyncio.Future that wakes tasks directly."},
        {Py_tp_init, future_init},
        {Py_tp_repr, future_repr},
        {Py_tp_methods, wkpy_future_methods},
        {Py_tp_getset, wkpy_future_properties},
        {Py_am_await, wkpy_future_await},
        {Py_tp_iter, wkpy_future_await},
        {Py_tp_finalize, wkpy_future_finalize},
        {Py_tp_traverse, future_traverse},
        {Py_tp_clear, future_clear},
        {Py_tp_dealloc, future_dealloc},
        {0},
    };
    wkpy->future_offset = ((PyTypeObject *)wkpy->asyncio.future_class)->tp_basicsize;
    wkpy->types.future = wkpy_new_type("wakeful.Future", wkpy->future_offset + sizeof(wkpy_future),
                                       Py_TPFLAGS_BASETYPE, slots, wkpy->asyncio.future_class);
    if (wkpy_export(wkpy->types.future) < 0) {
        return -1;
    }
    wkpy->types.future_iterator =
        wkpy_new_type("wakeful._native.FutureIter", sizeof(iterator), 0, iterator_slots, NULL);
    return wkpy->types.future_iterator != NULL ? 0 : -1;
}
