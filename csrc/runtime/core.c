/* The Core's passage from thread to thread. */
#include "runtime/core.h"

#include "runtime/local_set.h"

bool wk__core_take(wk_handle *handle) {
    uint64_t thread = wk__thread_id();
    if (!wk__swap(&handle->cell, NULL)) {
        return false;
    }
    wk__scheduler_retain(&handle->scheduler);
    wk__store(&handle->scheduler.holder, thread);
    if (wk__load(&handle->is_embedded)) {
        wk__driver_end_park(&handle->driver);
    }
    return true;
}

/* Leaves the driver as a sleeping host needs it. True if that host has to be woken. */
static bool hand_to_host(wk_handle *handle) {
    if (handle->driver.loop_has_news) {
        wk__core_poll(handle, false);
    }
    wk__driver_begin_park(&handle->driver);
    return handle->core.host_is_stale || wk__core_timeout(handle) == 0;
}

void wk__core_release(wk_handle *handle) {
    /* A child that was forked inside a task comes back through here. */
    if (wk__driver_is_forked(&handle->driver)) {
        return;
    }
    if (handle->core.must_stop) {
        wk__core_stop(handle);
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
    wk__scheduler_release(&handle->scheduler);
}

void wk__core_enter(wk_handle *handle, wk__scope *outer) {
    wk__scope *scope = &wk__this_thread.scope;
    *outer = *scope;
    scope->is_polling = true;
    scope->task = NULL;
    scope->core = &handle->scheduler;
    scope->handle = handle;
    scope->deferred = handle->scheduler.is_one_fifo ? NULL : &handle->core.deferred;
    handle->core.is_interrupted = false;
    handle->core.busy_from = wk__monotonic();
    wk__local_sets_adopt(handle);
}

void wk__core_leave(wk_handle *handle, const wk__scope *outer) {
    if (wk__driver_is_forked(&handle->driver)) {
        return;
    }
    wk__core *core = &handle->core;
    if (!wk__deferred_is_empty(&core->deferred)) {
        wk__core_poll(handle, false);
    }
    wk__stat_add(&core->busy_time, wk__monotonic() - core->busy_from);
    wk__this_thread.scope = *outer;
}

void wk__core_stop(wk_handle *handle) {
    if (handle->scheduler.is_closed) {
        return;
    }
    wk__scope *scope = &wk__this_thread.scope;
    wk__scope outer = *scope;
    *scope = (wk__scope){.is_polling = true, .handle = handle};
    wk__scheduler_close(&handle->scheduler);
    wk__blocking_close(handle->blocking);
    wk__driver_stop(&handle->driver);
    *scope = outer;
}
