/* Calling a future, and the futures that are over at once. */
#include "base/alloc.h"

#include <wakeful/future.h>

bool wk_future_cancel(wk_future future) {
    if (!future.vtable || !future.vtable->cancel) {
        return false;
    }
    future.vtable->cancel(future.state);
    return true;
}

bool wk_future_is_send(wk_future future) {
    return !future.vtable || (future.vtable->flags & WK_SEND);
}

wk_poll wk_poll_fail(wk_value *out, wk_status status) {
    *out = wk_error(status);
    return WK_FAILED;
}

static wk_poll poll_status(void *state, wk_context *cx, wk_value *out) {
    (void)cx;
    return wk_poll_fail(out, (wk_status)(intptr_t)state);
}

wk_future wk_fail(wk_status status) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND, "fail",
                                            poll_status,   NULL,    NULL};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the status is the state, so this cannot fail */
    return (wk_future){(void *)(intptr_t)status, &vtable};
}

typedef struct settled {
    wk_poll outcome;
    wk_value value;
} settled;

static wk_poll poll_settled(void *state, wk_context *cx, wk_value *out) {
    (void)cx;
    settled *self = state;
    *out = self->value;
    self->value = wk_nil();
    return self->outcome;
}

static void drop_settled(void *state) {
    settled *self = state;
    wk_value_drop(&self->value);
    wk__delete(self);
}

static wk_future settle(wk_poll outcome, wk_value value) {
    static const wk_future_vtable vtables[] = {
        {sizeof(wk_future_vtable), 0, "ready", poll_settled, drop_settled, NULL},
        {sizeof(wk_future_vtable), WK_SEND, "ready", poll_settled, drop_settled, NULL},
    };
    settled *self = wk_alloc(sizeof *self);
    if (!self) {
        wk_value_drop(&value);
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = (settled){outcome, value};
    return (wk_future){self, &vtables[wk_value_is_send(&value)]};
}

wk_future wk_ready(wk_value result) {
    return settle(WK_READY, result);
}

wk_future wk_failed(wk_value error) {
    return settle(WK_FAILED, error);
}
