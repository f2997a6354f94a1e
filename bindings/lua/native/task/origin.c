#include "task/origin.h"
#include "task/failure.h"
#include "task/task.h"

#include <string.h>

enum {
    RECENT_ERRORS = 64,
    LONGEST_RECENT_ERROR = 4096,
    LONGEST_TRACEBACK = 8192, /* a chain of joins adds no more frames after this */
    MOST_FIELDS = 16,
    MOST_LEVELS = 2,
    LONGEST_FIELD = 200
};

static bool is_object(lua_State *L, int index) {
    return lua_type(L, index) > LUA_TSTRING;
}

static void copy_field(lua_State *L, int from, int field) {
    lua_rawgeti(L, from, field);
    lua_rawseti(L, -2, field);
}

/* The table has objects as weak keys, and a ring of the other errors at 1 to RECENT_ERRORS. */
static int remember(lua_State *L) {
    enum { FAILURE = 1, STATE, ORIGINS, ERROR };
    wkl_state *state = lua_touserdata(L, STATE);
    wkl_push_kept(state, L, WKL_KEPT_ORIGINS);
    lua_rawgeti(L, FAILURE, WKL_FAILURE_ERROR);
    if (lua_type(L, ERROR) == LUA_TSTRING && lua_rawlen(L, ERROR) > LONGEST_RECENT_ERROR) {
        return 0;
    }
    lua_createtable(L, WKL_FAILURE_COROUTINE, 0);
    copy_field(L, FAILURE, WKL_FAILURE_TRACEBACK);
    copy_field(L, FAILURE, WKL_FAILURE_COROUTINE);
    if (is_object(L, ERROR)) {
        lua_rawset(L, ORIGINS);
    } else {
        copy_field(L, FAILURE, WKL_FAILURE_ERROR);
        state->latest_origin = state->latest_origin % RECENT_ERRORS + 1;
        lua_rawseti(L, ORIGINS, state->latest_origin);
    }
    return 0;
}

void wkl_remember_origin(wkl_state *state, lua_State *L) {
    lua_pushvalue(L, -1);
    if (wkl_protected(L, remember, state, 1, 0) != LUA_OK) {
        lua_pop(L, 1);
    }
}

/* Pops the failure or nil on top of the stack, unless its error is the value at `index`. */
static bool keep_if_about(lua_State *L, int index) {
    bool matches = lua_istable(L, -1);
    if (matches) {
        lua_rawgeti(L, -1, WKL_FAILURE_ERROR);
        matches = lua_rawequal(L, -1, index);
        lua_pop(L, 1);
    }
    lua_pop(L, !matches);
    return matches;
}

void wkl_recall_origin(const wkl_state *state, lua_State *L, int index) {
    index = lua_absindex(L, index);
    /* Tasks may fail with equal messages, so the running one's own comes first. */
    wkl_push_anchored(&state->anchors, L,
                      state->running != NULL ? state->running->annex->rethrown : 0);
    if (keep_if_about(L, index)) {
        return;
    }
    wkl_push_kept(state, L, WKL_KEPT_ORIGINS);
    int age = 0;
    for (; age < RECENT_ERRORS && !is_object(L, index); age++) {
        lua_rawgeti(L, -1, (state->latest_origin - 1 - age + RECENT_ERRORS) % RECENT_ERRORS + 1);
        if (keep_if_about(L, index)) {
            break;
        }
    }
    if (is_object(L, index)) {
        lua_pushvalue(L, index);
        lua_rawget(L, -2);
    } else if (age == RECENT_ERRORS) {
        lua_pushnil(L);
    }
    lua_remove(L, -2);
}

void wkl_set_traceback(lua_State *L, const lua_State *coroutine) {
    lua_rawseti(L, -2, WKL_FAILURE_TRACEBACK);
    wkl_pin_coroutine(wkl_state_of(L)); /* another task's frames must count as new */
    lua_pushlightuserdata(L, (void *)coroutine);
    lua_rawseti(L, -2, WKL_FAILURE_COROUTINE);
}

bool wkl_push_continued_traceback(lua_State *L, int index, lua_State *coroutine, int level) {
    index = lua_absindex(L, index);
    lua_rawgeti(L, index, WKL_FAILURE_COROUTINE);
    bool is_complete = lua_touserdata(L, -1) == coroutine;
    lua_pop(L, 1);
    lua_rawgeti(L, index, WKL_FAILURE_TRACEBACK);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        wkl_push_traceback(L, coroutine, level);
        return true;
    }
    if (is_complete || lua_rawlen(L, -1) > LONGEST_TRACEBACK) {
        return false;
    }
    lua_pushliteral(L, "\nraised again, with this ");
    wkl_push_traceback(L, coroutine, level);
    lua_concat(L, 3);
    return true;
}

static bool is_plain_table(lua_State *L, int index) {
    if (!lua_istable(L, index)) {
        return false;
    }
    bool has_text = luaL_getmetafield(L, index, "__tostring");
    lua_pop(L, has_text);
    return !has_text;
}

static void push_fields(lua_State *L, int table, int level);

// NOLINTNEXTLINE(misc-no-recursion): MOST_LEVELS deep
static void push_field_text(lua_State *L, int index, int level, const char *quote) {
    index = lua_absindex(L, index);
    if (is_plain_table(L, index)) {
        push_fields(L, index, level);
        return;
    }
    size_t length = 0;
    const char *text = luaL_tolstring(L, index, &length);
    quote = lua_type(L, index) == LUA_TSTRING ? quote : "";
    lua_pushstring(L, quote);
    lua_pushlstring(L, text, length < LONGEST_FIELD ? length : LONGEST_FIELD);
    lua_pushfstring(L, "%s%s", length > LONGEST_FIELD ? "..." : "", quote);
    lua_concat(L, 3);
    lua_remove(L, -2);
}

/* Sorted, so that equal errors read the same. */
// NOLINTNEXTLINE(misc-no-recursion): MOST_LEVELS deep
static void push_fields(lua_State *L, int table, int level) {
    luaL_checkstack(L, 2 * MOST_FIELDS + LUA_MINSTACK, NULL);
    int first = lua_gettop(L) + 1;
    int count = 0;
    bool has_more = false;
    for (lua_pushnil(L); !has_more && lua_next(L, table); count++) {
        has_more = count == MOST_FIELDS || level == MOST_LEVELS;
        if (has_more) {
            lua_pop(L, 2);
            lua_pushliteral(L, "...");
            continue;
        }
        push_field_text(L, -2, MOST_LEVELS, "");
        lua_pushliteral(L, " = ");
        push_field_text(L, -3, level + 1, "\"");
        lua_concat(L, 3);
        int place = first;
        while (place < first + count && strcmp(lua_tostring(L, place), lua_tostring(L, -1)) < 0) {
            place++;
        }
        lua_insert(L, place);
        lua_pop(L, 1);
    }
    for (int place = first + count - 1; place > first; place--) {
        lua_pushliteral(L, ", ");
        lua_insert(L, place);
    }
    lua_pushliteral(L, "{");
    lua_insert(L, first);
    lua_pushliteral(L, "}");
    lua_concat(L, lua_gettop(L) - first + 1);
}

static int to_text(lua_State *L) {
    if (is_plain_table(L, 1)) {
        push_fields(L, 1, 0);
    } else {
        luaL_tolstring(L, 1, NULL);
    }
    return 1;
}

void wkl_push_error_text(lua_State *L, int index) {
    lua_pushvalue(L, index);
    /* A string needs no call, for which a C stack that has overflowed has no room. */
    if (lua_type(L, -1) != LUA_TSTRING && wkl_protected(L, to_text, NULL, 1, 1) != LUA_OK) {
        lua_pop(L, 1);
        lua_pushliteral(L, "an error whose __tostring failed");
    }
}

void wkl_open_origins(wkl_state *state, lua_State *L) {
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    wkl_keep(state, L, WKL_KEPT_ORIGINS);
}
