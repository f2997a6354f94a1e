/* A JoinSet is a group of join futures, each tagged with its task's id.
 *
 * Its owner and each of its futures count as a reference. The owner may free the set while another
 * thread polls such a future, so those two take turns through IN_USE. Neither waits for the other:
 * the free leaves its abort to the poll, and the poll yields. */
#include "base/alloc.h"
#include "ops/combinator.h"
#include "ops/group.h"
#include "task/task.h"

#include <wakeful/join_set.h>
#include <wakeful/local.h>

enum { IN_USE = 1, WANTS_ABORT = 2 };

struct wk_join_set {
    wk__refs refs;
    WK__ATOMIC(uint32_t) state;
    wk__group *group;
};

wk_status wk_join_set_new(wk_join_set **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    wk__group *group = wk__group_new();
    *out = group ? wk_alloc(sizeof **out) : NULL;
    if (!*out) {
        wk__group_free(group);
        return WK_E_NO_MEMORY;
    }
    **out = (wk_join_set){.refs = 1, .group = group};
    return WK_OK;
}

static void release(wk_join_set *set) {
    if (wk__refs_release(&set->refs)) {
        wk__group_free(set->group);
        wk__delete(set);
    }
}

static bool begin_use(wk_join_set *set, uint32_t request) {
    return !(wk__fetch_or(&set->state, IN_USE | request) & IN_USE);
}

static void end_use(wk_join_set *set) {
    uint32_t expected = IN_USE;
    if (!wk__cas(&set->state, &expected, 0)) {
        wk_join_set_abort_all(set);
        wk__store(&set->state, 0);
    }
}

void wk_join_set_free(wk_join_set *set) {
    if (set) {
        if (begin_use(set, WANTS_ABORT)) {
            end_use(set);
        }
        release(set);
    }
}

wk_status wk_join_set_add(wk_join_set *set, wk_join *join) {
    if (!join) {
        return WK_E_INVALID;
    }
    wk_task *task = wk_join_task(join);
    wk_waker waker =
        set ? wk__group_add(set->group, wk_join_future(join), wk_task_id(task)) : (wk_waker){0};
    if (!waker.vtable) {
        wk_task_abort(task);
        wk_join_detach(join);
        return set ? WK_E_NO_MEMORY : WK_E_INVALID;
    }
    /* A poll could take a failure that must still be reported if the set is freed; and with no
     * waker, the order in which tasks end would be lost. */
    wk__join_wake_at_end(join, waker);
    return WK_OK;
}

wk_status wk_join_set_spawn(wk_join_set *set, wk_handle *handle, wk_future future) {
    wk_join *join;
    wk_status status = wk_spawn(handle, future, &join);
    return status == WK_OK ? wk_join_set_add(set, join) : status;
}

wk_status wk_join_set_spawn_local(wk_join_set *set, wk_future future) {
    wk_join *join;
    wk_status status = wk_spawn_local(future, &join);
    return status == WK_OK ? wk_join_set_add(set, join) : status;
}

size_t wk_join_set_length(const wk_join_set *set) {
    return set ? set->group->length : 0;
}

static void for_each_task(wk_join_set *set, void (*action)(wk_task *task)) {
    wk__list_each (link, &set->group->members) {
        wk_join *join = wk__container_of(link, wk__member, in_members)->future.state;
        action(wk_join_task(join));
    }
}

void wk_join_set_cancel_all(wk_join_set *set) {
    if (set) {
        for_each_task(set, wk_task_cancel);
    }
}

void wk_join_set_abort_all(wk_join_set *set) {
    if (set) {
        for_each_task(set, wk_task_abort);
    }
}

void wk_join_set_detach_all(wk_join_set *set) {
    if (set) {
        wk__group_clear(set->group);
    }
}

wk_poll wk_join_set_poll(wk_join_set *set, wk_context *cx, uint64_t *id, wk_value *out) {
    if (!set) {
        return wk_poll_fail(out, WK_E_INVALID);
    }
    uint64_t ended = 0;
    wk_poll outcome = set->group->length > 0 ? wk__group_poll(set->group, cx, &ended, out)
                                             : wk_poll_fail(out, WK_E_EMPTY);
    if (id && outcome != WK_PENDING) {
        *id = ended;
    }
    return outcome;
}

typedef struct set_wait {
    wk_join_set *set;
    uint64_t *id;
    bool has_cancelled;
    wk_value failure;
} set_wait;

static wk_poll poll_next(void *state, wk_context *cx, wk_value *out) {
    set_wait *self = state;
    if (!begin_use(self->set, 0)) {
        return wk_yield(cx);
    }
    wk_poll outcome = wk_join_set_poll(self->set, cx, self->id, out);
    end_use(self->set);
    return outcome;
}

static wk_poll poll_shutdown(void *state, wk_context *cx, wk_value *out) {
    set_wait *self = state;
    if (!begin_use(self->set, 0)) {
        return wk_yield(cx);
    }
    if (!self->has_cancelled) {
        self->has_cancelled = true;
        wk_join_set_cancel_all(self->set);
    }
    bool is_drained = wk__group_drain(self->set->group, cx, &self->failure);
    end_use(self->set);
    if (!is_drained) {
        return WK_PENDING;
    }
    *out = wk__value_take(&self->failure);
    return out->kind == WK_NIL ? WK_READY : WK_FAILED;
}

static void drop_wait(void *state) {
    set_wait *self = state;
    wk_value_drop(&self->failure);
    release(self->set);
    wk__delete(self);
}

static void describe_wait(void *state, wk_description *out) {
    wk_join_set *set = ((set_wait *)state)->set;
    /* The owner may be freeing the set on another thread. */
    if (begin_use(set, 0)) {
        wk__group_describe(set->group, out);
        end_use(set);
    }
}

static wk_future start(wk_join_set *set, uint64_t *id, const wk_future_vtable *vtable) {
    set_wait *self = set ? wk__new(set_wait) : NULL;
    if (!self) {
        return wk_fail(set ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    wk__refs_retain(&set->refs);
    self->set = set;
    self->id = id;
    return (wk_future){self, vtable};
}

wk_future wk_join_set_next(wk_join_set *set, uint64_t *id) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND, "join set",   poll_next,
                                            drop_wait,     NULL,    describe_wait};
    return start(set, id, &vtable);
}

wk_future wk_join_set_shutdown(wk_join_set *set) {
    static const wk_future_vtable vtable = {
        sizeof vtable, WK_SEND, "join set shutdown", poll_shutdown, drop_wait, NULL, describe_wait};
    return start(set, NULL, &vtable);
}
