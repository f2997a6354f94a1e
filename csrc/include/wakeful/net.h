/* Connections over TCP and Unix sockets, and host names.
 *
 * Every function here runs on any thread, and every future is Send and copies its arguments. */
#ifndef WAKEFUL_NET_H
#define WAKEFUL_NET_H

#include <wakeful/stream.h>

WK_BEGIN_DECLS

/* The families of addresses. */
enum { WK_FAMILY_ANY, WK_FAMILY_IPV4, WK_FAMILY_IPV6, WK_FAMILY_UNIX };

/* As an argument, any family but WK_FAMILY_UNIX means that `host` is a numeric address, "localhost"
 * for 127.0.0.1, or empty for every address.
 *
 * A Unix socket in Linux's abstract namespace has a zero in `host[0]`, then its name, and the
 * length of that name in `port`. */
typedef struct wk_address {
    uint16_t family;
    uint16_t port;  /* 0 for a path */
    char host[124]; /* a numeric address, or a path, which is empty for an unnamed socket */
} wk_address;

/* Flags of wk_socket_options. */
enum {
    WK_SOCKET_REUSE_PORT = 1,    /* several sockets bind one port, and share its traffic */
    WK_SOCKET_IPV6_ONLY = 2,     /* an IPv6 socket takes no IPv4 traffic */
    WK_SOCKET_NAGLE = 4,         /* TCP delays small writes: TCP_NODELAY is otherwise set */
    WK_SOCKET_BROADCAST = 8,     /* UDP may send to a broadcast address */
    WK_SOCKET_REUSE_ADDRESS = 16 /* UDP sockets share a port, and each gets every multicast */
};

/* Zero is the default of every field. Accepted connections inherit their listener's options. */
typedef struct wk_socket_options {
    uint32_t size;
    uint32_t flags;
    uint32_t backlog;        /* the system's maximum */
    uint32_t keep_alive;     /* idle seconds before TCP probes the peer: never */
    uint32_t send_buffer;    /* bytes: the system's choice */
    uint32_t receive_buffer; /* likewise */
    const char *local_host;  /* the numeric address that wk_tcp_connect connects from */
    uint32_t local_port;     /* and the port: a free one */
} wk_socket_options;

/* Resolves to a list of the numeric addresses of `host`, as text, best first. Looks a name up on
 * the blocking pool, and fails with WK_E_DNS if it has no address of that WK_FAMILY_. */
WK_API wk_future wk_dns_resolve(wk_handle *handle, const char *host, uint32_t family);

/* Resolves to the name of a numeric address, as text. */
WK_API wk_future wk_dns_reverse(wk_handle *handle, const char *address);

/* Resolve to text: the canonical name of `host`, and the name of the TCP service on `port`, or
 * else its number. */
WK_API wk_future wk_dns_canonical_name(wk_handle *handle, const char *host);
WK_API wk_future wk_dns_service_name(wk_handle *handle, uint16_t port);

/* Resolves to the port of a service such as "http", as an integer. */
WK_API wk_future wk_dns_service_port(wk_handle *handle, const char *service);

/* Stores this machine's name as text, which the caller owns. */
WK_API wk_status wk_host_name(wk_value *out);

/* Resolve to a stream: see wk_stream_take. `host` is a name or a numeric address. The addresses of
 * a name are tried side by side, IPv6 and IPv4 in turn: the next begins when one fails or has taken
 * 250 ms. The first to answer wins, and the error is that of the last to fail. `options` may be
 * NULL. */
WK_API wk_future wk_tcp_connect(wk_handle *handle, const char *host, uint16_t port,
                                const wk_socket_options *options);
WK_API wk_future wk_unix_connect(wk_handle *handle, const char *path);
WK_API wk_future wk_unix_connect_to(wk_handle *handle, const wk_address *address);

/* Two streams that are connected to each other. */
WK_API wk_status wk_unix_pair(wk_handle *handle, wk_stream **first, wk_stream **second);

/* The two ends of a connection. Fail with WK_E_NOTSOCK for a pipe or a file. */
WK_API wk_status wk_stream_local_address(wk_stream *stream, wk_address *out);
WK_API wk_status wk_stream_peer_address(wk_stream *stream, wk_address *out);

/* A listening socket. It is counted, closed and shared between tasks as a stream is. */
typedef struct wk_listener wk_listener;

/* `host` is a numeric address, "localhost" for 127.0.0.1, or NULL for every address of both
 * families. Any other name fails with WK_E_DNS: resolve it first. Port 0 picks a free one. */
WK_API wk_status wk_tcp_listen(wk_handle *handle, const char *host, uint16_t port,
                               const wk_socket_options *options, wk_listener **out);

/* Replace the socket file of a server that has died. Fail with WK_E_ADDRINUSE if the path is a
 * live socket's, or any other file's. Closing the listener removes the file. */
WK_API wk_status wk_unix_listen(wk_handle *handle, const char *path,
                                const wk_socket_options *options, wk_listener **out);
WK_API wk_status wk_unix_listen_at(wk_handle *handle, const wk_address *address,
                                   const wk_socket_options *options, wk_listener **out);

/* Resolves to the next connection's stream: see wk_stream_take. Dropping it loses no connection.
 * While the process is out of fds it tries again, at growing intervals of up to a second. */
WK_API wk_future wk_listener_accept(wk_listener *listener);

/* The same, but once its pauses add up to `patience` it fails with the shortage, such as
 * WK_E_MFILE. For a host that can then free some fds, as by running its collector. */
WK_API wk_future wk_listener_accept_or_give_up(wk_listener *listener, uint64_t patience);

/* Resolves to nil once a connection waits to be accepted. */
WK_API wk_future wk_listener_ready(wk_listener *listener);

/* The listener's fd, which stays its own; or -1 once it is closed. */
WK_API wk_fd wk_listener_fd(wk_listener *listener);

/* Stores the address that the listener is bound to, with the port that it was given. */
WK_API wk_status wk_listener_address(wk_listener *listener, wk_address *out);

/* Add and release a reference to the listener. The last release closes it. */
WK_API wk_listener *wk_listener_retain(wk_listener *listener);
WK_API void wk_listener_release(wk_listener *listener);

/* Stops listening: waiting and later futures fail with WK_E_CLOSED. Release it still. */
WK_API void wk_listener_close(wk_listener *listener);

WK_END_DECLS

#endif
