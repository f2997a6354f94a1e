/* The native halves of LocalSet and Local: a wk_local_set and a wk_bound.
 *
 * A Python task of a set is an ordinary task of its loop. The set holds a future that follows it,
 * and so cancels it and waits for it as it does for a task of C or Lua. */
#include "local.h"
#include "asyncio/future.h"
#include "block.h"
#include "bridge/awaitable.h"
#include "bridge/guest.h"
#include "bridge/value.h"
#include "call.h"
#include "cpython/gil.h"

typedef struct local_set {
    PyObject_HEAD
    wk_local_set *inner;  /* NULL until it is attached; then it lasts as long as the object */
    wk_local_set *closer; /* whose one task closes `inner`, which none of its own may do */
    wk_join *sentinel;    /* a task of the runtime, which learns of its end by being dropped */
    PyObject *runtime;    /* NULL unless `inner` is still ours to free */
} local_set;

typedef struct local {
    PyObject_HEAD
    wk_bound *inner;
} local;

static PyObject *raise_status(const char *subject, wk_status status) {
    switch (status) {
    case WK_E_CLOSED:
        return PyErr_Format(wkpy->errors.closed, "the LocalSet is closed");
    case WK_E_WRONG_THREAD:
        return PyErr_Format(wkpy->errors.wrong_thread, "this %s", subject);
    default:
        return wkpy_raise_status(status);
    }
}

static PyObject *set_result(wk_status status) {
    return status == WK_OK
               ? Py_NewRef(Py_None)
               : raise_status("LocalSet belongs to another thread; send work there with Local.call",
                              status);
}

wk_local_set *wkpy_local_set(PyObject *object) {
    WKPY_LOCK(object);
    local_set *self = (local_set *)object;
    if (!PyObject_TypeCheck(object, wkpy->types.local_set)) {
        PyErr_Format(PyExc_TypeError, "expected a wakeful.LocalSet, not %s",
                     Py_TYPE(object)->tp_name);
    } else if (self->inner == NULL) {
        PyErr_SetString(PyExc_RuntimeError, "the LocalSet is not open yet; use `async with`");
    } else if (self->runtime == NULL) {
        set_result(WK_E_CLOSED);
    } else {
        return self->inner;
    }
    return NULL;
}

static wk_status attach_new(wk_handle *handle, wk_local_set **out) {
    wk_local_set *set;
    wk_status status = wk_local_set_new(NULL, &set);
    if (status == WK_OK && (status = wk_local_set_attach(set, handle)) != WK_OK) {
        wk_local_set_free(set);
    }
    *out = status == WK_OK ? set : NULL;
    return status;
}

typedef struct resolver {
    wk_future future;
    PyObject *done;
} resolver;

static wk_poll resolver_poll(void *state, wk_context *cx, wk_value *out) {
    resolver *self = state;
    if (wk_future_poll(self->future, cx, out) == WK_PENDING) {
        return WK_PENDING;
    }
    wk_value_drop(out);
    if (wkpy_future_resolve(self->done, Py_None) < 0) {
        PyErr_WriteUnraisable(self->done);
    }
    return WK_READY;
}

static void resolver_drop(void *state) {
    resolver *self = state;
    wk_future_drop(&self->future);
    wkpy_object_type.release(self->done);
}

wk_status wkpy_spawn_resolver(wk_local_set *set, wk_future future, PyObject *done) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .poll = resolver_poll, .drop = resolver_drop};
    static const wk_spawn_options options = {
        .size = sizeof options, .flags = WK_SPAWN_DAEMON, .inline_size = sizeof(resolver)};
    resolver state = {future, Py_NewRef(done)};
    return wk_local_set_spawn(set, (wk_future){&state, &vtable}, &options, NULL);
}

static wk_poll sentinel_poll(void *Py_UNUSED(state), wk_context *Py_UNUSED(cx),
                             wk_value *Py_UNUSED(out)) {
    return WK_PENDING;
}

/* A set that outlived its loop would keep its objects, and its callers waiting, for ever. */
static void sentinel_drop(void *weak_set) {
    PyObject *raised = PyErr_GetRaisedException();
    PyObject *set = PyObject_CallNoArgs(weak_set);
    if (set == NULL ||
        (set != Py_None && wkpy_discard(PyObject_CallMethod(set, "_abandon", NULL)) < 0)) {
        PyErr_WriteUnraisable(set);
    }
    Py_XDECREF(set);
    Py_DECREF(weak_set);
    PyErr_SetRaisedException(raised);
}

static wk_status spawn_sentinel(local_set *self, wk_handle *handle) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .poll = sentinel_poll, .drop = sentinel_drop};
    static const wk_spawn_options options = {.size = sizeof options,
                                             .flags = WK_SPAWN_IDLE | WK_SPAWN_DAEMON};
    PyObject *weak_set = PyWeakref_NewRef((PyObject *)self, NULL);
    PyErr_Clear();
    return weak_set
               ? wk_spawn_with(handle, (wk_future){weak_set, &vtable}, &options, &self->sentinel)
               : WK_E_NO_MEMORY;
}

static int set_clear(PyObject *object) {
    WKPY_LOCK(object);
    local_set *self = (local_set *)object;
    PyObject *runtime = self->runtime;
    if (runtime == NULL) {
        return 0;
    }
    self->runtime = NULL;
    WKPY_UNLOCKED;
    wk_local_set_free(self->closer);
    wk_local_set_free(self->inner);
    if (self->sentinel != NULL) {
        wk_task_abort(wk_join_task(self->sentinel));
        wk_join_detach(self->sentinel);
    }
    Py_DECREF(runtime);
    return 0;
}

static PyObject *set_attach(PyObject *object, PyObject *Py_UNUSED(ignored)) {
    WKPY_LOCK(object);
    local_set *self = (local_set *)object;
    wk_handle *handle;
    PyObject *runtime = wkpy_running_runtime(&handle);
    if (runtime == NULL) {
        return NULL;
    }
    if (self->inner != NULL) {
        Py_DECREF(runtime);
        return PyErr_Format(PyExc_RuntimeError, "a LocalSet can be opened only once");
    }
    wk_status status = attach_new(handle, &self->inner);
    if (status != WK_OK) {
        Py_DECREF(runtime);
        return wkpy_raise_status(status);
    }
    wk_local_set_retain(self->inner);
    self->runtime = runtime;
    if ((status = spawn_sentinel(self, handle)) != WK_OK) {
        set_clear(object);
    }
    return set_result(status);
}

static PyObject *set_check(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    wk_local_set *set = wkpy_local_set(self);
    return set ? set_result(wk_local_set_check(set)) : NULL;
}

static PyObject *set_follow(PyObject *self, PyObject *task) {
    wk_local_set *set = wkpy_local_set(self);
    return set ? set_result(wk_local_set_spawn(set, wkpy_bridge_follow(task), NULL, NULL)) : NULL;
}

static PyObject *set_close(PyObject *object, PyObject *args) {
    WKPY_LOCK(object);
    local_set *self = (local_set *)object;
    PyObject *done, *seconds;
    uint64_t grace = 0;
    if (!PyArg_ParseTuple(args, "OO", &done, &seconds) ||
        (seconds != Py_None && wkpy_duration(seconds, &grace) < 0) ||
        wkpy_local_set(object) == NULL) {
        return NULL;
    }
    wk_handle *handle = wk_local_set_handle(self->inner);
    wk_status status = self->closer ? WK_E_CLOSED : wk_local_set_check(self->inner);
    if (status == WK_OK && (status = attach_new(handle, &self->closer)) == WK_OK) {
        wk_future limit = seconds == Py_None ? (wk_future){0} : wk_sleep(handle, grace);
        status = wkpy_spawn_resolver(self->closer, wk_local_set_close(self->inner, limit), done);
    }
    return set_result(status);
}

static PyObject *set_free(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    set_clear(self);
    Py_RETURN_NONE;
}

static int set_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((local_set *)self)->runtime);
    return 0;
}

static void set_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    set_clear(self);
    wk_local_set_release(((local_set *)self)->inner);
    wkpy_free(self);
}

static PyMethodDef set_methods[] = {
    {"_attach", set_attach, METH_NOARGS,
     "_attach($self, /)\n--\n\nMakes the set, on this thread and the running loop's runtime."},
    {"_check", set_check, METH_NOARGS,
     "_check($self, /)\n--\n\nRaises unless the set is open and this is its thread."},
    {"_follow", set_follow, METH_O,
     "_follow($self, task, /)\n--\n\nMakes a task of the running loop a member."},
    {"_close", set_close, METH_VARARGS,
     "_close($self, done, grace, /)\n--\n\nStarts to close, and resolves `done` at the end."},
    {"_free", set_free, METH_NOARGS,
     "_free($self, /)\n--\n\nDrops the tasks and releases the objects, with no wait."},
    {0},
};

static PyType_Slot local_set_slots[] = {
    {Py_tp_new, PyType_GenericNew}, {Py_tp_dealloc, set_dealloc}, {Py_tp_traverse, set_traverse},
    {Py_tp_clear, set_clear},       {Py_tp_methods, set_methods}, {0},
};

/* What is bound is a slot: a Python object that holds the user's, and has a `release` method. */
static void release_slot(void *slot) {
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        return;
    }
    PyObject *raised = PyErr_GetRaisedException();
    if (wkpy_discard(PyObject_CallMethod(slot, "release", NULL)) < 0) {
        PyErr_WriteUnraisable(slot);
    }
    Py_DECREF(slot);
    PyErr_SetRaisedException(raised);
    wkpy_gil_release(&gil);
}

static PyObject *local_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    static const wk_host_type slot_type = {
        .size = sizeof(wk_host_type), .name = "Python object", .release = release_slot};
    PyObject *owner, *slot;
    wk_local_set *set;
    if (!PyArg_ParseTuple(args, "OO;a Local is made by LocalSet.bind or LocalPool.bind", &owner,
                          &slot) ||
        (set = wkpy_local_set(owner)) == NULL) {
        return NULL;
    }
    local *self = (local *)type->tp_alloc(type, 0);
    wkpy_disown(self);
    wk_status status = self ? wk_bound_new(set, &slot_type, Py_NewRef(slot), &self->inner) : WK_OK;
    if (status != WK_OK) {
        Py_DECREF(self);
        return set_result(status);
    }
    return (PyObject *)self;
}

static void local_dealloc(PyObject *self) {
    wk_bound_release(((local *)self)->inner);
    wkpy_free(self);
}

static PyObject *local_slot(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    void *slot;
    wk_status status = wk_bound_get(((local *)self)->inner, &slot);
    return status == WK_OK
               ? Py_NewRef(slot)
               : raise_status("object belongs to another thread; use `await local.call(function)`",
                              status);
}

static int make_call(PyObject *self, PyObject *function, wk_future *out) {
    wk_factory factory;
    if (wkpy_call_factory(function, &factory) < 0) {
        return -1;
    }
    PyObject *call = Py_NewRef(factory.data);
    *out = wkpy_withdrawable(wk_bound_call(((local *)self)->inner, factory), call);
    return 0;
}

static int start_call(wkpy_wait *wait, wk_handle *Py_UNUSED(handle)) {
    return make_call(wait->owner, wait->argument, &wait->future);
}

static PyObject *call_failed(wkpy_wait *wait, wk_value *error) {
    bool is_ours = wk_error_cause(error)->kind == WK_NIL;
    if (is_ours && wk_error_status(error) == WK_E_CLOSED) {
        wk_value_drop(error);
        return set_result(WK_E_CLOSED);
    }
    return wkpy_call_failed(wait, error);
}

static const wkpy_wait_kind calling = {
    .name = "Local.call", .is_lazy = true, .start = start_call, .failed = call_failed};

static PyObject *local_call(PyObject *self, PyObject *function) {
    return wkpy_wait_new(&calling, (wk_future){0}, self, function);
}

static bool is_at_home(PyObject *self) {
    return wk_local_set_check(wk_bound_local_set(((local *)self)->inner)) == WK_OK;
}

static PyObject *local_is_at_home(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return PyBool_FromLong(is_at_home(self));
}

static PyObject *local_call_blocking(PyObject *self, PyObject *args) {
    PyObject *function, *timeout;
    uint64_t limit;
    wk_future future;
    if (!PyArg_ParseTuple(args, "OO", &function, &timeout) ||
        wkpy_check_may_block(&calling, timeout, &limit) < 0) {
        return NULL;
    }
    if (is_at_home(self)) {
        return PyErr_Format(wkpy->errors.wrong_thread,
                            "Local.call_blocking() on the object's own thread would wait for "
                            "itself; use get()");
    }
    return make_call(self, function, &future) < 0 ? NULL : wkpy_block_on(&calling, future, timeout);
}

static wk_mutex *mutex_of(PyObject *self) {
    return wk_bound_mutex(((local *)self)->inner);
}

static PyObject *local_lock(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    static const wkpy_wait_kind locking = {.name = "Local.lock", .is_standalone = true};
    return wkpy_wait_new(&locking, wk_mutex_lock(mutex_of(self)), self, NULL);
}

static PyObject *local_locked(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return PyBool_FromLong(wk_mutex_is_locked(mutex_of(self)));
}

static PyMethodDef local_methods[] = {
    {"_slot", local_slot, METH_NOARGS, "_slot($self, /)\n--\n\nThe slot, on its own thread."},
    {"_is_at_home", local_is_at_home, METH_NOARGS,
     "_is_at_home($self, /)\n--\n\nWhether the set is open and this is its thread."},
    {"_call", local_call, METH_O,
     "_call($self, function, /)\n--\n\nAwaits `function(slot)` on the slot's thread."},
    {"_call_blocking", local_call_blocking, METH_VARARGS,
     "_call_blocking($self, function, timeout, /)\n--\n\n`_call` for a thread with no loop."},
    {"_lock", local_lock, METH_NOARGS, "_lock($self, /)\n--\n\nAwaits the mutex's guard."},
    {"locked", local_locked, METH_NOARGS, "locked($self, /)\n--\n\nWhether `lock()` is held."},
    {0},
};

static PyType_Slot local_slots[] = {
    {Py_tp_new, local_new},
    {Py_tp_dealloc, local_dealloc},
    {Py_tp_methods, local_methods},
    {0},
};

int wkpy_init_local(void) {
    wkpy->api.local_set = wkpy_local_set;
    wkpy->types.local_set = wkpy_new_type("wakeful._native.LocalSetBase", sizeof(local_set),
                                          Py_TPFLAGS_BASETYPE, local_set_slots, NULL);
    return wkpy_export(wkpy->types.local_set) < 0
               ? -1
               : wkpy_export(wkpy_new_type("wakeful._native.LocalBase", sizeof(local),
                                           Py_TPFLAGS_BASETYPE, local_slots, NULL));
}
