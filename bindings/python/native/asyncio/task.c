/* Stepping and cancelling a task. The order of events is that of asyncio's Task. */
#include "cpython/context.h"
#include "task_state.h"

/* The step that a thread is in. Eager starts nest, so each step saves the one before.
 *
 * Nothing here lies on the C stack or points into it. The coroutine may run in a greenlet, whose
 * own frames then take the place of the runtime's. So awaitables get a context of their own, and
 * not the one that the runtime polls the task with. */
typedef struct step {
    PyObject *task; /* or NULL */
    wk_context cx;  /* in an eager start, without a waker until an awaitable asks for it */
    PyThreadState *thread;
    bool has_lent_waker;
} step;

static _Thread_local step innermost;

static const wk_future_vtable task_vtable;

/* Hands the task to the runtime. */
static int spawn(PyObject *self, uint32_t flags) {
    wkpy_task *task = wkpy_task_state(self);
    wkpy_loop *loop = (wkpy_loop *)task->future.loop;
    if (wkpy_loop_check_open(loop) < 0) {
        return -1;
    }
    wk_spawn_options options = {.size = sizeof options, .flags = flags};
    PyObject *name = wkpy_rare(&task->future, WKPY_NAME);
    if (name != NULL && (options.name = PyUnicode_AsUTF8(name)) == NULL) {
        PyErr_Clear(); /* a name with a lone surrogate is left out of the runtime's dumps */
    }
    wkpy_link_add(&loop->tasks, &task->link);
    wk_future future = {Py_NewRef(self), &task_vtable};
    wk_join *join;
    wk_status status = wk_spawn_with(loop->handle, future, &options, &join);
    if (status == WK_OK && task->link.next == NULL) {
        wk_join_detach(join);
        status = WK_E_CLOSED;
    }
    if (wkpy_check_status(status) < 0) {
        return -1;
    }
    task->join = join;
    return 0;
}

int wkpy_task_wake(PyObject *self) {
    wkpy_task *task = wkpy_task_state(self);
    task->future.is_resumable = true;
    if (task->join != NULL) {
        wk_waker_wake(wk_task_waker(wk_join_task(task->join)));
        return 0;
    }
    if (task->future.phase != WKPY_PENDING || task->coroutine == NULL) {
        return 0;
    }
    if (task->future.is_native) {
        return spawn(self, 0);
    }
    PyObject *resumer = wkpy_context_fill(&task->context) ? wkpy_resumer_new(self) : NULL;
    int status =
        resumer ? wkpy_foreign_call_soon(task->future.loop, resumer, NULL, task->context) : -1;
    Py_XDECREF(resumer);
    return status;
}

void wkpy_task_retire(PyObject *self) {
    wkpy_task *task = wkpy_task_state(self);
    wkpy_unregister_task(self, &task->registry);
    if (task->join != NULL) {
        wk_waker_wake(wk_task_waker(wk_join_task(task->join))); /* for its last poll */
    }
}

/* A task of asyncio's own that starts eagerly inside one of ours runs in another context. */
static step *current_step(void) {
    step *current = &innermost;
    return current->task &&
                   wkpy_context_of(current->thread) == wkpy_task_state(current->task)->context
               ? current
               : NULL;
}

PyObject *wkpy_current_task(void) {
    step *current = current_step();
    return current != NULL ? current->task : NULL;
}

wkpy_loop *wkpy_current_task_loop(void) {
    step *current = current_step();
    return current != NULL ? (wkpy_loop *)wkpy_task_state(current->task)->future.loop : NULL;
}

wk_context *wkpy_current_context(void) {
    step *current = current_step();
    if (current == NULL) {
        return NULL;
    }
    if (current->cx.waker.vtable == NULL) {
        WKPY_LOCK_FUTURE(current->task);
        wkpy_task *task = wkpy_task_state(current->task);
        if (task->join == NULL && spawn(current->task, WK_SPAWN_IDLE) < 0) {
            /* The caller's way for other tasks meets the same error, and raises it. */
            PyErr_Clear();
            return NULL;
        }
        current->cx = wk_context_new(wk_task_waker(wk_join_task(task->join)));
    }
    current->has_lent_waker = true;
    return &current->cx;
}

void wkpy_note_cancels(void) {
    WKPY_LOCK_FUTURE(innermost.task);
    wkpy_task_state(innermost.task)->future.notes_cancels = true;
}

int wkpy_task_cancel(PyObject *self, PyObject *message) {
    wkpy_task *task = wkpy_task_state(self);
    task->future.logs_exception = false;
    if (task->future.phase != WKPY_PENDING) {
        return 0;
    }
    task->cancel_requests++;
    if (task->waiter != NULL) {
        if (Py_EnterRecursiveCall(" while cancelling a task")) {
            return -1;
        }
        PyObject *waiter = Py_NewRef(task->waiter);
        int is_passed_on = wkpy_future_cancel(waiter, message);
        Py_DECREF(waiter);
        Py_LeaveRecursiveCall();
        if (is_passed_on != 0) {
            return is_passed_on;
        }
    }
    if (task->future.notes_cancels &&
        wkpy_discard(PyObject_CallFunction(wkpy->package.note_request, "OO", self,
                                           message ? message : Py_None)) < 0) {
        return -1;
    }
    task->future.must_cancel = true;
    if (wkpy_rare_set(&task->future, WKPY_CANCEL_MESSAGE, Py_XNewRef(message)) < 0) {
        return -1;
    }
    return task->future.is_parked && wkpy_task_wake(self) < 0 ? -1 : 1;
}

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
    if (PyObject_GetOptionalAttr(future, wkpy->names.get_loop, &get_loop) < 0) {
        return NULL;
    }
    PyObject *loop =
        get_loop ? PyObject_CallNoArgs(get_loop) : PyObject_GetAttr(future, wkpy->names._loop);
    Py_XDECREF(get_loop);
    return loop;
}

static int subscribe_by_methods(PyObject *self, PyObject *future) {
    if (PyObject_SetAttr(future, wkpy->names._asyncio_future_blocking, Py_False) < 0) {
        return -1;
    }
    PyObject *args[] = {future, wkpy_resumer_new(self), wkpy_task_state(self)->context};
    int status = args[1] == NULL
                     ? -1
                     : wkpy_discard(PyObject_VectorcallMethod(wkpy->names.add_done_callback, args,
                                                              2, wkpy->keywords.context));
    Py_XDECREF(args[1]);
    return status;
}

/* Has the task resumed once the future is done; or at once, with a RuntimeError, if it may not
 * await that. */
static Py_NO_INLINE int await_future(PyObject *self, PyObject *future, PyObject *its_loop,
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
        status = wkpy_future_cancel(future, wkpy_rare(&task->future, WKPY_CANCEL_MESSAGE));
        task->future.must_cancel = status <= 0;
    }
    return status < 0 ? -1 : 0;
}

static Py_NO_INLINE int await_other(PyObject *self, PyObject *yielded) {
    PyObject *flag;
    if (PyObject_GetOptionalAttr(yielded, wkpy->names._asyncio_future_blocking, &flag) < 0) {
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
    int status = loop == NULL ? -1 : await_future(self, yielded, loop, is_blocking);
    Py_XDECREF(loop);
    return status;
}

static inline int suspend(PyObject *self, PyObject *yielded, wk_context *cx, bool has_lent_waker) {
    wkpy_task *task = wkpy_task_state(self);
    if (yielded == Py_None) {
        if (cx == NULL) {
            return wkpy_task_wake(self);
        }
        task->future.is_resumable = true;
        wk_yield(cx);
        return 0;
    }
    if (yielded == wkpy->pending) {
        task->future.is_resumable = true;
        task->future.is_parked = true;
        /* A coroutine that was begun in another task has stored that one's waker, so it polls
         * again. */
        return task->future.must_cancel || !has_lent_waker ? wkpy_task_wake(self) : 0;
    }
    if (wkpy_is_exact_future(yielded)) {
        wkpy_future *future = wkpy_future_state(yielded);
        return await_future(self, yielded, future->loop, future->is_blocking);
    }
    return await_other(self, yielded);
}

static int end_with_result(PyObject *self, PyObject *result) {
    wkpy_task *task = wkpy_task_state(self);
    if (task->future.must_cancel) {
        task->future.must_cancel = false;
        return wkpy_future_finish(self, WKPY_CANCELLED, NULL);
    }
    return wkpy_future_finish(self, WKPY_RETURNED, result);
}

/* Ends the task with what its coroutine raised. Fails with that too, if it must end the run. */
static Py_NO_INLINE int end_with_exception(PyObject *self) {
    PyObject *exception = PyErr_GetRaisedException();
    int status;
    if (PyErr_GivenExceptionMatches(exception, PyExc_StopIteration)) {
        PyObject *result = PyObject_GetAttr(exception, wkpy->names.value);
        status = result != NULL ? end_with_result(self, result) : -1;
        Py_XDECREF(result);
    } else if (PyErr_GivenExceptionMatches(exception, wkpy->errors.cancelled)) {
        Py_XDECREF(wkpy_rare_take(&wkpy_task_state(self)->future, WKPY_CANCEL_MESSAGE));
        status = wkpy_future_finish(self, WKPY_CANCELLED, exception);
    } else {
        status = wkpy_future_finish(self, WKPY_RAISED, exception);
        if (wkpy_is_fatal(exception)) {
            PyErr_SetRaisedException(Py_NewRef(exception));
            status = -1;
        }
    }
    Py_DECREF(exception);
    return status;
}

/* Returns what the coroutine is resumed with: an exception to throw, or NULL to send None. */
static Py_NO_INLINE PyObject *take_exception(PyObject *self) {
    wkpy_task *task = wkpy_task_state(self);
    PyObject *exception = wkpy_rare_take(&task->future, WKPY_MISUSE);
    PyObject *waiter = task->waiter;
    task->waiter = NULL;
    if (waiter != NULL) {
        if (wkpy_discard_awaited_by(waiter, self) < 0 ||
            wkpy_discard(wkpy_future_result(waiter)) < 0) {
            Py_XSETREF(exception, PyErr_GetRaisedException());
        }
        Py_DECREF(waiter);
    }
    if (task->future.must_cancel) {
        task->future.must_cancel = false;
        if (exception == NULL || !PyErr_GivenExceptionMatches(exception, wkpy->errors.cancelled)) {
            PyObject *error = wkpy_future_cancelled_error(self);
            Py_XSETREF(exception, error != NULL ? error : PyErr_GetRaisedException());
        }
    }
    return exception;
}

PyObject *wkpy_take_noted_cancel(void) {
    WKPY_LOCK_FUTURE(innermost.task);
    wkpy_future *future = &wkpy_task_state(innermost.task)->future;
    future->notes_cancels = false;
    return future->must_cancel ? take_exception(innermost.task) : NULL;
}

/* The coroutine has ended its own task, through a method of asyncio.Future. */
static Py_NO_INLINE int refuse_second_end(PyObject *self, PySendResult result) {
    return result == PYGEN_ERROR ? -1 : wkpy_future_check_pending(self);
}

/* Tells the runtime's context what the awaitables did with theirs. */
static inline void hand_back(wk_context *cx, const wk_context *lent) {
    cx->waiting_on = lent->waiting_on;
    cx->budget = lent->budget;
    if (lent->budget == 0) {
        wk_yield(cx); /* which counts it as a forced yield */
    }
}

/* Runs the coroutine up to its next wait. The task is asyncio's current one, in its context. */
static inline Py_ALWAYS_INLINE int advance(PyObject *self, wk_context *cx) {
    wkpy_task *task = wkpy_task_state(self);
    task->future.is_resumable = task->future.is_parked = task->future.notes_cancels = false;
    PyObject *exception =
        task->waiter || task->future.rare || task->future.must_cancel ? take_exception(self) : NULL;

    step *current = &innermost;
    step outer = *current;
    *current = (step){.task = task->future.is_native ? self : NULL, .thread = PyThreadState_Get()};
    if (cx != NULL) {
        current->cx.waker = cx->waker;
        current->cx.budget = cx->budget;
    }
    PyObject *coroutine = Py_NewRef(task->coroutine); /* it may replace itself */
    PyObject *value;
    PySendResult result;
    if (exception == NULL) {
        WKPY_UNLOCKED;
        result = PyIter_Send(coroutine, Py_None, &value);
    } else {
        WKPY_UNLOCKED;
        value = PyObject_CallMethodOneArg(coroutine, wkpy->names.throw, exception);
        result = value != NULL ? PYGEN_NEXT : PYGEN_ERROR;
    }
    bool has_lent_waker = current->has_lent_waker;
    if (has_lent_waker && cx != NULL && value == wkpy->pending) {
        hand_back(cx, &current->cx);
    }
    *current = outer;

    int status = task->future.phase != WKPY_PENDING ? refuse_second_end(self, result)
                 : result == PYGEN_NEXT             ? suspend(self, value, cx, has_lent_waker)
                 : result == PYGEN_RETURN           ? end_with_result(self, value)
                                                    : end_with_exception(self);
    Py_DECREF(coroutine);
    Py_XDECREF(value);
    Py_XDECREF(exception);
    if (task->future.phase != WKPY_PENDING && task->registry != NULL) {
        wkpy_unregister_task(self, &task->registry);
    }
    return status;
}

static inline Py_ALWAYS_INLINE int advance_in_context(PyObject *self, wk_context *cx) {
    wkpy_task *task = wkpy_task_state(self);
    PyObject *context = wkpy_context_fill(&task->context);
    if (context == NULL || PyContext_Enter(context) < 0) {
        return -1;
    }
    int status = advance(self, cx);
    status |= PyContext_Exit(context);
    if (!task->future.is_resumable) {
        wkpy_context_trim(&task->context);
    }
    return status;
}

/* Ends a step whose outcome was `status`, and keeps its exception if it has one. */
static inline int leave(PyObject *self, int status) {
    wkpy_future *future = &wkpy_task_state(self)->future;
    PyObject *raised = status < 0 ? PyErr_GetRaisedException() : NULL;
    status |= future->is_native ? wkpy_leave_native_task(future->loop, self)
                                : wkpy_leave_task(future->loop, self);
    if (raised != NULL) {
        PyErr_SetRaisedException(raised);
    }
    return status;
}

int wkpy_task_step_on_foreign_loop(PyObject *self) {
    PyObject *loop = wkpy_task_state(self)->future.loop;
    return wkpy_enter_task(loop, self) < 0 ? -1 : leave(self, advance(self, NULL));
}

static wk_poll poll_task(void *state, wk_context *cx, wk_value *Py_UNUSED(out)) {
    WKPY_LOCK_FUTURE(state);
    PyObject *self = state;
    wkpy_task *task = wkpy_task_state(self);
    if (task->future.is_resumable && task->future.phase == WKPY_PENDING) {
        wkpy_loop *loop = (wkpy_loop *)task->future.loop;
        uint64_t begin = wkpy_callback_begin(loop, self);
        if (wkpy_enter_native_task((PyObject *)loop, self, &loop->has_task_slot) < 0 ||
            leave(self, advance_in_context(self, cx)) < 0) {
            wkpy_loop_report(loop, "Exception in a step of a task", "task", self);
        }
        wkpy_callback_end(loop, self, begin);
    }
    return task->future.phase == WKPY_PENDING ? WK_PENDING : WK_READY;
}

static void cancel_task(void *state) {
    WKPY_LOCK_FUTURE(state);
    if (wkpy_task_cancel(state, NULL) < 0) {
        wkpy_loop *loop = (wkpy_loop *)wkpy_task_state(state)->future.loop;
        wkpy_loop_report(loop, "Exception while cancelling a task", "task", state);
    }
}

static void drop_task(void *state) {
    wkpy_task *task = wkpy_task_state(state);
    {
        WKPY_LOCK_FUTURE(state);
        wkpy_link_remove(&task->link);
        wk_join_detach(task->join);
        task->join = NULL;
    }
    Py_DECREF(state);
}

/* The rest of a dump's entry takes Python code, so wakeful._dump adds it under the same key. */
static void describe_task(void *state, wk_description *out) {
    if (!wk_description_is_brief(out)) {
        wk_describe_alias(out, WK_OBJECT_KEY(state));
        return;
    }
    WKPY_LOCK_FUTURE(state);
    wkpy_task *task = wkpy_task_state(state);
    PyObject *name = wkpy_rare(&task->future, WKPY_NAME);
    PyObject *function = task->coroutine != NULL && PyCoro_CheckExact(task->coroutine)
                             ? PyObject_GetAttrString(task->coroutine, "__qualname__")
                             : NULL;
    PyObject *title = name != NULL ? Py_NewRef(name)
                                   : PyUnicode_FromFormat("Task-%u%s%V", task->number,
                                                          function ? " " : "", function, "");
    PyObject *bytes = title ? PyUnicode_AsEncodedString(title, NULL, "backslashreplace") : NULL;
    wk_describe_label(out, WK_LABEL_NAME, bytes ? PyBytes_AS_STRING(bytes) : NULL);
    PyErr_Clear(); /* the task only goes without a name */
    Py_XDECREF(bytes);
    Py_XDECREF(title);
    Py_XDECREF(function);
}

static const wk_future_vtable task_vtable = {
    .size = sizeof(wk_future_vtable),
    .flags = WK_SEND,
    .name = "Python task",
    .poll = poll_task,
    .drop = drop_task,
    .cancel = cancel_task,
    .describe = describe_task,
};

bool wkpy_is_task_vtable(const wk_future_vtable *vtable) {
    return vtable == &task_vtable;
}

int wkpy_tasks_traverse(wkpy_loop *loop, visitproc visit, void *arg) {
    for (wkpy_link *link = loop->tasks.next; link != &loop->tasks; link = link->next) {
        Py_VISIT(
            (PyObject *)((char *)wkpy_container_of(link, wkpy_task, link) - wkpy->task_offset));
    }
    return 0;
}

int wkpy_task_step_eagerly(PyObject *self) {
    wkpy_task *task = wkpy_task_state(self);
    PyObject *outer = wkpy_swap_task(task->future.loop, self);
    if (outer == NULL) {
        return -1;
    }
    int status = advance_in_context(self, NULL);
    PyObject *raised = status < 0 ? PyErr_GetRaisedException() : NULL;
    status |= wkpy_discard(wkpy_swap_task(task->future.loop, outer));
    Py_DECREF(outer);
    if (task->future.phase != WKPY_PENDING) {
        Py_CLEAR(task->coroutine);
        wkpy_mirror_coroutine(self, NULL);
        wkpy_task_retire(self);
    } else if (status == 0 && task->future.is_native && task->join == NULL) {
        status = spawn(self, WK_SPAWN_IDLE);
    }
    if (raised != NULL) {
        PyErr_SetRaisedException(raised);
    }
    return status;
}
