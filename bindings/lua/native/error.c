/* Errors: messages for misuse, error tables, failures, and their passage to and from C. */
#include "module.h"
#include "task.h"

#include <stdarg.h>
#include <string.h>

static const char own_source[] = "=wakeful/";

bool wkl_is_own_frame(const lua_Debug *frame) {
    return frame->source[0] == '=' && strncmp(frame->source, own_source, strlen(own_source)) == 0;
}

bool wkl_find_caller(lua_State *L, lua_Debug *frame) {
    for (int level = 1; lua_getstack(L, level, frame); level++) {
        lua_getinfo(L, "Sl", frame);
        if (frame->currentline > 0 && !wkl_is_own_frame(frame)) {
            return true;
        }
    }
    return false;
}

int wkl_error(lua_State *L, const char *format, ...) {
    lua_Debug frame;
    luaL_checkstack(L, 4, NULL);
    lua_pushliteral(L, "");
    if (wkl_find_caller(L, &frame)) {
        lua_pop(L, 1);
        lua_pushfstring(L, "%s:%d: ", frame.short_src, frame.currentline);
    }
    va_list arguments;
    va_start(arguments, format);
    lua_pushvfstring(L, format, arguments);
    va_end(arguments);
    lua_concat(L, 2);
    return lua_error(L);
}

const char *wkl_function_name(lua_State *L) {
    bool is_named = lua_type(L, lua_upvalueindex(1)) == LUA_TSTRING;
    return is_named ? lua_tostring(L, lua_upvalueindex(1)) : "wakeful";
}

int wkl_type_error(lua_State *L, int index, const char *expected) {
    const char *actual = luaL_typename(L, index);
    if (lua_isuserdata(L, index) && luaL_getmetafield(L, index, "__name") && lua_isstring(L, -1)) {
        actual = lua_tostring(L, -1);
    }
    return wkl_error(L, "bad argument #%d to %s (%s expected, got %s)", index, wkl_function_name(L),
                     expected, actual);
}

int wkl_raise_status(lua_State *L, wk_status status) {
    if (status == WK_E_NO_MEMORY) {
        lua_pushliteral(L, WKL_MEMORY_ERROR);
        return lua_error(L);
    }
    return wkl_error(L, "%s: %s", wkl_function_name(L), wk_status_message(status));
}

int wkl_fail(lua_State *L, const wk_value *error) {
    lua_pushnil(L);
    lua_pushstring(L, wk_error_message(error));
    lua_pushstring(L, wk_status_name(wk_error_status(error)));
    return 3;
}

int wkl_fail_status(lua_State *L, wk_status status) {
    wk_value error = wk_error(status);
    return wkl_fail(L, &error);
}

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

void wkl_push_error(wkl_state *state, lua_State *L, const wk_value *error) {
    if (wkl_push_referent(state, L, wk_error_cause(error))) {
        return;
    }
    wkl_push_error_table(state, L, wk_error_status(error), wk_error_message(error));
    (void)wk_value_clone(error, wkl_new_opaque(L));
    lua_setfield(L, -2, "origin");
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
        if (state->running != NULL) {
            wkl_anchor_free(&state->anchors, &state->running->rethrown);
            lua_pushvalue(L, -1);
            state->running->rethrown = wkl_anchor_new(&state->anchors, L);
        }
        lua_rawgeti(L, -1, WKL_FAILURE_ERROR);
    }
    return lua_error(L);
}

/* Pushes the failure that the error at index 1 was raised again from, if there is one. */
static bool push_rethrown(wkl_state *state, lua_State *L) {
    wkl_task *task = state->running;
    if (task == NULL || task->rethrown == 0) {
        return false;
    }
    wkl_push_anchored(&state->anchors, L, task->rethrown);
    wkl_anchor_free(&state->anchors, &task->rethrown);
    lua_rawgeti(L, -1, WKL_FAILURE_ERROR);
    bool is_same = lua_rawequal(L, 1, -1);
    lua_pop(L, is_same ? 1 : 2);
    return is_same;
}

/* note_error(error, [coroutine that it ended]): the message handler of every protected call. */
static int note_error(lua_State *L) {
    wkl_state *state = wkl_state_of(L);
    lua_State *origin = lua_tothread(L, 2);
    lua_settop(L, 2);
    if (push_rethrown(state, L)) {
        return 1;
    }
    lua_pushvalue(L, 1);
    if (!wkl_is_cancellation(state, L, 1)) {
        wkl_to_failure(state, L);
        wkl_push_traceback(L, origin != NULL ? origin : L, origin != NULL ? 0 : 1);
        lua_rawseti(L, -2, WKL_FAILURE_TRACEBACK);
    }
    return 1;
}

static int to_text(lua_State *L) {
    luaL_tolstring(L, 1, NULL);
    return 1;
}

void wkl_push_failure_text(lua_State *L, int index) {
    index = lua_absindex(L, index);
    lua_rawgeti(L, index, WKL_FAILURE_ERROR);
    if (wkl_protected(L, to_text, NULL, 1, 1) != LUA_OK) {
        lua_pop(L, 1);
        lua_pushliteral(L, "an error whose __tostring failed");
    }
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
    return lua_type(L, index) == LUA_TSTRING &&
           strcmp(lua_tostring(L, index), WKL_MEMORY_ERROR) == 0;
}

static wk_status status_of(const wkl_state *state, lua_State *L, int index) {
    if (has_kind(state, L, index, WK_E_CANCELLED)) {
        return WK_E_CANCELLED;
    }
    if (has_kind(state, L, index, WK_E_TIMEOUT)) {
        return WK_E_TIMEOUT;
    }
    return is_memory_error(L, index) ? WK_E_NO_MEMORY : WK_E_FAILED;
}

/* The error value that the error at `index` was made from, or NULL. */
static const wk_value *origin_of(const wkl_state *state, lua_State *L, int index) {
    if (!has_type(state, L, index, WKL_KEPT_ERROR_TYPE)) {
        return NULL;
    }
    push_raw_field(L, index, "origin");
    const wk_value *origin = wkl_test_opaque(L, -1);
    lua_pop(L, 1);
    return origin != NULL && origin->kind == WK_ERROR ? origin : NULL;
}

void wkl_failure_to_value(wkl_state *state, lua_State *L, int index, wk_value *out) {
    index = lua_absindex(L, index);
    wkl_push_failure_text(L, index);
    const char *message = lua_tostring(L, -1);
    lua_rawgeti(L, index, WKL_FAILURE_ERROR);
    const wk_value *origin = origin_of(state, L, -1);
    const wk_value *object = wkl_test_opaque(L, -1);
    wk_status status = origin != NULL ? wk_error_status(origin) : status_of(state, L, -1);
    wk_value cause = wk_nil();

    if (origin != NULL && wk_value_clone(wk_error_cause(origin), &cause) != WK_OK) {
        /* The cause matters more than the traceback. */
        (void)wk_value_clone(origin, out);
    } else {
        bool has_cause = origin != NULL || (object && wk_value_clone(object, &cause) == WK_OK);
        if (!has_cause && wkl_to_reference(state, L, -1, &cause) != WK_OK) {
            wk_value_drop(&cause);
        }
        *out = wk_error_new(status, message, cause);
    }
    lua_pop(L, 2);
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
                                             {"note_error", note_error, false},
                                             {"rethrow", rethrow, false},
                                             {"is_cancellation", is_cancellation, false},
                                             {"is_same_error", is_same_error, false},
                                             {"misuse", misuse, false},
                                             {0}};

void wkl_open_errors(wkl_state *state, lua_State *L) {
    static const wkl_function metamethods[] = {{"__tostring", error_table_to_string, false},
                                               {"__concat", concatenate_error_table, false},
                                               {0}};
    lua_newtable(L);
    wkl_set_functions(L, metamethods);
    wkl_keep(state, L, WKL_KEPT_ERROR_TYPE);
    lua_newtable(L);
    lua_pushcfunction(L, failure_to_string);
    lua_setfield(L, -2, "__tostring");
    wkl_keep(state, L, WKL_KEPT_FAILURE_TYPE);
}
