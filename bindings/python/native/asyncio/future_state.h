/* The state that Future and Task share. Only their own files include this.
 *
 * It lies after the base class's struct, whose size is known only at run time. That struct stays
 * empty, so each inherited method is overridden, and forward.c covers those taken from the base. */
#ifndef WKPY_FUTURE_STATE_H
#define WKPY_FUTURE_STATE_H

#include "future.h"

typedef enum { WKPY_PENDING, WKPY_CANCELLED, WKPY_RETURNED, WKPY_RAISED } wkpy_phase;

/* What most futures and tasks never have. Each may be NULL. */
enum {
    WKPY_MORE_CALLBACKS, /* a list of entries after the first: (callback, context or None) */
    WKPY_TRACEBACK,      /* that the exception came with */
    WKPY_CANCEL_MESSAGE,
    WKPY_SOURCE_TRACEBACK,
    WKPY_NAME,   /* that a task was given */
    WKPY_MISUSE, /* the error of a task's bad yield, to throw at its next step */
    WKPY_RARE_COUNT
};

/* A callback has a context. An entry with none is woken in place, with no handle: it is a native
 * task that awaits the future, or a capsule with a waker. */
typedef struct wkpy_future {
    PyObject *loop;     /* of any kind; NULL before __init__ */
    PyObject *callback; /* of the first entry, or NULL */
    union {
        PyObject *callback_context; /* while pending */
        PyObject *outcome; /* then: the result, the exception, or a CancelledError to raise once */
    };
    PyObject **rare; /* NULL until one of them is set */
    WKPY_ATOMIC uint8_t phase;
    bool is_native; /* `loop` is a wkpy_loop */
    bool is_blocking;
    bool logs_exception;

    /* Of a task, and here since they fill the word. */
    bool is_resumable;
    bool is_parked : 1;     /* it has yielded wkpy->pending */
    bool notes_cancels : 1; /* see wkpy_note_cancels */
    bool must_cancel;
    bool logs_if_pending;
} wkpy_future;

static inline wkpy_future *wkpy_future_state(PyObject *future) {
    bool is_task =
        !Py_IS_TYPE(future, wkpy->types.future) && PyObject_TypeCheck(future, wkpy->types.task);
    return (wkpy_future *)((char *)future + (is_task ? wkpy->task_offset : wkpy->future_offset));
}

#ifdef Py_GIL_DISABLED
static inline void wkpy_lock_future(PyCriticalSection *section, PyObject *self) {
    PyObject **slot = &wkpy_future_state(self)->loop;
    PyObject *loop = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (loop == NULL) {
        wkpy_lock(section, &self->ob_mutex);
        if ((loop = *slot) == NULL) {
            return;
        }
        wkpy_unlock(section);
    }
    wkpy_lock(section, &loop->ob_mutex);
}

/* WKPY_LOCK for a future or a task: of its loop, or of itself until it has one. The functions of
 * this header and of task_state.h expect that of their caller, unless they are methods. */
#define WKPY_LOCK_FUTURE(self)                                                                     \
    __attribute__((cleanup(wkpy_unlock))) PyCriticalSection wkpy_section;                          \
    wkpy_lock_future(&wkpy_section, self)
#else
#define WKPY_LOCK_FUTURE(self) ((void)0)
#endif

/* Borrowed. */
static inline PyObject *wkpy_rare(const wkpy_future *future, size_t which) {
    return future->rare != NULL ? future->rare[which] : NULL;
}

/* Leaves NULL. The caller owns the result. */
static inline PyObject *wkpy_rare_take(wkpy_future *future, size_t which) {
    PyObject *value = wkpy_rare(future, which);
    if (value != NULL) {
        future->rare[which] = NULL;
    }
    return value;
}

/* Takes `value`. None counts as NULL. */
int wkpy_rare_set(wkpy_future *future, size_t which, PyObject *value);

/* Without its module. */
static inline const char *wkpy_class_name(PyObject *self) {
    const char *dot = strrchr(Py_TYPE(self)->tp_name, '.');
    return dot != NULL ? dot + 1 : Py_TYPE(self)->tp_name;
}

/* False for subclasses, which may override anything. */
static inline bool wkpy_is_exact_future(PyObject *object) {
    return Py_IS_TYPE(object, wkpy->types.future) || Py_IS_TYPE(object, wkpy->types.task);
}

/* A new reference to `loop`, or to asyncio.get_event_loop() if that is NULL or None. */
PyObject *wkpy_loop_or_default(PyObject *loop);

/* The caller has locked `loop`. */
int wkpy_future_setup(PyObject *self, PyObject *loop);
int wkpy_future_check_setup(PyObject *self);

/* Ends a pending future, borrowing `outcome`, and queues its callbacks. */
int wkpy_future_finish(PyObject *self, wkpy_phase phase, PyObject *outcome);

/* Fails unless the future has been set up and has not ended. */
int wkpy_future_check_pending(PyObject *self);

/* The methods of the same names. `message` may be NULL, and `context` is as in wkpy_future. */
int wkpy_future_set_result(PyObject *self, PyObject *result);
int wkpy_future_set_exception(PyObject *self, PyObject *exception);
int wkpy_future_set_cancelled(PyObject *self, PyObject *message);
int wkpy_future_add_callback(PyObject *self, PyObject *callback, PyObject *context);
Py_ssize_t wkpy_future_remove_callback(PyObject *self, PyObject *callback);
PyObject *wkpy_future_get_result(PyObject *self);
PyObject *wkpy_future_get_exception(PyObject *self, PyObject *unused);
PyObject *wkpy_future_cancelled_error(PyObject *self);

/* All entries, as in WKPY_MORE_CALLBACKS. */
PyObject *wkpy_future_entries(PyObject *self);

/* loop.call_soon(callback, argument, context=context) on a foreign loop. `argument` may be NULL. */
int wkpy_foreign_call_soon(PyObject *loop, PyObject *callback, PyObject *argument,
                           PyObject *context);

/* What Task's type reuses of Future's. */
extern PyMethodDef wkpy_future_methods[];
extern PyGetSetDef wkpy_future_properties[];
PyObject *wkpy_future_await(PyObject *future);
int wkpy_future_traverse(PyObject *self, PyTypeObject *base, visitproc visit, void *arg);
int wkpy_future_clear(PyObject *self, PyTypeObject *base);
void wkpy_future_finalize(PyObject *self);
void wkpy_future_free(PyObject *self, PyTypeObject *base);

/* Fails if a setter's `value` stands for `del`. */
int wkpy_check_not_deleted(PyObject *value);

/* Accessors whose closure is the WKPY_OFFSET of a field in the state. NULL reads as None. */
#define WKPY_OFFSET(type, field) ((void *)offsetof(type, field))
PyObject *wkpy_get_object(PyObject *self, void *offset);
PyObject *wkpy_get_flag(PyObject *self, void *offset);
int wkpy_set_flag(PyObject *self, PyObject *value, void *offset);

/* Tells the exception handler, from a finalizer. Takes `message`. `exception` may be NULL. */
void wkpy_future_log(PyObject *self, const char *key, PyObject *message, PyObject *exception);

#endif
