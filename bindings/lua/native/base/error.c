#include "base/error.h"

#include <stdarg.h>
#include <string.h>

bool wkl_is_own_frame(const lua_Debug *frame) {
    return frame->source[0] == '=' &&
           strncmp(frame->source, WKL_OWN_SOURCE, strlen(WKL_OWN_SOURCE)) == 0;
}

bool wkl_find_script(lua_State *L, int level, lua_Debug *frame) {
    for (; lua_getstack(L, level, frame); level++) {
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

int wkl_fail_with(lua_State *L, wk_status status, const char *message) {
    lua_pushnil(L);
    lua_pushstring(L, message);
    lua_pushstring(L, wk_status_name(status));
    return 3;
}

int wkl_fail(lua_State *L, const wk_value *error) {
    return wkl_fail_with(L, wk_error_status(error), wk_error_message(error));
}

int wkl_fail_status(lua_State *L, wk_status status) {
    return wkl_fail_with(L, status, wk_status_message(status));
}
