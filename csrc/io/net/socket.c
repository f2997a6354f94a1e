#include "io/net/socket.h"

#include "sys/compat.h"
#include "sys/fd.h"

#include <limits.h>
#include <netinet/tcp.h>

wk_status wk__socket_address(void *resource, bool peer, wk_address *out) {
    wk_status status = wk__resource_enter(resource);
    if (status != WK_OK) {
        return status;
    }
    int fd = ((wk__resource *)resource)->fd;
    wk__endpoint endpoint;
    status = wk__endpoint_of(fd, peer, &endpoint) ? wk__endpoint_describe(&endpoint, out)
                                                  : wk__errno_status();
    wk__resource_leave(resource);
    return status;
}

wk_status wk_stream_local_address(wk_stream *stream, wk_address *out) {
    return wk__socket_address(stream, false, out);
}

wk_status wk_stream_peer_address(wk_stream *stream, wk_address *out) {
    return wk__socket_address(stream, true, out);
}

wk_status wk__socket_bind_address(void *resource, int family, const wk_address *address) {
    wk__endpoint endpoint;
    wk_status status = wk__endpoint_for(family, address, &endpoint);
    if (status != WK_OK || (status = wk__resource_enter(resource)) != WK_OK) {
        return status;
    }
    if (bind(((wk__resource *)resource)->fd, &endpoint.as.any, endpoint.length) != 0) {
        status = wk__errno_status();
    }
    wk__resource_leave(resource);
    return status;
}

wk_status wk__socket_listen(int fd, uint32_t backlog) {
    /* The kernel cuts a backlog down to its own maximum. */
    int length = backlog && backlog < INT_MAX ? (int)backlog : INT_MAX;
    return listen(fd, length) == 0 ? WK_OK : wk__errno_status();
}

static bool set_option(int fd, int level, int name, uint32_t value) {
    int number = value < INT_MAX ? (int)value : INT_MAX;
    return setsockopt(fd, level, name, &number, sizeof number) == 0;
}

static bool set_options(int fd, int family, int type, const wk_socket_options *options) {
    bool is_tcp = family != AF_UNIX && type == SOCK_STREAM;
    const struct {
        int level;
        int name;
        uint32_t value; /* 0 leaves the option alone */
    } wanted[] = {
        {SOL_SOCKET, SO_REUSEPORT, family != AF_UNIX && options->flags & WK_SOCKET_REUSE_PORT},
        {SOL_SOCKET, SO_REUSEADDR, (options->flags & WK_SOCKET_REUSE_ADDRESS) != 0},
        {SOL_SOCKET, SO_BROADCAST, (options->flags & WK_SOCKET_BROADCAST) != 0},
        {SOL_SOCKET, SO_SNDBUF, options->send_buffer},
        {SOL_SOCKET, SO_RCVBUF, options->receive_buffer},
        {SOL_SOCKET, SO_KEEPALIVE, is_tcp && options->keep_alive},
        {IPPROTO_TCP, WK__TCP_KEEP_IDLE, is_tcp ? options->keep_alive : 0},
        {IPPROTO_TCP, TCP_NODELAY, is_tcp && !(options->flags & WK_SOCKET_NAGLE)},
    };
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        if (wanted[i].value && !set_option(fd, wanted[i].level, wanted[i].name, wanted[i].value)) {
            return false;
        }
    }
    /* Set either way, because the default differs between systems. */
    return family != AF_INET6 ||
           set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, (options->flags & WK_SOCKET_IPV6_ONLY) != 0);
}

static wk_status fail_and_close(int *fd) {
    wk_status status = wk__errno_status();
    close(*fd);
    *fd = -1;
    return status;
}

wk_status wk__socket_open(int family, int type, const wk_socket_options *options, int *fd) {
    *fd = wk__fd_socket(family, type);
    if (*fd < 0) {
        return wk__errno_status();
    }
    return set_options(*fd, family, type, options) ? WK_OK : fail_and_close(fd);
}

wk_status wk__socket_bind(const wk__endpoint *endpoint, int type, const wk_socket_options *options,
                          int *fd) {
    wk_status status = wk__socket_open(endpoint->as.any.sa_family, type, options, fd);
    if (status != WK_OK) {
        return status;
    }
    /* Lets a server restart while its old connections linger. On UDP it would share the port. */
    if (WK__RESTART_NEEDS_REUSE && type == SOCK_STREAM &&
        !set_option(*fd, SOL_SOCKET, SO_REUSEADDR, 1)) {
        return fail_and_close(fd);
    }
    return bind(*fd, &endpoint->as.any, endpoint->length) == 0 ? WK_OK : fail_and_close(fd);
}

static wk_status bind_one(const char *host, uint16_t port, int type,
                          const wk_socket_options *options, int *fd) {
    wk__endpoint endpoint;
    wk_status status = wk__endpoint_host(host, port, &endpoint);
    return status == WK_OK ? wk__socket_bind(&endpoint, type, options, fd) : status;
}

wk_status wk__socket_bind_host(const char *host, uint16_t port, int type,
                               const wk_socket_options *options, int *fd) {
    wk_status status = bind_one(host ? host : "::", port, type, options, fd);
    if (!host && status == WK_E_AFNOSUPPORT) {
        return bind_one("0.0.0.0", port, type, options, fd);
    }
    return status;
}
