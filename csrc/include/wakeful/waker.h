/* Wakers: how a pending future asks to be polled again.
 *
 * Everything here runs on any thread, also after the runtime is gone. A wake only queues, and
 * dropping a waker only frees memory. A waker of your own must keep both rules. */
#ifndef WAKEFUL_WAKER_H
#define WAKEFUL_WAKER_H

#include <wakeful/base.h>

WK_BEGIN_DECLS

/* A zeroed waker is empty: cloning, waking and dropping it do nothing. */
typedef struct wk_waker {
    void *data;
    const struct wk_waker_vtable *vtable;
} wk_waker;

/* The functions of one kind of waker, for an executor of your own. */
typedef struct wk_waker_vtable {
    uint32_t size;
    wk_waker (*clone)(void *data);
    void (*wake)(void *data); /* leaves the waker alive */
    void (*drop)(void *data);
} wk_waker_vtable;

/* Returns a new waker for the same task. */
WK_API wk_waker wk_waker_clone(wk_waker waker);

/* Leaves the waker alive: drop it when you are done. */
WK_API void wk_waker_wake(wk_waker waker);

/* Ends this waker, and none of its clones. */
WK_API void wk_waker_drop(wk_waker waker);

/* True only if both wake the same task. */
WK_API bool wk_waker_equal(wk_waker first, wk_waker second);

/* One slot for the waker of one consumer. Zero it to begin, and clear it at the end.
 *
 * The consumer registers and then checks its condition. The producer sets the condition and then
 * wakes. However the two interleave, the consumer sees the condition or is woken. */
typedef struct wk_atomic_waker {
    uintptr_t state; /* private */
    wk_waker waker;  /* private */
} wk_atomic_waker;

/* Stores a clone of `waker` in place of the last one. One thread at a time. */
WK_API void wk_atomic_waker_register(wk_atomic_waker *slot, wk_waker waker);

/* Empties the slot and wakes what it held. */
WK_API void wk_atomic_waker_wake(wk_atomic_waker *slot);

/* Empties the slot without a wake. */
WK_API void wk_atomic_waker_clear(wk_atomic_waker *slot);

WK_END_DECLS

#endif
