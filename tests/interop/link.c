/* The C link of the random programs: a future that awaits another, and then waits once more as its
 * cleanup. It counts what happens to it. */
#include <wakeful/wakeful.h>

enum { STARTS, CLEANUPS, DROPS };

typedef struct link {
    wk_future inner; /* empty once it has ended */
    wk_poll ending;
    wk_value outcome;
    int32_t *counts;
} link;

static wk_poll link_poll(void *state, wk_context *cx, wk_value *out) {
    link *self = state;
    self->counts[STARTS] = 1;
    if (self->inner.vtable) {
        self->ending = wk_future_poll(self->inner, cx, &self->outcome);
        if (self->ending == WK_PENDING) {
            return WK_PENDING;
        }
        wk_future_drop(&self->inner);
        return wk_yield(cx);
    }
    self->counts[CLEANUPS]++;
    *out = self->outcome;
    self->outcome = wk_nil();
    return self->ending;
}

static void link_cancel(void *state) {
    link *self = state;
    if (self->inner.vtable && !wk_future_cancel(self->inner)) {
        wk_future_drop(&self->inner);
        self->inner = wk_fail(WK_E_CANCELLED);
    }
}

static void link_drop(void *state) {
    link *self = state;
    self->counts[DROPS]++;
    wk_future_drop(&self->inner);
    wk_value_drop(&self->outcome);
    wk_free(self, sizeof *self);
}

static const wk_future_vtable link_vtable = {
    .size = sizeof link_vtable,
    .flags = WK_SEND,
    .poll = link_poll,
    .drop = link_drop,
    .cancel = link_cancel,
};

wk_future link_new(wk_future inner, int32_t *counts) {
    link *self = wk_alloc(sizeof *self);
    if (!self) {
        wk_future_drop(&inner);
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = (link){.inner = inner, .counts = counts};
    return (wk_future){self, &link_vtable};
}
