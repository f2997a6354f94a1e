/* From 3.14, `python -m asyncio ps` reads each task's name and coroutine out of another process,
 * from the struct of asyncio's own Task. So a native task keeps copies there. The base class
 * traverses and releases them. Before 3.14 these functions do nothing. */
#ifndef WKPY_MIRROR_H
#define WKPY_MIRROR_H

#include "compat.h"

static inline void wkpy_mirror_set(PyObject *task, Py_ssize_t offset, PyObject *value) {
    Py_XSETREF(*(PyObject **)((char *)task + offset), value);
}

/* The reader takes whatever is there for a real coroutine. `coroutine` may be NULL. */
static inline void wkpy_mirror_coroutine(PyObject *task, PyObject *coroutine) {
    if (WKPY_SINCE(14)) {
        bool is_real = coroutine != NULL && PyCoro_CheckExact(coroutine);
        wkpy_mirror_set(task, wkpy->mirror.coroutine, is_real ? Py_NewRef(coroutine) : NULL);
    }
}

static inline void wkpy_mirror_name(PyObject *task, PyObject *name) {
    if (WKPY_SINCE(14) && name != NULL) {
        wkpy_mirror_set(task, wkpy->mirror.name, Py_NewRef(name));
    }
}

/* Without a GIL, asyncio lists a task with the thread that registered it, and stops the world when
 * any other takes it off that list or frees it. This makes an unlisted task the calling thread's.
 */
static inline void wkpy_mirror_thread(PyObject *task) {
#ifdef Py_GIL_DISABLED
    if (__atomic_load_n((void **)((char *)task + wkpy->mirror.link), __ATOMIC_RELAXED) == NULL) {
        *(uintptr_t *)((char *)task + wkpy->mirror.thread) = _Py_ThreadId();
    }
#else
    (void)task;
#endif
}

/* Without a `name`, the reader makes one of the number. */
static inline int wkpy_mirror_task(PyObject *task, PyObject *coroutine, PyObject *name,
                                   uint32_t number) {
    if (!WKPY_SINCE(14)) {
        return 0;
    }
    name = name != NULL ? Py_NewRef(name) : PyLong_FromUnsignedLong(number);
    if (name == NULL) {
        return -1;
    }
    ((char *)task)[wkpy->mirror.is_task] = true;
    wkpy_mirror_set(task, wkpy->mirror.name, name);
    wkpy_mirror_coroutine(task, coroutine);
    return 0;
}

#endif
