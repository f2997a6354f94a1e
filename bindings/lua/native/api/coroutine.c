/* The resume of wk.coroutine, which passes the waits of the coroutine on to its own caller. */
#include "api/api.h"
#include "api/interrupt.h"
#include "task/task.h"

/* Lua 5.1 makes its protected calls in coroutines, so those must have the hook of their task. */
#define LENDS_HOOK (LUA_VERSION_NUM == 501 && !WKL_LUAJIT)

static int refuse(lua_State *L, const char *message) {
    lua_pushboolean(L, false);
    lua_pushstring(L, message);
    return 2;
}

/* Resumes the coroutine at index 1. */
static int run(wkl_state *state, lua_State *L, int arguments) {
    lua_State *coroutine = lua_tothread(L, 1);
    wkl_task *task = state->running;
    bool relays = task != NULL && state->coroutines.current == L && wkl_may_yield(L);
    if (relays) {
        state->coroutines.current = coroutine;
    }
    if (LENDS_HOOK && relays && state->hooks.was_used) {
        wkl_notice_hook(state, L);
        wkl_lend_hook(state, coroutine);
    }
    int count = 0;
    lua_State *outer = state->slice.coroutine;
    state->slice.coroutine = coroutine;
    state->coroutines.nesting++;
    int status = wkl_resume(coroutine, L, arguments, &count);
    state->coroutines.nesting--;
    state->slice.coroutine = outer;
    if (LENDS_HOOK && relays && state->hooks.was_used) {
        wkl_notice_hook(state, coroutine);
        wkl_lend_hook(state, L);
    }
    state->coroutines.resumed = NULL;
    if (relays) {
        state->coroutines.current = L;
    }
    if (state->observer.is_interrupted) {
        wkl_stop_coroutine(L);
    }
    if (status != LUA_YIELD && task != NULL && wkl_unlikely(task->annex->unwinding != NULL)) {
        wkl_keep_unwinding(task, L, coroutine);
    }
    if (status != LUA_OK && status != LUA_YIELD) {
        lua_pushboolean(L, false);
        lua_xmove(coroutine, L, 1);
        return 2;
    }
    if (status == LUA_YIELD && relays &&
        (wkl_take_suspension(task, coroutine) || state->slice.abandons)) {
        return wkl_relay(L);
    }
    if (status == LUA_YIELD && count == 1 && wkl_is_marker(coroutine)) {
        lua_pop(coroutine, count);
        return refuse(L, "cannot resume a coroutine that is waiting in wakeful");
    }
    if (!lua_checkstack(L, count + 1)) {
        lua_pop(coroutine, count);
        return refuse(L, "too many results to resume");
    }
    lua_pushboolean(L, true);
    lua_xmove(coroutine, L, count);
    return count + 1;
}

int wkl_continue_relay(lua_State *L) {
    wkl_state *state = wkl_state_of(L);
    lua_State *coroutine = lua_tothread(L, 1);
    if (lua_status(coroutine) != LUA_YIELD) {
        wkl_wait_clear(state->running);
        return refuse(L, "the coroutine was ended by hand while it was waiting in wakeful");
    }
    state->coroutines.resumed = coroutine;
    return run(state, L, 0);
}

/* NULL if the coroutine can be resumed. */
static const char *obstacle(lua_State *coroutine) {
    lua_Debug frame;
    int status = lua_status(coroutine);
    if (status == LUA_OK && lua_getstack(coroutine, 0, &frame)) {
        return "cannot resume non-suspended coroutine";
    }
    bool is_fresh = status == LUA_OK && lua_gettop(coroutine) > 0;
    return is_fresh || status == LUA_YIELD ? NULL : "cannot resume dead coroutine";
}

static int resume(lua_State *L) {
    wkl_state *state = wkl_state_of(L);
    lua_State *coroutine = lua_tothread(L, 1);
    int arguments = lua_gettop(L) - 1;
    if (coroutine == NULL) {
        return wkl_type_error(L, 1, "coroutine");
    }
    const char *problem =
        state->coroutines.nesting < WKL_MOST_NESTING ? obstacle(coroutine) : "C stack overflow";
    if (problem != NULL) {
        return refuse(L, problem);
    }
    if (!lua_checkstack(coroutine, arguments)) {
        return refuse(L, "too many arguments to resume");
    }
    (void)wkl_arm(state, coroutine);
    lua_xmove(L, coroutine, arguments);
    return run(state, L, arguments);
}

const wkl_function wkl_coroutine_primitives[] = {{"resume", resume, true}, {0}};
