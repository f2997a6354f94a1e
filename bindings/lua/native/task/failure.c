#include "task/failure.h"
#include "task/origin.h"
#include "task/task.h"

#include <string.h>

static bool has_type(const wkl_state *state, lua_State *L, int index, wkl_kept type) {
    if (!lua_istable(L, index) || !lua_getmetatable(L, index)) {
        return false;
    }
    wkl_push_kept(state, L, type);
    bool matches = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return matches;
}

static void push_raw_field(lua_State *L, int index, const char *name) {
    index = lua_absindex(L, index);
    lua_pushstring(L, name);
    lua_rawget(L, index);
}

static const char *kind_of(wk_status status) {
    if (status == WK_E_CANCELLED) {
        return "cancelled";
    }
    return status == WK_E_TIMEOUT ? "timeout" : "error";
}

static bool has_kind(const wkl_state *state, lua_State *L, int index, wk_status status) {
    if (!has_type(state, L, index, WKL_KEPT_ERROR_TYPE)) {
        return false;
    }
    push_raw_field(L, index, "kind");
    bool matches = lua_isstring(L, -1) && strcmp(lua_tostring(L, -1), kind_of(status)) == 0;
    lua_pop(L, 1);
    return matches;
}

bool wkl_is_cancellation(const wkl_state *state, lua_State *L, int index) {
    return has_kind(state, L, index, WK_E_CANCELLED);
}

void wkl_push_error_table(const wkl_state *state, lua_State *L, wk_status status,
                          const char *message) {
    lua_createtable(L, 0, 4);
    lua_pushstring(L, kind_of(status));
    lua_setfield(L, -2, "kind");
    lua_pushstring(L, wk_status_name(status));
    lua_setfield(L, -2, "code");
    lua_pushstring(L, message);
    lua_setfield(L, -2, "message");
    wkl_push_kept(state, L, WKL_KEPT_ERROR_TYPE);
    lua_setmetatable(L, -2);
}

static int error_table_to_string(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    push_raw_field(L, 1, "message");
    luaL_tolstring(L, -1, NULL);
    return 1;
}

static int concatenate_error_table(lua_State *L) {
    lua_settop(L, 2);
    luaL_tolstring(L, 1, NULL);
    luaL_tolstring(L, 2, NULL);
    lua_concat(L, 2);
    return 1;
}

void wkl_to_failure(const wkl_state *state, lua_State *L) {
    if (has_type(state, L, -1, WKL_KEPT_FAILURE_TYPE)) {
        return;
    }
    lua_createtable(L, WKL_FAILURE_TICKET, 0);
    lua_insert(L, -2);
    lua_rawseti(L, -2, WKL_FAILURE_ERROR);
    wkl_push_kept(state, L, WKL_KEPT_FAILURE_TYPE);
    lua_setmetatable(L, -2);
}

static void push_original(lua_State *L, int failure) {
    failure = lua_absindex(L, failure);
    lua_rawgeti(L, failure, WKL_FAILURE_ORIGINAL);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        lua_pushvalue(L, failure);
    }
}

void wkl_copy_failure(const wkl_state *state, lua_State *L) {
    lua_rawgeti(L, -1, WKL_FAILURE_ERROR);
    wkl_to_failure(state, L);
    lua_rawgeti(L, -2, WKL_FAILURE_TRACEBACK);
    lua_rawseti(L, -2, WKL_FAILURE_TRACEBACK);
    lua_rawgeti(L, -2, WKL_FAILURE_COROUTINE);
    lua_rawseti(L, -2, WKL_FAILURE_COROUTINE);
    push_original(L, -2);
    lua_rawseti(L, -2, WKL_FAILURE_ORIGINAL);
    lua_remove(L, -2);
}

bool wkl_is_same_failure(lua_State *L, int first, int second) {
    first = lua_absindex(L, first);
    second = lua_absindex(L, second);
    lua_rawgeti(L, first, WKL_FAILURE_ERROR);
    lua_rawgeti(L, second, WKL_FAILURE_ERROR);
    /* Two mishaps can have equal messages, but one object is one error. */
    if (lua_type(L, -1) <= LUA_TSTRING) {
        lua_pop(L, 2);
        push_original(L, first);
        push_original(L, second);
    }
    bool is_same = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return is_same;
}

int wkl_rethrow(wkl_state *state, lua_State *L) {
    if (has_type(state, L, -1, WKL_KEPT_FAILURE_TYPE)) {
        luaL_checkstack(L, 4, NULL);
        wkl_remember_origin(state, L);
        wkl_annex *annex = state->running != NULL ? wkl_try_annex(state->running) : NULL;
        if (annex != NULL) {
            wkl_anchor_free(&state->anchors, &annex->rethrown);
            lua_pushvalue(L, -1);
            annex->rethrown = wkl_anchor_new(&state->anchors, L);
        }
        lua_rawgeti(L, -1, WKL_FAILURE_ERROR);
    }
    return lua_error(L);
}

/* Pushes the failure that the error at index 1 was raised again from, if there is one. */
static bool push_rethrown(wkl_state *state, lua_State *L) {
    wkl_task *task = state->running;
    if (task == NULL || task->annex->rethrown == 0) {
        return false;
    }
    wkl_push_anchored(&state->anchors, L, task->annex->rethrown);
    wkl_anchor_free(&state->anchors, &wkl_own_annex(task)->rethrown);
    lua_rawgeti(L, -1, WKL_FAILURE_ERROR);
    bool is_same = lua_rawequal(L, 1, -1);
    lua_pop(L, is_same ? 1 : 2);
    return is_same;
}

int wkl_note_error(lua_State *L) {
    wkl_state *state = wkl_state_of(L);
    lua_State *ended = lua_tothread(L, 2);
    lua_State *coroutine = ended != NULL ? ended : L;
    int level = ended != NULL ? 0 : 1;
    lua_settop(L, 2);
    if (!push_rethrown(state, L)) {
        lua_pushvalue(L, 1);
        if (wkl_is_cancellation(state, L, 1)) {
            return 1;
        }
        wkl_to_failure(state, L);
        wkl_push_traceback(L, coroutine, level);
    } else if (wkl_push_continued_traceback(L, 3, coroutine, level)) {
        /* Other tasks may join the one that failed, and each adds its own frames. */
        lua_insert(L, 3);
        wkl_copy_failure(state, L);
        lua_insert(L, 3);
    } else {
        lua_pop(L, 1);
        return 1;
    }
    wkl_set_traceback(L, coroutine);
    return 1;
}

void wkl_push_failure_text(lua_State *L, int index) {
    index = lua_absindex(L, index);
    lua_rawgeti(L, index, WKL_FAILURE_ERROR);
    wkl_push_error_text(L, -1);
    lua_remove(L, -2);
    lua_pushliteral(L, "\n");
    lua_rawgeti(L, index, WKL_FAILURE_TRACEBACK);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 2);
    } else {
        lua_concat(L, 3);
    }
}

/* In Lua 5.4.4, coroutine.close keeps the message handler, and so can show a script a failure. */
static int failure_to_string(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    wkl_push_failure_text(L, 1);
    return 1;
}

static bool is_memory_error(lua_State *L, int index) {
    const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
    /* Lua 5.3's string buffers raise an ordinary error, which begins with a position. */
    return strncmp(text, WKL_MEMORY_ERROR, strlen(WKL_MEMORY_ERROR)) == 0 ||
           (LUA_VERSION_NUM == 503 && strstr(text, WKL_MEMORY_ERROR " for buffer allocation"));
}

wk_status wkl_status_of(const wkl_state *state, lua_State *L, int index) {
    if (has_kind(state, L, index, WK_E_CANCELLED)) {
        return WK_E_CANCELLED;
    }
    if (has_kind(state, L, index, WK_E_TIMEOUT)) {
        return WK_E_TIMEOUT;
    }
    return is_memory_error(L, index) ? WK_E_NO_MEMORY : WK_E_FAILED;
}

void wkl_push_origin(const wkl_state *state, lua_State *L, int index) {
    if (has_type(state, L, index, WKL_KEPT_ERROR_TYPE)) {
        push_raw_field(L, index, "origin");
    } else {
        lua_pushnil(L);
    }
}

void wkl_open_failures(wkl_state *state, lua_State *L) {
    static const wkl_function metamethods[] = {{"__tostring", error_table_to_string, false},
                                               {"__concat", concatenate_error_table, false},
                                               {0}};
    lua_newtable(L);
    wkl_set_functions(L, "", metamethods);
    wkl_keep(state, L, WKL_KEPT_ERROR_TYPE);
    lua_newtable(L);
    lua_pushcfunction(L, failure_to_string);
    lua_setfield(L, -2, "__tostring");
    wkl_keep(state, L, WKL_KEPT_FAILURE_TYPE);
    wkl_open_origins(state, L);
}
