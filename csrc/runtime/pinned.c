/* The future here is Send only to reach its set. What it makes need not be, because a task of a set
 * is polled and dropped only on that set's thread once it has been polled there. */
#include "runtime/pinned.h"

#include "future/description.h"

typedef struct pinned {
    wk_factory factory;
    const wk__lender *lender;
    void *owner;
    wk_future made;
    bool is_started;
    bool is_stopped; /* cancelled, with nothing left to poll */
} pinned;

static wk_poll poll_pinned(void *state, wk_context *cx, wk_value *out) {
    pinned *self = state;
    if (self->is_stopped) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    if (!self->is_started) {
        self->is_started = true;
        void *object;
        wk_status status = self->lender->lend(self->owner, &object);
        if (status != WK_OK) {
            return wk_poll_fail(out, status);
        }
        self->made = self->factory.make(self->factory.data, object);
    }
    return wk_future_poll(self->made, cx, out);
}

static void cancel_pinned(void *state) {
    pinned *self = state;
    if (!wk_future_cancel(self->made)) {
        self->is_stopped = true;
        wk_future_drop(&self->made);
    }
}

static void drop_pinned(void *state) {
    pinned *self = state;
    wk_future_drop(&self->made);
    wk__factory_drop(self->factory);
    self->lender->release(self->owner);
}

static void describe_pinned(void *state, wk_description *out) {
    wk_future made = ((pinned *)state)->made;
    if (!wk__describe_in_place(out, made)) {
        wk_describe_future(out, made);
    }
}

wk_status wk__spawn_factory(wk_local_set *set, wk_factory factory, const wk__lender *lender,
                            void *owner, wk_join **join) {
    static const wk_future_vtable vtable = {
        sizeof vtable, WK_SEND, "pinned", poll_pinned, drop_pinned, cancel_pinned, describe_pinned};
    static const wk_spawn_options options = {.size = sizeof options, .inline_size = sizeof(pinned)};
    pinned self = {.factory = factory, .lender = lender, .owner = owner};
    return wk_local_set_spawn(set, (wk_future){&self, &vtable}, &options, join);
}
