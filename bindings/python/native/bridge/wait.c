#include "wait.h"
#include "asyncio/coroutine.h"
#include "asyncio/future.h"
#include "asyncio/task.h"
#include "cpython/tasks.h"
#include "guest.h"
#include "value.h"

/* A waker must not need the GIL, so a task that is not ours is woken through a relay: a daemon task
 * whose poll resolves the asyncio future that the other task awaits. The wait and the daemon share
 * a cell that holds that future, and through it keep the waiting task alive. */
static wk_poll poll_relay(void *cell, wk_context *Py_UNUSED(cx), wk_value *Py_UNUSED(out)) {
    PyObject *wakeup = PyCell_Get(cell);
    if (wakeup != NULL && wkpy_future_resolve(wakeup, Py_None) < 0) {
        PyErr_WriteUnraisable(wakeup);
    }
    Py_XDECREF(wakeup);
    return WK_PENDING;
}

static void drop_relay(void *cell) {
    wkpy_object_type.release(cell);
}

static int start_relay(wkpy_wait *self) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable,
        .flags = WK_SEND,
        .poll = poll_relay,
        .drop = drop_relay,
    };
    static const wk_spawn_options options = {
        .size = sizeof options,
        .flags = WK_SPAWN_IDLE | WK_SPAWN_DAEMON,
    };
    if ((self->relay = PyCell_New(NULL)) == NULL) {
        return -1;
    }
    wk_future daemon = {Py_NewRef(self->relay), &vtable};
    return wkpy_check_status(wk_spawn_with(self->handle, daemon, &options, &self->daemon));
}

/* A future of the running loop that the relay resolves, ready to be yielded. */
static PyObject *new_wakeup(PyObject *cell, bool notes_cancels) {
    PyObject *loop = wkpy_running_loop();
    PyObject *wakeup = loop == NULL    ? NULL
                       : notes_cancels ? PyObject_CallOneArg(wkpy->package.Wakeup, loop)
                                       : PyObject_CallMethodNoArgs(loop, wkpy->names.create_future);
    Py_XDECREF(loop);
    if (wakeup && (PyObject_SetAttr(wakeup, wkpy->names._asyncio_future_blocking, Py_True) < 0 ||
                   PyCell_Set(cell, wakeup) < 0)) {
        Py_CLEAR(wakeup);
    }
    return wakeup;
}

/* Ends the wait, and leaves what its kind may still need. */
static inline void stop(wkpy_wait *self) {
    self->has_started = self->has_ended = true;
    wk_future future = self->future;
    PyObject *relay = self->relay;
    self->future = (wk_future){0};
    self->relay = NULL;
    wk_future_drop(&future);
    if (relay != NULL) {
        if (self->daemon != NULL) {
            wk_task_abort(wk_join_task(self->daemon));
            wk_join_detach(self->daemon);
        }
        PyCell_Set(relay, NULL);
        Py_DECREF(relay);
    }
}

static inline int wait_clear(wkpy_wait *self) {
    if (self->future.vtable != NULL || self->relay != NULL) {
        PyObject *raised = PyErr_GetRaisedException(); /* a drop may run Python code */
        stop(self);
        PyErr_SetRaisedException(raised);
    }
    self->has_started = self->has_ended = true;
    Py_CLEAR(self->owner);
    Py_CLEAR(self->argument);
    Py_CLEAR(self->thrown);
    Py_CLEAR(self->runtime);
    return 0;
}

/* Decides about the exception that was thrown in, now that the future has ended. Raises it, or
 * returns 0 if the future's own outcome comes first. */
static Py_NO_INLINE int settle_thrown(wkpy_wait *self, wk_poll poll, const wk_value *value) {
    bool has_finished = poll == WK_READY || wk_error_status(value) != WK_E_CANCELLED;
    bool is_cancellation = PyErr_GivenExceptionMatches(self->thrown, wkpy->errors.cancelled);
    if (is_cancellation &&
        wkpy_discard(PyObject_CallFunction(wkpy->package.end_wait, "OO", self->thrown,
                                           has_finished ? Py_True : Py_False)) < 0) {
        return -1;
    }
    if (has_finished && (is_cancellation || poll == WK_FAILED)) {
        return 0;
    }
    PyErr_SetRaisedException(Py_NewRef(self->thrown));
    return -1;
}

static PyObject *take_outcome(wkpy_wait *self, wk_poll poll, wk_value *value) {
    const wkpy_wait_kind *kind = self->kind;
    if (self->thrown != NULL && settle_thrown(self, poll, value) < 0) {
        PyObject *raised = PyErr_GetRaisedException();
        wk_value_drop(value);
        PyErr_SetRaisedException(raised);
        return NULL;
    }
    if (poll == WK_FAILED) {
        return kind->failed != NULL ? kind->failed(self, value) : wkpy_raise_error(value);
    }
    return kind->ready != NULL ? kind->ready(self, value) : wkpy_take_value(value);
}

static int find_runtime(wkpy_wait *self) {
    if (self->runtime == NULL) {
        self->runtime = wkpy_running_runtime(&self->handle);
    }
    return self->runtime == NULL ? -1 : 0;
}

static int start(wkpy_wait *self) {
    self->has_started = true;
    if (self->kind->start == NULL) {
        return 0;
    }
    return find_runtime(self) < 0 ? -1 : self->kind->start(self, self->handle);
}

/* Polls for a task that is not ours. Returns -1 on failure. */
static wk_poll poll_through_relay(wkpy_wait *self, wk_value *value) {
    if (self->relay == NULL && self->kind->is_standalone) {
        wk_context no_waker = wk_context_new((wk_waker){0});
        wk_poll poll = wk_future_poll(self->future, &no_waker, value);
        if (poll != WK_PENDING) {
            return poll;
        }
    }
    if (self->relay == NULL && (find_runtime(self) < 0 || start_relay(self) < 0)) {
        return -1;
    }
    wk_context cx = wk_context_new(wk_task_waker(wk_join_task(self->daemon)));
    wk_handle *previous = wk_handle_enter(self->handle);
    wk_poll poll = wk_future_poll(self->future, &cx, value);
    wk_handle_leave(previous);
    return poll;
}

/* Stops the wait, before it begins, if its task owes a cancellation. */
static Py_NO_INLINE int collect_cancellation(wkpy_wait *self) {
    PyObject *owed = PyObject_CallNoArgs(wkpy->package.collect);
    if (owed == NULL || owed == Py_None) {
        return wkpy_discard(owed);
    }
    self->thrown = owed;
    self->has_started = true;
    if (self->future.vtable == NULL || !wk_future_cancel(self->future)) {
        wk_future_drop(&self->future);
        self->future = wk_fail(WK_E_CANCELLED);
    }
    return 0;
}

static PyObject *suspend(wkpy_wait *self, bool is_in_native_task) {
    bool may_finish_when_cancelled = self->future.vtable->cancel != NULL;
    if (!is_in_native_task) {
        return new_wakeup(self->relay, may_finish_when_cancelled);
    }
    if (may_finish_when_cancelled) {
        wkpy_note_cancels();
    }
    return Py_NewRef(wkpy->pending);
}

static void set_current_work(wkpy_loop *loop, PyObject *work) {
    WKPY_LOCK(loop);
    __atomic_store_n(&loop->current_work, work, __ATOMIC_RELAXED); /* see wkpy_callback_begin */
}

/* Polls as if between two steps of the awaiting task, since other code runs meanwhile. That may
 * cancel the task. Returns -1 on failure. */
static Py_NO_INLINE wk_poll poll_between_steps(wkpy_wait *self, wk_context *cx, wk_value *value) {
    wkpy_loop *loop = wkpy_current_task_loop();
    PyObject *task = wkpy_swap_task((PyObject *)loop, Py_None);
    if (task == NULL) {
        return -1;
    }
    wkpy_note_cancels();
    PyObject *work = loop->current_work;
    set_current_work(loop, NULL);
    wk_poll poll = wk_future_poll(self->future, cx, value);
    set_current_work(loop, work);
    if (wkpy_discard(wkpy_swap_task((PyObject *)loop, task)) < 0) {
        PyErr_WriteUnraisable(task);
    }
    Py_DECREF(task);
    if (poll != WK_PENDING) {
        PyObject *cancellation = wkpy_take_noted_cancel();
        if (cancellation != NULL) {
            Py_XSETREF(self->thrown, cancellation);
        }
    }
    return poll;
}

static PySendResult poll_once(wkpy_wait *self, PyObject **out) {
    bool runs_tasks = self->kind->runs_tasks && !self->has_started;
    if (!self->has_started && self->thrown == NULL && wkpy_may_owe_cancellation() &&
        collect_cancellation(self) < 0) {
        return PYGEN_ERROR;
    }
    if (!self->has_started && start(self) < 0) {
        return PYGEN_ERROR;
    }
    wk_value value = {0};
    wk_context *cx = wkpy_current_context();
    wk_poll poll = runs_tasks && cx != NULL ? poll_between_steps(self, cx, &value)
                   : cx != NULL             ? wk_future_poll(self->future, cx, &value)
                                            : poll_through_relay(self, &value);
    if (poll < 0) {
        return PYGEN_ERROR;
    }
    if (poll == WK_PENDING) {
        *out = suspend(self, cx != NULL);
        return *out != NULL ? PYGEN_NEXT : PYGEN_ERROR;
    }
    stop(self);
    *out = take_outcome(self, poll, &value);
    return *out != NULL ? PYGEN_RETURN : PYGEN_ERROR;
}

static int check_not_polling(wkpy_wait *self) {
    if (self->is_polling) {
        PyErr_SetString(PyExc_ValueError, "coroutine already executing");
        return -1;
    }
    return 0;
}

static PySendResult wait_send(PyObject *object, PyObject *Py_UNUSED(sent), PyObject **out) {
    WKPY_LOCK(object);
    wkpy_wait *self = (wkpy_wait *)object;
    *out = NULL;
    if (check_not_polling(self) < 0) {
        return PYGEN_ERROR;
    }
    if (self->has_ended) {
        PyErr_SetString(PyExc_RuntimeError, "cannot reuse already awaited coroutine");
        return PYGEN_ERROR;
    }
    self->is_polling = true;
    PySendResult result;
    {
        WKPY_UNLOCKED; /* `is_polling` keeps other threads out, and a dump need not wait */
        result = poll_once(self, out);
    }
    self->is_polling = false;
    if (result != PYGEN_NEXT) {
        wait_clear(self);
    }
    return result;
}

static PyObject *wait_next(PyObject *self) {
    return wkpy_coroutine_next(self, wait_send);
}

static PyObject *wait_throw(wkpy_wait *self, PyObject *const *args, Py_ssize_t count) {
    WKPY_LOCK(self);
    PyObject *exception = check_not_polling(self) < 0 ? NULL : wkpy_coroutine_thrown(args, count);
    if (exception == NULL) {
        return NULL;
    }
    self->is_polling = true;
    bool stops_by_itself = self->future.vtable != NULL &&
                           !PyErr_GivenExceptionMatches(exception, PyExc_GeneratorExit) &&
                           wk_future_cancel(self->future);
    self->is_polling = false;
    if (stops_by_itself) {
        Py_XSETREF(self->thrown, exception);
        WKPY_UNLOCKED;
        return wkpy_coroutine_send((PyObject *)self, Py_None);
    }
    wait_clear(self);
    PyErr_SetRaisedException(exception);
    return NULL;
}

static PyObject *wait_close(wkpy_wait *self, PyObject *unused) {
    WKPY_LOCK(self);
    return check_not_polling(self) < 0 ? NULL : wkpy_coroutine_close((PyObject *)self, unused);
}

static PyObject *wait_await(PyObject *object) {
    WKPY_LOCK(object);
    wkpy_wait *self = (wkpy_wait *)object;
    if (self->is_polling || (self->has_started && !self->has_ended)) {
        return PyErr_Format(PyExc_RuntimeError, "coroutine is being awaited already");
    }
    return Py_NewRef(object);
}

static PyObject *get_name(wkpy_wait *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(self->kind->name != NULL ? self->kind->name : "wait");
}

static int wait_traverse(wkpy_wait *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->owner);
    Py_VISIT(self->argument);
    Py_VISIT(self->thrown);
    Py_VISIT(self->runtime);
    return 0;
}

static void wait_finalize(PyObject *object) {
    wkpy_wait *self = (wkpy_wait *)object;
    PyObject *raised = PyErr_GetRaisedException();
    if (!self->has_started && self->kind->is_lazy &&
        PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "coroutine '%s' was never awaited",
                         self->kind->name) < 0) {
        PyErr_WriteUnraisable(NULL);
    }
    stop(self); /* while what the future points to is whole, even in a cycle */
    PyErr_SetRaisedException(raised);
}

static inline void destroy(wkpy_wait *self) {
    if (!self->has_ended && PyObject_CallFinalizerFromDealloc((PyObject *)self) < 0) {
        return;
    }
    PyObject_GC_UnTrack(self);
    wait_clear(self);
    if (PyObject_GC_IsFinalized((PyObject *)self)) {
        wkpy_free(self);
    } else {
        wkpy_recycle(WKPY_WAITS, self);
    }
}

/* One that has not ended holds objects, which may be waits in turn, to any depth. */
static void wait_dealloc(wkpy_wait *self) {
    if (self->has_ended && self->argument == NULL) {
        destroy(self);
        return;
    }
    PyObject_GC_UnTrack(self);
    Py_TRASHCAN_BEGIN(self, wait_dealloc);
    PyObject_GC_Track(self); /* for the finalizer */
    destroy(self);
    Py_TRASHCAN_END;
}

static PyMethodDef methods[] = {
    {"send", wkpy_coroutine_send, METH_O, NULL},
    {"throw", WKPY_METHOD(wait_throw), METH_FASTCALL, NULL},
    {"close", WKPY_METHOD(wait_close), METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"__name__", (getter)get_name, NULL, NULL, NULL},
    {"__qualname__", (getter)get_name, NULL, NULL, NULL},
    {0},
};

static PyType_Slot wait_slots[] = {
    {Py_am_await, wait_await},
    {Py_am_send, wait_send},
    {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, wait_next},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {Py_tp_finalize, wait_finalize},
    {Py_tp_traverse, wait_traverse},
    {Py_tp_clear, wait_clear},
    {Py_tp_dealloc, wait_dealloc},
    {0},
};

PyObject *wkpy_wait_new(const wkpy_wait_kind *kind, wk_future future, PyObject *owner,
                        PyObject *argument) {
    wkpy_wait *self = wkpy_reuse(WKPY_WAITS, wkpy->types.wait);
    if (self == NULL) {
        PyErr_Clear();
        wk_future_drop(&future);
        return PyErr_NoMemory();
    }
    memset(&self->kind, 0, sizeof *self - offsetof(wkpy_wait, kind));
    self->kind = kind;
    self->future = future;
    self->owner = Py_XNewRef(owner);
    self->argument = Py_XNewRef(argument);
    PyObject_GC_Track(self);
    return (PyObject *)self;
}

void wkpy_wait_cancel_early(PyObject *awaitable) {
    WKPY_LOCK(awaitable);
    wkpy_wait *self = (wkpy_wait *)awaitable;
    if (Py_IS_TYPE(awaitable, wkpy->types.wait) && !self->is_polling && !self->has_started) {
        self->is_polling = true;
        wk_future_cancel(self->future);
        self->is_polling = false;
    }
}

int wkpy_init_wait(void) {
    wkpy->types.wait =
        wkpy_new_type("wakeful._native.Wait", sizeof(wkpy_wait), 0, wait_slots, NULL);
    return wkpy->types.wait != NULL ? 0 : -1;
}
