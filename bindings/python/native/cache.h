/* Memory that a loop keeps for reuse. Only the thread that runs the loop touches it, and other
 * threads go to the allocator. */
#ifndef WKPY_CACHE_H
#define WKPY_CACHE_H

#include "support.h"

/* The objects of one free list have one size, and take part in collection. */
enum { WKPY_HANDLES, WKPY_ITERATORS, WKPY_READIES, WKPY_TIMEOUTS, WKPY_WAITS, WKPY_FREE_LISTS };
enum { WKPY_FREE_LIST_SIZE = 128, WKPY_CACHED_SITES = 16 };

/* Zero it to begin. */
typedef struct wkpy_cache {
    PyObject *context; /* empty and unshared, or NULL */
    char *read_buffer; /* for transport/, or NULL */
    size_t depth;      /* of wkpy_destroy */
    size_t counts[WKPY_FREE_LISTS];
    PyObject *objects[WKPY_FREE_LISTS][WKPY_FREE_LIST_SIZE];
    PyObject *sites[WKPY_CACHED_SITES]; /* for cpython/frames.c; each may be NULL */
} wkpy_cache;

/* That of the loop which this thread is running, or NULL. */
extern _Thread_local wkpy_cache *wkpy_thread_cache;

void wkpy_cache_clear(wkpy_cache *cache);

enum { WKPY_READ_SIZE = 256 * 1024 };

/* Returns WKPY_READ_SIZE bytes to use until Python code next runs, or NULL with no error set. */
static inline char *wkpy_read_buffer(wkpy_cache *cache) {
    if (cache->read_buffer == NULL) {
        cache->read_buffer = PyMem_Malloc(WKPY_READ_SIZE);
    }
    return cache->read_buffer;
}

/* As PyObject_GC_New: the object is not tracked, and its fields are not set. */
static inline void *wkpy_reuse(size_t list, PyTypeObject *type) {
    wkpy_cache *cache = wkpy_thread_cache;
    return cache != NULL && cache->counts[list] > 0
               ? PyObject_Init(cache->objects[list][--cache->counts[list]], type)
               : PyObject_GC_New(PyObject, type);
}

/* As wkpy_free, for an object that is not tracked and was never finalized. */
static inline void wkpy_recycle(size_t list, void *object) {
    wkpy_cache *cache = wkpy_thread_cache;
    if (cache != NULL && cache->counts[list] < WKPY_FREE_LIST_SIZE) {
        cache->objects[list][cache->counts[list]++] = object;
        Py_DECREF(Py_TYPE(object));
    } else {
        wkpy_free(object);
    }
}

/* Ends a tp_dealloc: calls `destroy` on an object that is not tracked. One object may hold the next
 * in a chain of any length, so all but the outermost pay for CPython's guard on the stack. */
static inline void wkpy_destroy(void *object, void (*destroy)(void *)) {
    wkpy_cache *cache = wkpy_thread_cache;
    if (cache != NULL && cache->depth == 0) {
        cache->depth++;
        destroy(object);
        cache->depth--;
    } else {
        Py_TRASHCAN_BEGIN(object, Py_TYPE(object)->tp_dealloc);
        destroy(object);
        Py_TRASHCAN_END;
    }
}

#endif
