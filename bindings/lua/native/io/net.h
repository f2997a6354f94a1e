/* What the files for sockets share. */
#ifndef WKL_IO_NET_H
#define WKL_IO_NET_H

#include "io/call.h"

#define WKL_BUFFER_OPTIONS "send_buffer receive_buffer"
#define WKL_BIND_OPTIONS "reuse_port ipv6_only "

/* A datagram socket, or a stream socket before its listen or connect. */
typedef struct wkl_socket_object {
    wkl_io_object io;
    bool is_unix;
} wkl_socket_object;

uint16_t wkl_check_port(lua_State *L, int index);

/* Argument 1: "ipv4" or "ipv6", as a WK_FAMILY_. */
uint32_t wkl_check_family(lua_State *L);

/* Reads a path or an abstract name at `index`, or else a host there and a port after it. Fails if
 * that is too long for an address. */
wk_status wkl_check_address(lua_State *L, int index, bool is_unix, wk_address *out);

wk_socket_options wkl_check_socket_options(lua_State *L, int index, const char *names);

/* For a function that binds to the host and the port in arguments 1 and 2. The first returns NULL
 * for "*". The second returns the top of the stack, or a failure that names both. */
const char *wkl_check_local_host(lua_State *L);
int wkl_return_bound(lua_State *L, wk_status status);

/* wk.tcp.socket, wk.unix.socket, wk.udp.bind, wk.udp.socket and wk.unix.datagram. */
int wkl_tcp_socket(lua_State *L);
int wkl_unix_socket(lua_State *L);
int wkl_udp_bind(lua_State *L);
int wkl_udp_socket(lua_State *L);
int wkl_unix_datagram(lua_State *L);

#endif
