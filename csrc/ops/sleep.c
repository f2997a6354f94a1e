/* A timer as a future. */
#include "ops/sleep.h"

#include <wakeful/inline.h>
#include <wakeful/timer.h>

static wk_poll poll_sleep(void *timer, wk_context *cx, wk_value *out) {
    if (!wk_coop_proceed(cx)) {
        return WK_PENDING;
    }
    wk_status status = wk_timer_poll(timer, cx->waker);
    if (status == WK_E_AGAIN) {
        return WK_PENDING;
    }
    wk_coop_spend(cx);
    return status == WK_OK ? WK_READY : wk_poll_fail(out, status);
}

static void drop_sleep(void *timer) {
    wk_timer_free(timer);
}

const wk_future_vtable wk__sleep_vtable = {
    sizeof(wk_future_vtable), WK_SEND, "sleep", poll_sleep, drop_sleep, NULL};

wk_future wk_sleep_until(wk_handle *handle, uint64_t deadline) {
    wk_timer *timer = NULL;
    wk_status status = wk_timer_new(handle, deadline, &timer);
    return status == WK_OK ? (wk_future){timer, &wk__sleep_vtable} : wk_fail(status);
}

wk_future wk_sleep(wk_handle *handle, uint64_t delay) {
    return wk_sleep_until(handle, wk_deadline(handle, delay));
}
