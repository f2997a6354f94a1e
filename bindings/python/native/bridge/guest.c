/* The hidden runtime that serves a loop which is not ours. wakeful._guest has that loop tick it.
 *
 * Its users share one lease. The end of the lease spawns a task that does nothing, only to cause a
 * tick, after which the guest is closed if it is still unused. */
#include "guest.h"

typedef struct guest {
    PyObject_HEAD
    wk_runtime *runtime; /* NULL once closed */
    wk_handle *handle;
    PyObject *lease; /* borrowed; NULL while there is no user */
} guest;

/* A lease is a capsule that owns a reference to its guest. */
static void end_lease(PyObject *lease) {
    guest *owner = PyCapsule_GetPointer(lease, NULL);
    {
        WKPY_LOCK(owner);
        if (owner->lease == lease) { /* without a GIL, the next may have begun */
            owner->lease = NULL;
        }
    }
    (void)wk_spawn(owner->handle, wk_ready(wk_nil()), NULL);
    Py_DECREF(owner);
}

static PyObject *guest_new(PyTypeObject *type, PyObject *Py_UNUSED(args),
                           PyObject *Py_UNUSED(keywords)) {
    wk_runtime_config config = {.size = sizeof config,
                                .order = WK_ORDER_TURN,
                                .task_hooks = &wkpy_task_hooks,
                                .park_hooks = &wkpy_park_hooks};
    guest *self = (guest *)type->tp_alloc(type, 0);
    if (self == NULL) {
        return NULL;
    }
    wk_status status = wk_runtime_new(&config, &self->runtime);
    if (status != WK_OK) {
        Py_DECREF(self);
        return wkpy_raise_status(status);
    }
    self->handle = wk_handle_retain(wk_runtime_handle(self->runtime));
    return (PyObject *)self;
}

static PyObject *guest_close(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    wk_runtime *runtime = ((guest *)self)->runtime;
    ((guest *)self)->runtime = NULL;
    return wkpy_close_runtime(runtime);
}

static void guest_dealloc(PyObject *self) {
    wk_runtime_free(((guest *)self)->runtime);
    wk_handle_release(((guest *)self)->handle);
    wkpy_free(self);
}

static PyObject *guest_fileno(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    guest *self = (guest *)object;
    return PyLong_FromLong(self->runtime ? wk_runtime_fd(self->runtime) : -1);
}

static PyObject *guest_tick(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    guest *self = (guest *)object;
    wk_tick_report report = {.size = sizeof report};
    wk_status status =
        self->runtime ? wk_runtime_tick(self->runtime, WK_FOREVER, &report) : WK_E_CLOSED;
    return status == WK_OK ? wkpy_seconds_or_none(report.timeout) : wkpy_raise_status(status);
}

static PyObject *guest_is_used(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    WKPY_LOCK(object);
    guest *self = (guest *)object;
    wk_metrics metrics = {.size = sizeof metrics};
    return PyBool_FromLong(
        self->lease != NULL ||
        (wk_handle_metrics(self->handle, &metrics) == WK_OK &&
         metrics.live_tasks + metrics.local_queue_depth + metrics.io_sources > 0));
}

static PyMethodDef guest_methods[] = {
    {"fileno", guest_fileno, METH_NOARGS, NULL},
    {"tick", guest_tick, METH_NOARGS,
     "Runs what is ready; returns the time until more is, or None."},
    {"is_used", guest_is_used, METH_NOARGS, NULL},
    {"close", guest_close, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot guest_slots[] = {
    {Py_tp_new, guest_new},
    {Py_tp_dealloc, guest_dealloc},
    {Py_tp_methods, guest_methods},
    {0},
};

static PyObject *lease_of(guest *owner) {
    WKPY_LOCK(owner);
    if (owner->lease != NULL && wkpy_try_incref(owner->lease)) {
        return owner->lease;
    }
    owner->lease = PyCapsule_New(owner, NULL, end_lease);
    wkpy_disown(owner->lease);
    if (owner->lease != NULL) {
        Py_INCREF(owner);
    }
    return owner->lease;
}

static PyObject *guest_runtime(PyObject *loop, wk_handle **handle) {
    guest *found = (guest *)PyObject_CallOneArg(wkpy->package.guest_of, loop);
    if (found == NULL) {
        return NULL;
    }
    *handle = found->handle;
    PyObject *held = lease_of(found);
    Py_DECREF(found);
    return held;
}

PyObject *wkpy_running_runtime(wk_handle **handle) {
    PyObject *loop = wkpy_running_loop();
    if (loop == NULL) {
        return NULL;
    }
    if (wkpy_is_loop(loop)) {
        *handle = ((wkpy_loop *)loop)->handle;
        return loop;
    }
    PyObject *held = guest_runtime(loop, handle);
    Py_DECREF(loop);
    return held;
}

int wkpy_to_handle(PyObject *runtime, void *handle) {
    wk_handle **out = handle;
    *out = Py_IS_TYPE(runtime, wkpy->types.guest) ? ((guest *)runtime)->handle
           : wkpy_is_loop(runtime)                ? ((wkpy_loop *)runtime)->handle
                                                  : NULL;
    if (*out == NULL) {
        PyErr_SetString(PyExc_TypeError, "expected a Wakeful loop or a guest");
    }
    return *out != NULL;
}

int wkpy_init_guest(void) {
    wkpy->types.guest = wkpy_new_type("wakeful._native.Guest", sizeof(guest), 0, guest_slots, NULL);
    return wkpy_export(wkpy->types.guest);
}
