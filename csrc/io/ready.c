/* Asking whether a resource is ready, and using it only if it is. */
#include "io/resource.h"

#include <poll.h>
#include <wakeful/stream.h>

wk_status wk__resource_poll_ready(wk__resource *resource, uint32_t direction, wk_context *cx) {
    struct pollfd asked = {.fd = resource->fd,
                           .events = direction == WK_READABLE ? POLLIN : POLLOUT};
    wk_status status;
    while ((status = wk_io_poll(resource->io, direction, cx->waker)) == WK_OK &&
           poll(&asked, 1, 0) <= 0) {
        wk_io_clear(resource->io, direction);
    }
    return status;
}

static wk_status attempt_ready(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    const wk__operation *self = state;
    return wk__resource_poll_ready(self->resource, self->type->directions, cx);
}

wk_future wk__resource_ready(void *object, uint32_t direction) {
    static const wk__operation_type types[] = {
        {WK__OPERATION_VTABLE("readable"), sizeof(wk__operation), WK_READABLE, attempt_ready, NULL},
        {WK__OPERATION_VTABLE("writable"), sizeof(wk__operation), WK_WRITABLE, attempt_ready, NULL},
    };
    if (direction != WK_READABLE && direction != WK_WRITABLE) {
        return wk_fail(WK_E_INVALID);
    }
    return wk__operation_new(&types[direction == WK_WRITABLE], object, &(wk__operation){0});
}

wk_status wk_without_waiting(wk_future future, wk_value *out) {
    if (future.vtable && future.vtable->poll == wk__operation_poll) {
        ((wk__operation *)future.state)->is_eager = true;
    }
    wk_context cx = wk_context_new((wk_waker){0});
    *out = wk_nil();
    wk_poll outcome = wk_future_poll(future, &cx, out);
    wk_future_drop(&future);
    if (outcome == WK_PENDING) {
        *out = wk_error(WK_E_TIMEOUT);
    }
    return outcome == WK_READY ? WK_OK : wk_error_status(out);
}
