/* Socket set-up, shared by connections, listeners and UDP. */
#ifndef WK_IO_NET_SOCKET_H
#define WK_IO_NET_SOCKET_H

#include "io/net/endpoint.h"
#include "io/resource.h"

/* One end of a resource's socket. */
wk_status wk__socket_address(void *resource, bool peer, wk_address *out);

/* A non-blocking socket, closed on exec, with `options` set. */
wk_status wk__socket_open(int family, int type, const wk_socket_options *options, int *fd);

/* The same, bound to an endpoint; or to a host and port as wk_tcp_listen takes them. */
wk_status wk__socket_bind(const wk__endpoint *endpoint, int type, const wk_socket_options *options,
                          int *fd);
wk_status wk__socket_bind_host(const char *host, uint16_t port, int type,
                               const wk_socket_options *options, int *fd);

#endif
