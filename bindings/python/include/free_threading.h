/* What stands in for the GIL in a Python that has none. With a GIL, all of this is nothing.
 * It is private to the extensions, and is not installed.
 *
 * The code is written for the GIL: other threads may do anything whenever Python code runs, and at
 * no other time. A critical section of CPython's keeps that true for one object, since it is given
 * up whenever its thread blocks. For the same reason these locks cannot deadlock, in any order.
 *
 * - Each function that Python or the runtime calls locks what it uses, with WKPY_LOCK.
 * - A loop's futures, tasks, handles, timeouts and readers point into each other, and so share the
 *   loop's lock. Every other object has its own.
 * - Taking a lock may give up the others for a while, as running Python code does. Taking the one
 *   that was taken last costs next to nothing.
 * - A program's own code runs under WKPY_UNLOCKED, since it may compute for ever. */
#ifndef WKPY_FREE_THREADING_H
#define WKPY_FREE_THREADING_H

#include <Python.h>
#include <stdbool.h>

#ifdef Py_GIL_DISABLED

#if PY_VERSION_HEX < 0x030E0000
#error "Wakeful supports free-threaded Python from 3.14 on"
#endif

/* ThreadSanitizer does not see the locks of an interpreter that was built without it. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#else
#define __tsan_acquire(mutex) ((void)(mutex))
#define __tsan_release(mutex) ((void)(mutex))
#endif

static inline void wkpy_lock(PyCriticalSection *section, PyMutex *mutex) {
    PyCriticalSection_BeginMutex(section, mutex);
    __tsan_acquire(mutex);
}

static inline void wkpy_unlock(PyCriticalSection *section) {
    __tsan_release(section->_cs_mutex);
    PyCriticalSection_End(section);
}

/* Locks `object` until the end of the block, which it must outlive. */
#define WKPY_LOCK(object)                                                                          \
    __attribute__((cleanup(wkpy_unlock))) PyCriticalSection wkpy_section;                          \
    wkpy_lock(&wkpy_section, &((PyObject *)(object))->ob_mutex)

typedef struct wkpy_pause {
    PyCriticalSection *section; /* or NULL */
    PyMutex *mutex;
} wkpy_pause;

/* Private, and checked at import: the thread's innermost section. The low bits of the pointer mark
 * one that is suspended or has two locks, which is never ours. */
static inline wkpy_pause wkpy_pause_lock(void) {
    uintptr_t innermost = PyThreadState_Get()->critical_section;
    if (innermost == 0 || (innermost & 3) != 0) {
        return (wkpy_pause){0};
    }
    PyCriticalSection *section = (PyCriticalSection *)innermost;
    wkpy_pause pause = {section, section->_cs_mutex};
    wkpy_unlock(section);
    return pause;
}

static inline void wkpy_resume_lock(const wkpy_pause *pause) {
    if (pause->section != NULL) {
        wkpy_lock(pause->section, pause->mutex);
    }
}

/* Gives up the lock that was taken last, until the end of the block. */
#define WKPY_UNLOCKED                                                                              \
    __attribute__((cleanup(wkpy_resume_lock), unused)) wkpy_pause wkpy_paused = wkpy_pause_lock()

/* Qualifies a field that is also read without its lock. */
#define WKPY_ATOMIC _Atomic

/* The slot of a module that needs no GIL, with its comma. */
#define WKPY_NEEDS_NO_GIL {Py_mod_gil, Py_MOD_GIL_NOT_USED},

/* Makes a new object immortal, so that threads which use it do not contend for its count. */
static inline void wkpy_keep_for_ever(void *object) {
    if (object != NULL) {
        Py_SET_REFCNT((PyObject *)object, (Py_ssize_t)UINT32_MAX + 1);
    }
}

/* For a new object whose end is awaited. CPython leaves an object's deallocation to the thread that
 * made it, which may be asleep for good. After this, whoever drops the last reference does it.
 * Private, and checked at import. */
static inline void wkpy_disown(void *new_object) {
    PyObject *object = new_object;
    if (object != NULL) {
        object->ob_ref_shared = _Py_REF_SHARED((Py_ssize_t)object->ob_ref_local, _Py_REF_MERGED);
        object->ob_ref_local = 0;
        object->ob_tid = 0;
    }
}

/* Takes a reference to a disowned object, unless another thread has begun to deallocate it. */
#define wkpy_try_incref PyUnstable_TryIncRef

#define wkpy_is_only_reference PyUnstable_Object_IsUniquelyReferenced

typedef struct wkpy_stopped_call {
    void (*function)(void *);
    void *data;
} wkpy_stopped_call;

static inline int wkpy_call_for_first(PyObject *Py_UNUSED(object), void *data) {
    const wkpy_stopped_call *call = data;
    call->function(call->data);
    return 0;
}

/* Calls `function` while no other thread runs Python. It must not block or run Python code. The
 * only public way to stop the world is to visit the collector's objects, of which one is enough. */
static inline void wkpy_with_world_stopped(void (*function)(void *), void *data) {
    PyObject *at_least_one = PyList_New(0);
    PyUnstable_GC_VisitObjects(wkpy_call_for_first, &(wkpy_stopped_call){function, data});
    Py_XDECREF(at_least_one);
}

#else

#define WKPY_LOCK(object) ((void)0)
#define WKPY_UNLOCKED ((void)0)
#define WKPY_ATOMIC
#define WKPY_NEEDS_NO_GIL
#define wkpy_keep_for_ever(object) ((void)0)
#define wkpy_disown(object) ((void)0)
#define wkpy_try_incref(object) (Py_NewRef(object) != NULL)
#define wkpy_is_only_reference(object) (Py_REFCNT(object) == 1)
#define wkpy_with_world_stopped(function, data) (function)(data)

#endif

#endif
