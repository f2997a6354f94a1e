/* Spawning, and the handle through which scripts see a task. */
#include "api/api.h"
#include "base/arguments.h"
#include "task/describe.h"
#include "task/failure.h"
#include "task/task.h"

static const wkl_class task_class;

wk_status wkl_try_spawn(wkl_state *state, lua_State *L, int index, const char *name, uint32_t flags,
                        wkl_task **out) {
    return wkl_task_new(state, L, index, &task_class, name, flags, out);
}

wkl_task *wkl_spawn(lua_State *L, int index, const char *name) {
    wkl_state *state = wkl_state_of(L);
    wkl_task *task = NULL;
    wk_status status = wkl_state_start(state);
    if (status == WK_OK) {
        status = wkl_try_spawn(state, L, index, name, 0, &task);
    }
    if (status != WK_OK) {
        wkl_raise_status(L, status);
        __builtin_unreachable();
    }
    return task;
}

static int raise_failure(wkl_state *state, lua_State *L, int index, wkl_task_object *object) {
    wkl_claim(state, object->is_unclaimed);
    if (object->result_count == 0) {
        return wkl_raise_status(L, WK_E_NO_MEMORY);
    }
    wkl_get_attached(L, index);
    return wkl_rethrow(state, L);
}

int wkl_push_outcome(wkl_state *state, lua_State *L, int index) {
    wkl_task_object *object = wkl_test(L, index, &task_class);
    int count = object->result_count;
    object->was_joined = true;
    if (object->status == WKL_FAILED) {
        return raise_failure(state, L, index, object);
    }
    if (object->status == WKL_CANCELLED) {
        wkl_push_error_table(state, L, WK_E_CANCELLED, "the task was cancelled");
        return lua_error(L);
    }
    if (object->plain_type == LUA_TNUMBER) {
        lua_pushnumber(L, object->number);
    } else if (object->plain_type == LUA_TBOOLEAN) {
        lua_pushboolean(L, object->number != 0);
    } else if (count > 0) {
        wkl_get_attached(L, index);
    }
    if (count > 1) {
        int results = lua_gettop(L);
        luaL_checkstack(L, count, "too many results");
        for (int position = 1; position <= count; position++) {
            lua_rawgeti(L, results, position);
        }
    }
    return count;
}

typedef struct joiner {
    wkl_joiner entry;
    const wkl_task_object *target;
    bool is_cancelled;
} joiner;

/* Whether a join that is cancelled has an outcome to return, or may yet get one: from a target that
 * is being cancelled along with it, by a scope that has to wait for that in any case. */
static bool is_worth_finishing(const joiner *self) {
    const wkl_task *target = self->target->task;
    if (target == NULL) {
        return self->target->status != WKL_CANCELLED;
    }
    if (target->annex->scope == NULL || !target->annex->scope->block.is_cancelled ||
        target->blocks.root.was_delivered) {
        return false;
    }
    const wkl_block *block = self->entry.task->blocks.innermost;
    while (block != NULL && block != &target->annex->scope->block && !block->was_requested) {
        block = block->outer;
    }
    return block == &target->annex->scope->block;
}

static wk_poll poll_join(void *data, wk_context *cx, wk_value *out) {
    (void)cx;
    joiner *self = data;
    if (self->is_cancelled && !is_worth_finishing(self)) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    if (self->target->task == NULL) {
        return WK_READY;
    }
    if (self->entry.link.after == NULL) {
        wkl_list_append(&wkl_own_annex(self->target->task)->joiners, &self->entry.link);
    }
    return WK_PENDING;
}

static void cancel_join(void *data) {
    ((joiner *)data)->is_cancelled = true;
}

static void drop_join(void *data) {
    wkl_unlink(&((joiner *)data)->entry.link);
}

static void describe_join(void *data, wk_description *out) {
    wkl_describe_awaited(out, ((joiner *)data)->target->task);
}

static const wk_future_vtable join_vtable = {.size = sizeof join_vtable,
                                             .name = "task:join",
                                             .poll = poll_join,
                                             .drop = drop_join,
                                             .cancel = cancel_join,
                                             .describe = describe_join};

static int finish_join(lua_State *L, wk_status status, wk_value *result) {
    (void)result;
    wkl_state *state = wkl_state_of(L);
    if (status == WK_E_CANCELLED) {
        wkl_count_cancellation(state->running, L);
        return wkl_deliver_cancellation(state->running, L);
    }
    return wkl_push_outcome(state, L, 1);
}

static int join(lua_State *L) {
    const wkl_task_object *target = wkl_check(L, 1, &task_class);
    wkl_state *state = wkl_state_of(L);
    if (target->task == NULL && state->running == NULL) {
        return wkl_push_outcome(state, L, 1);
    }
    wkl_task *task = wkl_waiting_task(L);
    if (target->task == task) {
        return wkl_error(L, "a task cannot join itself");
    }
    if (target->task == NULL && wkl_may_skip_wait(task)) {
        wkl_skip_wait(task);
        return wkl_push_outcome(state, L, 1);
    }
    if (target->task != NULL) {
        wkl_need_annex(L, target->task);
    }
    joiner *self = wkl_scratch_of(L, task);
    *self = (joiner){.entry.task = task, .target = target};
    /* Joining one task after another is one wait, until a cancellation has been raised. */
    const wkl_block *block = task->blocks.innermost;
    self->is_cancelled = block->is_cancelled && !block->was_delivered && !target->was_joined &&
                         is_worth_finishing(self);
    uint8_t flags = WKL_WAIT_METERED | (self->is_cancelled ? WKL_WAIT_IMMUNE : 0);
    return wkl_wait_for(L, task, (wk_future){self, &join_vtable}, finish_join, flags);
}

static int cancel(lua_State *L) {
    wkl_task_object *object = wkl_check(L, 1, &task_class);
    const wkl_state *state = wkl_state_find(L);
    if (state == NULL) {
        return 0;
    }
    wkl_task *task = object->task;
    if (task != NULL) {
        task->blocks.root.is_dismissed |=
            task->annex->scope != NULL && wkl_dismiss(state, task->annex->scope);
        wkl_cancel(&task->blocks.root);
    } else if (object->status == WKL_CANCELLED && object->cancelled_by != 0) {
        wkl_scope *scope = (wkl_scope *)wkl_find_block(state->running, object->cancelled_by);
        if (scope != NULL && wkl_dismiss(state, scope)) {
            scope->cancelled_children--;
            object->cancelled_by = 0;
        }
    }
    return 0;
}

static int done(lua_State *L) {
    const wkl_task_object *object = wkl_check(L, 1, &task_class);
    lua_pushboolean(L, object->task == NULL);
    return 1;
}

static const wkl_function methods[] = {
    {"join", join, true}, {"cancel", cancel, false}, {"done", done, false}, {0}};
static const wkl_function metamethods[] = {{"__close", cancel, false}, {0}};

static const wkl_class task_class = {.name = "wakeful.task",
                                     .size = sizeof(wkl_task_object),
                                     .methods = methods,
                                     .metamethods = metamethods};

static int spawn(lua_State *L) {
    wkl_check_callable(L, 1);
    wkl_spawn(L, 1, NULL);
    return 1;
}

static int spawn_named(lua_State *L) {
    const char *name = wkl_check_text(L, 1);
    wkl_check_callable(L, 2);
    wkl_spawn(L, 2, name);
    return 1;
}

static int current(lua_State *L) {
    wkl_task *task = wkl_state_of(L)->running;
    if (task == NULL) {
        lua_pushnil(L);
    } else {
        task->outcome.is_unseen = false;
        wkl_push_anchored(&task->state->anchors, L, task->outcome.object_anchor);
    }
    return 1;
}

static int context(lua_State *L) {
    wkl_state *state = wkl_state_of(L);
    wkl_task *task = state->running != NULL ? state->running : wkl_waiting_task(L);
    if (task->annex->locals == 0) {
        lua_newtable(L);
        wkl_anchors_reserve(&state->anchors, L, 1);
    }
    /* Those allocations may have run a finalizer that called this too. */
    if (task->annex->locals == 0) {
        wkl_annex *annex = wkl_need_annex(L, task);
        annex->locals = wkl_anchor_new(&state->anchors, L);
    }
    wkl_push_anchored(&state->anchors, L, task->annex->locals);
    return 1;
}

static int yield(lua_State *L) {
    return wkl_yield(L, wkl_waiting_task(L));
}

const wkl_function wkl_task_functions[] = {
    {"spawn", spawn, false},     {"spawn_named", spawn_named, false},
    {"current", current, false}, {"context", context, false},
    {"yield", yield, true},      {0}};
