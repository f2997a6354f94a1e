/* wk.tcp, wk.unix, wk.udp and wk.dns. */
#include "io/resource.h"

#include <string.h>

#define BUFFER_OPTIONS "send_buffer receive_buffer"
#define TCP_OPTIONS "nodelay keepalive " BUFFER_OPTIONS
#define BIND_OPTIONS "reuse_port ipv6_only "

static uint16_t check_port(lua_State *L, int index) {
    return (uint16_t)wkl_check_integer(L, index, 0, UINT16_MAX);
}

static wk_socket_options check_socket_options(lua_State *L, int index, const char *names) {
    wkl_check_options(L, index, names);
    wk_socket_options options = {.size = sizeof options};
    options.flags |= wkl_option_flag(L, index, "reuse_port", false) ? WK_SOCKET_REUSE_PORT : 0;
    options.flags |= wkl_option_flag(L, index, "ipv6_only", false) ? WK_SOCKET_IPV6_ONLY : 0;
    options.flags |= wkl_option_flag(L, index, "broadcast", false) ? WK_SOCKET_BROADCAST : 0;
    options.flags |= wkl_option_flag(L, index, "nodelay", true) ? 0 : WK_SOCKET_NAGLE;
    options.backlog = (uint32_t)wkl_option_integer(L, index, "backlog", INT32_MAX, 0);
    options.keep_alive = (uint32_t)wkl_option_integer(L, index, "keepalive", INT16_MAX, 0);
    options.send_buffer = (uint32_t)wkl_option_integer(L, index, "send_buffer", INT32_MAX, 0);
    options.receive_buffer = (uint32_t)wkl_option_integer(L, index, "receive_buffer", INT32_MAX, 0);
    options.local_host = wkl_option_text(L, index, "local_host");
    return options;
}

static const wkl_class listener_class;

static int listener_accept(lua_State *L);

/* Forgotten objects may hold the fds, and a program that only waits would never collect them. */
static int finish_accept(lua_State *L, wk_status status, wk_value *result) {
    bool lacks_fds = status == WK_E_MFILE || status == WK_E_NFILE;
    if (lacks_fds && wkl_is_collecting(L)) {
        lua_gc(L, LUA_GCCOLLECT, 0);
    }
    return lacks_fds || status == WK_E_NOBUFS ? listener_accept(L)
                                              : wkl_finish_stream(L, status, result);
}

static int listener_accept(lua_State *L) {
    const uint64_t patience = WK_SECOND / 2;
    return wkl_await(
        L, wk_listener_accept_or_give_up(wkl_check_resource(L, 1, &listener_class), patience),
        finish_accept);
}

static int listener_address(lua_State *L) {
    wk_address address;
    return wkl_return_address(
        L, wk_listener_address(wkl_check_resource(L, 1, &listener_class), &address), &address);
}

static int listener_close(lua_State *L) {
    wk_listener_close(*(wk_listener **)wkl_check(L, 1, &listener_class));
    return wkl_return_status(L, WK_OK);
}

static void release_listener(void *object) {
    wk_listener_release(*(wk_listener **)object);
}

static const wkl_function listener_methods[] = {
    {"accept", listener_accept, true},
    {"address", listener_address, false},
    {"close", listener_close, false},
    {0},
};

static const wkl_class listener_class = {
    .name = "wakeful.listener",
    .size = sizeof(wk_listener *),
    .methods = listener_methods,
    .release = release_listener,
};

static int udp_connect(lua_State *L) {
    wk_udp *socket = wkl_check_resource(L, 1, &wkl_udp_class);
    const char *host = wkl_check_text(L, 2);
    return wkl_return_status(L, wk_udp_connect(socket, host, check_port(L, 3)));
}

static int udp_send(lua_State *L) {
    wk_udp *socket = wkl_check_resource(L, 1, &wkl_udp_class);
    size_t length = 0;
    const char *data = wkl_check_bytes(L, 2, &length);
    const char *host = wkl_optional_text(L, 3, NULL);
    uint16_t port = host ? check_port(L, 4) : 0;
    return wkl_await(L, wk_udp_send(socket, data, length, host, port), wkl_finish_true);
}

static int finish_receive(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    const wk_address *sender = lua_touserdata(L, -1);
    lua_pushlstring(L, wkl_read_buffer(L), (size_t)result->as.integer);
    return 1 + wkl_return_address(L, WK_OK, sender);
}

static int udp_recv(lua_State *L) {
    wk_udp *socket = wkl_check_resource(L, 1, &wkl_udp_class);
    char *buffer = wkl_read_buffer(L);
    wk_address *sender = lua_newuserdata(L, sizeof *sender);
    return wkl_await(L, wk_udp_recv(socket, buffer, WKL_READ_BUFFER_SIZE, sender), finish_receive);
}

static int udp_address(lua_State *L) {
    wk_address address;
    return wkl_return_address(L, wk_udp_address(wkl_check_resource(L, 1, &wkl_udp_class), &address),
                              &address);
}

static int udp_close(lua_State *L) {
    wk_udp_close(*(wk_udp **)wkl_check(L, 1, &wkl_udp_class));
    return wkl_return_status(L, WK_OK);
}

static void release_udp(void *object) {
    wk_udp_release(*(wk_udp **)object);
}

static const wkl_function udp_methods[] = {
    {"connect", udp_connect, false}, {"send", udp_send, true},    {"recv", udp_recv, true},
    {"address", udp_address, false}, {"close", udp_close, false}, {0},
};

const wkl_class wkl_udp_class = {
    .name = "wakeful.udp",
    .size = sizeof(wk_udp *),
    .methods = udp_methods,
    .release = release_udp,
};

static const char *check_local_host(lua_State *L) {
    const char *host = wkl_check_text(L, 1);
    return strcmp(host, "*") == 0 ? NULL : host;
}

static int return_bound(lua_State *L, wk_status status) {
    if (status == WK_OK) {
        return 1;
    }
    return wkl_return_top(
        L, status, lua_pushfstring(L, "%s port %d", lua_tostring(L, 1), (int)check_port(L, 2)));
}

static int tcp_listen(lua_State *L) {
    const char *host = check_local_host(L);
    uint16_t port = check_port(L, 2);
    wk_socket_options options = check_socket_options(L, 3, "backlog " BIND_OPTIONS TCP_OPTIONS);
    wk_handle *handle = wkl_handle(L);
    wk_listener **place = wkl_new(L, &listener_class);
    return return_bound(L, wk_tcp_listen(handle, host, port, &options, place));
}

static int udp_bind(lua_State *L) {
    const char *host = check_local_host(L);
    uint16_t port = check_port(L, 2);
    wk_socket_options options =
        check_socket_options(L, 3, "broadcast " BIND_OPTIONS BUFFER_OPTIONS);
    wk_handle *handle = wkl_handle(L);
    wk_udp **place = wkl_new(L, &wkl_udp_class);
    return return_bound(L, wk_udp_bind(handle, host, port, &options, place));
}

static int tcp_connect(lua_State *L) {
    const char *host = wkl_check_text(L, 1);
    uint16_t port = check_port(L, 2);
    wk_socket_options options = check_socket_options(L, 3, "local_host " TCP_OPTIONS);
    return wkl_await(L, wk_tcp_connect(wkl_handle(L), host, port, &options), wkl_finish_stream);
}

static int unix_listen(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    wk_socket_options options = check_socket_options(L, 2, "backlog");
    wk_handle *handle = wkl_handle(L);
    wk_listener **place = wkl_new(L, &listener_class);
    return wkl_return_top(L, wk_unix_listen(handle, path, &options, place), path);
}

static int unix_connect(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    return wkl_await(L, wk_unix_connect(wkl_handle(L), path), wkl_finish_stream);
}

static int unix_pair(lua_State *L) {
    wk_handle *handle = wkl_handle(L);
    wk_stream **first = wkl_new_stream(L);
    wk_stream **second = wkl_new_stream(L);
    wk_status status = wk_unix_pair(handle, first, second);
    return status == WK_OK ? 2 : wkl_fail_status(L, status);
}

static int dns_resolve(lua_State *L) {
    static const char *const families[] = {
        [WK_FAMILY_ANY] = "any", [WK_FAMILY_IPV4] = "ipv4", [WK_FAMILY_IPV6] = "ipv6", NULL};
    const char *host = wkl_check_text(L, 1);
    uint32_t family = wkl_choose(L, "the family", wkl_optional_text(L, 2, NULL), families);
    return wkl_await(L, wk_dns_resolve(wkl_handle(L), host, family), wkl_finish_value);
}

static int dns_reverse(lua_State *L) {
    const char *address = wkl_check_text(L, 1);
    return wkl_await(L, wk_dns_reverse(wkl_handle(L), address), wkl_finish_value);
}

void wkl_open_net(lua_State *L) {
    static const wkl_function tcp[] = {
        {"listen", tcp_listen, false},
        {"connect", tcp_connect, true},
        {0},
    };
    static const wkl_function unix_domain[] = {
        {"listen", unix_listen, false},
        {"connect", unix_connect, true},
        {"pair", unix_pair, false},
        {0},
    };
    static const wkl_function udp[] = {{"bind", udp_bind, false}, {0}};
    static const wkl_function dns[] = {
        {"resolve", dns_resolve, true},
        {"reverse", dns_reverse, true},
        {0},
    };
    wkl_add_module(L, "tcp", "", tcp);
    wkl_add_module(L, "unix", "", unix_domain);
    wkl_add_module(L, "udp", "", udp);
    wkl_add_module(L, "dns", "", dns);
}
