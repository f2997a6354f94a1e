/* What timeout, select and join-all share: they take after their children, and stop them alike. */
#ifndef WK_OPS_COMBINATOR_H
#define WK_OPS_COMBINATOR_H

#include <wakeful/describe.h>
#include <wakeful/inline.h>

/* An index into WK__COMBINATOR_VTABLES. With no child, it is WK__ALL_SEND. */
enum { WK__ALL_SEND = 0, WK__ANY_LOCAL = 1, WK__ANY_CANCEL = 2 };

#define WK__COMBINATOR_VTABLES(name, poll, drop, cancel, describe)                                 \
    {                                                                                              \
        {sizeof(wk_future_vtable), WK_SEND, name, poll, drop, NULL, describe},                     \
            {sizeof(wk_future_vtable), 0, name, poll, drop, NULL, describe},                       \
            {sizeof(wk_future_vtable), WK_SEND, name, poll, drop, cancel, describe},               \
            {sizeof(wk_future_vtable), 0, name, poll, drop, cancel, describe},                     \
    }

static inline uint32_t wk__traits_of(const wk_future *children, size_t count) {
    uint32_t traits = WK__ALL_SEND;
    for (size_t index = 0; index < count; index++) {
        const wk_future_vtable *vtable = children[index].vtable;
        if (vtable) {
            traits |= (vtable->flags & WK_SEND ? 0 : WK__ANY_LOCAL) |
                      (vtable->cancel ? WK__ANY_CANCEL : 0);
        }
    }
    return traits;
}

/* Drops the children of a combinator that cannot be made, and returns the future to stand for it.
 */
static inline wk_future wk__refuse(wk_future *children, size_t count, wk_status status) {
    for (size_t index = 0; children && index < count; index++) {
        wk_future_drop(&children[index]);
    }
    return wk_fail(status);
}

/* True if the child has to be polled on to its end. Otherwise it is dropped and left empty. */
static inline bool wk__stop_child(wk_future *child) {
    if (wk_future_cancel(*child)) {
        return true;
    }
    wk_future_drop(child);
    return false;
}

static inline bool wk__is_cancellation(wk_poll outcome, const wk_value *value) {
    return outcome == WK_FAILED && wk_error_status(value) == WK_E_CANCELLED;
}

/* Drops the outcome of a child that was stopped. A failure other than a cancellation or
 * wk_timeout's is first reported where this thread is polling, as that of a task called `name`. */
void wk__discard_outcome(wk_poll outcome, wk_value *value, const char *name);

/* Returns the value in `slot`, and leaves nil. */
static inline wk_value wk__value_take(wk_value *slot) {
    wk_value value = *slot;
    *slot = (wk_value){0};
    return value;
}

#endif
