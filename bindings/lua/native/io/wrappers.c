#include "wrappers.h"

#include <string.h>

void wkl_check_that(lua_State *L, bool condition, int index, const char *message) {
    if (!condition) {
        wkl_error(L, "bad argument #%d to %s (%s)", index, wkl_function_name(L), message);
    }
}

const char *wkl_check_bytes(lua_State *L, int index, size_t *length) {
    const char *bytes = lua_tolstring(L, index, length);
    if (!bytes) {
        wkl_type_error(L, index, "string");
    }
    return bytes;
}

const char *wkl_optional_text(lua_State *L, int index, const char *fallback) {
    return lua_isnoneornil(L, index) ? fallback : wkl_check_text(L, index);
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

void *wkl_alive(lua_State *L, void *resource) {
    if (!resource) {
        wkl_raise_status(L, WK_E_CLOSED);
    }
    return resource;
}

int wkl_return_status(lua_State *L, wk_status status) {
    lua_pushboolean(L, true);
    return status == WK_OK ? 1 : wkl_fail_status(L, status);
}

int wkl_return_top(lua_State *L, wk_status status, const char *subject) {
    if (status == WK_OK) {
        return 1;
    }
    lua_pushnil(L);
    lua_pushfstring(L, "%s: %s", subject, wk_status_message(status));
    lua_pushstring(L, wk_status_name(status));
    return 3;
}

int wkl_return_address(lua_State *L, wk_status status, const wk_address *address) {
    if (status != WK_OK) {
        return wkl_fail_status(L, status);
    }
    lua_pushstring(L, address->host);
    if (address->family == WK_FAMILY_UNIX) {
        return 1;
    }
    wkl_push_integer(L, address->port);
    return 2;
}

char *wkl_read_buffer(lua_State *L) {
    static const char key;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &key);
    char *buffer = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (!buffer) {
        buffer = lua_newuserdata(L, WKL_READ_BUFFER_SIZE);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &key);
    }
    return buffer;
}

void wkl_add_module(lua_State *L, const char *name, const wkl_function *functions) {
    lua_newtable(L);
    wkl_set_functions(L, functions);
    lua_setfield(L, -2, name);
}

static void push_methods(lua_State *L, const wkl_class *type) {
    wkl_push_metatable(L, type);
    lua_getfield(L, -1, "__index");
    lua_remove(L, -2);
}

void wkl_open_io(lua_State *L) {
    wkl_open_streams(L);
    wkl_open_net(L);
    wkl_open_fs(L);
    wkl_open_process(L);
    wkl_open_tls(L);
    wkl_load(L, "io");
    lua_pushvalue(L, -2);
    push_methods(L, &wkl_stream_class);
    push_methods(L, &wkl_udp_class);
    lua_call(L, 3, 0);
}
