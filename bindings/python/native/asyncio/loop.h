/* The native half of the event loop: a runtime in turn order, and the hot methods.
 *
 * The runtime releases the GIL while it is parked, and between jobs if another thread asks for it.
 * A queued handle and an unfinished task each have one reference that belongs to the loop. The loop
 * lists them for the collector, so that an abandoned loop is found and closed. */
#ifndef WKPY_LOOP_H
#define WKPY_LOOP_H

#include "cache.h"
#include "cpython/tasks.h"
#include "errors.h"

typedef struct wkpy_link {
    struct wkpy_link *next;
    struct wkpy_link *previous;
} wkpy_link;

typedef struct wkpy_loop {
    PyObject_HEAD
    wk_runtime *runtime; /* NULL once closed */
    wk_handle *handle;   /* lasts as long as the object */
    char closed;
    char debug;
    char stopping;
    bool has_task_slot;     /* see wkpy_vacate_task_slot */
    bool is_driven;         /* by run_forever */
    unsigned long thread;   /* that runs the loop, or 0 */
    PyObject *task_factory; /* or None */
    PyObject *fatal;        /* the exception that is ending this run, or NULL */
    wk_waker root;          /* of run_forever, or empty */
    PyObject **last_work;   /* during a tick: where to keep the handle or task that ran last */
    PyObject *current_work; /* the handle or task that is running, borrowed; or NULL */
    uint64_t bytecode_time; /* when the busy loop last made sure to run some, in milliseconds */
    wkpy_link handles;
    wkpy_link tasks;
    wkpy_cache cache;
} wkpy_loop;

static inline bool wkpy_is_loop(PyObject *object) {
    return Py_TYPE(object)->tp_base == wkpy->types.loop ||
           PyObject_TypeCheck(object, wkpy->types.loop);
}

/* asyncio.get_running_loop(), which may be any kind of loop. A new reference. */
PyObject *wkpy_running_loop(void);

/* Fails with asyncio's RuntimeError if the loop is closed. */
int wkpy_loop_check_open(wkpy_loop *loop);

/* Deals with the raised exception of a callback that the runtime called, and clears it. A
 * KeyboardInterrupt or SystemExit ends the run. Anything else goes to the loop's exception handler
 * with `message`, and with `object` under `key` if that is not NULL. */
void wkpy_loop_report(wkpy_loop *loop, const char *message, const char *key, PyObject *object);

/* Ends the run once the current callback returns, with the raised exception, which it clears. */
void wkpy_loop_interrupt(wkpy_loop *loop);

/* Raises what interrupted the run, if anything did. Call it after a tick. */
int wkpy_loop_raise_fatal(wkpy_loop *loop);

/* Nanoseconds of the system, where the runtime's clock may be paused. */
uint64_t wkpy_real_time(void);

/* The first moment of the runtime's clock at which loop.time() is at least `when`. */
int wkpy_deadline_of(double when, uint64_t *deadline);

static inline double wkpy_seconds(uint64_t nanoseconds) {
    return (double)nanoseconds / WK_SECOND;
}

/* Debug mode times each handle and task step, and logs the slow ones. */
uint64_t wkpy_debug_begin(wkpy_loop *loop, PyObject *work);
void wkpy_debug_end(wkpy_loop *loop, PyObject *work, uint64_t begin);

/* Surround `work`, which is a handle or a task. Pass the second what the first returned. */
static inline uint64_t wkpy_callback_begin(wkpy_loop *loop, PyObject *work) {
    /* Atomic, as a watchdog tests it without the GIL. Relaxed: it reads nothing through it. */
    __atomic_store_n(&loop->current_work, work, __ATOMIC_RELAXED);
    if (loop->last_work != NULL) {
        Py_XSETREF(*loop->last_work, Py_NewRef(work));
    }
    return loop->debug ? wkpy_debug_begin(loop, work) : 0;
}

static inline void wkpy_callback_end(wkpy_loop *loop, PyObject *work, uint64_t begin) {
    __atomic_store_n(&loop->current_work, NULL, __ATOMIC_RELAXED);
    if (begin != 0) {
        wkpy_debug_end(loop, work, begin);
    }
}

/* Park hooks that release the GIL, for any runtime that is driven with the GIL held. */
extern const wk_park_hooks wkpy_park_hooks;

static inline void wkpy_link_add(wkpy_link *head, wkpy_link *link) {
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

static inline void wkpy_link_remove(wkpy_link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link->next = NULL;
}

/* Frees a runtime, or NULL, once its closed streams have delivered what was written to them. Warns
 * if it gives up on one. Returns None. */
PyObject *wkpy_close_runtime(wk_runtime *runtime);

#endif
