/* Join-all polls its children as a group. The first failure stops the rest. */
#include "base/alloc.h"
#include "ops/combinator.h"
#include "ops/group.h"

#include <wakeful/combine.h>

typedef struct gathering {
    wk__group *group; /* a member's tag is its index */
    size_t count;
    size_t finished; /* the children that have a result */
    bool is_stopping;
    wk_value failure; /* nil if it stops because something was cancelled */
    wk_value results[];
} gathering;

static size_t size_for(size_t count) {
    return sizeof(gathering) + count * sizeof(wk_value);
}

static void stop_gathering(void *state) {
    gathering *self = state;
    self->is_stopping = true;
    wk__group_stop(self->group);
}

/* Even a cancelled join resolves to its list, if every child turns out to have finished. */
static wk_poll poll_gathering(void *state, wk_context *cx, wk_value *out) {
    gathering *self = state;
    while (self->failure.kind == WK_NIL && self->group->length > 0) {
        uint64_t index;
        wk_value value;
        wk_poll outcome = wk__group_poll(self->group, cx, &index, &value);
        if (outcome == WK_PENDING) {
            return WK_PENDING;
        }
        if (outcome == WK_READY) {
            self->results[index] = value;
            self->finished++;
        } else if (self->is_stopping && wk__is_cancellation(outcome, &value)) {
            wk_value_drop(&value);
        } else {
            self->failure = value;
            if (!self->is_stopping) {
                stop_gathering(self);
            }
        }
    }
    if (self->finished == self->count) {
        wk_status status = wk_list(self->results, self->count, out);
        return status == WK_OK ? WK_READY : wk_poll_fail(out, status);
    }
    if (!wk__group_drain(self->group, cx, &self->failure)) {
        return WK_PENDING;
    }
    *out = self->failure.kind == WK_NIL ? wk_error(WK_E_CANCELLED) : wk__value_take(&self->failure);
    return WK_FAILED;
}

static void drop_gathering(void *state) {
    gathering *self = state;
    wk__group_free(self->group);
    for (size_t index = 0; index < self->count; index++) {
        wk_value_drop(&self->results[index]);
    }
    wk_value_drop(&self->failure);
    wk_free(self, size_for(self->count));
}

static void describe_gathering(void *state, wk_description *out) {
    wk__group_describe(((gathering *)state)->group, out);
}

/* Leaves in `futures` those that it had no memory for. */
static bool adopt(gathering *self, wk_future *futures) {
    self->group = wk__group_new();
    if (!self->group) {
        return false;
    }
    for (size_t index = 0; index < self->count; index++) {
        wk_waker waker = wk__group_add(self->group, futures[index], index);
        if (!waker.vtable) {
            return false;
        }
        futures[index] = (wk_future){0};
        wk_waker_wake(waker);
    }
    return true;
}

wk_future wk_join_all(wk_future *futures, size_t count) {
    static const wk_future_vtable vtables[] = WK__COMBINATOR_VTABLES(
        "join all", poll_gathering, drop_gathering, stop_gathering, describe_gathering);
    if (!futures && count > 0) {
        return wk_fail(WK_E_INVALID);
    }
    uint32_t traits = wk__traits_of(futures, count);
    gathering *self = wk__alloc_zeroed(size_for(count));
    if (!self) {
        return wk__refuse(futures, count, WK_E_NO_MEMORY);
    }
    self->count = count;
    if (!adopt(self, futures)) {
        drop_gathering(self);
        return wk__refuse(futures, count, WK_E_NO_MEMORY);
    }
    return (wk_future){self, &vtables[traits]};
}
