/* Select polls its children in turn with its own context, which suits the few that it is given.
 * A child that has ended or was dropped is empty. The select ends when all of them are. */
#include "base/alloc.h"
#include "ops/combinator.h"

#include <wakeful/combine.h>

typedef struct selection {
    size_t count;
    size_t start;
    size_t *winner;
    bool is_biased;
    bool is_stopping; /* every child that is left has been cancelled */
    wk_poll outcome;  /* WK_PENDING until there is a winner */
    wk_value value;
    wk_future children[];
} selection;

static size_t size_for(size_t count) {
    return sizeof(selection) + count * sizeof(wk_future);
}

static void stop_children(void *state) {
    selection *self = state;
    self->is_stopping = true;
    for (size_t index = 0; index < self->count; index++) {
        wk__stop_child(&self->children[index]);
    }
}

static void record(selection *self, size_t index, wk_poll outcome, wk_value value) {
    wk_future_drop(&self->children[index]);
    /* After a cancel from outside, a child may yet win by ending in something else. */
    if (self->outcome != WK_PENDING ||
        (self->is_stopping && wk__is_cancellation(outcome, &value))) {
        wk_value_drop(&value);
        return;
    }
    self->outcome = outcome;
    self->value = value;
    if (self->winner) {
        *self->winner = index;
    }
}

/* Stops early at a child that wins the race. Gives true if it passed none that is pending. */
static bool poll_children(selection *self, wk_context *cx) {
    bool all_ended = true;
    for (size_t step = 0; step < self->count; step++) {
        size_t index = (self->start + step) % self->count;
        if (!self->children[index].vtable) {
            continue;
        }
        wk_value value;
        wk_poll outcome = wk_future_poll(self->children[index], cx, &value);
        if (outcome == WK_PENDING) {
            all_ended = false;
            continue;
        }
        record(self, index, outcome, value);
        if (!self->is_stopping) {
            break;
        }
    }
    return all_ended;
}

static wk_poll poll_selection(void *state, wk_context *cx, wk_value *out) {
    selection *self = state;
    if (!self->is_stopping) {
        poll_children(self, cx);
        if (self->outcome == WK_PENDING) {
            /* Moving on keeps a child that spends the whole coop budget from starving the rest. */
            self->start += !self->is_biased;
            return WK_PENDING;
        }
        stop_children(self);
    }
    if (!poll_children(self, cx)) {
        return WK_PENDING;
    }
    if (self->outcome == WK_PENDING) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    *out = wk__value_take(&self->value);
    return self->outcome;
}

static void drop_selection(void *state) {
    selection *self = state;
    for (size_t index = 0; index < self->count; index++) {
        wk_future_drop(&self->children[index]);
    }
    wk_value_drop(&self->value);
    wk_free(self, size_for(self->count));
}

/* With no handle, it is biased. */
static wk_future start(wk_handle *handle, wk_future *futures, size_t count, size_t *winner) {
    static const wk_future_vtable vtables[] =
        WK__COMBINATOR_VTABLES("select", poll_selection, drop_selection, stop_children);
    bool is_valid = futures && count > 0;
    for (size_t index = 0; is_valid && index < count; index++) {
        is_valid = futures[index].vtable != NULL;
    }
    selection *self = is_valid ? wk_alloc(size_for(count)) : NULL;
    if (!self) {
        return wk__refuse(futures, count, is_valid ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    *self = (selection){.count = count,
                        .start = handle ? wk_handle_random(handle) % count : 0,
                        .winner = winner,
                        .is_biased = !handle};
    memcpy(self->children, futures, count * sizeof *futures);
    memset(futures, 0, count * sizeof *futures);
    return (wk_future){self, &vtables[wk__traits_of(self->children, count)]};
}

wk_future wk_select(wk_handle *handle, wk_future *futures, size_t count, size_t *winner) {
    if (winner) {
        *winner = WK_NO_WINNER;
    }
    handle = handle ? handle : wk_handle_current();
    return handle ? start(handle, futures, count, winner)
                  : wk__refuse(futures, count, WK_E_NO_RUNTIME);
}

wk_future wk_select_biased(wk_future *futures, size_t count, size_t *winner) {
    if (winner) {
        *winner = WK_NO_WINNER;
    }
    return start(NULL, futures, count, winner);
}
