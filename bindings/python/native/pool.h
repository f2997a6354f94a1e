/* Recycles short-lived objects of one collectable type, at a fraction of the allocator's cost. */
#ifndef WKPY_POOL_H
#define WKPY_POOL_H

#include "module.h"

/* Zero it to begin. */
typedef struct wkpy_pool {
    size_t count;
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

#endif
