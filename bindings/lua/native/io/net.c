/* wk.tcp, wk.unix and wk.udp, and listeners. */
#include "io/net.h"

#define TCP_OPTIONS "nodelay keepalive " WKL_BUFFER_OPTIONS

static int accept_until_deadline(lua_State *L);

/* Forgotten objects may hold the fds, and a program that only waits would never collect them. */
static int finish_accept(lua_State *L, wk_status status, wk_value *result) {
    bool lacks_fds = status == WK_E_MFILE || status == WK_E_NFILE;
    if (lacks_fds && wkl_is_collecting(L)) {
        lua_gc(L, LUA_GCCOLLECT, 0);
    }
    return lacks_fds || status == WK_E_NOBUFS ? accept_until_deadline(L)
                                              : wkl_finish_stream(L, status, result);
}

/* The deadline is at index 2, in seconds; or nil. */
static int accept_until_deadline(lua_State *L) {
    const uint64_t patience = WK_SECOND / 2;
    const wkl_io_object *self = wkl_check_live(L, 1, &wkl_listener_class);
    uint64_t timeout = WK_FOREVER;
    lua_settop(L, 2);
    if (!lua_isnil(L, 2)) {
        uint64_t deadline = wkl_check_duration(L, 2);
        uint64_t now = wk_now(wkl_handle(L));
        timeout = deadline > now ? deadline - now : 1;
    }
    wkl_io_call call = wkl_begin_call_within(L, timeout);
    return wkl_end_call(L, &call, wk_listener_accept_or_give_up(self->resource, patience),
                        finish_accept);
}

static int listener_accept(lua_State *L) {
    const wkl_io_object *self = wkl_check_live(L, 1, &wkl_listener_class);
    uint64_t timeout = wkl_timeout_of(self, WK_READABLE);
    lua_settop(L, 1);
    if (timeout == 0) {
        wkl_io_call call = wkl_begin_call_within(L, 0);
        return wkl_end_call(L, &call, wk_listener_accept_or_give_up(self->resource, 0),
                            wkl_finish_stream);
    }
    if (timeout != WK_FOREVER) {
        wkl_push_seconds(L, wk_deadline(wkl_handle(L), timeout));
    }
    return accept_until_deadline(L);
}

static int listener_readable(lua_State *L) {
    const wkl_io_object *self = wkl_check_live(L, 1, &wkl_listener_class);
    wkl_io_call call = wkl_begin_readiness(L);
    return wkl_end_call(L, &call, wk_listener_ready(self->resource), wkl_finish_true);
}

static int listener_set_timeout(lua_State *L) {
    return wkl_set_timeout(L, wkl_check(L, 1, &wkl_listener_class));
}

static int listener_fileno(lua_State *L) {
    return wkl_return_fd(L, wk_listener_fd(wkl_check_resource(L, 1, &wkl_listener_class)));
}

static int listener_address(lua_State *L) {
    wk_address address;
    return wkl_return_address(
        L, wk_listener_address(wkl_check_resource(L, 1, &wkl_listener_class), &address), &address);
}

static int listener_close(lua_State *L) {
    wk_listener_close(*(wk_listener **)wkl_check(L, 1, &wkl_listener_class));
    return wkl_return_status(L, WK_OK);
}

static void release_listener(void *object) {
    wk_listener_release(*(wk_listener **)object);
}

static const wkl_function listener_methods[] = {
    {"accept", listener_accept, true},
    {"readable", listener_readable, true},
    {"set_timeout", listener_set_timeout, false},
    {"set_option", wkl_set_option, false},
    {"get_option", wkl_get_option, false},
    {"address", listener_address, false},
    {"fileno", listener_fileno, false},
    {"close", listener_close, false},
    {0},
};

const wkl_class wkl_listener_class = {
    .name = "wakeful.listener",
    .size = sizeof(wkl_io_object),
    .methods = listener_methods,
    .release = release_listener,
};

static int tcp_listen(lua_State *L) {
    const char *host = wkl_check_local_host(L);
    uint16_t port = wkl_check_port(L, 2);
    wk_socket_options options =
        wkl_check_socket_options(L, 3, "backlog " WKL_BIND_OPTIONS TCP_OPTIONS);
    wk_handle *handle = wkl_handle(L);
    wk_listener **place = wkl_new(L, &wkl_listener_class);
    return wkl_return_bound(L, wk_tcp_listen(handle, host, port, &options, place));
}

static int tcp_connect(lua_State *L) {
    const char *host = wkl_check_text(L, 1);
    uint16_t port = wkl_check_port(L, 2);
    wk_socket_options options =
        wkl_check_socket_options(L, 3, "local_host local_port " TCP_OPTIONS);
    return wkl_await(L, wk_tcp_connect(wkl_handle(L), host, port, &options), wkl_finish_stream);
}

/* Argument 1 for a message, with the "@" by which tools show an abstract name. */
static const char *push_unix_name(lua_State *L) {
    size_t length = 0;
    const char *name = lua_tolstring(L, 1, &length);
    return length > 0 && name[0] == '\0' ? lua_pushfstring(L, "@%s", name + 1) : name;
}

static int unix_listen(lua_State *L) {
    wk_address address;
    wk_status status = wkl_check_address(L, 1, true, &address);
    wk_socket_options options = wkl_check_socket_options(L, 2, "backlog");
    const char *name = push_unix_name(L);
    wk_handle *handle = wkl_handle(L);
    wk_listener **place = wkl_new(L, &wkl_listener_class);
    if (status == WK_OK) {
        status = wk_unix_listen_at(handle, &address, &options, place);
    }
    return wkl_return_top(L, status, name);
}

static int unix_connect(lua_State *L) {
    wk_address address;
    wk_status status = wkl_check_address(L, 1, true, &address);
    if (status != WK_OK) {
        return wkl_return_top(L, status, "the socket's path");
    }
    return wkl_await(L, wk_unix_connect_to(wkl_handle(L), &address), wkl_finish_stream);
}

static int unix_pair(lua_State *L) {
    wk_handle *handle = wkl_handle(L);
    wk_stream **first = wkl_new_stream(L);
    wk_stream **second = wkl_new_stream(L);
    wk_status status = wk_unix_pair(handle, first, second);
    return status == WK_OK ? 2 : wkl_fail_status(L, status);
}

void wkl_open_net(lua_State *L) {
    static const wkl_function tcp[] = {
        {"listen", tcp_listen, false},
        {"connect", tcp_connect, true},
        {"socket", wkl_tcp_socket, false},
        {0},
    };
    static const wkl_function unix_domain[] = {
        {"listen", unix_listen, false},
        {"connect", unix_connect, true},
        {"pair", unix_pair, false},
        {"socket", wkl_unix_socket, false},
        {"datagram", wkl_unix_datagram, false},
        {0},
    };
    static const wkl_function udp[] = {
        {"bind", wkl_udp_bind, false},
        {"socket", wkl_udp_socket, false},
        {0},
    };
    wkl_add_module(L, "tcp", "", tcp);
    wkl_add_module(L, "unix", "", unix_domain);
    wkl_add_module(L, "udp", "", udp);
}
