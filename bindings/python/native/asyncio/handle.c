/* The handles keep their state in the slots of asyncio's classes, so all but `cancel` is inherited.
 * Python code can write those slots, so their contents are checked before each use. */
#include "handle.h"

#include "asyncio.h"
#include "cpython/context.h"
#include "free_list.h"

/* asyncio.Handle: a class's slots are sorted by name. wkpy_init_handle checks each offset. */
typedef struct handle_slots {
    PyObject_HEAD
    PyObject *args;
    PyObject *callback;
    PyObject *cancelled;
    PyObject *context;
    PyObject *loop;
    PyObject *repr;
    PyObject *source_traceback;
#if !WKPY_SINCE(12)
    PyObject *weak_references;
#endif
} handle_slots;

enum { FEW = 2 };

typedef struct handle {
    handle_slots base;
    PyObject *scheduled; /* this and `when` are asyncio.TimerHandle's slots */
    PyObject *when;
    PyObject *few_args[FEW]; /* in place of `args` while that is NULL, which saves a tuple */
    wk_job job;
    wkpy_link link; /* linked while the runtime has the job, and a reference */
    wk_timer *timer;
#if WKPY_SINCE(14)
    unsigned long runner;        /* the thread that is in a thread-safe handle's callback, or 0 */
    PyThread_type_lock finished; /* made by the first thread to wait, and held until that returns */
#endif
} handle;

static PyTypeObject *handle_type;
static PyTypeObject *timer_handle_type;
static PyTypeObject *threadsafe_type; /* before 3.14, the same as handle_type */
static wkpy_pool pool;                /* for all types, which have one layout */

static handle *new_handle(PyTypeObject *type, wkpy_loop *loop, PyObject *callback,
                          PyObject *context) {
    handle *self = wkpy_pool_take(&pool, type);
    if (self == NULL) {
        return NULL;
    }
    memset(&self->base.args, 0, sizeof *self - offsetof(handle_slots, args));
    self->base.callback = Py_NewRef(callback);
    self->base.cancelled = Py_NewRef(Py_False);
    self->base.loop = Py_NewRef(loop);
    self->base.repr = Py_NewRef(Py_None);
    if (wkpy_context_capture(&self->base.context, context) == 0) {
        self->base.source_traceback =
            loop->debug ? PyObject_CallNoArgs(wkpy_asyncio.extract_stack) : Py_NewRef(Py_None);
    }
    PyObject_GC_Track(self);
    if (self->base.source_traceback == NULL) {
        Py_CLEAR(self);
    }
    return self;
}

static PyObject *tuple_of(PyObject *const *items, Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple != NULL && i < count; i++) {
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(items[i]));
    }
    return tuple;
}

/* Takes `self` and gives it back, or passes NULL on. */
static handle *with_args(handle *self, PyObject *const *args, Py_ssize_t count) {
    if (self != NULL && count <= FEW) {
        for (Py_ssize_t i = 0; i < count; i++) {
            self->few_args[i] = Py_NewRef(args[i]);
        }
    } else if (self != NULL && (self->base.args = tuple_of(args, count)) == NULL) {
        Py_CLEAR(self);
    }
    return self;
}

/* Gives new references to the few arguments, as the handle may lose its own, and their count. */
static Py_ssize_t hold_few_args(handle *self, PyObject *args[FEW]) {
    args[0] = Py_XNewRef(self->few_args[0]);
    args[1] = Py_XNewRef(self->few_args[1]);
    return args[0] == NULL ? 0 : args[1] == NULL ? 1 : 2;
}

static void release_few_args(PyObject *args[FEW]) {
    Py_CLEAR(args[1]);
    Py_CLEAR(args[0]);
}

static PyObject *get_args(handle *self, void *Py_UNUSED(closure)) {
    if (self->base.args != NULL) {
        return Py_NewRef(self->base.args);
    }
    PyObject *few[FEW];
    PyObject *args = tuple_of(few, hold_few_args(self, few));
    release_few_args(few);
    return args;
}

/* asyncio's own cancel(), taken from the class, assigns None. */
static int set_args(handle *self, PyObject *value, void *Py_UNUSED(closure)) {
    Py_XSETREF(self->base.args, Py_XNewRef(value));
    release_few_args(self->few_args);
    return 0;
}

static int set_context(handle *self, PyObject *value, void *Py_UNUSED(closure)) {
    Py_XSETREF(self->base.context, Py_XNewRef(value));
    return 0;
}

static PyObject *get_context(handle *self, void *Py_UNUSED(closure)) {
    return Py_XNewRef(wkpy_context_fill(&self->base.context));
}

static PyObject *call(handle *self) {
    PyObject *callback = Py_XNewRef(self->base.callback);
    PyObject *result;
    if (callback == NULL) {
        return Py_NewRef(Py_None);
    }
    if (self->base.args == NULL) {
        PyObject *few[FEW];
        result = PyObject_Vectorcall(callback, few, (size_t)hold_few_args(self, few), NULL);
        release_few_args(few);
    } else {
        PyObject *args = Py_NewRef(self->base.args);
        result = PyObject_CallObject(callback, args);
        Py_DECREF(args);
    }
    Py_DECREF(callback);
    return result;
}

static int call_in_context(handle *self) {
    PyObject *context = Py_XNewRef(wkpy_context_fill(&self->base.context));
    int status = -1;
    if (context != NULL && !PyContext_CheckExact(context)) {
        status = wkpy_discard(wkpy_call("wakeful._loop", "run_in_context", "(O)", self));
    } else if (context != NULL && PyContext_Enter(context) == 0) {
        status = wkpy_discard(call(self));
        status |= PyContext_Exit(context);
    }
    Py_XDECREF(context);
    wkpy_context_trim(&self->base.context);
    return status;
}

#if WKPY_SINCE(14)

/* cancel() and cancelled() of a thread-safe handle wait for a callback that another thread is
 * running. asyncio gives each such handle a lock; here there is one only if a thread has to wait.
 */

static void begin_callback(handle *self) {
    if (Py_IS_TYPE(self, threadsafe_type)) {
        self->runner = PyThread_get_thread_ident();
    }
}

static void end_callback(handle *self) {
    self->runner = 0;
    if (self->finished != NULL) {
        PyThread_release_lock(self->finished);
    }
}

static int wait_for_callback(handle *self) {
    while (self->runner != 0 && self->runner != PyThread_get_thread_ident()) {
        if (self->finished == NULL) {
            if ((self->finished = PyThread_allocate_lock()) == NULL) {
                PyErr_NoMemory();
                return -1;
            }
            PyThread_acquire_lock(self->finished, NOWAIT_LOCK);
        }
        PyThreadState *thread = PyEval_SaveThread();
        if (PyThread_acquire_lock_timed(self->finished, -1, 1) == PY_LOCK_ACQUIRED) {
            PyThread_release_lock(self->finished); /* for the next that waits */
        }
        PyEval_RestoreThread(thread);
        if (PyErr_CheckSignals() < 0) {
            return -1;
        }
    }
    return 0;
}

static void free_lock(handle *self) {
    if (self->finished != NULL) {
        PyThread_free_lock(self->finished);
    }
}

#else

static void begin_callback(handle *Py_UNUSED(self)) {
}

static void end_callback(handle *Py_UNUSED(self)) {
}

static int wait_for_callback(handle *Py_UNUSED(self)) {
    return 0;
}

static void free_lock(handle *Py_UNUSED(self)) {
}

#endif

/* asyncio's thread-safe methods are the plain ones inside `with self._lock`. */
static PyObject *get_lock(handle *self, void *Py_UNUSED(closure)) {
    return wait_for_callback(self) < 0 ? NULL : wkpy_call("threading", "RLock", "()");
}

void wkpy_handle_run(PyObject *object) {
    handle *self = (handle *)object;
    if (self->base.cancelled != Py_False || !self->base.loop || !wkpy_is_loop(self->base.loop)) {
        return;
    }
    Py_INCREF(object); /* the callback may drop the last reference to its own handle */
    wkpy_loop *loop = (wkpy_loop *)Py_NewRef(self->base.loop);
    begin_callback(self);
    uint64_t begin = wkpy_callback_begin(loop, object);
    if (wkpy_vacate_task_slot(loop) < 0 || call_in_context(self) < 0) {
        wkpy_loop_report(loop, NULL, "handle", object);
    }
    end_callback(self);
    wkpy_callback_end(loop, object, begin);
    Py_DECREF(object);
    Py_DECREF(loop);
}

static void run_job(wk_job *job, wk_status status) {
    handle *self = wkpy_container_of(job, handle, job);
    wkpy_link_remove(&self->link);
    if (self->timer != NULL) {
        wk_unschedule(self->timer);
        self->timer = NULL;
        Py_XSETREF(self->scheduled, Py_NewRef(Py_False));
    }
    if (status == WK_OK) {
        wkpy_handle_run((PyObject *)self);
    }
    Py_DECREF(self);
}

static void run_untracked_job(wk_job *job, wk_status status) {
    PyObject_GC_Track(wkpy_container_of(job, handle, job));
    run_job(job, status);
}

/* If only the loop holds its newest handle, the collector sees that as part of the loop until it
 * runs. Another thread may queue thousands before the loop gets the GIL, and each collection of
 * young objects would go through them. */
static void untrack_newest(wkpy_loop *loop) {
    if (loop->handles.previous == &loop->handles) {
        return;
    }
    handle *newest = wkpy_container_of(loop->handles.previous, handle, link);
    if (Py_REFCNT(newest) == 1 && newest->job.run == run_job && newest->timer == NULL) {
        PyObject_GC_UnTrack(newest);
        newest->job.run = run_untracked_job;
    }
}

/* The job cannot run before this: that takes the GIL, which we have held since it was queued. */
static PyObject *finish_queueing(wkpy_loop *loop, handle *self, wk_status status) {
    if (status != WK_OK) {
        Py_DECREF(self);
        return wkpy_loop_check_open(loop) < 0 ? NULL : wkpy_raise_status(status);
    }
    wkpy_link_add(&loop->handles, &self->link);
    return Py_NewRef(self);
}

static inline PyObject *call_soon(PyTypeObject *type, wkpy_loop *loop, PyObject *callback,
                                  PyObject *const *args, Py_ssize_t count, PyObject *context) {
    handle *self = with_args(new_handle(type, loop, callback, context), args, count);
    if (self == NULL) {
        return NULL;
    }
    self->job.run = run_job;
    return finish_queueing(loop, self,
                           loop->runtime ? wk_schedule(loop->handle, &self->job) : WK_E_CLOSED);
}

PyObject *wkpy_call_soon(wkpy_loop *loop, PyObject *callback, PyObject *const *args,
                         Py_ssize_t count, PyObject *context) {
    return call_soon(handle_type, loop, callback, args, count, context);
}

PyObject *wkpy_call_soon_threadsafe(wkpy_loop *loop, PyObject *callback, PyObject *const *args,
                                    Py_ssize_t count, PyObject *context) {
    untrack_newest(loop);
    return call_soon(threadsafe_type, loop, callback, args, count, context);
}

PyObject *wkpy_call_at(wkpy_loop *loop, uint64_t deadline, PyObject *when, PyObject *callback,
                       PyObject *const *args, Py_ssize_t count, PyObject *context) {
    handle *self = with_args(new_handle(timer_handle_type, loop, callback, context), args, count);
    if (self == NULL) {
        return NULL;
    }
    self->when = Py_NewRef(when);
    self->scheduled = Py_NewRef(Py_True);
    self->job.run = run_job;
    return finish_queueing(loop, self,
                           loop->runtime
                               ? wk_schedule_at(loop->handle, &self->job, deadline, &self->timer)
                               : WK_E_CLOSED);
}

PyObject *wkpy_handle_new(wkpy_loop *loop, PyObject *callback, PyObject *args, PyObject *context) {
    return (PyObject *)with_args(new_handle(handle_type, loop, callback, context),
                                 PySequence_Fast_ITEMS(args), PyTuple_GET_SIZE(args));
}

int wkpy_handle_cancel(PyObject *object) {
    handle *self = (handle *)object;
    if (self->base.cancelled == Py_True) {
        return 0;
    }
    Py_XSETREF(self->base.cancelled, Py_NewRef(Py_True));
    if (self->timer != NULL) {
        bool is_ours_again = wk_unschedule(self->timer);
        self->timer = NULL;
        if (is_ours_again) {
            wkpy_link_remove(&self->link);
            Py_DECREF(self); /* the caller has another reference */
        }
        Py_XSETREF(self->scheduled, Py_NewRef(Py_False));
    }
    PyObject *loop = self->base.loop;
    if (loop != NULL && wkpy_is_loop(loop) && ((wkpy_loop *)loop)->debug) {
        PyObject *repr = PyObject_Repr(object); /* while it can still name the callback */
        if (repr == NULL) {
            return -1;
        }
        Py_XSETREF(self->base.repr, repr);
    }
    Py_XSETREF(self->base.callback, Py_NewRef(Py_None));
    Py_XSETREF(self->base.args, Py_NewRef(Py_None));
    release_few_args(self->few_args);
    return 0;
}

static PyObject *handle_cancel(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return wait_for_callback((handle *)self) < 0 || wkpy_handle_cancel(self) < 0
               ? NULL
               : Py_NewRef(Py_None);
}

static int handle_traverse(handle *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->base.args);
    Py_VISIT(self->base.callback);
    Py_VISIT(self->base.context);
    Py_VISIT(self->base.loop);
    Py_VISIT(self->base.source_traceback);
    Py_VISIT(self->when);
    Py_VISIT(self->few_args[0]);
    Py_VISIT(self->few_args[1]);
    return 0;
}

int wkpy_handles_traverse(wkpy_loop *loop, visitproc visit, void *arg) {
    int status = 0;
    for (wkpy_link *link = loop->handles.next; status == 0 && link != &loop->handles;
         link = link->next) {
        handle *self = wkpy_container_of(link, handle, link);
        /* A weak reference may have given an untracked handle another owner since. */
        bool is_part_of_loop = self->job.run == run_untracked_job && Py_REFCNT(self) == 1;
        status = is_part_of_loop ? handle_traverse(self, visit, arg) : visit((PyObject *)self, arg);
    }
    return status;
}

static int handle_clear(handle *self) {
    Py_CLEAR(self->base.args);
    Py_CLEAR(self->base.callback);
    Py_CLEAR(self->base.cancelled);
    Py_CLEAR(self->base.context);
    Py_CLEAR(self->base.loop);
    Py_CLEAR(self->base.repr);
    Py_CLEAR(self->base.source_traceback);
    Py_CLEAR(self->scheduled);
    Py_CLEAR(self->when);
    release_few_args(self->few_args);
    return 0;
}

static inline void destroy(void *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_ClearWeakRefs((PyObject *)self);
    handle_clear(self);
    free_lock(self);
    wkpy_pool_give(&pool, self);
    Py_DECREF(type);
}

static void handle_dealloc(handle *self) {
    PyObject_GC_UnTrack(self);
    wkpy_pool_destroy(&pool, self, destroy);
}

static int check_slots(PyTypeObject *base) {
    static const struct {
        const char *name;
        Py_ssize_t offset;
    } expected[] = {
        {"_args", offsetof(handle_slots, args)},
        {"_callback", offsetof(handle_slots, callback)},
        {"_cancelled", offsetof(handle_slots, cancelled)},
        {"_context", offsetof(handle_slots, context)},
        {"_loop", offsetof(handle_slots, loop)},
        {"_repr", offsetof(handle_slots, repr)},
        {"_source_traceback", offsetof(handle_slots, source_traceback)},
        {"_scheduled", offsetof(handle, scheduled)},
        {"_when", offsetof(handle, when)},
    };
    bool is_known = base->tp_basicsize == offsetof(handle, few_args);
    for (size_t i = 0; is_known && i < sizeof expected / sizeof *expected; i++) {
        PyObject *slot = PyObject_GetAttrString((PyObject *)base, expected[i].name);
        is_known = slot != NULL && Py_IS_TYPE(slot, &PyMemberDescr_Type) &&
                   ((PyMemberDescrObject *)slot)->d_member->offset == expected[i].offset;
        Py_XDECREF(slot);
    }
    if (!is_known) {
        PyErr_SetString(PyExc_ImportError, "wakeful does not know this Python's asyncio.Handle");
    }
    return is_known ? 0 : -1;
}

int wkpy_init_handle(PyObject *module) {
    static PyMethodDef methods[] = {
        {"cancel", handle_cancel, METH_NOARGS,
         "cancel($self, /)\n--\n\nKeep the callback from running, unless it has run."},
        {0},
    };
    static PyGetSetDef properties[] = {
        {"_args", (getter)get_args, (setter)set_args, NULL, NULL},
        {"_context", (getter)get_context, (setter)set_context, NULL, NULL},
        {WKPY_SINCE(14) ? "_lock" : NULL, (getter)get_lock, NULL, NULL, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_doc, "A callback that a Wakeful loop has queued."},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {Py_tp_traverse, handle_traverse},
        {Py_tp_clear, handle_clear},
        {Py_tp_dealloc, handle_dealloc},
        {0},
    };
    PyType_Spec spec = {
        .name = "wakeful._native.Handle",
        .basicsize = sizeof(handle),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .slots = slots,
    };
    handle_type = wkpy_add_subclass(module, &spec, "asyncio.events", "Handle");
    spec.name = "wakeful._native.TimerHandle";
    timer_handle_type =
        handle_type ? wkpy_add_subclass(module, &spec, "asyncio.events", "TimerHandle") : NULL;
    if (timer_handle_type == NULL || check_slots(timer_handle_type->tp_base) < 0) {
        return -1;
    }
    /* Its base has one more slot, `_lock`, which lies where `scheduled` does and stays empty. */
    spec.name = "wakeful._native._ThreadSafeHandle";
    threadsafe_type = WKPY_SINCE(14)
                          ? wkpy_add_subclass(module, &spec, "asyncio.events", "_ThreadSafeHandle")
                          : handle_type;
    return threadsafe_type == NULL ? -1 : 0;
}
