#include "base/arguments.h"

#include <string.h>

void wkl_check_that(lua_State *L, bool condition, int index, const char *message) {
    if (!condition) {
        wkl_error(L, "bad argument #%d to %s (%s)", index, wkl_function_name(L), message);
    }
}

void wkl_check_callable(lua_State *L, int index) {
    if (lua_type(L, index) == LUA_TFUNCTION) {
        return;
    }
    if (lua_isnone(L, index) || !luaL_getmetafield(L, index, "__call")) {
        wkl_type_error(L, index, "function");
    }
    lua_pop(L, 1);
}

int64_t wkl_check_integer(lua_State *L, int index, int64_t least, int64_t most) {
    const lua_Number limit = 9223372036854775808.0;
    int64_t integer = 0;
    if (lua_type(L, index) != LUA_TNUMBER) {
        wkl_type_error(L, index, "integer");
    }
    bool is_whole = wkl_to_integer(L, index, &integer);
    lua_Number number = lua_tonumber(L, index);
    if (!is_whole && number >= -limit && number < limit) {
        integer = (int64_t)number;
        is_whole = (lua_Number)integer == number;
    }
    if (!is_whole || integer < least || integer > most) {
        wkl_push_integer(L, least);
        wkl_push_integer(L, most);
        lua_pushvalue(L, index < 0 ? index - 2 : index);
        wkl_error(L, "bad argument #%d to %s (integer from %s to %s expected, got %s)", index,
                  wkl_function_name(L), lua_tostring(L, -3), lua_tostring(L, -2),
                  lua_tostring(L, -1));
    }
    return integer;
}

const char *wkl_check_text(lua_State *L, int index) {
    size_t length = 0;
    if (lua_type(L, index) != LUA_TSTRING) {
        wkl_type_error(L, index, "string");
    }
    const char *text = lua_tolstring(L, index, &length);
    wkl_check_that(L, strlen(text) == length, index, "string contains a zero byte");
    return text;
}

const char *wkl_optional_text(lua_State *L, int index, const char *fallback) {
    return lua_isnoneornil(L, index) ? fallback : wkl_check_text(L, index);
}

const char *wkl_check_bytes(lua_State *L, int index, size_t *length) {
    const char *bytes = lua_tolstring(L, index, length);
    if (!bytes) {
        wkl_type_error(L, index, "string");
    }
    return bytes;
}

uint64_t wkl_check_duration(lua_State *L, int index) {
    uint64_t duration = 0;
    if (lua_type(L, index) != LUA_TNUMBER) {
        wkl_type_error(L, index, "number of seconds");
    }
    wk_status status = wk_duration_from_seconds(lua_tonumber(L, index), &duration);
    wkl_check_that(L, status == WK_OK, index, "number of seconds expected, got NaN");
    return duration;
}

void wkl_push_seconds(lua_State *L, uint64_t time) {
    lua_pushnumber(L, (lua_Number)time / (lua_Number)WK_SECOND);
}

static bool is_among(const char *word, size_t length, const char *words) {
    while (*words) {
        size_t span = strcspn(words, " ");
        if (span == length && memcmp(word, words, length) == 0) {
            return true;
        }
        words += span + (words[span] == ' ');
    }
    return false;
}

void wkl_check_options(lua_State *L, int index, const char *names) {
    lua_settop(L, index);
    if (lua_isnil(L, index)) {
        return;
    }
    if (!lua_istable(L, index)) {
        wkl_type_error(L, index, "table");
    }
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        size_t length = 0;
        const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tolstring(L, -2, &length) : NULL;
        if (key && !is_among(key, length, names)) {
            wkl_error(L, "unknown option '%s'; the options are: %s", key, names);
        }
    }
}

bool wkl_option_push(lua_State *L, int index, const char *name, int type) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (lua_isnil(L, index)) {
        lua_pushnil(L);
    } else {
        lua_getfield(L, index, name);
    }
    if (!lua_isnil(L, -1) && lua_type(L, -1) != type) {
        wkl_error(L, "option '%s' must be a %s, not a %s", name, lua_typename(L, type),
                  luaL_typename(L, -1));
    }
    return !lua_isnil(L, -1);
}

bool wkl_option_flag(lua_State *L, int index, const char *name, bool fallback) {
    bool flag = wkl_option_push(L, index, name, LUA_TBOOLEAN) ? lua_toboolean(L, -1) : fallback;
    lua_pop(L, 1);
    return flag;
}

int64_t wkl_option_integer(lua_State *L, int index, const char *name, int64_t most,
                           int64_t fallback) {
    int64_t integer = fallback;
    if (wkl_option_push(L, index, name, LUA_TNUMBER)) {
        lua_Number number = lua_tonumber(L, -1);
        integer = number >= 0 && number <= (lua_Number)most ? (int64_t)number : -1;
        if (integer < 0 || (lua_Number)integer != number) {
            wkl_error(L, "option '%s' must be a whole number from 0 to %f", name, (lua_Number)most);
        }
    }
    lua_pop(L, 1);
    return integer;
}

/* The system would see only what comes before a zero byte. */
static const char *text_on_top(lua_State *L, const char *what) {
    size_t length = 0;
    const char *text = lua_tolstring(L, -1, &length);
    if (!text) {
        wkl_error(L, "%s must hold strings, not a %s", what, luaL_typename(L, -1));
    } else if (strlen(text) != length) {
        wkl_error(L, "%s has a zero byte", what);
    }
    return text;
}

const char *wkl_option_text(lua_State *L, int index, const char *name) {
    return wkl_option_push(L, index, name, LUA_TSTRING) ? text_on_top(L, name) : NULL;
}

/* The keys that are no names. Unlike the length, this counts what comes after a hole. */
static int count_items(lua_State *L, int index) {
    int count = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        count += lua_type(L, -2) != LUA_TSTRING;
    }
    return count;
}

const char *const *wkl_string_array(lua_State *L, int index, const char *what) {
    index = lua_absindex(L, index);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int count = count_items(L, index);
    /* A copy, since the script may change its list, and a number's text is in no list. */
    lua_createtable(L, count, 0);
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(L, index, i);
        text_on_top(L, what);
        lua_rawseti(L, -2, i);
    }
    const char **array = lua_newuserdata(L, ((size_t)count + 1) * sizeof *array);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, -2, i + 1);
        array[i] = lua_tostring(L, -1);
        lua_pop(L, 1);
    }
    array[count] = NULL;
    return array;
}

uint32_t wkl_choose(lua_State *L, const char *what, const char *word, const char *const *words) {
    for (uint32_t i = 0; words[i]; i++) {
        if (!word || strcmp(word, words[i]) == 0) {
            return i;
        }
    }
    lua_pushfstring(L, "%s cannot be '%s'; it is one of:", what, word);
    for (; *words; words++) {
        lua_pushfstring(L, " '%s'", *words);
        lua_concat(L, 2);
    }
    return (uint32_t)wkl_error(L, "%s", lua_tostring(L, -1));
}
