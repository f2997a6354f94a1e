/* wk.on_error, and what the Lua side needs to raise, compare and report errors. */
#include "api/api.h"
#include "base/arguments.h"
#include "task/failure.h"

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
                                             {"is_cancellation", is_cancellation, false},
                                             {"is_same_error", is_same_error, false},
                                             {"misuse", misuse, false},
                                             {"report", report, false},
                                             {0}};

const wkl_function wkl_error_functions[] = {{"on_error", on_error, false}, {0}};
