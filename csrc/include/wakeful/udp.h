/* UDP sockets. They are counted, closed and shared between tasks as a stream is. Every function
 * here runs on any thread, and every future is Send. */
#ifndef WAKEFUL_UDP_H
#define WAKEFUL_UDP_H

#include <wakeful/net.h>

WK_BEGIN_DECLS

typedef struct wk_udp wk_udp;

/* `host` and `port` are as for wk_tcp_listen. `options` may be NULL. */
WK_API wk_status wk_udp_bind(wk_handle *handle, const char *host, uint16_t port,
                             const wk_socket_options *options, wk_udp **out);

/* Receives only from this peer, and sends to it by default. Here and in wk_udp_send, `host` is a
 * numeric address or "localhost"; any other name fails with WK_E_DNS. */
WK_API wk_status wk_udp_connect(wk_udp *socket, const char *host, uint16_t port);

/* Sends one datagram and resolves to nil. A NULL `host` means the connected peer. `data` must last
 * until the future's last poll. */
WK_API wk_future wk_udp_send(wk_udp *socket, const void *data, size_t length, const char *host,
                             uint16_t port);

/* Puts the next datagram in `buffer` and resolves to its length. What does not fit is discarded:
 * 65,536 bytes hold any. `sender` may be NULL. Only the poll that ends the future writes to either,
 * and they must last until then. */
WK_API wk_future wk_udp_recv(wk_udp *socket, void *buffer, size_t capacity, wk_address *sender);

WK_API wk_status wk_udp_address(wk_udp *socket, wk_address *out);
WK_API wk_udp *wk_udp_retain(wk_udp *socket);
WK_API void wk_udp_release(wk_udp *socket);
WK_API void wk_udp_close(wk_udp *socket);

WK_END_DECLS

#endif
