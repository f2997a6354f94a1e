/* The host's side of <wakeful/lua.h>: values, and functions that wait. */
#include "convert/copy.h"
#include "convert/reference.h"
#include "task/task.h"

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

const wk_value *wk_lua_context(lua_State *L) {
    const wkl_task *task = running_task(L);
    return task != NULL && task->annex->context.kind != WK_NIL ? &task->annex->context : NULL;
}

void wk_lua_push(lua_State *L, const wk_value *value) {
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    wkl_state *state = wkl_state_of(L);
    if (!wkl_push_referent(state, L, value)) { /* which the function of each call is */
        wkl_push_value(state, L, value);
    }
}

static wk_status copy_out(lua_State *L, int index, wk_value *out,
                          wk_status (*copy)(wkl_state *, lua_State *, int, wk_value *)) {
    bool has_room = lua_checkstack(L, WORKING_SLOTS);
    wkl_state *state = has_room ? wkl_state_find(L) : NULL;
    if (state == NULL) {
        *out = wk_error(has_room ? WK_E_CLOSED : WK_E_NO_MEMORY);
        return wk_error_status(out);
    }
    *out = wk_nil();
    return copy(state, L, index, out);
}

wk_status wk_lua_to_value(lua_State *L, int index, wk_value *out) {
    return copy_out(L, index, out, wkl_to_value);
}

wk_status wk_lua_reference(lua_State *L, int index, wk_value *out) {
    return copy_out(L, index, out, wkl_to_reference);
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

typedef int (*host_finish)(lua_State *L, const wk_value *result);

static int finish_host_wait(lua_State *L, wk_status status, wk_value *result) {
    wkl_state *state = wkl_state_of(L);
    host_finish finish = *(host_finish *)state->running->scratch->bytes;
    if (status != WK_OK) {
        wkl_push_error(state, L, result);
        wk_value_drop(result);
        return lua_error(L);
    }
    if (finish == NULL) {
        wkl_push_taken(state, L, result);
        return 1;
    }
    int count = finish(L, result);
    wk_value_drop(result);
    return count;
}

static int wait_for_host(lua_State *L, wkl_task *task, wk_future future, host_finish finish) {
    *(host_finish *)wkl_scratch_for(L, task, future) = finish;
    return wkl_wait_for(L, task, future, finish_host_wait,
                        WKL_WAIT_EXTERNAL | WKL_WAIT_METERED | WKL_WAIT_BEGUN);
}

wk_status wk_lua_can_wait(lua_State *L) {
    wkl_task *task = wkl_task_that_can_wait(L);
    if (task == NULL) {
        return WK_E_INVALID;
    }
    task->wait.has_acted =
        true; /* the host asks before it starts work, which may end with no wait */
    return task->blocks.innermost->is_cancelled ? WK_E_CANCELLED : WK_OK;
}

int wk_lua_await(lua_State *L, wk_future future, host_finish finish) {
    wkl_task *task = wkl_task_to_await(L, future, "a host function that waits");
    return wait_for_host(L, task, future, finish);
}

void wk_lua_allow_waits(lua_State *L) {
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    wkl_check_open(L);
    wkl_make_waiting(L, "host_function");
}

static int call_function(lua_State *L) {
    const wk_lua_function *function = lua_touserdata(L, lua_upvalueindex(2));
    wkl_task *task = wkl_waiting_task(L);
    if (task->blocks.innermost->is_cancelled) {
        return wkl_yield(L, task);
    }
    host_finish finish = HAS_FIELD(function, finish) ? function->finish : NULL;
    return wait_for_host(L, task, function->start(L), finish);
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
