/* The Core's passage from thread to thread. */
#include "runtime/core.h"

#include "driver/source.h"
#include "runtime/local_set.h"

bool wk__core_take(wk_handle *handle) {
    uint64_t thread = wk__thread_id();
    if (wk__core_is_reserved_here(handle)) {
        handle->core.reservation = WK__BORROWED;
        return true;
    }
    if (!wk__swap(&handle->cell, NULL)) {
        return false;
    }
    wk__assert(wk__stat_get(&handle->scheduler.holder) == WK__NO_THREAD);
    wk__scheduler_retain(&handle->scheduler);
    wk__store(&handle->scheduler.holder, thread);
    if (wk__load(&handle->is_embedded)) {
        wk__driver_end_park(&handle->driver);
    }
    return true;
}

bool wk__core_poll_take(wk_handle *handle, wk_waiter *waiter, wk_waker waker) {
    /* Losing a race is fine: the winner notifies again when it releases. */
    while (!wk__core_take(handle)) {
        if (!wk__notify_poll(&handle->core_is_free, waiter, waker)) {
            return false;
        }
    }
    return true;
}

/* Leaves the driver as a sleeping host needs it. True if that host has to be woken. */
static bool hand_to_host(wk_handle *handle) {
    /* Not a whole poll: that could take in a timer or a set's work that the host must hear of. */
    if (handle->driver.poller.has_changes) {
        wk__driver_wait(&handle->driver, 0);
        wk__sources_dispatch(&handle->driver);
    }
    wk__driver_begin_park(&handle->driver);
    return handle->core.host_is_stale || wk__core_timeout(handle) == 0;
}

/* The second phase of shutdown. Does nothing the second time. */
static void stop(wk_handle *handle) {
    if (handle->scheduler.is_closed) {
        return;
    }
    wk__scope *scope = &wk__this_thread.scope;
    wk__scope outer = *scope;
    *scope = (wk__scope){.is_polling = true, .handle = handle};
    wk__scheduler_close(&handle->scheduler);
    wk__ring_stop(handle);
    wk__blocking_close(&handle->blocking);
    wk__driver_stop(&handle->driver);
    *scope = outer;
}

static void put_back(wk_handle *handle) {
    if (handle->core.must_stop) {
        stop(handle);
    }
    if (wk__load(&handle->host_was_refused)) {
        handle->core.host_is_stale |= wk__swap(&handle->host_was_refused, false);
    }
    bool wakes_host =
        wk__load(&handle->is_embedded) && !handle->scheduler.is_closed && hand_to_host(handle);

    wk__store(&handle->scheduler.holder, WK__NO_THREAD);
    (void)wk__swap(&handle->cell, &handle->core);
    wk__notify_one(&handle->core_is_free);
    if (wk__load(&handle->is_closing)) {
        wk__fetch_add(&handle->releases, 1);
        wk__word_wake(&handle->releases);
    }
    if (wakes_host) {
        wk__driver_unpark(&handle->driver);
    }
}

void wk__core_release(wk_handle *handle) {
    wk__assert_holder(&handle->scheduler);
    if (handle->core.reservation == WK__BORROWED) {
        if (handle->core.must_stop && !wk__driver_is_forked(&handle->driver)) {
            stop(handle);
        }
        handle->core.reservation = WK__RESERVED;
        return;
    }
    /* A child that was forked inside a task comes back through here. */
    for (bool has_core = true; has_core && !wk__driver_is_forked(&handle->driver);) {
        put_back(handle);
        /* A host that came too late for that still counts on us to arm the driver and wake it. */
        has_core = wk__load(&handle->host_was_refused) && wk__core_take(handle);
        wk__scheduler_release(&handle->scheduler);
    }
}

void wk__core_enter(wk_handle *handle, wk__scope *outer) {
    wk__assert_holder(&handle->scheduler);
    wk__scope *scope = &wk__this_thread.scope;
    *outer = *scope;
    scope->is_polling = true;
    scope->task = NULL;
    scope->root = NULL;
    scope->core = &handle->scheduler;
    scope->is_interrupted = &handle->core.is_interrupted;
    scope->handle = handle;
    scope->deferred = handle->core.defers_yields ? &handle->core.deferred : NULL;
    handle->core.is_interrupted = false;
    handle->core.thread = &wk__this_thread;
    wk__stat_set(&handle->core.thread_id, wk__this_thread.id);
    wk__stat_set(&handle->driver.last_thread, wk__this_thread.id);
    wk__stat_set(&handle->core.busy_from, wk__monotonic());
    wk__scheduler_begin_round(&handle->scheduler);
    wk__local_sets_adopt(handle);
}

void wk__core_end_busy(wk_handle *handle) {
    wk__core *core = &handle->core;
    wk__stat_add(&core->busy_time, wk__monotonic() - wk__stat_get(&core->busy_from));
    wk__stat_set(&core->busy_from, 0);
    if (wk__unlikely(handle->scheduler.is_monitored)) {
        wk__monitor_flush(&handle->scheduler);
    }
}

void wk__core_leave(wk_handle *handle, const wk__scope *outer) {
    if (wk__driver_is_forked(&handle->driver)) {
        /* The fork emptied the scope, but the frames that have returned since put theirs back. */
        wk__this_thread.scope = (wk__scope){0};
        return;
    }
    wk__core *core = &handle->core;
    if (wk__ring_has_jobs(&handle->ring)) {
        wk__ring_pump(handle);
    }
    if (!wk__deferred_is_empty(&core->deferred)) {
        wk__core_poll(handle, false);
    }
    wk__core_end_busy(handle);
    wk__this_thread.scope = *outer;
}
