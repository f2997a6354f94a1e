/* The loop's methods that queue work. */
#ifndef WKPY_LOOP_CALLS_H
#define WKPY_LOOP_CALLS_H

#include "loop.h"

typedef PyObject *wkpy_loop_method(wkpy_loop *loop, PyObject *const *args, Py_ssize_t count,
                                   PyObject *keywords);

wkpy_loop_method wkpy_loop_call_soon;
wkpy_loop_method wkpy_loop_call_soon_threadsafe;
wkpy_loop_method wkpy_loop_call_later;
wkpy_loop_method wkpy_loop_call_at;
wkpy_loop_method wkpy_loop_create_task;

PyObject *wkpy_loop_create_future(wkpy_loop *loop, PyObject *unused);
PyObject *wkpy_loop_time(wkpy_loop *loop, PyObject *unused);

/* The first moment of the runtime's clock at which loop.time() is at least `when`. */
int wkpy_deadline_of(double when, uint64_t *deadline);

static inline double wkpy_seconds(uint64_t nanoseconds) {
    return (double)nanoseconds / WK_SECOND;
}

#endif
