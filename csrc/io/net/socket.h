/* Socket set-up, shared by connections, listeners and UDP. */
#ifndef WK_IO_NET_SOCKET_H
#define WK_IO_NET_SOCKET_H

#include "io/net/endpoint.h"
#include "io/resource.h"

/* One end of a resource's socket. */
wk_status wk__socket_address(void *resource, bool peer, wk_address *out);

/* Binds the socket of a resource, whose AF_ is `family`. */
wk_status wk__socket_bind_address(void *resource, int family, const wk_address *address);

/* A non-blocking socket, closed on exec, with `options` set. */
wk_status wk__socket_open(int family, int type, const wk_socket_options *options, int *fd);

/* The same, bound to an endpoint; or to a host and port as wk_tcp_listen takes them. */
wk_status wk__socket_bind(const wk__endpoint *endpoint, int type, const wk_socket_options *options,
                          int *fd);
wk_status wk__socket_bind_host(const char *host, uint16_t port, int type,
                               const wk_socket_options *options, int *fd);

/* Starts to listen, and leaves `fd` open. */
wk_status wk__socket_listen(int fd, uint32_t backlog);

/* A listener on a socket that listens. Takes `fd`. */
wk_status wk__listener_open(wk_handle *handle, int fd, wk_listener **out);

/* Follows a change of its options by the user. `listener` may be NULL. */
void wk__listener_note_options(wk_listener *listener);

#endif
