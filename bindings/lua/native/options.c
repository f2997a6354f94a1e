/* Tables of options. */
#include "module.h"

#include <string.h>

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
