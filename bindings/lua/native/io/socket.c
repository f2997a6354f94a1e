/* Stream sockets before their listen or connect. */
#include "io/net.h"

static int new_socket(lua_State *L, uint32_t family) {
    wk_handle *handle = wkl_handle(L);
    wkl_socket_object *self = wkl_new(L, &wkl_socket_class);
    wk_socket *socket = NULL;
    wk_status status = wk_socket_new(handle, family, &socket);
    self->io.resource = socket;
    self->is_unix = family == WK_FAMILY_UNIX;
    return wkl_return_top(L, status, "socket");
}

int wkl_tcp_socket(lua_State *L) {
    return new_socket(L, wkl_check_family(L));
}

int wkl_unix_socket(lua_State *L) {
    return new_socket(L, WK_FAMILY_UNIX);
}

static wkl_socket_object *check_socket(lua_State *L) {
    return wkl_check_live(L, 1, &wkl_socket_class);
}

static int socket_bind(lua_State *L) {
    const wkl_socket_object *self = check_socket(L);
    wk_address address;
    wk_status status = wkl_check_address(L, 2, self->is_unix, &address);
    return wkl_return_status(L, status == WK_OK ? wk_socket_bind(self->io.resource, &address)
                                                : status);
}

static int socket_listen(lua_State *L) {
    const wkl_socket_object *self = check_socket(L);
    uint32_t backlog = lua_isnoneornil(L, 2) ? 0 : (uint32_t)wkl_check_integer(L, 2, 0, INT32_MAX);
    wk_listener **place = wkl_new(L, &wkl_listener_class);
    wk_status status = wk_socket_listen(self->io.resource, backlog, place);
    return status == WK_OK ? 1 : wkl_fail_status(L, status);
}

static int socket_begin_connect(lua_State *L) {
    const wkl_socket_object *self = check_socket(L);
    wk_address address;
    wk_status status = wkl_check_address(L, 2, self->is_unix, &address);
    if (status == WK_OK) {
        wk_stream **place = wkl_new_stream(L);
        status = wk_socket_connect(self->io.resource, &address, place);
    }
    return status == WK_OK ? 1 : wkl_fail_status(L, status);
}

static int socket_address(lua_State *L) {
    wk_address address;
    return wkl_return_address(L, wk_socket_address(check_socket(L)->io.resource, &address),
                              &address);
}

static int socket_fileno(lua_State *L) {
    return wkl_return_fd(L, wk_socket_fd(check_socket(L)->io.resource));
}

static int socket_close(lua_State *L) {
    wk_socket_close(((wkl_io_object *)wkl_check(L, 1, &wkl_socket_class))->resource);
    return wkl_return_status(L, WK_OK);
}

static void release_socket(void *object) {
    wk_socket_release(((wkl_io_object *)object)->resource);
}

static const wkl_function methods[] = {
    {"bind", socket_bind, false},
    {"listen", socket_listen, false},
    {"begin_connect", socket_begin_connect, false},
    {"set_option", wkl_set_option, false},
    {"get_option", wkl_get_option, false},
    {"address", socket_address, false},
    {"fileno", socket_fileno, false},
    {"close", socket_close, false},
    {0},
};

const wkl_class wkl_socket_class = {
    .name = "wakeful.socket",
    .size = sizeof(wkl_socket_object),
    .methods = methods,
    .release = release_socket,
};
