#include "io/resource.h"

#include <string.h>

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
    bool is_unix = address->family == WK_FAMILY_UNIX;
    bool is_abstract = is_unix && address->port > 0;
    lua_pushlstring(L, address->host,
                    is_abstract ? 1 + (size_t)address->port : strlen(address->host));
    if (is_unix) {
        return 1;
    }
    wkl_push_integer(L, address->port);
    return 2;
}

int wkl_return_fd(lua_State *L, wk_fd fd) {
    wkl_push_integer(L, fd);
    return fd < 0 ? wkl_fail_status(L, WK_E_CLOSED) : 1;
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
