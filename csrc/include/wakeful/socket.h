/* Sockets step by step: options at any time, and a bind before the listen or the connect.
 *
 * Every function here runs on any thread, and every future is Send. */
#ifndef WAKEFUL_SOCKET_H
#define WAKEFUL_SOCKET_H

#include <wakeful/udp.h>

WK_BEGIN_DECLS

/* A TCP or Unix stream socket that neither listens nor is connected. It has the system's default
 * options, except that one for IPv6 takes IPv4 too. */
typedef struct wk_socket wk_socket;

/* `family` is WK_FAMILY_IPV4, WK_FAMILY_IPV6 or WK_FAMILY_UNIX. The caller owns `*out`. */
WK_API wk_status wk_socket_new(wk_handle *handle, uint32_t family, wk_socket **out);

/* A path is left as it is if it exists, and nothing removes the file later. */
WK_API wk_status wk_socket_bind(wk_socket *socket, const wk_address *address);

/* On success these move the fd to `*out`, which the caller owns, and the socket is closed; release
 * it still. A `backlog` of 0 is the system's maximum. The connect is only begun: see
 * wk_stream_connected. It fails with WK_E_AGAIN if a Unix listener's queue is full. */
WK_API wk_status wk_socket_listen(wk_socket *socket, uint32_t backlog, wk_listener **out);
WK_API wk_status wk_socket_connect(wk_socket *socket, const wk_address *address, wk_stream **out);

/* Resolves to nil once the connect of wk_socket_connect has succeeded, or fails as that has. */
WK_API wk_future wk_stream_connected(wk_stream *stream);

/* The socket's fd, which stays its own; or -1 once it is closed. */
WK_API wk_fd wk_socket_fd(wk_socket *socket);

/* Stores the address that the socket is bound to. */
WK_API wk_status wk_socket_address(wk_socket *socket, wk_address *out);

/* Closes the socket. Release it still. */
WK_API void wk_socket_close(wk_socket *socket);

/* Releases the socket, and closes it if it is open. */
WK_API void wk_socket_release(wk_socket *socket);

/* The options that every kind of socket can set and get. */
enum {
    /* These are 0 or 1. */
    WK_OPTION_NO_DELAY,
    WK_OPTION_KEEP_ALIVE,
    WK_OPTION_REUSE_ADDRESS,
    WK_OPTION_REUSE_PORT,
    WK_OPTION_IPV6_ONLY,
    WK_OPTION_BROADCAST,
    WK_OPTION_DONT_ROUTE,
    WK_OPTION_MULTICAST_LOOP,
    WK_OPTION_FAST_OPEN_CONNECT,
    WK_OPTION_RESET_ON_CLOSE, /* a close resets the connection, and discards what is unsent */

    WK_OPTION_SEND_BUFFER, /* bytes; Linux doubles what it is given */
    WK_OPTION_RECEIVE_BUFFER,
    WK_OPTION_KEEP_ALIVE_IDLE, /* seconds */
    WK_OPTION_KEEP_ALIVE_INTERVAL,
    WK_OPTION_KEEP_ALIVE_COUNT,
    WK_OPTION_TTL, /* for IPv6, the hop limit */
    WK_OPTION_MULTICAST_TTL,
    WK_OPTION_DEFER_ACCEPT, /* seconds */
    WK_OPTION_FAST_OPEN,    /* the length of a listener's queue */
    WK_OPTION_ERROR         /* only to get: the pending failure, as a wk_status */
};

/* Set and get a WK_OPTION_. One that the system lacks fails with WK_E_NOPROTOOPT. */
WK_API wk_status wk_socket_set_option(wk_socket *socket, uint32_t option, int32_t value);
WK_API wk_status wk_socket_get_option(wk_socket *socket, uint32_t option, int32_t *value);
WK_API wk_status wk_stream_set_option(wk_stream *stream, uint32_t option, int32_t value);
WK_API wk_status wk_stream_get_option(wk_stream *stream, uint32_t option, int32_t *value);
WK_API wk_status wk_listener_set_option(wk_listener *listener, uint32_t option, int32_t value);
WK_API wk_status wk_listener_get_option(wk_listener *listener, uint32_t option, int32_t *value);
WK_API wk_status wk_udp_set_option(wk_udp *socket, uint32_t option, int32_t value);
WK_API wk_status wk_udp_get_option(wk_udp *socket, uint32_t option, int32_t *value);

WK_END_DECLS

#endif
