/* Recycles short-lived objects of one collectable type, at a fraction of the allocator's cost. */
#ifndef WKPY_POOL_H
#define WKPY_POOL_H

#include "cpython/compat.h"

/* Zero it to begin. */
typedef struct wkpy_pool {
    size_t count;
    size_t dying; /* objects inside wkpy_pool_destroy */
    PyObject *objects[128];
} wkpy_pool;

/* As PyObject_GC_New: the object is not tracked, and its fields are not set. */
static inline void *wkpy_pool_take(wkpy_pool *pool, PyTypeObject *type) {
    return pool->count > 0 ? PyObject_Init(pool->objects[--pool->count], type)
                           : PyObject_GC_New(PyObject, type);
}

/* As PyObject_GC_Del, for an object that is not tracked and was never finalized. */
static inline void wkpy_pool_give(wkpy_pool *pool, void *object) {
    if (pool->count < sizeof pool->objects / sizeof(PyObject *)) {
        pool->objects[pool->count++] = object;
    } else {
        PyObject_GC_Del(object);
    }
}

/* Ends a tp_dealloc: calls `destroy` on an object that is not tracked. One object may hold the next
 * in a chain of any length, so all but the outermost pay for CPython's guard on the stack. */
static inline void wkpy_pool_destroy(wkpy_pool *pool, void *object, void (*destroy)(void *)) {
    if (pool->dying++ == 0) {
        destroy(object);
    } else {
        Py_TRASHCAN_BEGIN(object, Py_TYPE(object)->tp_dealloc);
        destroy(object);
        Py_TRASHCAN_END;
    }
    pool->dying--;
}

#endif
