#ifndef WK_IO_NET_SOCKET_FILE_H
#define WK_IO_NET_SOCKET_FILE_H

#include "io/net/endpoint.h"

/* wk__socket_bind for a Unix stream socket. It replaces a socket file that no socket is bound to.
 */
wk_status wk__socket_file_bind(const wk__endpoint *endpoint, const wk_socket_options *options,
                               int *fd);

#endif
