/* Select polls its children in turn with its own context, which suits the few that it is given.
 * A child that has ended or was dropped is empty. The select ends when all of them are. */
#include "base/alloc.h"
#include "ops/combinator.h"
#include "runtime/handle.h"

#include <wakeful/combine.h>

/* What would be lost with an outcome. */
typedef enum claim { NO_CLAIM, HAS_ACTED, HAS_VALUE } claim;

typedef struct selection {
    size_t count;
    size_t start;
    size_t *winner;
    bool is_biased;
    bool is_stopping; /* every child that is left has been cancelled */
    wk_poll outcome;  /* WK_PENDING until there is a winner */
    claim best_claim;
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

static claim claim_of(wk_future child, wk_poll outcome, const wk_value *value) {
    if (outcome == WK_FAILED) {
        wk_status status = wk_error_status(value);
        return status == WK_E_TIMEOUT || status == WK_E_CANCELLED ? NO_CLAIM : HAS_ACTED;
    }
    if (child.vtable == &wk__sleep_vtable) {
        return NO_CLAIM;
    }
    bool is_empty = value->kind == WK_NIL || (value->kind == WK_LIST && value->as.list.count == 0);
    return is_empty ? HAS_ACTED : HAS_VALUE;
}

/* A child that is being stopped may have finished its work already, and so may yet win. */
static void record(selection *self, size_t index, wk_poll outcome, wk_value value) {
    claim its_claim = claim_of(self->children[index], outcome, &value);
    wk_future_drop(&self->children[index]);
    bool wins = self->outcome == WK_PENDING
                    ? !(self->is_stopping && wk__is_cancellation(outcome, &value))
                    : its_claim > self->best_claim;
    wk__discard_outcome(wins ? self->outcome : outcome, wins ? &self->value : &value,
                        "loser of a select");
    if (!wins) {
        return;
    }
    self->outcome = outcome;
    self->best_claim = its_claim;
    self->value = value;
    if (self->winner) {
        *self->winner = index;
    }
}

/* Stops early at a child that wins the race. Returns true if it passed none that is pending. */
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

static void describe_selection(void *state, wk_description *out) {
    const selection *self = state;
    for (size_t index = 0; index < self->count; index++) {
        wk_describe_future(out, self->children[index]);
    }
}

/* With no handle, it is biased. */
static wk_future start(wk_handle *handle, wk_future *futures, size_t count, size_t *winner) {
    static const wk_future_vtable vtables[] = WK__COMBINATOR_VTABLES(
        "select", poll_selection, drop_selection, stop_children, describe_selection);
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
