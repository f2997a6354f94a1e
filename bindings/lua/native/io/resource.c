#include "io/resource.h"

int wkl_return_status(lua_State *L, wk_status status) {
    lua_pushboolean(L, true);
    return status == WK_OK ? 1 : wkl_fail_status(L, status);
}

int wkl_return_top(lua_State *L, wk_status status, const char *subject) {
    if (status == WK_OK) {
        return 1;
    }
    return wkl_fail_with(L, status,
                         lua_pushfstring(L, "%s: %s", subject, wk_status_message(status)));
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
