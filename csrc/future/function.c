/* A future made from a function. Its vtable and its state share one allocation. */
#include "base/alloc.h"

#include <wakeful/future.h>

typedef struct function {
    wk_future_vtable vtable;
    wk_poll (*poll)(void *state, wk_context *cx, wk_value *out);
    void (*drop)(void *state);
    void *state; /* `moved`, or the caller's */
    size_t size;
    max_align_t moved[];
} function;

static wk_poll poll_function(void *state, wk_context *cx, wk_value *out) {
    const function *self = state;
    return self->poll(self->state, cx, out);
}

static void drop_function(void *state) {
    function *self = state;
    if (self->drop) {
        self->drop(self->state);
    }
    wk_free(self, sizeof *self + self->size);
}

wk_future wk_future_from(const char *name, uint32_t flags,
                         wk_poll (*poll)(void *state, wk_context *cx, wk_value *out),
                         void (*drop)(void *state), void *state, size_t size) {
    bool is_valid = poll && (state || size == 0) && !(flags & ~(uint32_t)WK_SEND) &&
                    size <= SIZE_MAX - sizeof(function);
    function *self = is_valid ? wk_alloc(sizeof *self + size) : NULL;
    if (!self) {
        if (drop && (state || size == 0)) {
            drop(state);
        }
        return wk_fail(is_valid ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    self->vtable =
        (wk_future_vtable){sizeof self->vtable, flags, name, poll_function, drop_function};
    self->poll = poll;
    self->drop = drop;
    self->state = size > 0 ? memcpy(self->moved, state, size) : state;
    self->size = size;
    return (wk_future){self, &self->vtable};
}
