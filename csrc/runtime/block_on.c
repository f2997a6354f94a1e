/* wk_runtime_block_on: drive the runtime if the Core is free, and wait for it if it is not. */
#include "future/parker.h"
#include "future/root.h"
#include "runtime/core.h"
#include "runtime/local_set.h"

static bool is_refused(wk_handle *handle, wk__root *root) {
    wk_status refusal = wk__handle_refusal(handle);
    if (wk__unlikely(refusal != WK_OK)) {
        wk__root_fail(root, refusal);
    }
    return refusal != WK_OK;
}

static bool take_wake(wk_handle *handle) {
    return wk__load(&handle->is_woken) && wk__swap(&handle->is_woken, false);
}

static bool poll_root(wk_handle *handle, wk__root *root) {
    uint64_t began = handle->scheduler.is_monitored ? wk__monitor_begin_slice() : 0;
    handle->core.is_polling_root = true;
    bool is_done = wk__root_poll(root, wk__root_waker(handle));
    handle->core.is_polling_root = false;
    if (wk__unlikely(began != 0)) {
        wk__monitor_end_slice(&handle->scheduler, "block_on", began);
    }
    return is_done;
}

static void drive(wk_handle *handle, wk__root *root) {
    wk__scope outer;
    wk__core_enter(handle, &outer);
    handle->core.root = root;
    wk__store(&handle->is_woken, true);
    for (;;) {
        /* The wake is taken first: shutdown sets its flag and then wakes the root. */
        bool is_woken = take_wake(handle);
        if (is_refused(handle, root) || (is_woken && poll_root(handle, root))) {
            break;
        }
        uint64_t deadline = wk__root_deadline(root);
        wk__core_turn(handle, deadline == WK_FOREVER ? WK_FOREVER
                                                     : wk__time_until(deadline, wk__monotonic()));
        wk__core_report_busy(handle);
        if (wk__core_is_deadlocked(handle, deadline)) {
            wk__root_fail(root, WK_E_DEADLK);
            break;
        }
    }
    handle->core.root = NULL;
    wk__core_leave(handle, &outer);
    (void)wk__ring_keep(handle);
}

/* Polls the root future and this thread's sets. True once it has the Core; false once the root has
 * an outcome. */
static bool wait_for_core(wk_handle *handle, wk__root *root, wk_waker parker) {
    wk_waiter waiter = {0};
    bool has_core = false;
    while (!(has_core = wk__core_poll_take(handle, &waiter, parker)) && !is_refused(handle, root) &&
           !wk__root_poll(root, parker)) {
        wk__local_sets_poll(handle, parker);
        uint64_t deadline = wk__root_deadline(root);
        wk__handle_before_sleep(handle);
        wk__parker_park_until(parker, deadline);
        wk__handle_after_sleep(handle);
    }
    /* If the Core was offered to us as we left, this offers it to the next waiter. */
    wk__notify_leave(&handle->core_is_free, &waiter);
    return has_core;
}

static bool acquire(wk_handle *handle, wk__root *root) {
    if (wk__core_take(handle)) {
        return true;
    }
    wk_waker parker = wk__parker_new();
    if (!parker.vtable) {
        wk__root_fail(root, WK_E_NO_MEMORY);
        return false;
    }
    wk__scope *scope = &wk__this_thread.scope;
    wk__scope outer = *scope;
    scope->is_polling = true;
    scope->handle = wk_handle_retain(handle);
    bool has_core = wait_for_core(handle, root, parker);
    *scope = outer;
    wk__local_sets_forget_waiter(handle);
    wk_waker_drop(parker);
    wk_handle_release(handle);
    return has_core;
}

wk_status wk_runtime_block_on(wk_runtime *runtime, wk_future future, wk_value *out) {
    wk__root root = {.future = future};
    wk_handle *handle = wk_runtime_handle(runtime);
    if (!handle || wk_is_polling()) {
        wk__root_fail(&root, handle ? WK_E_NESTED : WK_E_INVALID);
    } else if (!is_refused(handle, &root) && acquire(handle, &root)) {
        drive(handle, &root);
        handle->core.host_is_stale = true;
        wk__core_release(handle);
    }
    return wk__root_finish(&root, out);
}
