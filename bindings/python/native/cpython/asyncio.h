/* The layouts of the asyncio classes that native ones extend. They are subclasses so that
 * isinstance holds and asyncio's own methods work on them. Import checks each layout. */
#ifndef WKPY_ASYNCIO_H
#define WKPY_ASYNCIO_H

#include "compat.h"

/* asyncio.Handle, and then TimerHandle's slots. A class's slots are sorted by name. Those of
 * _ThreadSafeHandle end in `_lock`, which lies where `scheduled` does and stays empty. */
typedef struct wkpy_handle_slots {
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
    PyObject *scheduled;
    PyObject *when;
} wkpy_handle_slots;

/* The most slots that asyncio's _FlowControlMixin and its bases may have. */
enum { WKPY_TRANSPORT_SLOTS = 5 };

#endif
