/* The state that Future and Task share. Only their own files include this.
 *
 * It lies after the base class's struct, whose size is known only at run time. That struct stays
 * empty, so each inherited method is overridden. Both classes keep the state at the same offset. */
#ifndef WKPY_FUTURE_STATE_H
#define WKPY_FUTURE_STATE_H

#include "asyncio.h"
#include "future.h"

typedef enum { WKPY_PENDING, WKPY_CANCELLED, WKPY_RETURNED, WKPY_RAISED } wkpy_phase;

/* A callback has a context. An entry with none is woken in place, with no handle: it is a native
 * task that awaits the future, or a capsule with a waker. */
typedef struct wkpy_future {
    PyObject *loop;     /* of any kind; NULL before __init__ */
    PyObject *callback; /* the first entry, or NULL if there is none */
    PyObject *callback_context;
    PyObject *more_callbacks; /* a list of (callback, context or None), or NULL */
    PyObject *outcome;        /* the result, the exception, or a CancelledError to raise once */
    PyObject *traceback;      /* that the exception came with */
    PyObject *cancel_message;
    PyObject *source_traceback;
    uint8_t phase;
    bool is_native; /* `loop` is a wkpy_loop */
    bool is_blocking;
    bool logs_exception;
} wkpy_future;

extern Py_ssize_t wkpy_state_offset;
extern PyTypeObject *wkpy_future_type;
extern PyTypeObject *wkpy_task_type;

static inline wkpy_future *wkpy_future_state(PyObject *future) {
    return (wkpy_future *)((char *)future + wkpy_state_offset);
}

/* False for subclasses, which may override anything. */
static inline bool wkpy_is_exact_future(PyObject *object) {
    return Py_IS_TYPE(object, wkpy_future_type) || Py_IS_TYPE(object, wkpy_task_type);
}

/* `loop` may be NULL or None for asyncio.get_event_loop(). */
int wkpy_future_setup(PyObject *self, PyObject *loop);
int wkpy_future_check_setup(PyObject *self);

/* Ends a pending future, borrowing `outcome`, and queues its callbacks. */
int wkpy_future_finish(PyObject *self, wkpy_phase phase, PyObject *outcome);

/* The methods of the same names. `message` may be NULL, and `context` is as in wkpy_future. */
int wkpy_future_set_result(PyObject *self, PyObject *result);
int wkpy_future_set_exception(PyObject *self, PyObject *exception);
int wkpy_future_set_cancelled(PyObject *self, PyObject *message);
int wkpy_future_add_callback(PyObject *self, PyObject *callback, PyObject *context);
Py_ssize_t wkpy_future_remove_callback(PyObject *self, PyObject *callback);
PyObject *wkpy_future_get_result(PyObject *self);
PyObject *wkpy_future_get_exception(PyObject *self);
PyObject *wkpy_future_cancelled_error(PyObject *self);

/* future.cancel(msg=message) on any kind of future. Gives 1, 0 or -1. */
int wkpy_future_cancel_with(PyObject *future, PyObject *message);

/* All entries, as in `more_callbacks`. */
PyObject *wkpy_future_entries(PyObject *self);

/* loop.call_soon(callback, argument, context=context) on a foreign loop. `argument` may be NULL. */
int wkpy_foreign_call_soon(PyObject *loop, PyObject *callback, PyObject *argument,
                           PyObject *context);

/* What Task's type reuses of Future's. */
#define WKPY_FUTURE_FLAGS                                                                          \
    (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE)
extern PyMethodDef wkpy_future_methods[];
extern PyGetSetDef wkpy_future_properties[];
PyObject *wkpy_future_await(PyObject *self);
int wkpy_future_traverse(PyObject *self, PyTypeObject *base, visitproc visit, void *arg);
int wkpy_future_clear(PyObject *self, PyTypeObject *base);
void wkpy_future_finalize(PyObject *self);
void wkpy_future_free(PyObject *self, PyTypeObject *base);
int wkpy_future_init_await(void);

/* Accessors whose closure is the WKPY_OFFSET of a field in the state. NULL reads as None. */
#define WKPY_OFFSET(type, field) ((void *)offsetof(type, field))
PyObject *wkpy_get_object(PyObject *self, void *offset);
PyObject *wkpy_get_flag(PyObject *self, void *offset);
int wkpy_set_flag(PyObject *self, PyObject *value, void *offset);

/* Tells the exception handler, from a finalizer. Takes `message`. `exception` may be NULL. */
void wkpy_future_log(PyObject *self, const char *key, PyObject *message, PyObject *exception);

#endif
