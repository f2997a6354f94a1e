/* What streams, listeners, UDP sockets, processes and signal watches share: a counted object around
 * one fd, and the operations that take turns on it.
 *
 * Invariants:
 * - `lock` guards `calls`, `queues`, the writing of `closed`, and each operation's links and waker.
 * - An operation joins the queues of its directions at its first poll, and makes attempts only
 *   while it is first in all of them. So each direction of `io` has one waiter, and state that
 *   belongs to one direction needs no lock.
 * - `fd`, `io` and whatever the type's `close` releases are touched only between wk__resource_enter
 *   and wk__resource_leave; an attempt runs between the two.
 * - `close` runs once, when the resource is closed and no call is in progress, so a close from
 *   another thread never pulls an fd away. */
#ifndef WK_IO_RESOURCE_H
#define WK_IO_RESOURCE_H

#include "base/list.h"
#include "sys/atomic.h"
#include "sys/status.h"

#include <wakeful/describe.h>
#include <wakeful/readiness.h>

enum { WK__DIRECTIONS = 2 };

typedef struct wk__resource wk__resource;

typedef struct wk__resource_type {
    size_t size;                           /* of the object, which starts with its wk__resource */
    void (*close)(wk__resource *resource); /* optional; comes before `io` is freed */

    /* Optional. Describes an operation called `kind`, in place of the fd. */
    void (*describe)(wk__resource *resource, const char *kind, wk_description *out);
} wk__resource_type;

struct wk__resource {
    wk__refs refs;
    const wk__resource_type *type;
    wk_handle *handle;
    wk_io *io; /* NULL if the resource never waits for readiness */
    int fd;
    uint32_t forced_directions; /* every operation has these too; set before it is shared */
    wk__mutex lock;
    uint32_t calls;
    WK__ATOMIC(uint32_t) background; /* references that do not keep it open; written under `lock` */
    WK__ATOMIC(bool) closed;
    bool is_eager[WK__DIRECTIONS]; /* each direction's: its attempt is for wk_without_waiting */
    wk__link queues[WK__DIRECTIONS];
};

/* Replaces a NULL handle with the current one, or fails with WK_E_NO_RUNTIME. */
wk_status wk__default_handle(wk_handle **handle);

/* Returns `status`, and stores an error whose message is "`subject`: " and the status's own. */
wk_status wk__fail_about(wk_value *out, wk_status status, const char *subject);

/* Makes a zeroed object of `type` with one reference and no fd. */
wk_status wk__resource_new(wk_handle *handle, const wk__resource_type *type, void **out);

/* The same around `fd`, which it takes. `flags` and `ready` are those of wk_io_new. */
wk_status wk__resource_open(wk_handle *handle, const wk__resource_type *type, int fd,
                            uint32_t flags, uint32_t ready, void **out);

/* These take any object that starts with a wk__resource, or NULL. */
void *wk__resource_retain(void *object);
void wk__resource_release(void *object);
void wk__resource_close(void *object);

/* Adds 1 or -1 to the references that are held by work in the background. When only those are left,
 * the resource is closed. Count one only while it is held. */
void wk__resource_count_background(wk__resource *resource, int change);

/* Under the lock. Whether no operation has joined the direction's queue. */
static inline bool wk__resource_is_idle(const wk__resource *resource, uint32_t direction) {
    return wk__list_is_empty(&resource->queues[direction == WK_WRITABLE]);
}

/* The fd, or -1 once the resource is closed. */
int wk__resource_fd(void *object);

/* Surround a call that is not an operation. After a failed enter, do not leave. */
wk_status wk__resource_enter(void *object);
void wk__resource_leave(void *object);

/* Judges a non-blocking system call that returned `result`. True if it would have blocked or was
 * interrupted: ask wk_io_poll again. Otherwise stores its status. */
bool wk__resource_retry(wk__resource *resource, uint32_t direction, int64_t result,
                        wk_status *status);

/* wk_io_poll for an attempt that makes no call of its own, by which to notice stale readiness. */
wk_status wk__resource_poll_ready(wk__resource *resource, uint32_t direction, wk_context *cx);

/* A future that resolves to nil once that has succeeded. */
wk_future wk__resource_ready(void *object, uint32_t direction);

typedef struct wk__operation wk__operation;

typedef struct wk__operation_type {
    wk_future_vtable vtable; /* WK__OPERATION_VTABLE */
    size_t size;             /* of the state, which starts with its wk__operation */
    uint32_t directions;

    /* Returns WK_OK with the result in `out`, WK_E_AGAIN with a wake arranged, or an error. It may
     * put that error in `out` itself, to add a message. */
    wk_status (*attempt)(void *state, wk_context *cx, wk_value *out);

    /* Optional. Releases what the state holds. */
    void (*drop)(void *state);
} wk__operation_type;

struct wk__operation {
    const wk__operation_type *type;
    void *resource;
    wk_waker waker;
    wk__link links[WK__DIRECTIONS];
    bool waiting;  /* its last poll was pending; only its owner touches this */
    bool is_eager; /* see wk_without_waiting */
};

wk_poll wk__operation_poll(void *state, wk_context *cx, wk_value *out);
void wk__operation_drop(void *state);
void wk__operation_describe(void *state, wk_description *out);

#define WK__OPERATION_VTABLE(name)                                                                 \
    {                                                                                              \
        sizeof(wk_future_vtable), WK_SEND, name, wk__operation_poll, wk__operation_drop, NULL,     \
            wk__operation_describe                                                                 \
    }

/* Returns a future of `type` on `resource`, whose state is a copy of `plan`. Takes what `plan`
 * holds, also on failure. Its wk__operation is zeroed. */
wk_future wk__operation_new(const wk__operation_type *type, void *resource, void *plan);

#endif
