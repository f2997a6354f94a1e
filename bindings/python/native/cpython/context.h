/* The contextvars.Context of a handle or a task.
 *
 * Where no variable is set, a copy of the context is only a cost. Its owner then keeps NULL in its
 * slot, fills that just before it runs, and empties it again if nobody could tell. That saves over
 * 10% of call_soon_threadsafe, and an object for each waiting task. */
#ifndef WKPY_CONTEXT_H
#define WKPY_CONTEXT_H

#include "cache.h"
#include "compat.h"

static inline bool wkpy_context_is_empty(PyObject *context) {
    return context == NULL || PyContext_Type.tp_as_mapping->mp_length(context) == 0;
}

/* The thread's current context itself, borrowed; or NULL. The public API can only copy it, and a
 * copy cannot tell whose step is running. wkpy_init_asyncio checks this field. */
static inline PyObject *wkpy_context_of(PyThreadState *thread) {
    return thread->context;
}

/* Sets a new owner's slot from `given`, or from the current context if that is NULL or None. */
static inline int wkpy_context_capture(PyObject **slot, PyObject *given) {
    if (given != NULL && given != Py_None) {
        *slot = Py_NewRef(given);
        return 0;
    }
    if (wkpy_context_is_empty(wkpy_context_of(PyThreadState_Get()))) {
        return 0;
    }
    *slot = PyContext_CopyCurrent();
    return *slot == NULL ? -1 : 0;
}

/* Returns the context in the slot, borrowed, after putting one there if need be. */
static inline PyObject *wkpy_context_fill(PyObject **slot) {
    wkpy_cache *cache = wkpy_thread_cache;
    if (*slot == NULL && cache != NULL && cache->context != NULL) {
        *slot = cache->context;
        cache->context = NULL;
    } else if (*slot == NULL) {
        PyObject *context = PyContext_New();
        Py_XSETREF(*slot, context);
    }
    return *slot;
}

/* The context must not be entered. */
static inline void wkpy_context_trim(PyObject **slot) {
    PyObject *context = *slot;
    if (context != NULL && wkpy_is_only_reference(context) && PyContext_CheckExact(context) &&
        wkpy_context_is_empty(context) && wkpy_thread_cache != NULL) {
        *slot = NULL;
        Py_XSETREF(wkpy_thread_cache->context, context);
    }
}

#endif
