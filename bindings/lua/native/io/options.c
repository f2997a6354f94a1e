/* set_option and get_option, which every kind of socket has. */
#include "io/resource.h"

static const char *const names[] = {
    [WK_OPTION_NO_DELAY] = "nodelay",
    [WK_OPTION_KEEP_ALIVE] = "keepalive",
    [WK_OPTION_REUSE_ADDRESS] = "reuse_address",
    [WK_OPTION_REUSE_PORT] = "reuse_port",
    [WK_OPTION_IPV6_ONLY] = "ipv6_only",
    [WK_OPTION_BROADCAST] = "broadcast",
    [WK_OPTION_DONT_ROUTE] = "dont_route",
    [WK_OPTION_MULTICAST_LOOP] = "multicast_loop",
    [WK_OPTION_FAST_OPEN_CONNECT] = "fast_open_connect",
    [WK_OPTION_RESET_ON_CLOSE] = "reset_on_close",
    [WK_OPTION_SEND_BUFFER] = "send_buffer",
    [WK_OPTION_RECEIVE_BUFFER] = "receive_buffer",
    [WK_OPTION_KEEP_ALIVE_IDLE] = "keepalive_idle",
    [WK_OPTION_KEEP_ALIVE_INTERVAL] = "keepalive_interval",
    [WK_OPTION_KEEP_ALIVE_COUNT] = "keepalive_count",
    [WK_OPTION_TTL] = "ttl",
    [WK_OPTION_MULTICAST_TTL] = "multicast_ttl",
    [WK_OPTION_DEFER_ACCEPT] = "defer_accept",
    [WK_OPTION_FAST_OPEN] = "fast_open",
    [WK_OPTION_ERROR] = "error",
    NULL,
};

static bool is_flag(uint32_t option) {
    return option <= WK_OPTION_RESET_ON_CLOSE;
}

static wk_status set(lua_State *L, uint32_t option, int32_t value) {
    if (wkl_test(L, 1, &wkl_socket_class)) {
        return wk_socket_set_option(wkl_check_resource(L, 1, &wkl_socket_class), option, value);
    }
    if (wkl_test(L, 1, &wkl_listener_class)) {
        return wk_listener_set_option(wkl_check_resource(L, 1, &wkl_listener_class), option, value);
    }
    if (wkl_test(L, 1, &wkl_udp_class)) {
        return wk_udp_set_option(wkl_check_resource(L, 1, &wkl_udp_class), option, value);
    }
    return wk_stream_set_option(wkl_check_stream(L, 1), option, value);
}

static wk_status get(lua_State *L, uint32_t option, int32_t *value) {
    if (wkl_test(L, 1, &wkl_socket_class)) {
        return wk_socket_get_option(wkl_check_resource(L, 1, &wkl_socket_class), option, value);
    }
    if (wkl_test(L, 1, &wkl_listener_class)) {
        return wk_listener_get_option(wkl_check_resource(L, 1, &wkl_listener_class), option, value);
    }
    if (wkl_test(L, 1, &wkl_udp_class)) {
        return wk_udp_get_option(wkl_check_resource(L, 1, &wkl_udp_class), option, value);
    }
    return wk_stream_get_option(wkl_check_stream(L, 1), option, value);
}

static uint32_t check_option(lua_State *L) {
    if (!lua_isuserdata(L, 1)) {
        wkl_type_error(L, 1, "socket");
    }
    return wkl_choose(L, "the option", wkl_check_text(L, 2), names);
}

/* As among the options of connect and listen, a number for `keepalive` is the idle time. */
static int keep_alive_after(lua_State *L) {
    int32_t seconds = (int32_t)wkl_check_integer(L, 3, 0, INT16_MAX);
    wk_status status = seconds ? set(L, WK_OPTION_KEEP_ALIVE_IDLE, seconds) : WK_OK;
    return wkl_return_status(L, status == WK_OK ? set(L, WK_OPTION_KEEP_ALIVE, seconds) : status);
}

int wkl_set_option(lua_State *L) {
    uint32_t option = check_option(L);
    wkl_check_that(L, option != WK_OPTION_ERROR, 2, "'error' can only be read");
    if (option == WK_OPTION_KEEP_ALIVE && lua_type(L, 3) == LUA_TNUMBER) {
        return keep_alive_after(L);
    }
    if (is_flag(option) && !lua_isboolean(L, 3)) {
        return wkl_type_error(L, 3, "boolean");
    }
    int32_t value = is_flag(option) ? lua_toboolean(L, 3)
                                    : (int32_t)wkl_check_integer(L, 3, INT32_MIN, INT32_MAX);
    return wkl_return_status(L, set(L, option, value));
}

int wkl_get_option(lua_State *L) {
    uint32_t option = check_option(L);
    int32_t value = 0;
    wk_status status = get(L, option, &value);
    if (status != WK_OK) {
        return wkl_fail_status(L, status);
    }
    if (option == WK_OPTION_ERROR && value != WK_OK) {
        return wkl_fail_status(L, value) - 1; /* the message and the code, without the nil */
    }
    if (is_flag(option) || option == WK_OPTION_ERROR) {
        lua_pushboolean(L, value);
    } else {
        wkl_push_integer(L, value);
    }
    return 1;
}
