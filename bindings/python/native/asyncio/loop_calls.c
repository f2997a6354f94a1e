/* The loop's methods that queue work. */
#include "future.h"
#include "handle.h"
#include "task_state.h"

/* The arguments of call_soon, or with a time in front those of call_later and call_at. */
typedef struct call {
    PyObject *time;
    PyObject *callback;
    PyObject *const *args;
    Py_ssize_t count;
    PyObject *context;
} call;

static const wkpy_signature call_soon = {"call_soon", 1, 1, {"callback", "context"}};
static const wkpy_signature call_threadsafe = {
    "call_soon_threadsafe", 1, 1, {"callback", "context"}};
static const wkpy_signature call_later = {"call_later", 2, 2, {"delay", "callback", "context"}};
static const wkpy_signature call_at = {"call_at", 2, 2, {"when", "callback", "context"}};

static int check_in_debug_mode(wkpy_loop *loop, const wkpy_signature *signature,
                               PyObject *callback) {
    PyObject *self = (PyObject *)loop;
    if (signature != &call_threadsafe &&
        wkpy_discard(PyObject_CallMethod(self, "_check_thread", NULL)) < 0) {
        return -1;
    }
    const char *function = signature == &call_later ? "call_at" : signature->function;
    return wkpy_discard(PyObject_CallMethod(self, "_check_callback", "Os", callback, function));
}

static inline int parse_call(wkpy_loop *loop, const wkpy_signature *signature,
                             PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                             call *out) {
    Py_ssize_t fixed = signature->required;
    PyObject *named[3] = {NULL, NULL, NULL};
    PyObject *const *first = args;
    bool has_only_context =
        keywords != NULL && PyTuple_GET_SIZE(keywords) == 1 &&
        PyTuple_GET_ITEM(keywords, 0) == PyTuple_GET_ITEM(wkpy->keywords.context, 0);
    if (count >= fixed && (keywords == NULL || has_only_context)) {
        named[fixed] = has_only_context ? args[count] : NULL;
    } else {
        /* The callback's own arguments are no parameters, so the parser starts after them. */
        Py_ssize_t skipped = count > fixed ? count - fixed : 0;
        if (wkpy_parse(signature, args + skipped, count - skipped, keywords, named) < 0) {
            return -1;
        }
        first = skipped > 0 ? args : named;
    }
    *out = (call){first[0], first[fixed - 1], args + Py_MIN(fixed, count), Py_MAX(count - fixed, 0),
                  named[fixed]};
    if (wkpy_loop_check_open(loop) < 0) {
        return -1;
    }
    return loop->debug ? check_in_debug_mode(loop, signature, out->callback) : 0;
}

static PyObject *loop_call_soon(wkpy_loop *loop, PyObject *const *args, Py_ssize_t count,
                                PyObject *keywords) {
    WKPY_LOCK(loop);
    call parsed;
    if (parse_call(loop, &call_soon, args, count, keywords, &parsed) < 0) {
        return NULL;
    }
    /* A future of another kind is waking one of our tasks, which takes this place in the queue
     * itself. Futures ignore the handle. */
    if (Py_IS_TYPE(parsed.callback, wkpy->types.resumer) && wkpy_resumer_wake(parsed.callback)) {
        Py_RETURN_NONE;
    }
    return wkpy_call_soon(wkpy->types.handle, loop, parsed.callback, parsed.args, parsed.count,
                          parsed.context);
}

static PyObject *loop_call_soon_threadsafe(wkpy_loop *loop, PyObject *const *args, Py_ssize_t count,
                                           PyObject *keywords) {
    WKPY_LOCK(loop);
    call parsed;
    if (parse_call(loop, &call_threadsafe, args, count, keywords, &parsed) < 0) {
        return NULL;
    }
    return wkpy_call_soon(wkpy->types.threadsafe_handle, loop, parsed.callback, parsed.args,
                          parsed.count, parsed.context);
}

int wkpy_deadline_of(double when, uint64_t *deadline) {
    if (wkpy_nanoseconds(when, deadline) < 0) {
        return -1;
    }
    /* Each conversion rounds. Settling on the way back keeps a paused clock exact. */
    for (uint64_t step = 1; *deadline < WK_FOREVER - step && wkpy_seconds(*deadline) < when;
         step *= 2) {
        *deadline += step;
    }
    if (*deadline > 0 && *deadline < WK_FOREVER && wkpy_seconds(*deadline - 1) >= when) {
        *deadline -= 1;
    }
    return 0;
}

static PyObject *loop_call_at(wkpy_loop *loop, PyObject *const *args, Py_ssize_t count,
                              PyObject *keywords) {
    WKPY_LOCK(loop);
    call parsed;
    if (parse_call(loop, &call_at, args, count, keywords, &parsed) < 0) {
        return NULL;
    }
    if (parsed.time == Py_None) {
        return PyErr_Format(PyExc_TypeError, "when cannot be None");
    }
    double when = PyFloat_AsDouble(parsed.time);
    uint64_t deadline;
    if ((when == -1.0 && PyErr_Occurred()) || wkpy_deadline_of(when, &deadline) < 0) {
        return NULL;
    }
    return wkpy_call_at(loop, deadline, parsed.time, parsed.callback, parsed.args, parsed.count,
                        parsed.context);
}

static PyObject *loop_call_later(wkpy_loop *loop, PyObject *const *args, Py_ssize_t count,
                                 PyObject *keywords) {
    WKPY_LOCK(loop);
    call parsed;
    if (parse_call(loop, &call_later, args, count, keywords, &parsed) < 0) {
        return NULL;
    }
    if (parsed.time == Py_None) {
        return PyErr_Format(PyExc_TypeError, "delay must not be None");
    }
    double delay = PyFloat_AsDouble(parsed.time);
    if (delay == -1.0 && PyErr_Occurred()) {
        return NULL;
    }
    double seconds = wkpy_seconds(wk_now(loop->handle)) + delay;
    uint64_t deadline;
    PyObject *when = wkpy_deadline_of(seconds, &deadline) < 0 ? NULL : PyFloat_FromDouble(seconds);
    if (when == NULL) {
        return NULL;
    }
    PyObject *handle = wkpy_call_at(loop, deadline, when, parsed.callback, parsed.args,
                                    parsed.count, parsed.context);
    Py_DECREF(when);
    return handle;
}

static PyObject *loop_time(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    return PyFloat_FromDouble(wkpy_seconds(wk_now(loop->handle)));
}

/* A future is mostly awaited by the task that makes it, and each kind of task has a quick way to
 * await only its own exact kind of future. */
static PyObject *loop_create_future(wkpy_loop *loop, PyObject *Py_UNUSED(unused)) {
    if (wkpy_current_task() != NULL) {
        return wkpy_future_new(loop);
    }
    PyObject *self = (PyObject *)loop;
    PyObject *task = wkpy_task_running_on(self);
    if (task == NULL) {
        return NULL;
    }
    bool is_stock = Py_IS_TYPE(task, wkpy->types.task->tp_base);
    Py_DECREF(task);
    return is_stock ? PyObject_Vectorcall(wkpy->asyncio.future_class, &self, 0, wkpy->keywords.loop)
                    : wkpy_future_new(loop);
}

/* A native task that starts eagerly does all that this factory asks for. */
static bool has_eager_factory(wkpy_loop *loop) {
    return loop->task_factory != NULL && loop->task_factory == wkpy->asyncio.eager_task_factory;
}

static bool has_task_factory(wkpy_loop *loop) {
    return loop->task_factory != NULL && loop->task_factory != Py_None && !has_eager_factory(loop);
}

static PyObject *loop_create_task(wkpy_loop *loop, PyObject *const *args, Py_ssize_t count,
                                  PyObject *keywords) {
    WKPY_LOCK(loop);
    static const wkpy_signature signature = {
        "create_task", 1, 1, {"coro", "name", "context", "eager_start"}};
    if (has_task_factory(loop)) {
        /* asyncio's own create_task, which knows what its version passes to a factory. */
        PyObject *create = PyObject_GetAttrString((PyObject *)loop, "_create_task_with_factory");
        PyObject *task = create ? PyObject_Vectorcall(create, args, (size_t)count, keywords) : NULL;
        Py_XDECREF(create);
        return task;
    }
    PyObject *given[] = {NULL, NULL, NULL, NULL};
    if (wkpy_parse(&signature, args, count, keywords, given) < 0) {
        return NULL;
    }
    int is_eager = given[3] != NULL ? PyObject_IsTrue(given[3]) : has_eager_factory(loop);
    if (is_eager < 0 || wkpy_loop_check_open(loop) < 0) {
        return NULL;
    }
    return wkpy_task_new(loop, given[0], given[1], given[2], is_eager);
}

PyObject *wkpy_create_task(wkpy_loop *loop, PyObject *coroutine, PyObject *name,
                           PyObject *context) {
    WKPY_LOCK(loop);
    if (!has_task_factory(loop)) {
        return wkpy_loop_check_open(loop) < 0
                   ? NULL
                   : wkpy_task_new(loop, coroutine, name, context, has_eager_factory(loop));
    }
    PyObject *args[] = {coroutine, name ? name : Py_None, context ? context : Py_None};
    PyObject *keywords = Py_BuildValue("(ss)", "name", "context");
    PyObject *task = keywords == NULL ? NULL : loop_create_task(loop, args, 1, keywords);
    Py_XDECREF(keywords);
    return task;
}

#define WITH_KEYWORDS (METH_FASTCALL | METH_KEYWORDS)

static PyMethodDef methods[] = {
    {"call_soon", WKPY_METHOD(loop_call_soon), WITH_KEYWORDS,
     "call_soon($self, /, callback, *args, context=None)\n--\n\n"
     "Queue a callback. Callbacks run in the order in which they were queued."},
    {"call_soon_threadsafe", WKPY_METHOD(loop_call_soon_threadsafe), WITH_KEYWORDS,
     "call_soon_threadsafe($self, /, callback, *args, context=None)\n--\n\n"
     "Queue a callback from any thread."},
    {"call_later", WKPY_METHOD(loop_call_later), WITH_KEYWORDS,
     "call_later($self, /, delay, callback, *args, context=None)\n--\n\n"
     "Queue a callback once `delay` seconds have passed."},
    {"call_at", WKPY_METHOD(loop_call_at), WITH_KEYWORDS,
     "call_at($self, /, when, callback, *args, context=None)\n--\n\n"
     "Queue a callback once time() has reached `when`."},
    {"create_task", WKPY_METHOD(loop_create_task), WITH_KEYWORDS,
     "create_task($self, /, coro, *, name=None, context=None, eager_start=None)\n--\n\n"
     "Run a coroutine as a task."},
    {"create_future", WKPY_METHOD(loop_create_future), METH_NOARGS,
     "create_future($self, /)\n--\n\nMake a future that belongs to this loop."},
    {"time", WKPY_METHOD(loop_time), METH_NOARGS,
     "time($self, /)\n--\n\nThe runtime's clock, in seconds."},
    {0},
};

int wkpy_init_loop_calls(void) {
    return wkpy_extend_type(wkpy->types.loop, methods, NULL);
}
