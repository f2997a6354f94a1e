/* A Python awaitable as a wk_future.
 *
 * The future may be polled, cancelled and dropped on any thread, and takes the GIL to do so. Those
 * calls only note what is wanted. `advance` carries it out on the loop's thread: at once if that is
 * the caller's, and otherwise as a callback, which is the bridge object itself. */
#include "awaitable.h"
#include "asyncio/future.h"
#include "asyncio/task.h"
#include "cpython/gil.h"
#include "guest.h"
#include "value.h"
#include "wait.h"

enum { IGNORE_OUTCOME = UINT32_MAX };

typedef struct bridge {
    PyObject_HEAD
    PyObject *loop;
    PyObject *runtime;   /* keeps a guest open */
    PyObject *awaitable; /* until the task starts, or never will */
    PyObject *context;
    PyObject *WKPY_ATOMIC task;
    PyObject *failure; /* what kept the task from being started or followed */
    uint32_t conversion;
    wk_waker waker;
    bool waker_is_new;
    bool wants_cancel;
    bool has_cancelled;
} bridge;

static PyObject *start_task(PyObject *loop, PyObject *awaitable, PyObject *context) {
    return PyObject_CallFunctionObjArgs(wkpy->package.start_task, loop, awaitable, context, NULL);
}

/* A task from start_task may have returned its exception. */
static PyObject *result_of(PyObject *task) {
    PyObject *result = wkpy_future_result(task);
    if (result != NULL && (PyObject *)Py_TYPE(result) == wkpy->package.Raised) {
        Py_SETREF(result, PyObject_CallMethodNoArgs(result, wkpy->names.result));
    }
    return result;
}

/* A coroutine that is never run would warn that it was never awaited. */
static void discard(PyObject *awaitable) {
    if (PyCoro_CheckExact(awaitable)) {
        PyObject *raised = PyErr_GetRaisedException();
        Py_XDECREF(PyObject_CallMethod(awaitable, "close", NULL));
        PyErr_SetRaisedException(raised);
    }
}

static PyObject *copy_context(PyObject *context) {
    return context == NULL ? PyContext_CopyCurrent() : PyContext_Copy(context);
}

static int carry_out(bridge *self) {
    if (self->awaitable != NULL) {
        PyObject *awaitable = self->awaitable;
        self->awaitable = NULL;
        if (self->wants_cancel) {
            wkpy_wait_cancel_early(awaitable);
        }
        /* Any other awaitable may stand for work that is under way. */
        if (self->wants_cancel && PyCoro_CheckExact(awaitable)) {
            discard(awaitable);
            PyErr_SetNone(wkpy->errors.cancelled);
        } else {
            self->task = start_task(self->loop, awaitable, self->context);
        }
        Py_DECREF(awaitable);
        if (self->task == NULL) {
            return -1;
        }
    }
    if (self->task != NULL && self->waker_is_new) {
        self->waker_is_new = false;
        if (wkpy_future_add_waker(self->task, self->waker) < 0) {
            return -1;
        }
    }
    if (self->task != NULL && self->wants_cancel && !self->has_cancelled) {
        self->has_cancelled = true;
        return wkpy_discard(PyObject_CallOneArg(wkpy->package.cancel_after_result, self->task));
    }
    return 0;
}

static void fail(bridge *self) {
    Py_XSETREF(self->failure, PyErr_GetRaisedException());
    wk_waker_wake(self->waker);
}

static PyObject *advance(PyObject *self, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(keywords)) {
    WKPY_LOCK(((bridge *)self)->loop);
    if (carry_out((bridge *)self) < 0) {
        fail((bridge *)self);
    }
    Py_RETURN_NONE;
}

static void request_advance(bridge *self) {
    PyObject *running = PyObject_CallNoArgs(wkpy->asyncio.peek_running_loop);
    PyObject *result = running == NULL ? NULL
                       : running == self->loop
                           ? advance((PyObject *)self, NULL, NULL)
                           : PyObject_CallMethod(self->loop, "call_soon_threadsafe", "O", self);
    if (result == NULL) {
        fail(self);
    }
    Py_XDECREF(result);
    Py_XDECREF(running);
}

static wk_poll take_outcome(bridge *self, wk_value *out) {
    if (self->conversion == IGNORE_OUTCOME) {
        return WK_READY;
    }
    PyObject *result = result_of(self->task);
    int status = result ? wkpy_to_value(result, self->conversion, out) : -1;
    if (status < 0) {
        *out = wkpy_take_error();
    }
    Py_XDECREF(result);
    return status < 0 ? WK_FAILED : WK_READY;
}

static wk_poll poll_with_gil(bridge *self, wk_context *cx, wk_value *out) {
    WKPY_LOCK(self->loop);
    int done = self->task ? wkpy_future_done(self->task) : 0;
    if (done > 0) {
        self->has_cancelled = true;
        return take_outcome(self, out);
    }
    if (done < 0) {
        fail(self);
    } else if (self->failure == NULL && !wk_waker_equal(self->waker, cx->waker)) {
        wk_waker_drop(self->waker);
        self->waker = wk_waker_clone(cx->waker);
        self->waker_is_new = true;
        request_advance(self);
    }
    if (self->failure == NULL) {
        return WK_PENDING;
    }
    *out = wkpy_error_from_exception(Py_NewRef(self->failure));
    return WK_FAILED;
}

static wk_poll bridge_poll(void *state, wk_context *cx, wk_value *out) {
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        return wk_poll_fail(out, WK_E_CLOSED);
    }
    wk_poll poll = poll_with_gil(state, cx, out);
    wkpy_gil_release(&gil);
    return poll;
}

static void cancel_with_gil(bridge *self) {
    WKPY_LOCK(self->loop);
    if (!self->wants_cancel && !self->has_cancelled) {
        PyObject *raised = PyErr_GetRaisedException();
        self->wants_cancel = true;
        request_advance(self);
        PyErr_SetRaisedException(raised);
    }
}

static void bridge_cancel(void *state) {
    wkpy_gil gil;
    if (wkpy_gil_take(&gil)) {
        cancel_with_gil(state);
        wkpy_gil_release(&gil);
    }
}

static void bridge_drop(void *state) {
    bridge_cancel(state);
    wkpy_object_type.release(state);
}

static void bridge_describe(void *state, wk_description *out) {
    const bridge *self = state;
    wk_describe_proxy(out);
    if (self->task != NULL) {
        wk_describe_task(out, WK_OBJECT_KEY(self->task));
    } else {
        wk_describe_wait(out, "Python", NULL);
    }
}

static void bridge_dealloc(PyObject *object) {
    bridge *self = (bridge *)object;
    if (self->awaitable != NULL) {
        discard(self->awaitable);
    }
    wk_waker_drop(self->waker);
    Py_XDECREF(self->awaitable);
    Py_XDECREF(self->context);
    Py_XDECREF((PyObject *)self->task);
    Py_XDECREF(self->failure);
    Py_XDECREF(self->runtime);
    Py_XDECREF(self->loop);
    wkpy_free(self);
}

static PyType_Slot bridge_slots[] = {
    {Py_tp_dealloc, bridge_dealloc},
    {Py_tp_call, advance},
    {0},
};

static const wk_future_vtable bridge_vtable = {
    .size = sizeof(wk_future_vtable),
    .flags = WK_SEND,
    .name = "Python awaitable",
    .poll = bridge_poll,
    .drop = bridge_drop,
    .cancel = bridge_cancel,
    .describe = bridge_describe,
};

/* Pass either `awaitable` and `context`, or `task`. */
static wk_future bridge_new(PyObject *awaitable, PyObject *context, PyObject *task,
                            uint32_t conversion) {
    bridge *self = (bridge *)PyType_GenericAlloc(wkpy->types.bridge, 0);
    if (self == NULL) {
        return wk_failed(wkpy_take_error());
    }
    self->awaitable = Py_XNewRef(awaitable);
    self->task = Py_XNewRef(task);
    self->conversion = conversion;
    wk_handle *handle;
    if ((self->loop = wkpy_running_loop()) == NULL ||
        (self->runtime = wkpy_running_runtime(&handle)) == NULL ||
        (awaitable != NULL && (self->context = copy_context(context)) == NULL)) {
        wk_future failed = wk_failed(wkpy_take_error());
        Py_DECREF(self);
        return failed;
    }
    return (wk_future){self, &bridge_vtable};
}

wk_future wkpy_bridge(PyObject *awaitable, PyObject *context, uint32_t conversion) {
    return bridge_new(awaitable, context, NULL, conversion);
}

wk_future wkpy_bridge_follow(PyObject *task) {
    return bridge_new(NULL, NULL, task, IGNORE_OUTCOME);
}

static PyObject *start_now(PyObject *loop, PyObject *awaitable, PyObject *context) {
    if (!wkpy_is_loop(loop) || ((wkpy_loop *)loop)->task_factory != Py_None) {
        return start_task(loop, awaitable, context);
    }
    PyObject *coroutine = PyCoro_CheckExact(awaitable)
                              ? Py_NewRef(awaitable)
                              : PyObject_CallOneArg(wkpy->package.as_coroutine, awaitable);
    PyObject *task =
        coroutine ? wkpy_task_start_eagerly((wkpy_loop *)loop, coroutine, context) : NULL;
    Py_XDECREF(coroutine);
    return task;
}

int wkpy_bridge_start(PyObject *awaitable, PyObject *context, uint32_t conversion,
                      PyObject **result, wk_future *pending) {
    PyObject *loop = wkpy_running_loop();
    PyObject *copy = loop ? copy_context(context) : NULL;
    if (copy == NULL) {
        discard(awaitable);
    }
    PyObject *task = copy ? start_now(loop, awaitable, copy) : NULL;
    int done = task ? wkpy_future_done(task) : -1;
    if (done == 0) {
        *pending = bridge_new(NULL, NULL, task, conversion);
    } else if (done > 0 && (*result = result_of(task)) == NULL) {
        done = -1;
    }
    Py_XDECREF(task);
    Py_XDECREF(copy);
    Py_XDECREF(loop);
    return done;
}

int wkpy_init_awaitable(void) {
    wkpy->types.bridge =
        wkpy_new_type("wakeful._native.Bridge", sizeof(bridge), 0, bridge_slots, NULL);
    return wkpy->types.bridge != NULL ? 0 : -1;
}
