/* The table of <wakeful/python.h>. */
#include "awaitable.h"
#include "guest.h"
#include "value.h"
#include "wait.h"

static wk_handle *running_handle(void) {
    wk_handle *handle;
    PyObject *runtime = wkpy_running_runtime(&handle);
    Py_XDECREF(runtime);
    return runtime ? handle : NULL;
}

static PyObject *raise_error(const wk_value *error) {
    PyObject *exception = wkpy_exception_from_error(error);
    if (exception != NULL) {
        PyErr_SetRaisedException(exception);
    }
    return NULL;
}

static PyObject *unwrap(const wk_value *value) {
    bool is_wrapped = value->kind == WK_HOST && value->as.host.type == &wkpy_object_type;
    return is_wrapped ? value->as.host.object : NULL;
}

/* A future that is not Send, made Send by binding it to a LocalSet of its own. The set pins the
 * loop, and drops the future on its thread if the collector finds it on another. */
typedef struct bound_future {
    PyObject *local_set;
    wk_bound *future;
} bound_future;

static void release_future(void *future) {
    wk_future_drop(future);
    wk_free(future, sizeof(wk_future));
}

static wk_poll bound_poll(void *state, wk_context *cx, wk_value *out) {
    void *future;
    wk_status status = wk_bound_get(((bound_future *)state)->future, &future);
    return status == WK_OK ? wk_future_poll(*(wk_future *)future, cx, out)
                           : wk_poll_fail(out, status);
}

static void bound_cancel(void *state) {
    void *future;
    if (wk_bound_get(((bound_future *)state)->future, &future) == WK_OK) {
        wk_future_cancel(*(wk_future *)future);
    }
}

static void bound_describe(void *state, wk_description *out) {
    void *future;
    if (wk_bound_get(((bound_future *)state)->future, &future) == WK_OK) {
        wk_describe_future(out, *(wk_future *)future);
    } else {
        wk_describe_wait(out, "a C future", NULL);
    }
}

static void bound_drop(void *state) {
    bound_future *self = state;
    wk_bound_release(self->future);
    Py_XDECREF(self->local_set);
    wk_free(self, sizeof *self);
}

/* Takes `*future` and replaces it; on failure with an empty one. */
static int make_send(wk_future *future) {
    static const wk_host_type type = {
        .size = sizeof type, .name = "future", .release = release_future};
    static const wk_future_vtable vtables[] = {
        {sizeof(wk_future_vtable), WK_SEND, NULL, bound_poll, bound_drop, NULL, bound_describe},
        {sizeof(wk_future_vtable), WK_SEND, NULL, bound_poll, bound_drop, bound_cancel,
         bound_describe},
    };
    PyObject *local_set = PyObject_CallNoArgs(wkpy->package.open_local_set);
    wk_local_set *set = local_set ? wkpy->api.local_set(local_set) : NULL;
    bound_future *self = set ? wk_alloc(sizeof *self) : NULL;
    wk_future *moved = self ? wk_alloc(sizeof *moved) : NULL;
    if (moved == NULL) {
        wk_future_drop(future);
        wk_free(self, sizeof *self);
        Py_XDECREF(local_set);
        if (set != NULL) {
            PyErr_NoMemory();
        }
        return -1;
    }
    *moved = *future;
    *self = (bound_future){.local_set = local_set};
    *future = (wk_future){self, &vtables[moved->vtable->cancel != NULL]};
    wk_status status = wk_bound_new(set, &type, moved, &self->future);
    if (status != WK_OK) {
        wk_future_drop(future);
    }
    return wkpy_check_status(status);
}

static PyObject *conclude(wkpy_wait *wait, wk_value *outcome, bool failed) {
    wk_python_finish finish = (wk_python_finish)(uintptr_t)wait->number;
    PyObject *result = finish(wait->owner, outcome, failed);
    PyObject *raised = PyErr_GetRaisedException();
    wk_value_drop(outcome);
    PyErr_SetRaisedException(raised);
    return result;
}

static PyObject *conclude_ready(wkpy_wait *wait, wk_value *result) {
    return conclude(wait, result, false);
}

static PyObject *conclude_failed(wkpy_wait *wait, wk_value *error) {
    return conclude(wait, error, true);
}

static PyObject *new_wait(const wkpy_wait_kind *kind, wk_future future, wk_python_finish finish,
                          PyObject *owner) {
    static const wkpy_wait_kind plain = {.name = "awaitable"};
    if (future.vtable == NULL) {
        future = wk_fail(WK_E_INVALID);
    } else if (!wk_future_is_send(future) && make_send(&future) < 0) {
        return NULL;
    }
    /* The future may hold the handle of a guest, which has to stay open until it is awaited. */
    wk_handle *handle;
    PyObject *runtime = wkpy_running_runtime(&handle);
    PyErr_Clear();
    PyObject *wait = wkpy_wait_new(finish ? kind : &plain, future, owner, runtime);
    if (wait != NULL) {
        ((wkpy_wait *)wait)->number = (uintptr_t)finish;
    }
    Py_XDECREF(runtime);
    return wait;
}

static PyObject *awaitable_with(wk_future future, wk_python_finish finish, PyObject *owner) {
    static const wkpy_wait_kind kind = {
        .name = "awaitable", .ready = conclude_ready, .failed = conclude_failed};
    return new_wait(&kind, future, finish, owner);
}

static PyObject *awaitable_in_place(wk_future future, wk_python_finish finish, PyObject *owner) {
    static const wkpy_wait_kind kind = {.name = "awaitable",
                                        .runs_tasks = true,
                                        .ready = conclude_ready,
                                        .failed = conclude_failed};
    return new_wait(&kind, future, finish, owner);
}

static PyObject *awaitable(wk_future future) {
    return awaitable_with(future, NULL, NULL);
}

int wkpy_init_capsule(void) {
    wkpy->api = (wk_python_api){
        .size = sizeof wkpy->api,
        .running_handle = running_handle,
        .awaitable = awaitable,
        .awaitable_with = awaitable_with,
        .awaitable_in_place = awaitable_in_place,
        .future = wkpy_bridge,
        .start = wkpy_bridge_start,
        .object_type = &wkpy_object_type,
        .to_value = wkpy_to_value,
        .from_value = wkpy_from_value,
        .unwrap = unwrap,
        .take_error = wkpy_take_error,
        .raise_error = raise_error,
        .register_host_type = wkpy_register_host_type,
    };
    PyObject *capsule = PyCapsule_New(&wkpy->api, WK_PYTHON_CAPSULE, NULL);
    int result = PyModule_AddObjectRef(wkpy->module, "_C_API", capsule);
    Py_XDECREF(capsule);
    return result;
}
