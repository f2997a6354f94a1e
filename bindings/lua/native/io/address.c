/* The arguments of the functions that make sockets: addresses, families and options. */
#include "io/net.h"

#include <string.h>

uint16_t wkl_check_port(lua_State *L, int index) {
    return (uint16_t)wkl_check_integer(L, index, 0, UINT16_MAX);
}

uint32_t wkl_check_family(lua_State *L) {
    static const char *const families[] = {"ipv4", "ipv6", NULL};
    return WK_FAMILY_IPV4 + wkl_choose(L, "the family", wkl_optional_text(L, 1, NULL), families);
}

wk_status wkl_check_address(lua_State *L, int index, bool is_unix, wk_address *out) {
    size_t length = 0;
    const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : "";
    bool is_abstract = is_unix && length > 1 && text[0] == '\0';
    if (!is_abstract) {
        wkl_check_text(L, index);
    }
    *out = (wk_address){.family = is_unix ? WK_FAMILY_UNIX : WK_FAMILY_ANY};
    if (!is_unix) {
        out->port = wkl_check_port(L, index + 1);
    }
    if (length == 0) {
        return WK_E_INVALID;
    }
    if (length >= sizeof out->host) {
        return is_unix ? WK_E_NAMETOOLONG : WK_E_DNS;
    }
    if (is_abstract) {
        out->port = (uint16_t)(length - 1);
    }
    if (is_unix || strcmp(text, "*") != 0) {
        memcpy(out->host, text, length);
    }
    return WK_OK;
}

wk_socket_options wkl_check_socket_options(lua_State *L, int index, const char *names) {
    wkl_check_options(L, index, names);
    wk_socket_options options = {.size = sizeof options};
    options.flags |= wkl_option_flag(L, index, "reuse_port", false) ? WK_SOCKET_REUSE_PORT : 0;
    options.flags |= wkl_option_flag(L, index, "ipv6_only", false) ? WK_SOCKET_IPV6_ONLY : 0;
    options.flags |= wkl_option_flag(L, index, "broadcast", false) ? WK_SOCKET_BROADCAST : 0;
    options.flags |=
        wkl_option_flag(L, index, "reuse_address", false) ? WK_SOCKET_REUSE_ADDRESS : 0;
    options.flags |= wkl_option_flag(L, index, "nodelay", true) ? 0 : WK_SOCKET_NAGLE;
    options.backlog = (uint32_t)wkl_option_integer(L, index, "backlog", INT32_MAX, 0);
    options.keep_alive = (uint32_t)wkl_option_integer(L, index, "keepalive", INT16_MAX, 0);
    options.send_buffer = (uint32_t)wkl_option_integer(L, index, "send_buffer", INT32_MAX, 0);
    options.receive_buffer = (uint32_t)wkl_option_integer(L, index, "receive_buffer", INT32_MAX, 0);
    options.local_host = wkl_option_text(L, index, "local_host");
    options.local_port = (uint32_t)wkl_option_integer(L, index, "local_port", UINT16_MAX, 0);
    return options;
}

const char *wkl_check_local_host(lua_State *L) {
    const char *host = wkl_check_text(L, 1);
    return strcmp(host, "*") == 0 ? NULL : host;
}

int wkl_return_bound(lua_State *L, wk_status status) {
    if (status == WK_OK) {
        return 1;
    }
    return wkl_return_top(
        L, status, lua_pushfstring(L, "%s port %d", lua_tostring(L, 1), (int)wkl_check_port(L, 2)));
}
