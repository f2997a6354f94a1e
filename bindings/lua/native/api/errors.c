/* wk.on_error and wk.traceback, and what the Lua side needs to raise, compare and report errors. */
#include "api/api.h"
#include "base/arguments.h"
#include "task/failure.h"
#include "task/origin.h"

static int on_error(lua_State *L) {
    wkl_state *state = wkl_state_of(L);
    lua_settop(L, 1);
    if (lua_isnil(L, 1)) {
        lua_pushboolean(L, false);
        lua_replace(L, 1);
    } else {
        wkl_check_callable(L, 1);
    }
    wkl_push_kept(state, L, WKL_KEPT_ON_ERROR);
    if (!lua_toboolean(L, -1)) {
        lua_pushnil(L);
    }
    lua_pushvalue(L, 1);
    wkl_keep(state, L, WKL_KEPT_ON_ERROR);
    return 1;
}

/* Whether this runs as the message handler of a call of `error`, or is called by that handler. */
static bool is_handling_new_error(lua_State *L) {
    lua_Debug frame;
    bool is_error = false;
    lua_getglobal(L, "error");
    for (int level = 1; level <= 2 && !is_error && lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "f", &frame);
        is_error = lua_rawequal(L, -1, -2);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return is_error;
}

/* ([coroutine,] [error [, level]]), as debug.traceback. */
static int make_traceback(lua_State *L, bool takes_any_error) {
    int error = lua_isthread(L, 1) ? 2 : 1;
    lua_State *coroutine = error == 2 ? lua_tothread(L, 1) : L;
    int level = (int)luaL_optinteger(L, error + 1, coroutine == L);
    lua_settop(L, error);
    if (lua_isnil(L, error)) {
        wkl_push_traceback(L, coroutine, level);
        return 1;
    }
    if (!takes_any_error && !lua_isstring(L, error)) {
        return 1;
    }
    wkl_push_error_text(L, error);
    lua_pushliteral(L, "\n");
    /* A message says nothing about its origin if an earlier error merely had the same one. */
    const wkl_state *state = wkl_state_find(L);
    if (state == NULL || (lua_type(L, error) <= LUA_TSTRING && is_handling_new_error(L))) {
        lua_pushnil(L);
    } else {
        wkl_recall_origin(state, L, error);
    }
    if (lua_isnil(L, -1)) {
        wkl_push_traceback(L, coroutine, level);
    } else {
        wkl_push_continued_traceback(L, -1, coroutine, level);
    }
    lua_remove(L, -2);
    lua_concat(L, 3);
    return 1;
}

static int traceback(lua_State *L) {
    return make_traceback(L, true);
}

/* Programs count on debug.traceback to pass on an error that is no string. */
static int debug_traceback(lua_State *L) {
    return make_traceback(L, false);
}

static int report(lua_State *L) {
    lua_settop(L, 1);
    wkl_report(wkl_state_of(L), L);
    return 0;
}

static int rethrow(lua_State *L) {
    lua_settop(L, 1);
    return wkl_rethrow(wkl_state_of(L), L);
}

static int is_cancellation(lua_State *L) {
    lua_pushboolean(L, wkl_is_cancellation(wkl_state_of(L), L, 1));
    return 1;
}

/* is_same_error(first, second), each a failure or a bare error. */
static int is_same_error(lua_State *L) {
    const wkl_state *state = wkl_state_of(L);
    for (int index = 1; index <= 2; index++) {
        lua_pushvalue(L, index);
        wkl_to_failure(state, L);
        lua_rawgeti(L, -1, WKL_FAILURE_ERROR);
        lua_replace(L, index);
    }
    lua_pushboolean(L, lua_rawequal(L, 1, 2));
    return 1;
}

/* misuse(message): raises it at the script's position. */
static int misuse(lua_State *L) {
    return wkl_error(L, "%s", lua_tostring(L, 1));
}

/* check_options(names, options) */
static int check_options(lua_State *L) {
    wkl_check_options(L, 2, wkl_check_text(L, 1));
    return 0;
}

const wkl_function wkl_error_primitives[] = {{"check_options", check_options, false},
                                             {"note_error", wkl_note_error, false},
                                             {"rethrow", rethrow, false},
                                             {"debug_traceback", debug_traceback, false},
                                             {"is_cancellation", is_cancellation, false},
                                             {"is_same_error", is_same_error, false},
                                             {"misuse", misuse, false},
                                             {"report", report, false},
                                             {0}};

const wkl_function wkl_error_functions[] = {
    {"on_error", on_error, false}, {"traceback", traceback, false}, {0}};
