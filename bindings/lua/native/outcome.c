/* How a task begins and ends inside its coroutine, and the handle through which scripts see it. */
#include "module.h"
#include "task.h"

static wkl_task *own_task(lua_State *L) {
    wkl_task *task = wkl_state_of(L)->running;
    if (task == NULL || task->coroutine != L) {
        wkl_error(L, "this coroutine's task was dropped");
    }
    return task;
}

static wk_poll collect_list(void *data, lua_State *L, wk_value *out) {
    int count = lua_gettop(L);
    wkl_pack(L, count);
    return wkl_sequence_to_value(data, L, 1, (size_t)count, out) == WK_OK ? WK_READY : WK_FAILED;
}

static int collect_results(lua_State *L) {
    wkl_task *task = lua_touserdata(L, -1);
    wkl_call *call = task->call;
    lua_pop(L, 1);
    wk_value result = wk_nil();
    wk_poll outcome = call->collect != NULL ? call->collect(call->data, L, &result)
                                            : collect_list(task->state, L, &result);
    /* A finalizer may have dropped the future meanwhile. */
    if (task->call != NULL) {
        call->outcome = outcome;
        call->result = result;
    } else {
        wk_value_drop(&result);
    }
    return 0;
}

static void store_results(wkl_task *task, lua_State *L) {
    int count = lua_gettop(L) - 1;
    if (count > 1) {
        wkl_pack(L, count);
    }
    if (LUA_VERSION_NUM < 503 && count == 1 && lua_type(L, 2) == LUA_TNUMBER) {
        task->object->is_number = true;
        task->object->number = lua_tonumber(L, 2);
    } else if (count > 0) {
        wkl_push_anchored(&task->state->anchors, L, task->object_anchor);
        lua_replace(L, 1);
        wkl_set_attached(L, 1);
    }
    task->object->result_count = count;
    task->object->outcome = WKL_RETURNED;
}

static void store_failure(wkl_task *task, lua_State *L) {
    wkl_state *state = task->state;
    const char *label = wk_task_name(task->runtime_task);
    wkl_to_failure(state, L);
    /* It may be another task's too, if that was joined, and each needs its own name and ticket. */
    wkl_copy_failure(state, L);
    lua_pushstring(L, label);
    lua_rawseti(L, -2, WKL_FAILURE_TASK);
    wkl_push_anchored(&task->state->anchors, L, task->object_anchor);
    lua_pushvalue(L, -2);
    wkl_set_attached(L, -2);
    task->object->result_count = 1;
    lua_pop(L, 1);

    if (task->call != NULL) {
        wk_value error = wk_nil();
        wkl_failure_to_value(state, L, -1, &error);
        if (task->call != NULL) {
            task->call->result = error;
            task->call->outcome = WK_FAILED;
        } else {
            wk_value_drop(&error);
        }
    } else if (task->scope != NULL ? !wkl_fail_scope(task->scope, L) : !task->is_main) {
        task->object->is_unclaimed = wkl_leave_unclaimed(state, L);
    }
    task->object->outcome = WKL_FAILED;
}

void wkl_store_cancellation(wkl_task *task) {
    if (task->call != NULL) {
        task->call->outcome = wk_poll_fail(&task->call->result, WK_E_CANCELLED);
    }
    /* A scope that has cut a child short must not end as if all had gone well. */
    if (task->scope != NULL && task->scope->block.is_cancelled && !task->root.is_dismissed) {
        task->scope->cut_children++;
        task->object->cut_by = task->scope->block.id;
    }
    task->object->outcome = WKL_CANCELLED;
}

/* conclude(true, results...) or conclude(false, failure): the last thing that a task does. */
static int conclude(lua_State *L) {
    wkl_task *task = own_task(L);
    bool has_returned = lua_toboolean(L, 1);
    luaL_checkstack(L, LUA_MINSTACK / 2, NULL);
    if (task->root.was_handed && (has_returned || wkl_is_cancellation(task->state, L, 2))) {
        wkl_store_cancellation(task);
        return 0;
    }
    if (has_returned && task->call != NULL) {
        has_returned = wkl_protected(L, collect_results, task, lua_gettop(L) - 1, 0) == LUA_OK;
    }
    if (has_returned) {
        store_results(task, L);
    } else {
        lua_settop(L, 2);
        store_failure(task, L);
    }
    return 0;
}

#if WKL_HAS_CONTINUATIONS

/* This is `task_body` of wakeful/blocks.lua in C, where it is cheaper. */

static int after_cleanup(lua_State *L, int status, int context) {
    (void)status;
    (void)context;
    return conclude(L);
}

WKL_CONTINUATION(continue_after_cleanup, after_cleanup)

static int after_function(lua_State *L, int status, int context) {
    wkl_task *task = own_task(L);
    luaL_checkstack(L, 2, NULL);
    lua_pushboolean(L, status == LUA_OK || status == LUA_YIELD);
    lua_replace(L, 1);
    if (task->root.has_deferred) {
        wkl_push_kept(task->state, L, WKL_KEPT_RUN_DEFERRED);
        lua_insert(L, 1);
        wkl_push_integer(L, (int64_t)task->root.id);
        lua_insert(L, 2);
        lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, context, continue_after_cleanup);
    }
    return conclude(L);
}

WKL_CONTINUATION(continue_after_function, after_function)

static int task_body(lua_State *L) {
    int status = lua_pcallk(L, lua_gettop(L) - 2, LUA_MULTRET, 1, 0, continue_after_function);
    return after_function(L, status, 0);
}

#endif

const wkl_function wkl_task_primitives[] = {{"conclude", conclude, false},
#if WKL_HAS_CONTINUATIONS
                                            {"task_body", task_body, false},
#endif
                                            {0}};

static int raise_failure(wkl_state *state, lua_State *L, int index, wkl_task_object *object) {
    wkl_claim(state, object->is_unclaimed);
    if (object->result_count == 0) {
        return wkl_raise_status(L, WK_E_NO_MEMORY);
    }
    wkl_get_attached(L, index);
    return wkl_rethrow(state, L);
}

int wkl_push_outcome(wkl_state *state, lua_State *L, int index) {
    wkl_task_object *object = wkl_test(L, index, &wkl_task_class);
    int count = object->result_count;
    object->was_joined = true;
    if (object->outcome == WKL_FAILED) {
        return raise_failure(state, L, index, object);
    }
    if (object->outcome == WKL_CANCELLED) {
        wkl_push_error_table(state, L, WK_E_CANCELLED, "the task was cancelled");
        return lua_error(L);
    }
    if (object->is_number) {
        lua_pushnumber(L, object->number);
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
    wkl_link link;
    wkl_task *task;
    const wkl_task_object *target;
    bool is_cancelled;
} joiner;

void wkl_wake_joiners(wkl_task *task) {
    while (!wkl_list_is_empty(&task->joiners)) {
        joiner *first = WKL_ITEM(task->joiners.after, joiner, link);
        wkl_unlink(&first->link);
        wkl_wake(first->task);
    }
}

/* Whether a join that is cancelled has an outcome to give, or may yet get one: from a target that
 * is being cancelled along with it, by a scope that has to wait for that in any case. */
static bool is_worth_finishing(const joiner *self) {
    const wkl_task *target = self->target->task;
    if (target == NULL) {
        return self->target->outcome != WKL_CANCELLED;
    }
    if (target->scope == NULL || !target->scope->block.is_cancelled || target->root.was_handed) {
        return false;
    }
    const wkl_block *block = self->task->innermost;
    while (block != NULL && block != &target->scope->block && !block->was_asked) {
        block = block->outer;
    }
    return block == &target->scope->block;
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
    if (self->link.after == NULL) {
        wkl_list_append(&self->target->task->joiners, &self->link);
    }
    return WK_PENDING;
}

static void cancel_join(void *data) {
    ((joiner *)data)->is_cancelled = true;
}

static void drop_join(void *data) {
    wkl_unlink(&((joiner *)data)->link);
}

static const wk_future_vtable join_vtable = {.size = sizeof join_vtable,
                                             .name = "task:join",
                                             .poll = poll_join,
                                             .drop = drop_join,
                                             .cancel = cancel_join};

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
    const wkl_task_object *target = wkl_check(L, 1, &wkl_task_class);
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
    joiner *self = (joiner *)task->scratch.bytes;
    *self = (joiner){.task = task, .target = target};
    /* Joining one task after another is one wait, until a cancellation has been raised. */
    const wkl_block *block = task->innermost;
    self->is_cancelled = block->is_cancelled && !block->was_handed && !target->was_joined &&
                         is_worth_finishing(self);
    uint8_t flags = WKL_WAIT_METERED | (self->is_cancelled ? WKL_WAIT_IMMUNE : 0);
    return wkl_wait_for(L, task, (wk_future){self, &join_vtable}, finish_join, flags);
}

static int cancel(lua_State *L) {
    wkl_task_object *object = wkl_check(L, 1, &wkl_task_class);
    wkl_state *state = wkl_state_find(L);
    if (state != NULL) {
        wkl_cancel_by_script(state, object);
    }
    return 0;
}

static int done(lua_State *L) {
    const wkl_task_object *object = wkl_check(L, 1, &wkl_task_class);
    lua_pushboolean(L, object->task == NULL);
    return 1;
}

static const wkl_function methods[] = {
    {"join", join, true}, {"cancel", cancel, false}, {"done", done, false}, {0}};
static const wkl_function metamethods[] = {{"__close", cancel, false}, {0}};

const wkl_class wkl_task_class = {.name = "wakeful.task",
                                  .size = sizeof(wkl_task_object),
                                  .methods = methods,
                                  .metamethods = metamethods};

static int spawn(lua_State *L) {
    wkl_check_callable(L, 1);
    wkl_spawn(wkl_state_of(L), L, 1, NULL, 0);
    return 1;
}

static int spawn_named(lua_State *L) {
    const char *name = wkl_check_text(L, 1);
    wkl_check_callable(L, 2);
    wkl_spawn(wkl_state_of(L), L, 2, name, 0);
    return 1;
}

static int current(lua_State *L) {
    const wkl_task *task = wkl_state_of(L)->running;
    if (task == NULL) {
        lua_pushnil(L);
    } else {
        wkl_push_anchored(&task->state->anchors, L, task->object_anchor);
    }
    return 1;
}

static int yield(lua_State *L) {
    return wkl_yield(L, wkl_waiting_task(L));
}

const wkl_function wkl_task_functions[] = {{"spawn", spawn, false},
                                           {"spawn_named", spawn_named, false},
                                           {"current", current, false},
                                           {"yield", yield, true},
                                           {0}};
