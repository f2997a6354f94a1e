/* What any thread may do with a handle. */
#include "runtime/handle.h"

#include "task/task.h"

wk_handle *wk_runtime_handle(wk_runtime *runtime) {
    return runtime ? &runtime->handle : NULL;
}

wk_handle *wk_handle_retain(wk_handle *handle) {
    handle = handle ? handle : wk_handle_current();
    if (handle) {
        wk__scheduler_retain(&handle->scheduler);
    }
    return handle;
}

void wk_handle_release(wk_handle *handle) {
    if (handle) {
        wk__scheduler_release(&handle->scheduler);
    }
}

wk_handle *wk_handle_current(void) {
    return wk__this_thread.scope.handle;
}

wk_handle *wk_handle_enter(wk_handle *handle) {
    wk_handle *previous = wk_handle_current();
    wk__this_thread.scope.handle = handle ? handle : previous;
    return previous;
}

void wk_handle_leave(wk_handle *previous) {
    wk__this_thread.scope.handle = previous;
}

wk_status wk_handle_block_on(wk_handle *handle, wk_future future, wk_value *out) {
    wk_status status = wk__handle_resolve(&handle);
    if (status != WK_OK) {
        wk_future_drop(&future);
        return wk_block_on(wk_fail(status), out);
    }
    wk_handle *previous = wk_handle_enter(handle);
    status = wk_block_on(future, out);
    wk_handle_leave(previous);
    return status;
}

bool wk_handle_holds_core(wk_handle *handle) {
    return wk__handle_resolve(&handle) == WK_OK && wk__scheduler_is_here(&handle->scheduler);
}

bool wk_handle_is_closed(wk_handle *handle) {
    return wk__handle_resolve(&handle) != WK_OK || wk__handle_refusal(handle) != WK_OK;
}

void wk_handle_interrupt(wk_handle *handle) {
    if (wk__handle_resolve(&handle) == WK_OK && wk__scheduler_is_here(&handle->scheduler)) {
        handle->core.is_interrupted = true;
        wk__store(&handle->is_woken, true);
    }
}

/* SplitMix64, whose whole state is a counter. */
uint64_t wk_handle_random(wk_handle *handle) {
    static WK__ATOMIC(uint64_t) without_runtime;
    handle = handle ? handle : wk_handle_current();
    uint64_t number = wk__fetch_add(handle ? &handle->random_state : &without_runtime,
                                    UINT64_C(0x9e3779b97f4a7c15));
    number = (number ^ number >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    number = (number ^ number >> 27) * UINT64_C(0x94d049bb133111eb);
    return number ^ number >> 31;
}

wk_status wk_spawn(wk_handle *handle, wk_future future, wk_join **join) {
    return wk_spawn_with(handle, future, NULL, join);
}

wk_status wk_spawn_with(wk_handle *handle, wk_future future, const wk_spawn_options *options,
                        wk_join **join) {
    wk_status status = wk__handle_resolve(&handle);
    if (status == WK_OK && !wk_future_is_send(future)) {
        status = WK_E_NOT_SEND;
    }
    if (wk__unlikely(status != WK_OK)) {
        return wk__task_refuse(status, future, join);
    }
    return wk__task_spawn(&handle->scheduler, future, options, join);
}

wk_status wk_schedule(wk_handle *handle, wk_job *job) {
    wk_status status = job && job->run ? wk__handle_resolve(&handle) : WK_E_INVALID;
    if (status != WK_OK) {
        return status;
    }
    return wk__scheduler_push(&handle->scheduler, job) ? WK_OK : WK_E_CLOSED;
}

void wk__handle_unpark(wk_handle *handle) {
    /* The holder looks at everything again before it sleeps. */
    if (!wk__scheduler_is_here(&handle->scheduler)) {
        wk__driver_unpark(&handle->driver);
    }
}

void wk__handle_before_sleep(const wk_handle *handle) {
    if (handle->park_hooks.on_park) {
        handle->park_hooks.on_park(handle->park_hooks.data);
    }
}

void wk__handle_after_sleep(const wk_handle *handle) {
    if (handle->park_hooks.on_unpark) {
        handle->park_hooks.on_unpark(handle->park_hooks.data);
    }
}

static wk_waker root_clone(void *handle) {
    return wk__root_waker(wk_handle_retain(handle));
}

static void root_wake(void *data) {
    wk_handle *handle = data;
    /* A swap, so that the holder's next one sees what came before every wake, not only the last. */
    (void)wk__swap(&handle->is_woken, true);
    wk__handle_unpark(handle);
}

static void root_drop(void *handle) {
    wk_handle_release(handle);
}

wk_waker wk__root_waker(wk_handle *handle) {
    static const wk_waker_vtable vtable = {sizeof vtable, root_clone, root_wake, root_drop};
    return (wk_waker){handle, &vtable};
}
