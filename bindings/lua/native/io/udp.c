/* Datagram sockets, UDP and Unix. */
#include "io/net.h"

int wkl_udp_bind(lua_State *L) {
    const char *host = wkl_check_local_host(L);
    uint16_t port = wkl_check_port(L, 2);
    wk_socket_options options = wkl_check_socket_options(
        L, 3, "broadcast reuse_address " WKL_BIND_OPTIONS WKL_BUFFER_OPTIONS);
    wk_handle *handle = wkl_handle(L);
    wk_udp **place = wkl_new(L, &wkl_udp_class);
    return wkl_return_bound(L, wk_udp_bind(handle, host, port, &options, place));
}

static int new_socket(lua_State *L, uint32_t family) {
    wk_handle *handle = wkl_handle(L);
    wkl_socket_object *self = wkl_new(L, &wkl_udp_class);
    wk_udp *socket = NULL;
    wk_status status = wk_udp_new(handle, family, &socket);
    self->io.resource = socket;
    self->is_unix = family == WK_FAMILY_UNIX;
    return wkl_return_top(L, status, "socket");
}

int wkl_udp_socket(lua_State *L) {
    return new_socket(L, wkl_check_family(L));
}

int wkl_unix_datagram(lua_State *L) {
    return new_socket(L, WK_FAMILY_UNIX);
}

static wkl_socket_object *check_udp(lua_State *L) {
    return wkl_check_live(L, 1, &wkl_udp_class);
}

static int call_with_address(lua_State *L, wk_status (*call)(wk_udp *, const wk_address *)) {
    const wkl_socket_object *self = check_udp(L);
    wk_address address;
    wk_status status = wkl_check_address(L, 2, self->is_unix, &address);
    return wkl_return_status(L, status == WK_OK ? call(self->io.resource, &address) : status);
}

static int udp_bind(lua_State *L) {
    return call_with_address(L, wk_udp_bind_to);
}

static int udp_connect(lua_State *L) {
    return call_with_address(L, wk_udp_connect_to);
}

static int udp_disconnect(lua_State *L) {
    return wkl_return_status(L, wk_udp_connect_to(check_udp(L)->io.resource, NULL));
}

static int udp_send(lua_State *L) {
    const wkl_socket_object *self = check_udp(L);
    size_t length = 0;
    const char *data = wkl_check_bytes(L, 2, &length);
    bool has_peer = !lua_isnoneornil(L, 3);
    wk_address peer;
    wk_status status = has_peer ? wkl_check_address(L, 3, self->is_unix, &peer) : WK_OK;
    if (status != WK_OK) {
        return wkl_fail_status(L, status);
    }
    wkl_io_call call = wkl_begin_call(L, &self->io, WK_WRITABLE);
    return wkl_end_call(L, &call,
                        wk_udp_send_to(self->io.resource, data, length, has_peer ? &peer : NULL),
                        wkl_finish_true);
}

typedef struct receiving {
    wk_address sender;
    char *buffer; /* NULL if the result is the bytes */
    size_t most;
} receiving;

static int finish_receive(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    const receiving *plan = lua_touserdata(L, -1);
    if (plan->buffer) {
        lua_pushlstring(L, plan->buffer, (size_t)result->as.integer);
    } else {
        size_t length = result->as.string.length;
        lua_pushlstring(L, result->as.string.data, length < plan->most ? length : plan->most);
    }
    return 1 + wkl_return_address(L, WK_OK, &plan->sender);
}

static int udp_recv(lua_State *L) {
    const wkl_socket_object *self = check_udp(L);
    size_t most = (size_t)(lua_isnoneornil(L, 2) ? WKL_LARGEST_COUNT
                                                 : wkl_check_integer(L, 2, 0, WKL_LARGEST_COUNT));
    size_t capacity = most < WKL_READ_BUFFER_SIZE ? most : WKL_READ_BUFFER_SIZE;
    wkl_io_call call = wkl_begin_call(L, &self->io, WK_READABLE);
    char *buffer = self->is_unix && most > capacity ? NULL : wkl_call_buffer(L, &call);
    receiving *plan = lua_newuserdata(L, sizeof *plan);
    plan->buffer = buffer;
    plan->most = most;
    wk_udp *socket = self->io.resource;
    return wkl_end_call(L, &call,
                        buffer ? wk_udp_recv(socket, buffer, capacity, &plan->sender)
                               : wk_udp_recv_whole(socket, &plan->sender),
                        finish_receive);
}

static int await_udp(lua_State *L, uint32_t direction) {
    const wkl_socket_object *self = check_udp(L);
    wkl_io_call call = wkl_begin_readiness(L);
    return wkl_end_call(L, &call, wk_udp_ready(self->io.resource, direction), wkl_finish_true);
}

static int udp_readable(lua_State *L) {
    return await_udp(L, WK_READABLE);
}

static int udp_writable(lua_State *L) {
    return await_udp(L, WK_WRITABLE);
}

static const char *check_interface(lua_State *L, int index) {
    if (lua_type(L, index) == LUA_TNUMBER) {
        return lua_pushfstring(L, "%d", (int)wkl_check_integer(L, index, 0, INT32_MAX));
    }
    return wkl_optional_text(L, index, NULL);
}

static int change_membership(lua_State *L,
                             wk_status (*change)(wk_udp *, const char *, const char *)) {
    const wkl_socket_object *self = check_udp(L);
    const char *group = wkl_check_text(L, 2);
    const char *network_interface = check_interface(L, 3);
    wk_status status = change(self->io.resource, group, network_interface);
    lua_pushboolean(L, true);
    return wkl_return_top(L, status,
                          status == WK_E_NODEV && network_interface ? network_interface : group);
}

static int udp_join(lua_State *L) {
    return change_membership(L, wk_udp_join);
}

static int udp_leave(lua_State *L) {
    return change_membership(L, wk_udp_leave);
}

static int udp_set_multicast_interface(lua_State *L) {
    const wkl_socket_object *self = check_udp(L);
    const char *network_interface = check_interface(L, 2);
    return wkl_return_status(L,
                             wk_udp_set_multicast_interface(self->io.resource, network_interface));
}

static int udp_set_timeout(lua_State *L) {
    return wkl_set_timeout(L, wkl_check(L, 1, &wkl_udp_class));
}

static int udp_address(lua_State *L) {
    wk_address address;
    return wkl_return_address(L, wk_udp_address(check_udp(L)->io.resource, &address), &address);
}

static int udp_peer(lua_State *L) {
    wk_address address;
    return wkl_return_address(L, wk_udp_peer_address(check_udp(L)->io.resource, &address),
                              &address);
}

static int udp_fileno(lua_State *L) {
    return wkl_return_fd(L, wk_udp_fd(check_udp(L)->io.resource));
}

static int udp_close(lua_State *L) {
    wk_udp_close(((wkl_io_object *)wkl_check(L, 1, &wkl_udp_class))->resource);
    return wkl_return_status(L, WK_OK);
}

static void release_udp(void *object) {
    wk_udp_release(((wkl_io_object *)object)->resource);
}

static const wkl_function methods[] = {
    {"bind", udp_bind, false},
    {"connect", udp_connect, false},
    {"disconnect", udp_disconnect, false},
    {"send", udp_send, true},
    {"recv", udp_recv, true},
    {"readable", udp_readable, true},
    {"writable", udp_writable, true},
    {"join", udp_join, false},
    {"leave", udp_leave, false},
    {"set_multicast_interface", udp_set_multicast_interface, false},
    {"set_timeout", udp_set_timeout, false},
    {"set_option", wkl_set_option, false},
    {"get_option", wkl_get_option, false},
    {"address", udp_address, false},
    {"peer", udp_peer, false},
    {"fileno", udp_fileno, false},
    {"close", udp_close, false},
    {0},
};

const wkl_class wkl_udp_class = {
    .name = "wakeful.udp",
    .size = sizeof(wkl_socket_object),
    .methods = methods,
    .release = release_udp,
};
