/* Datagram sockets, UDP and Unix. They are counted, closed and shared between tasks as a stream is.
 * Every function here runs on any thread, and every future is Send. */
#ifndef WAKEFUL_UDP_H
#define WAKEFUL_UDP_H

#include <wakeful/net.h>

WK_BEGIN_DECLS

/* A counted datagram socket. */
typedef struct wk_udp wk_udp;

/* Makes a UDP socket and binds it. `host` and `port` are as for wk_tcp_listen. `options` may be
 * NULL. */
WK_API wk_status wk_udp_bind(wk_handle *handle, const char *host, uint16_t port,
                             const wk_socket_options *options, wk_udp **out);

/* A socket that is not bound yet. `family` is WK_FAMILY_IPV4, WK_FAMILY_IPV6 or WK_FAMILY_UNIX. The
 * caller owns `*out`. */
WK_API wk_status wk_udp_new(wk_handle *handle, uint32_t family, wk_udp **out);

/* Binds such a socket. A path is left as it is if it exists, and nothing removes the file later. */
WK_API wk_status wk_udp_bind_to(wk_udp *socket, const wk_address *address);

/* Receives only from this peer, and sends to it by default. Here and in wk_udp_send, `host` is a
 * numeric address or "localhost"; any other name fails with WK_E_DNS. */
WK_API wk_status wk_udp_connect(wk_udp *socket, const char *host, uint16_t port);

/* The same for any address. NULL takes the connect back. */
WK_API wk_status wk_udp_connect_to(wk_udp *socket, const wk_address *address);

/* Sends one datagram and resolves to nil. A NULL `host` means the connected peer. `data` must last
 * until the future's last poll. */
WK_API wk_future wk_udp_send(wk_udp *socket, const void *data, size_t length, const char *host,
                             uint16_t port);

/* The same for any address, which is copied. */
WK_API wk_future wk_udp_send_to(wk_udp *socket, const void *data, size_t length,
                                const wk_address *address);

/* Puts the next datagram in `buffer` and resolves to its length. What does not fit is discarded:
 * 65,536 bytes hold any of UDP's. `sender` may be NULL. Only the poll that ends the future writes
 * to either, and they must last until then. */
WK_API wk_future wk_udp_recv(wk_udp *socket, void *buffer, size_t capacity, wk_address *sender);

/* The same, but resolves to the datagram's bytes, however many: a Unix socket's may be longer. */
WK_API wk_future wk_udp_recv_whole(wk_udp *socket, wk_address *sender);

/* Resolves to nil once a receive (WK_READABLE) or a send (WK_WRITABLE) would not wait. */
WK_API wk_future wk_udp_ready(wk_udp *socket, uint32_t direction);

/* Join and leave the multicast `group`, a numeric address; and choose where multicasts are sent.
 * `network_interface` is a name such as "eth0", an index in decimal, for IPv4 also a local address,
 * or NULL for the system's choice. An unknown one fails with WK_E_NODEV. */
WK_API wk_status wk_udp_join(wk_udp *socket, const char *group, const char *network_interface);
WK_API wk_status wk_udp_leave(wk_udp *socket, const char *group, const char *network_interface);
WK_API wk_status wk_udp_set_multicast_interface(wk_udp *socket, const char *network_interface);

/* The socket's fd, which stays its own; or -1 once it is closed. */
WK_API wk_fd wk_udp_fd(wk_udp *socket);

/* Store the socket's own address, and that of the peer to which it is connected. */
WK_API wk_status wk_udp_address(wk_udp *socket, wk_address *out);
WK_API wk_status wk_udp_peer_address(wk_udp *socket, wk_address *out);

/* Add and release a reference to the socket. The last release closes it. */
WK_API wk_udp *wk_udp_retain(wk_udp *socket);
WK_API void wk_udp_release(wk_udp *socket);

/* Closes the socket: waiting and later futures fail with WK_E_CLOSED. Release it still. */
WK_API void wk_udp_close(wk_udp *socket);

WK_END_DECLS

#endif
