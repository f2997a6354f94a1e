/* The host calls Lua: as a future with wk_lua_call, or in place with wk_lua_call_now. */
#include "api/api.h"
#include "convert/copy.h"
#include "task/failure.h"
#include "task/task.h"

#include <stdio.h>
#include <string.h>

enum { WORKING_SLOTS = 8 };

static wk_poll collect_list(void *data, lua_State *L, wk_value *out) {
    int count = lua_gettop(L);
    if (count == 1 && lua_type(L, 1) <= LUA_TSTRING) { /* most results, which need no table */
        return wkl_to_value(data, L, 1, out) != WK_OK ? WK_FAILED
               : wk_list(out, 1, out) == WK_OK        ? WK_READY
                                                      : wk_poll_fail(out, WK_E_NO_MEMORY);
    }
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    wkl_pack(L, count);
    return wkl_sequence_to_value(data, L, 1, (size_t)count, out) == WK_OK ? WK_READY : WK_FAILED;
}

/* Never inside other Lua code, which cannot be suspended for it. */
static void start_call(wkl_call *call, wk_context *cx) {
    call->has_started = true;
    if (call->starts_in_place && cx->budget > 1 && wkl_active_state == NULL &&
        call->state->calls_now == 0) {
        wk_coop_spend(cx);
        wk_task_run_now(call->task->runtime_task);
    } else {
        wkl_wake(call->task);
    }
}

static wk_poll poll_call(void *data, wk_context *cx, wk_value *out) {
    wkl_call *call = data;
    if (call->task != NULL && !call->has_started) {
        start_call(call, cx);
    }
    if (call->task != NULL) {
        wkl_store_waker(&call->waker, cx->waker);
        return WK_PENDING;
    }
    if (call->outcome == WK_PENDING) {
        return wk_poll_fail(out, WK_E_CLOSED);
    }
    *out = call->result;
    call->result = wk_nil();
    return call->outcome;
}

static void cancel_call(void *data) {
    const wkl_call *call = data;
    if (call->task != NULL) {
        wkl_cancel(&call->task->blocks.root);
    }
}

static int leave_error_unclaimed(lua_State *L) {
    const wkl_call *call = lua_touserdata(L, 1);
    wkl_push_error(call->state, L, &call->result);
    wkl_to_failure(call->state, L);
    wkl_leave_unclaimed(call->state, L);
    return 0;
}

static void drop_call(void *data) {
    wkl_call *call = data;
    if (call->task != NULL) {
        wkl_own_annex(call->task)->call = NULL;
        wkl_cancel(&call->task->blocks.root);
    }
    bool has_untaken_error = call->outcome == WK_FAILED && call->result.kind == WK_ERROR &&
                             wk_error_status(&call->result) != WK_E_CANCELLED;
    if (has_untaken_error && call->state->helper != NULL) {
        wkl_state_call(call->state, leave_error_unclaimed, call);
    }
    wkl_uncount_call(call->state);
    wkl_state_release(call->state);
    wk_waker_drop(call->waker);
    wkl_drop_value(&call->result);
    wk_free(call, sizeof *call);
}

static void describe_call(void *data, wk_description *out) {
    wk_describe_proxy(out);
    wk_describe_task(out, ((wkl_call *)data)->task_id);
}

static const wk_future_vtable call_vtable = {.size = sizeof call_vtable,
                                             .name = "Lua call",
                                             .poll = poll_call,
                                             .drop = drop_call,
                                             .cancel = cancel_call,
                                             .describe = describe_call};

typedef struct call_request {
    wkl_state *state;
    const char *name;
    wkl_task *task;
    bool is_spawned;
} call_request;

static void spawn_call(lua_State *L, int index, call_request *request) {
    request->is_spawned = wkl_try_spawn(request->state, L, index, request->name, WK_SPAWN_IDLE,
                                        &request->task) == WK_OK;
}

static int spawn_protected(lua_State *L) {
    call_request *request = lua_touserdata(L, -1);
    lua_pop(L, 1);
    spawn_call(L, 1, request);
    return 0;
}

/* Pops the function and its arguments, whatever happens. */
static wk_status spawn_for_call(lua_State *L, int count, call_request *request) {
    wk_status status = WK_E_NO_MEMORY;
    if (lua_checkstack(L, WORKING_SLOTS)) {
        request->state = wkl_state_find(L);
        status = request->state != NULL ? wkl_state_start(request->state) : WK_E_CLOSED;
    }
    if (status == WK_OK) {
        status = wk_local_set_check(request->state->set);
    }
    if (status == WK_OK && wkl_is_at_task_limit(request->state)) {
        status = WK_E_LIMIT;
    }
    int below = lua_gettop(L) - count;
    if (status == WK_OK && wkl_is_ready_for_call(request->state, count)) {
        spawn_call(L, below + 1, request);
    } else if (status == WK_OK) {
        (void)wkl_protected(L, spawn_protected, request, count, 0);
    }
    lua_settop(L, below);
    if (status == WK_OK && !request->is_spawned) {
        status = wk_handle_is_closed(request->state->handle) ? WK_E_CLOSED : WK_E_NO_MEMORY;
    }
    return status;
}

static wk_future fail_at_task_limit(const wkl_state *state) {
    char message[sizeof WKL_TASK_LIMIT_ERROR + 16];
    (void)snprintf(message, sizeof message, WKL_TASK_LIMIT_ERROR, (int)state->config.max_tasks);
    return wk_failed(wk_error_new(WK_E_LIMIT, message, wk_nil()));
}

wk_future wk_lua_call(lua_State *L, int arguments, const wk_lua_call_options *options) {
    wk_lua_call_options known = {0};
    if (arguments < 0 || arguments >= lua_gettop(L)) {
        return wk_fail(WK_E_INVALID);
    }
    if (options != NULL) {
        memcpy(&known, options, options->size < sizeof known ? options->size : sizeof known);
    }
    call_request request = {.name = known.name};
    wk_status status = spawn_for_call(L, arguments + 1, &request);
    if (status != WK_OK) {
        return status == WK_E_LIMIT ? fail_at_task_limit(request.state) : wk_fail(status);
    }
    wkl_task *task = request.task;
    if (known.context != NULL) {
        wkl_drop_value(&wkl_own_annex(task)->context);
        status = wk_value_clone(known.context, &wkl_own_annex(task)->context);
    }
    wkl_call *call = status == WK_OK ? wk_alloc(sizeof *call) : NULL;
    if (call == NULL) {
        wkl_cancel(&task->blocks.root);
        return wk_fail(status == WK_OK ? WK_E_NO_MEMORY : status);
    }
    *call = (wkl_call){.state = wkl_state_retain(request.state),
                       .task = task,
                       .task_id = wk_task_id(task->runtime_task),
                       .is_simple = known.collect == NULL,
                       .starts_in_place = known.starts_in_place,
                       .collect = known.collect != NULL ? known.collect : collect_list,
                       .export_failure = wkl_failure_to_value,
                       .data = known.collect != NULL ? known.data : request.state};
    wkl_own_annex(task)->call = call;
    request.state->calls++;
    return (wk_future){call, &call_vtable};
}

void wkl_set_failure_export(wk_future call, wkl_failure_export export_failure) {
    if (call.vtable == &call_vtable) {
        ((wkl_call *)call.state)->export_failure = export_failure;
    }
}

static int describe_failure(lua_State *L) {
    wk_value *error = lua_touserdata(L, 2);
    wkl_state *state = wkl_state_of(L);
    lua_pop(L, 1);
    wkl_to_failure(state, L);
    wkl_failure_to_value(state, L, 1, error);
    return 0;
}

static wk_status refuse_call(wk_status status, wk_value *error) {
    *error = wk_error(status);
    return status;
}

wk_status wk_lua_call_now(lua_State *L, int arguments, wk_value *out) {
    int handler = lua_gettop(L) - arguments;
    if (arguments < 0 || handler < 1) {
        return refuse_call(WK_E_INVALID, out);
    }
    bool has_room = lua_checkstack(L, WORKING_SLOTS);
    wkl_state *state = has_room ? wkl_state_find(L) : NULL;
    if (state == NULL) {
        lua_settop(L, handler - 1);
        return refuse_call(has_room ? WK_E_CLOSED : WK_E_NO_MEMORY, out);
    }
    wkl_push_kept(state, L, WKL_KEPT_NOTE_ERROR);
    lua_insert(L, handler);
    state->calls_now++;
    bool was_unarmed = wkl_arm(state, L);
    lua_State *outer = wkl_guard_begin(state, L);
    bool has_failed = lua_pcall(L, arguments, LUA_MULTRET, handler) != LUA_OK;
    if (has_failed) {
        *out = wk_error(WK_E_NO_MEMORY); /* unless there is room to say more */
        (void)wkl_protected(L, describe_failure, out, 1, 0);
        lua_settop(L, handler);
    }
    wkl_guard_end(state, outer);
    if (was_unarmed) {
        wkl_disarm(state, L);
    }
    state->calls_now--;
    lua_remove(L, handler);
    return has_failed ? wk_error_status(out) : WK_OK;
}
