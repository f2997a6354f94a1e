#ifndef WK_IO_NET_CONNECT_H
#define WK_IO_NET_CONNECT_H

#include <wakeful/net.h>

/* wk_tcp_connect, given the look-up of `host`: a future as wk_dns_resolve makes, which it takes. */
wk_future wk__tcp_connect_resolved(wk_handle *handle, const char *host, wk_future lookup,
                                   uint16_t port, const wk_socket_options *options);

#endif
