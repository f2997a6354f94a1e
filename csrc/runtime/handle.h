/* The inside of a runtime. The runtime, its handle and its scheduler are one allocation.
 *
 * Whoever swaps the Core out of its cell is the scheduler's and the driver's holder until it puts
 * it back. Everything else here is atomic, locked, or fixed when the runtime is built. */
#ifndef WK_RUNTIME_HANDLE_H
#define WK_RUNTIME_HANDLE_H

#include "driver/driver.h"
#include "future/context.h"
#include "future/root.h"
#include "runtime/blocking.h"
#include "runtime/closing.h"
#include "runtime/ring.h"
#include "sync/notify.h"

/* See <wakeful/handoff.h>. A reserved Core is borrowed while a call of the library uses it. */
typedef enum wk__reservation { WK__UNRESERVED, WK__RESERVED, WK__BORROWED } wk__reservation;

typedef struct wk__core {
    wk__reservation reservation;
    wk__deferred deferred;
    bool defers_yields;
    bool is_interrupted;
    bool must_stop;     /* the runtime was freed from inside */
    bool host_is_stale; /* driven since the host's last tick, so its timeout may be wrong */
    size_t io_backlog;  /* tasks that the last I/O poll woke and that have yet to run */
    WK__ATOMIC(uint64_t) busy_from; /* 0 while the runtime sleeps or is not driven */

    /* For dumps. */
    bool is_polling_root;
    struct wk__root *root;          /* of the block_on that drives it, or NULL */
    const wk__thread *thread;       /* that drives it, while `busy_from` is not 0 */
    WK__ATOMIC(uint64_t) thread_id; /* that drove it last, or 0 */

    WK__ATOMIC(uint64_t) driver_polls;
    WK__ATOMIC(uint64_t) parks;
    WK__ATOMIC(uint64_t) busy_time;
} wk__core;

struct wk_handle {
    wk__scheduler scheduler;
    WK__ATOMIC(wk__core *) cell;
    WK__ATOMIC(bool) is_woken;       /* the root future is to be polled */
    WK__ATOMIC(bool) sets_have_work; /* `announced` has news since the holder looked */
    WK__ATOMIC(bool) is_closing;
    WK__ATOMIC(bool) is_embedded;      /* a host sleeps on the fd, or waits for the wake callback */
    WK__ATOMIC(bool) host_was_refused; /* the Core, and is to be woken when that is free */
    WK__ATOMIC(uint32_t) releases;     /* of the Core while closing; shutdown sleeps on it */
    WK__ATOMIC(uint32_t) attached_sets; /* that are neither closed nor freed */
    WK__ATOMIC(uint64_t) random_state;
    uint32_t flags;
    uint32_t order;
    uint32_t event_interval;
    wk_park_hooks park_hooks;
    wk__notify core_is_free;
    wk__mutex announced_lock;
    wk__link announced;  /* open, attached sets with tasks in their own queues */
    wk__link attached;   /* all open, attached sets; under `announced_lock` too */
    wk__link dump_links; /* under `announced_lock` too */
    wk__blocking blocking;
    wk__core core;
    wk__closings closings;
    wk__ring ring;
    wk__driver driver;
};

struct wk_runtime {
    wk_handle handle;
};

static inline wk_handle *wk__handle_of(wk__scheduler *scheduler) {
    return wk__container_of(scheduler, wk_handle, scheduler);
}

/* Turns NULL into the current handle, and refuses a forked child. */
static inline wk_status wk__handle_resolve(wk_handle **handle) {
    if (!*handle && !(*handle = wk__this_thread.scope.handle)) {
        return WK_E_NO_RUNTIME;
    }
    return wk__driver_is_forked(&(*handle)->driver) ? WK_E_FORKED : WK_OK;
}

/* Why the runtime is not to be driven any further, or WK_OK. */
static inline wk_status wk__handle_refusal(wk_handle *handle) {
    if (wk__driver_is_forked(&handle->driver)) {
        return WK_E_FORKED;
    }
    bool is_over = wk__load(&handle->is_closing) || wk__load(&handle->scheduler.wants_close);
    return is_over ? WK_E_CLOSED : WK_OK;
}

/* wk_runtime_shutdown. If it gets that far, also stores what became of the closed streams. */
wk_status wk__runtime_shutdown(wk_runtime *runtime, uint64_t grace, uint64_t blocking_limit,
                               wk_status *streams);

/* Has the Core's holder look again at all that it waits for. Any thread. */
void wk__handle_unpark(wk_handle *handle);

/* Borrowed from the handle. It sets `is_woken`. */
wk_waker wk__root_waker(wk_handle *handle);

/* As wk_io_new, for an observer of `fd` that starts out ready. Any thread. */
wk_status wk__io_observe(wk_handle *handle, int fd, wk_io **out);

extern const wk_future_vtable wk__sleep_vtable;

/* Call the park hooks. */
void wk__handle_before_sleep(const wk_handle *handle);
void wk__handle_after_sleep(const wk_handle *handle);

#endif
