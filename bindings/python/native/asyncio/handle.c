/* The handles keep their state in the slots of asyncio's classes, so all but `cancel` is inherited.
 * Python code can write those slots, so their contents are checked before each use. */
#include "handle.h"

#include "cpython/asyncio.h"
#include "cpython/context.h"

enum { FEW = 2 };

typedef struct handle {
    wkpy_handle_slots base;
    PyObject *few_args[FEW]; /* in place of `args` while that is NULL, which saves a tuple */
    wk_job job;
    wkpy_link link; /* linked while the runtime has the job, and a reference */
    wk_timer *timer;
    unsigned long runner;        /* the thread that is in a thread-safe handle's callback, or 0 */
    PyThread_type_lock finished; /* made by the first thread to wait, and held until that returns */
#ifdef Py_GIL_DISABLED
    PyObject *home; /* the loop whose lock guards it: Python code can replace the one in `base` */
#endif
} handle;

static handle *new_handle(PyTypeObject *type, wkpy_loop *loop, PyObject *callback,
                          PyObject *context) {
    handle *self = wkpy_reuse(WKPY_HANDLES, type);
    if (self == NULL) {
        return NULL;
    }
    if (wkpy_thread_cache != &loop->cache) {
        wkpy_disown(self); /* the loop will let go of it, maybe while this thread sleeps */
    }
    memset(&self->base.args, 0, sizeof *self - offsetof(wkpy_handle_slots, args));
    self->base.callback = Py_NewRef(callback);
    self->base.cancelled = Py_NewRef(Py_False);
    self->base.loop = Py_NewRef(loop);
#ifdef Py_GIL_DISABLED
    self->home = Py_NewRef(loop);
#endif
    self->base.repr = Py_NewRef(Py_None);
    if (wkpy_context_capture(&self->base.context, context) == 0) {
        self->base.source_traceback =
            loop->debug ? PyObject_CallNoArgs(wkpy->asyncio.extract_stack) : Py_NewRef(Py_None);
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

/* Takes `self` and returns it, or passes NULL on. */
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

/* Returns new references to the few arguments, as the handle may lose its own, and their count. */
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
        size_t count = (size_t)hold_few_args(self, few);
        WKPY_UNLOCKED;
        result = PyObject_Vectorcall(callback, few, count, NULL);
        release_few_args(few);
    } else {
        PyObject *args = Py_NewRef(self->base.args);
        WKPY_UNLOCKED;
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
        WKPY_UNLOCKED;
        status = wkpy_discard(PyObject_CallOneArg(wkpy->package.run_in_context, (PyObject *)self));
    } else if (context != NULL && PyContext_Enter(context) == 0) {
        status = wkpy_discard(call(self));
        status |= PyContext_Exit(context);
    }
    Py_XDECREF(context);
    wkpy_context_trim(&self->base.context);
    return status;
}

/* From 3.14, cancel() and cancelled() of a thread-safe handle wait for a callback that another
 * thread is running. asyncio has a lock for each; here there is one only if a thread must wait. */

static void begin_callback(handle *self) {
    if (WKPY_SINCE(14) && Py_IS_TYPE(self, wkpy->types.threadsafe_handle)) {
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
    if (wkpy_vacate_task_slot((PyObject *)loop, &loop->has_task_slot) < 0 ||
        call_in_context(self) < 0) {
        wkpy_loop_report(loop, NULL, "handle", object);
    }
    end_callback(self);
    wkpy_callback_end(loop, object, begin);
    Py_DECREF(object);
    Py_DECREF(loop);
}

static void run_job(wk_job *job, wk_status status) {
    handle *self = wkpy_container_of(job, handle, job);
    WKPY_LOCK(self->home);
    wkpy_link_remove(&self->link);
    if (self->timer != NULL) {
        wk_unschedule(self->timer);
        self->timer = NULL;
        Py_XSETREF(self->base.scheduled, Py_NewRef(Py_False));
    }
    if (status == WK_OK) {
        wkpy_handle_run((PyObject *)self);
    }
    Py_DECREF(self);
}

/* The job cannot run before this: that takes the lock, which we have held since it was queued. */
static PyObject *finish_queueing(wkpy_loop *loop, handle *self, wk_status status) {
    if (status != WK_OK) {
        Py_DECREF(self);
        return wkpy_loop_check_open(loop) < 0 ? NULL : wkpy_raise_status(status);
    }
    wkpy_link_add(&loop->handles, &self->link);
    return Py_NewRef(self);
}

PyObject *wkpy_call_soon(PyTypeObject *type, wkpy_loop *loop, PyObject *callback,
                         PyObject *const *args, Py_ssize_t count, PyObject *context) {
    handle *self = with_args(new_handle(type, loop, callback, context), args, count);
    if (self == NULL) {
        return NULL;
    }
    self->job.run = run_job;
    return finish_queueing(loop, self,
                           loop->runtime ? wk_schedule(loop->handle, &self->job) : WK_E_CLOSED);
}

PyObject *wkpy_call_at(wkpy_loop *loop, uint64_t deadline, PyObject *when, PyObject *callback,
                       PyObject *const *args, Py_ssize_t count, PyObject *context) {
    handle *self =
        with_args(new_handle(wkpy->types.timer_handle, loop, callback, context), args, count);
    if (self == NULL) {
        return NULL;
    }
    self->base.when = Py_NewRef(when);
    self->base.scheduled = Py_NewRef(Py_True);
    self->job.run = run_job;
    return finish_queueing(loop, self,
                           loop->runtime
                               ? wk_schedule_at(loop->handle, &self->job, deadline, &self->timer)
                               : WK_E_CLOSED);
}

PyObject *wkpy_handle_new(wkpy_loop *loop, PyObject *callback, PyObject *args, PyObject *context) {
    return (PyObject *)with_args(new_handle(wkpy->types.handle, loop, callback, context),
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
        Py_XSETREF(self->base.scheduled, Py_NewRef(Py_False));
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
    WKPY_LOCK(((handle *)self)->home);
    return wait_for_callback((handle *)self) < 0 || wkpy_handle_cancel(self) < 0
               ? NULL
               : Py_NewRef(Py_None);
}

#ifdef Py_GIL_DISABLED
/* asyncio's own methods read and write the slots as attributes. */
static PyObject *handle_getattr(handle *self, PyObject *name) {
    WKPY_LOCK(self->home);
    return PyObject_GenericGetAttr((PyObject *)self, name);
}

static int handle_setattr(handle *self, PyObject *name, PyObject *value) {
    WKPY_LOCK(self->home);
    return PyObject_GenericSetAttr((PyObject *)self, name, value);
}
#endif

static int handle_traverse(handle *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->base.args);
    Py_VISIT(self->base.callback);
    Py_VISIT(self->base.context);
    Py_VISIT(self->base.loop);
    Py_VISIT(self->base.source_traceback);
    Py_VISIT(self->base.when);
    Py_VISIT(self->few_args[0]);
    Py_VISIT(self->few_args[1]);
#ifdef Py_GIL_DISABLED
    Py_VISIT(self->home);
#endif
    return 0;
}

int wkpy_handles_traverse(wkpy_loop *loop, visitproc visit, void *arg) {
    for (wkpy_link *link = loop->handles.next; link != &loop->handles; link = link->next) {
        Py_VISIT(wkpy_container_of(link, handle, link));
    }
    return 0;
}

static int handle_clear(handle *self) {
    Py_CLEAR(self->base.args);
    Py_CLEAR(self->base.callback);
    Py_CLEAR(self->base.cancelled);
    Py_CLEAR(self->base.context);
    Py_CLEAR(self->base.loop);
    Py_CLEAR(self->base.repr);
    Py_CLEAR(self->base.source_traceback);
    Py_CLEAR(self->base.scheduled);
    Py_CLEAR(self->base.when);
    release_few_args(self->few_args);
    return 0;
}

static inline void destroy(void *object) {
    handle *self = object;
    PyObject_ClearWeakRefs(object);
    handle_clear(self);
    if (self->finished != NULL) {
        PyThread_free_lock(self->finished);
    }
#ifdef Py_GIL_DISABLED
    Py_DECREF(self->home); /* only now: the loop breaks any cycle through it */
#endif
    wkpy_recycle(WKPY_HANDLES, self);
}

static void handle_dealloc(handle *self) {
    PyObject_GC_UnTrack(self);
    wkpy_destroy(self, destroy);
}

int wkpy_init_handle(void) {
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
#ifdef Py_GIL_DISABLED
        {Py_tp_getattro, handle_getattr},
        {Py_tp_setattro, handle_setattr},
#endif
        {0},
    };
    const char *names[] = {"wakeful._native.Handle", "wakeful._native.TimerHandle",
                           "wakeful._native._ThreadSafeHandle"};
    PyObject *bases[] = {wkpy->asyncio.handle_class, wkpy->asyncio.timer_handle_class,
                         wkpy->asyncio.threadsafe_handle_class};
    PyTypeObject *types[3] = {NULL};
    for (size_t i = 0; i < 3 && bases[i] != NULL; i++) {
        types[i] = wkpy_new_type(names[i], sizeof(handle), Py_TPFLAGS_DISALLOW_INSTANTIATION, slots,
                                 bases[i]);
        if (wkpy_export(types[i]) < 0) {
            return -1;
        }
    }
    wkpy->types.handle = types[0];
    wkpy->types.timer_handle = types[1];
    wkpy->types.threadsafe_handle = types[2] != NULL ? types[2] : types[0];
    return 0;
}
