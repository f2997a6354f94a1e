/* The host's side of <wakeful/lua.h>: values, waiting functions and calls. */
#include "module.h"
#include "task.h"

#include <string.h>

enum { WORKING_SLOTS = 8 };

/* True if `pointer`, to a struct that starts with its size, is new enough to have `field`. */
#define HAS_FIELD(pointer, field)                                                                  \
    ((pointer)->size >= (size_t)((const char *)(&(pointer)->field + 1) - (const char *)(pointer)))

wk_local_set *wk_lua_local_set(lua_State *L) {
    wkl_state *state = wkl_state_find(L);
    if (state == NULL || wkl_state_start(state) != WK_OK) {
        return NULL;
    }
    state->is_exported = true;
    return state->set;
}

static const wkl_task *running_task(lua_State *L) {
    const wkl_state *state = wkl_state_find(L);
    return state != NULL ? state->running : NULL;
}

bool wk_lua_is_stopping(lua_State *L) {
    const wkl_task *task = running_task(L);
    return task != NULL && task->is_hook_raising;
}

const wk_value *wk_lua_context(lua_State *L) {
    const wkl_task *task = running_task(L);
    return task != NULL && task->context.kind != WK_NIL ? &task->context : NULL;
}

void wk_lua_push(lua_State *L, const wk_value *value) {
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    wkl_push_value(wkl_state_of(L), L, value);
}

static wk_status find_state(lua_State *L, wkl_state **state) {
    if (!lua_checkstack(L, WORKING_SLOTS)) {
        return WK_E_NO_MEMORY;
    }
    *state = wkl_state_find(L);
    return *state != NULL ? WK_OK : WK_E_CLOSED;
}

wk_status wk_lua_to_value(lua_State *L, int index, wk_value *out) {
    wkl_state *state = NULL;
    wk_status status = find_state(L, &state);
    *out = status == WK_OK ? wk_nil() : wk_error(status);
    return status == WK_OK ? wkl_to_value(state, L, index, out) : status;
}

wk_status wk_lua_reference(lua_State *L, int index, wk_value *out) {
    wkl_state *state = NULL;
    wk_status status = find_state(L, &state);
    *out = status == WK_OK ? wk_nil() : wk_error(status);
    return status == WK_OK ? wkl_to_reference(state, L, index, out) : status;
}

static int push_error(lua_State *L) {
    wkl_push_error(wkl_state_of(L), L, lua_touserdata(L, 1));
    return 1;
}

int wk_lua_raise(lua_State *L, wk_value error) {
    /* If that fails, its own error is raised instead. */
    (void)wkl_protected(L, push_error, &error, 0, 1);
    wk_value_drop(&error);
    return lua_error(L);
}

typedef struct host_wait {
    int (*finish)(lua_State *L, const wk_value *result);
} host_wait;

static int finish_host_wait(lua_State *L, wk_status status, wk_value *result) {
    wkl_state *state = wkl_state_of(L);
    const host_wait *wait = (const host_wait *)state->running->scratch.bytes;
    if (status != WK_OK) {
        wkl_push_error(state, L, result);
        wk_value_drop(result);
        return lua_error(L);
    }
    if (wait->finish == NULL) {
        wkl_push_taken(state, L, result);
        return 1;
    }
    int count = wait->finish(L, result);
    wk_value_drop(result);
    return count;
}

static int wait_for_host(lua_State *L, wkl_task *task, wk_future future, host_wait wait) {
    *(host_wait *)task->scratch.bytes = wait;
    return wkl_wait_for(L, task, future, finish_host_wait, WKL_WAIT_EXTERNAL | WKL_WAIT_METERED);
}

wk_status wk_lua_can_wait(lua_State *L) {
    const wkl_state *state = wkl_state_find(L);
    wkl_task *task = state != NULL ? wkl_task_that_can_wait(state, L) : NULL;
    if (task == NULL) {
        return WK_E_INVALID;
    }
    task->has_acted = true; /* the host asks before it starts work, which may end with no wait */
    return task->innermost->is_cancelled ? WK_E_CANCELLED : WK_OK;
}

int wk_lua_await(lua_State *L, wk_future future,
                 int (*finish)(lua_State *L, const wk_value *result)) {
    const wkl_state *state = wkl_state_find(L);
    wkl_task *task = state != NULL ? wkl_task_that_can_wait(state, L) : NULL;
    if (task == NULL) {
        wk_future_drop(&future);
        return wkl_refuse_wait(wkl_state_of(L), L, "a host function that waits");
    }
    return wait_for_host(L, task, future, (host_wait){finish});
}

void wk_lua_allow_waits(lua_State *L) {
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    wkl_make_waiting(wkl_state_of(L), L, "host_function");
}

static int call_function(lua_State *L) {
    const wk_lua_function *function = lua_touserdata(L, lua_upvalueindex(2));
    wkl_task *task = wkl_waiting_task(L);
    if (task->innermost->is_cancelled) {
        return wkl_yield(L, task);
    }
    host_wait wait = {HAS_FIELD(function, finish) ? function->finish : NULL};
    return wait_for_host(L, task, function->start(L), wait);
}

void wk_lua_push_function(lua_State *L, const wk_lua_function *function, int upvalues) {
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    if (function == NULL || !HAS_FIELD(function, start) || function->start == NULL) {
        luaL_error(L, "wk_lua_push_function needs a wk_lua_function with `size` and `start`");
        return;
    }
    int first = lua_gettop(L) - upvalues + 1;
    lua_pushlightuserdata(L, (void *)function);
    lua_insert(L, first);
    lua_pushstring(L, function->name != NULL ? function->name : "a host function");
    lua_insert(L, first);
    lua_pushcclosure(L, call_function, upvalues + 2);
    wk_lua_allow_waits(L);
}

static wk_poll poll_call(void *data, wk_context *cx, wk_value *out) {
    wkl_call *call = data;
    if (call->task == NULL) {
        if (call->outcome == WK_PENDING) {
            return wk_poll_fail(out, WK_E_CLOSED);
        }
        *out = call->result;
        call->result = wk_nil();
        return call->outcome;
    }
    if (!wk_waker_equal(call->waker, cx->waker)) {
        wk_waker_drop(call->waker);
        call->waker = wk_waker_clone(cx->waker);
    }
    if (!call->has_started) {
        call->has_started = true;
        wkl_wake(call->task);
    }
    return WK_PENDING;
}

static void cancel_call(void *data) {
    const wkl_call *call = data;
    if (call->task != NULL) {
        wkl_cancel(&call->task->root);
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
        call->task->call = NULL;
        wkl_cancel(&call->task->root);
    }
    bool has_untaken_error = call->outcome == WK_FAILED && call->result.kind == WK_ERROR &&
                             wk_error_status(&call->result) != WK_E_CANCELLED;
    if (has_untaken_error && call->state->helper != NULL) {
        wkl_state_call(call->state, leave_error_unclaimed, call);
    }
    wkl_state_release(call->state);
    wk_waker_drop(call->waker);
    wk_value_drop(&call->result);
    wk_free(call, sizeof *call);
}

static const wk_future_vtable call_vtable = {.size = sizeof call_vtable,
                                             .name = "Lua call",
                                             .poll = poll_call,
                                             .drop = drop_call,
                                             .cancel = cancel_call};

typedef struct call_request {
    wkl_state *state;
    const char *name;
    wkl_task *task;
} call_request;

static int spawn_call(lua_State *L) {
    call_request *request = lua_touserdata(L, -1);
    lua_pop(L, 1);
    request->task = wkl_spawn(request->state, L, 1, request->name, WK_SPAWN_IDLE);
    return 0;
}

/* Pops the function and its arguments, whatever happens. */
static wk_status spawn_for_call(lua_State *L, int count, call_request *request) {
    wk_status status = find_state(L, &request->state);
    if (status == WK_OK) {
        status = wkl_state_start(request->state);
    }
    if (status == WK_OK) {
        status = wk_local_set_check(request->state->set);
    }
    if (status != WK_OK) {
        lua_pop(L, count);
    } else if (wkl_protected(L, spawn_call, request, count, 0) != LUA_OK) {
        lua_pop(L, 1);
        status = wk_handle_is_closed(request->state->handle) ? WK_E_CLOSED : WK_E_NO_MEMORY;
    }
    return status;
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
        return wk_fail(status);
    }
    wkl_task *task = request.task;
    if (known.context != NULL) {
        wk_value_drop(&task->context);
        status = wk_value_clone(known.context, &task->context);
    }
    wkl_call *call = status == WK_OK ? wk_alloc(sizeof *call) : NULL;
    if (call == NULL) {
        wkl_cancel(&task->root);
        return wk_fail(status == WK_OK ? WK_E_NO_MEMORY : status);
    }
    *call = (wkl_call){.state = wkl_state_retain(request.state),
                       .task = task,
                       .collect = known.collect,
                       .data = known.data};
    task->call = call;
    return (wk_future){call, &call_vtable};
}
