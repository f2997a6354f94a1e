/* Python calls that run elsewhere: on another thread's LocalSet, or on the blocking pool. */
#include "call.h"
#include "bridge/awaitable.h"
#include "bridge/guest.h"
#include "bridge/value.h"
#include "cpython/gil.h"

#include <signal.h>

/* A call is a list of a context, a function and its arguments, which any thread may release. */
enum { CONTEXT, FUNCTION, ARGUMENTS, KEYWORDS };

static PyObject *call_new(PyObject *function, PyObject *arguments, PyObject *keywords) {
    PyObject *call = Py_BuildValue("[NOOO]", PyContext_CopyCurrent(), function,
                                   arguments ? arguments : Py_None, keywords ? keywords : Py_None);
    wkpy_disown(call);
    return call;
}

/* Takes the function, to run it or to keep it from being run. NULL for all but the first to ask. */
static PyObject *call_claim(PyObject *call) {
    WKPY_LOCK(call);
    PyObject *function = PyList_GET_ITEM(call, FUNCTION);
    if (function == Py_None) {
        return NULL;
    }
    PyList_SET_ITEM(call, FUNCTION, Py_NewRef(Py_None));
    return function;
}

static PyObject *call_run(PyObject *call, PyObject *function, PyObject *object) {
    PyObject *context = PyList_GET_ITEM(call, CONTEXT);
    PyObject *keywords = PyList_GET_ITEM(call, KEYWORDS);
    if (PyContext_Enter(context) < 0) {
        return NULL;
    }
    PyObject *result = object ? PyObject_CallOneArg(function, object)
                              : PyObject_Call(function, PyList_GET_ITEM(call, ARGUMENTS),
                                              keywords == Py_None ? NULL : keywords);
    if (PyContext_Exit(context) < 0) {
        Py_CLEAR(result);
    }
    return result;
}

static bool is_awaitable(PyObject *object) {
    const PyAsyncMethods *methods = Py_TYPE(object)->tp_as_async;
    return methods != NULL && methods->am_await != NULL;
}

static wk_future make_call(void *call, void *object) {
    PyObject *function = call_claim(call);
    if (function == NULL) {
        return wk_ready(wk_nil()); /* withdrawn */
    }
    PyObject *result = call_run(call, function, object);
    Py_DECREF(function);
    if (result == NULL) {
        return wk_failed(wkpy_take_error());
    }
    wk_future future = is_awaitable(result)
                           ? wkpy_bridge(result, PyList_GET_ITEM(call, CONTEXT), WK_PYTHON_WRAP)
                           : wk_ready(wkpy_wrap(result));
    Py_DECREF(result);
    return future;
}

int wkpy_call_factory(PyObject *function, wk_factory *out) {
    *out = (wk_factory){make_call, wkpy_object_type.release, call_new(function, NULL, NULL)};
    return out->data ? 0 : -1;
}

PyObject *wkpy_call_failed(wkpy_wait *Py_UNUSED(wait), wk_value *error) {
    if (wk_error_status(error) != WK_E_CANCELLED) {
        return wkpy_raise_error(error);
    }
    wk_value_drop(error);
    return PyErr_Format(wkpy->errors.closed,
                        "the call was cancelled where it ran, as when its LocalSet, pool or loop "
                        "is closed");
}

static wk_poll join_poll(void *join, wk_context *cx, wk_value *out) {
    return wk_join_poll(join, cx, out);
}

static void join_drop(void *join) {
    wk_join_detach(join);
}

static void join_cancel(void *join) {
    wk_task_cancel(wk_join_task(join));
}

static void join_describe(void *join, wk_description *out) {
    wk_describe_task(out, wk_task_id(wk_join_task(join)));
}

wk_future wkpy_join_future(wk_join *join) {
    static const wk_future_vtable vtable = {
        .size = sizeof(wk_future_vtable),
        .flags = WK_SEND,
        .name = "another thread",
        .poll = join_poll,
        .drop = join_drop,
        .cancel = join_cancel,
        .describe = join_describe,
    };
    return (wk_future){join, &vtable};
}

typedef struct withdrawable {
    wk_future outcome;
    PyObject *call;
    bool is_withdrawn;
} withdrawable;

static wk_poll withdrawable_poll(void *state, wk_context *cx, wk_value *out) {
    withdrawable *self = state;
    return self->is_withdrawn ? wk_poll_fail(out, WK_E_CANCELLED)
                              : wk_future_poll(self->outcome, cx, out);
}

static void withdrawable_cancel(void *state) {
    withdrawable *self = state;
    PyObject *function = call_claim(self->call);
    if (function != NULL || !wk_future_cancel(self->outcome)) {
        self->is_withdrawn = true;
    }
    Py_XDECREF(function);
}

static void withdrawable_drop(void *state) {
    withdrawable *self = state;
    wk_future_drop(&self->outcome);
    Py_DECREF(self->call);
    wk_free(self, sizeof *self);
}

static void withdrawable_describe(void *state, wk_description *out) {
    wk_describe_future(out, ((withdrawable *)state)->outcome);
}

wk_future wkpy_withdrawable(wk_future outcome, PyObject *call) {
    static const wk_future_vtable vtable = {
        .size = sizeof(wk_future_vtable),
        .flags = WK_SEND,
        .name = "another thread",
        .poll = withdrawable_poll,
        .drop = withdrawable_drop,
        .cancel = withdrawable_cancel,
        .describe = withdrawable_describe,
    };
    withdrawable *self = wk_alloc(sizeof *self);
    if (self == NULL) {
        Py_DECREF(call);
        return outcome;
    }
    *self = (withdrawable){.outcome = outcome, .call = call};
    return (wk_future){self, &vtable};
}

typedef struct job {
    PyObject *call;
    sigset_t mask;
} job;

/* The pool's threads block nearly every signal, and a child process would inherit that. So the call
 * gets its caller's mask, as a thread that the caller started would. */
static wk_status run_job(void *data, wk_value *out) {
    job *self = data;
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        return WK_E_CLOSED;
    }
    wkpy_gil_keep_thread_state();
    sigset_t pool_mask;
    pthread_sigmask(SIG_SETMASK, &self->mask, &pool_mask);
    PyObject *result = call_run(self->call, PyList_GET_ITEM(self->call, FUNCTION), NULL);
    pthread_sigmask(SIG_SETMASK, &pool_mask, NULL);
    *out = result ? wk_host(&wkpy_object_type, result) : wkpy_take_error();
    wkpy_gil_release(&gil);
    return result ? WK_OK : wk_error_status(out);
}

static void free_job(void *data) {
    job *self = data;
    wkpy_object_type.release(self->call);
    wk_free(self, sizeof *self);
}

static wk_future submit(wk_handle *handle, PyObject *call) {
    job *self = wk_alloc(sizeof *self);
    if (self == NULL) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = (job){.call = Py_NewRef(call)};
    pthread_sigmask(SIG_BLOCK, NULL, &self->mask);
    return wk_spawn_blocking(handle, run_job, self, free_job);
}

static const wkpy_wait_kind blocking = {.name = "spawn_blocking", .failed = wkpy_call_failed};

static int start_blocking(wkpy_wait *wait, wk_handle *handle) {
    wait->future = submit(handle, wait->argument);
    return 0;
}

static PyObject *spawn_call(PyObject *call) {
    static const wkpy_wait_kind deferred = {.name = "spawn_blocking",
                                            .is_lazy = true,
                                            .start = start_blocking,
                                            .failed = wkpy_call_failed};
    wk_handle *handle;
    PyObject *runtime = wkpy_running_runtime(&handle);
    if (runtime == NULL) {
        PyErr_Clear(); /* no loop runs yet: the one that awaits the call will start it */
        return wkpy_wait_new(&deferred, (wk_future){0}, NULL, call);
    }
    /* As a task, the job runs even if nobody awaits it, and its failure is then reported. */
    wk_spawn_options options = {.size = sizeof options, .name = blocking.name};
    wk_join *join;
    wk_status status = wk_spawn_with(handle, submit(handle, call), &options, &join);
    PyObject *wait = status == WK_OK ? wkpy_wait_new(&blocking, wkpy_join_future(join), NULL, NULL)
                                     : wkpy_raise_status(status);
    Py_DECREF(runtime);
    return wait;
}

static PyObject *spawn_blocking(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    if (PyTuple_GET_SIZE(args) == 0 || !PyCallable_Check(PyTuple_GET_ITEM(args, 0))) {
        return PyErr_Format(PyExc_TypeError,
                            "spawn_blocking() needs a function, and then its arguments");
    }
    PyObject *arguments = PyTuple_GetSlice(args, 1, PY_SSIZE_T_MAX);
    PyObject *call = arguments ? call_new(PyTuple_GET_ITEM(args, 0), arguments, keywords) : NULL;
    PyObject *wait = call ? spawn_call(call) : NULL;
    Py_XDECREF(call);
    Py_XDECREF(arguments);
    return wait;
}

int wkpy_init_call(void) {
    static PyMethodDef functions[] = {
        {"spawn_blocking", WKPY_METHOD(spawn_blocking), METH_VARARGS | METH_KEYWORDS,
         "spawn_blocking(function, /, *args, **kwargs)\n--\n\n"
         "Starts `function(*args, **kwargs)` on a pool thread, and returns an awaitable of it.\n\n"
         "It runs in a copy of the current context. Cancelling ends the wait at once; a call that\n"
         "has begun runs on, and its outcome is discarded."},
        {0},
    };
    return PyModule_AddFunctions(wkpy->module, functions);
}
