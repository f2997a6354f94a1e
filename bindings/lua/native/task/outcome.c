#include "task/outcome.h"
#include "task/failure.h"
#include "task/task.h"

static wkl_task *own_task(lua_State *L) {
    wkl_task *task = wkl_state_of(L)->running;
    if (task == NULL || task->coroutine != L) {
        wkl_error(L, "this coroutine's task was dropped");
    }
    return task;
}

/* Takes `result`. The call may be gone: a finalizer can drop its future at any allocation. */
static void complete_call(const wkl_task *task, wk_poll outcome, wk_value result) {
    if (task->annex->call != NULL) {
        task->annex->call->outcome = outcome;
        task->annex->call->result = result;
    } else {
        wk_value_drop(&result);
    }
}

/* The results are the whole stack. */
static void collect_results(const wkl_task *task, lua_State *L) {
    wkl_call *call = task->annex->call;
    wk_value result = wk_nil();
    wk_poll outcome = call->collect(call->data, L, &result);
    complete_call(task, outcome, result);
}

static int collect_protected(lua_State *L) {
    const wkl_task *task = lua_touserdata(L, -1);
    lua_pop(L, 1);
    collect_results(task, L);
    return 0;
}

/* Pops the results above index 1 into the task's call. If that fails, pushes the error. */
static bool pass_results(wkl_task *task, lua_State *L) {
    int count = lua_gettop(L) - 1;
    if (task->annex->call->is_simple && count == 1 && lua_type(L, 2) <= LUA_TSTRING) {
        lua_replace(L, 1);
        collect_results(task, L);
        return true;
    }
    return wkl_protected(L, collect_protected, task, count, 0) == LUA_OK;
}

static void store_results(wkl_task *task, lua_State *L) {
    int count = lua_gettop(L) - 1;
    if (count > 1) {
        wkl_pack(L, count);
    }
    if (count > 0) {
        wkl_push_anchored(&task->state->anchors, L, task->outcome.object_anchor);
        lua_replace(L, 1);
        wkl_set_attached(L, 1);
    }
    task->outcome.object->result_count = count;
    task->outcome.object->status = WKL_RETURNED;
}

static void store_failure(wkl_task *task, lua_State *L) {
    wkl_state *state = task->state;
    const char *label = wk_task_name(task->runtime_task);
    wkl_begin_leniency(&state->memory);
    wkl_to_failure(state, L);
    /* It may be another task's too, if that was joined, and each needs its own name and ticket. */
    wkl_copy_failure(state, L);
    lua_pushstring(L, label);
    lua_rawseti(L, -2, WKL_FAILURE_TASK);
    wkl_push_anchored(&task->state->anchors, L, task->outcome.object_anchor);
    lua_pushvalue(L, -2);
    wkl_set_attached(L, -2);
    task->outcome.object->result_count = 1;
    lua_pop(L, 1);

    if (task->annex->call != NULL) {
        wk_value error = wk_nil();
        task->annex->call->export_failure(state, L, -1, &error);
        complete_call(task, WK_FAILED, error);
    } else if (task->annex->scope != NULL ? !wkl_fail_scope(task->annex->scope, L)
                                          : !task->outcome.is_main) {
        task->outcome.object->is_unclaimed = wkl_leave_unclaimed(state, L);
    }
    task->outcome.object->status = WKL_FAILED;
}

bool wkl_store_plain_outcome(wkl_task *task) {
    lua_State *L = task->coroutine;
    wkl_task_object *object = task->outcome.object;
    int count = lua_gettop(L) - 1;
    int type = lua_type(L, 2);
    bool is_plain = count == 0 || (count == 1 && (type == LUA_TNUMBER || type == LUA_TBOOLEAN));
    if (!is_plain || !lua_toboolean(L, 1) || task->annex->call != NULL ||
        task->blocks.root.has_deferred || task->blocks.root.was_delivered) {
        return false;
    }
    if (count == 1) {
        object->plain_type = (uint8_t)type;
        object->number = type == LUA_TNUMBER ? lua_tonumber(L, 2) : lua_toboolean(L, 2);
    }
    object->result_count = count;
    object->status = WKL_RETURNED;
    lua_settop(L, 0); /* so that it is dead */
    return true;
}

void wkl_store_cancellation(wkl_task *task) {
    complete_call(task, WK_FAILED, wk_error(WK_E_CANCELLED));
    /* A scope that has cut a child short must not end as if all had gone well. */
    if (task->annex->scope != NULL && task->annex->scope->block.is_cancelled &&
        !task->blocks.root.is_dismissed) {
        task->annex->scope->cancelled_children++;
        task->outcome.object->cancelled_by = task->annex->scope->block.id;
    }
    task->outcome.object->status = WKL_CANCELLED;
}

void wkl_store_memory_error(wkl_task *task) {
    if (task->annex->scope != NULL) {
        task->annex->scope->has_lost_child = true;
        wkl_cancel(&task->annex->scope->block);
    } else if (task->annex->call == NULL && !task->outcome.is_main &&
               wkl_list_is_empty(&task->annex->joiners)) {
        wkl_report_lost_task(task->state);
    }
    if (task->outcome.object->status == WKL_RUNNING) {
        task->outcome.object->status = WKL_FAILED;
    }
    if (task->annex->call != NULL && task->annex->call->outcome == WK_PENDING) {
        complete_call(task, WK_FAILED, wk_error(WK_E_NO_MEMORY));
    }
}

void wkl_cancel_call_early(wkl_task *task) {
    wkl_call *call = task->annex->call;
    complete_call(task, WK_FAILED, wk_error(WK_E_CANCELLED));
    wkl_own_annex(task)->call = NULL;
    call->task = NULL;
    wk_waker_wake(call->waker);
}

void wkl_retire_outcome(wkl_task *task) {
    if (task->annex->call != NULL) {
        task->annex->call->task = NULL;
        wk_waker_wake(task->annex->call->waker);
    }
    wkl_wake_joiners(task);
    if (task->outcome.object->status == WKL_RUNNING) {
        task->outcome.object->status = WKL_CANCELLED;
    }
    task->outcome.object->task = NULL;
}

/* The last thing that a task does. Its results, or its failure, lie above index 1. */
static int conclude_with(wkl_task *task, lua_State *L, bool has_returned) {
    luaL_checkstack(L, LUA_MINSTACK / 2, NULL);
    if (task->blocks.root.was_delivered &&
        (has_returned || wkl_is_cancellation(task->state, L, 2))) {
        wkl_store_cancellation(task);
        return 0;
    }
    if (has_returned && task->annex->call != NULL) {
        has_returned = pass_results(task, L);
    }
    if (has_returned) {
        store_results(task, L);
    } else {
        lua_settop(L, 2);
        store_failure(task, L);
    }
    return 0;
}

/* conclude(true, results...) or conclude(false, failure) */
static int conclude(lua_State *L) {
    return conclude_with(own_task(L), L, lua_toboolean(L, 1));
}

#if WKL_HAS_CONTINUATIONS

/* The protected call and `end_task` of wakeful/blocks.lua in C, where they are cheaper. */

static int after_cleanup(lua_State *L, int status, int context) {
    (void)status;
    (void)context;
    return conclude(L);
}

WKL_CONTINUATION(continue_after_cleanup, after_cleanup)

static int after_function(lua_State *L, int status, int context) {
    wkl_task *task = own_task(L);
    bool has_returned = status == LUA_OK || status == LUA_YIELD;
    if (!task->blocks.root.has_deferred) {
        return conclude_with(task, L, has_returned);
    }
    luaL_checkstack(L, 2, NULL);
    lua_pushboolean(L, has_returned);
    lua_replace(L, 1);
    wkl_push_kept(task->state, L, WKL_KEPT_RUN_DEFERRED);
    lua_insert(L, 1);
    wkl_push_integer(L, (int64_t)task->blocks.root.id);
    lua_insert(L, 2);
    lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, context, continue_after_cleanup);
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
