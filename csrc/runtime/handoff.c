/* Reserving the Core. wk__core_take and wk__core_release then only borrow it from the reservation.
 */
#include "base/alloc.h"
#include "runtime/core.h"
#include "runtime/local_set.h"

#include <wakeful/handoff.h>

static wk_status check_reservable(wk_handle **handle) {
    wk_status status = wk__handle_resolve(handle);
    if (status != WK_OK || (status = wk__handle_refusal(*handle)) != WK_OK) {
        return status;
    }
    return wk__scheduler_is_here(&(*handle)->scheduler) ? WK_E_NESTED : WK_OK;
}

/* The thread may now add timers that a sleeping host has not heard of. */
static void reserve(wk_handle *handle) {
    handle->core.reservation = WK__RESERVED;
    handle->core.host_is_stale = true;
}

wk_status wk_core_try_reserve(wk_handle *handle) {
    wk_status status = check_reservable(&handle);
    if (status != WK_OK || !wk__core_take(handle)) {
        return status != WK_OK ? status : WK_E_CORE_HELD;
    }
    reserve(handle);
    return WK_OK;
}

typedef struct core_wait {
    wk_handle *handle;
    wk_waiter waiter;
} core_wait;

static wk_poll poll_reserve(void *state, wk_context *cx, wk_value *out) {
    core_wait *self = state;
    wk_status status = check_reservable(&self->handle);
    if (status == WK_OK && wk__core_poll_take(self->handle, &self->waiter, cx->waker)) {
        reserve(self->handle);
        return WK_READY;
    }
    /* Shutdown sets its flag and then notifies, which the poll may just have consumed. */
    status = status == WK_OK ? wk__handle_refusal(self->handle) : status;
    return status == WK_OK ? WK_PENDING : wk_poll_fail(out, status);
}

static void drop_reserve(void *state) {
    core_wait *self = state;
    if (!wk__driver_is_forked(&self->handle->driver)) {
        wk__notify_leave(&self->handle->core_is_free, &self->waiter);
    }
    wk_handle_release(self->handle);
    wk__delete(self);
}

wk_future wk_core_reserve(wk_handle *handle) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .name = "the Core", .poll = poll_reserve, .drop = drop_reserve};
    wk_status status = wk__handle_resolve(&handle);
    core_wait *self = status == WK_OK ? wk__new(core_wait) : NULL;
    if (!self) {
        return wk_fail(status == WK_OK ? WK_E_NO_MEMORY : status);
    }
    self->handle = wk_handle_retain(handle);
    return (wk_future){self, &vtable};
}

void wk_core_unreserve(wk_handle *handle) {
    if (wk__handle_resolve(&handle) == WK_OK && wk__core_is_reserved_here(handle)) {
        handle->core.reservation = WK__UNRESERVED;
        wk__core_release(handle);
    }
}

size_t wk_core_foreign_sets(wk_handle *handle) {
    return wk__handle_resolve(&handle) == WK_OK ? wk__local_sets_count_foreign(handle) : 0;
}
