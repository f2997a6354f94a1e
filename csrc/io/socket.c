#include "io/socket.h"

#include "io/compat.h"
#include "io/fd.h"

#include <arpa/inet.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#define SHORTEST_PAUSE (5 * WK_MILLISECOND)
#define LONGEST_PAUSE WK_SECOND

_Static_assert(sizeof(wk_address) == 128, "wk_address is frozen");
_Static_assert(sizeof(((wk_address *)0)->host) > sizeof(((struct sockaddr_un *)0)->sun_path),
               "every socket path fits in a wk_address");

wk_status wk__endpoint_numeric(const char *host, uint16_t port, wk__endpoint *out) {
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    if (!host) {
        return WK_E_INVALID;
    }
    int error = getaddrinfo(host, NULL, &hints, &found);
    if (error) {
        return error == EAI_MEMORY ? WK_E_NO_MEMORY : WK_E_DNS;
    }
    *out = (wk__endpoint){.length = found->ai_addrlen};
    memcpy(&out->as, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    if (out->as.any.sa_family == AF_INET) {
        out->as.ipv4.sin_port = htons(port);
    } else {
        out->as.ipv6.sin6_port = htons(port);
    }
    return WK_OK;
}

wk_status wk__endpoint_host(const char *host, uint16_t port, wk__endpoint *out) {
    return wk__endpoint_numeric(host && strcmp(host, "localhost") == 0 ? "127.0.0.1" : host, port,
                                out);
}

wk_status wk__endpoint_path(const char *path, wk__endpoint *out) {
    if (!path || !*path) {
        return WK_E_INVALID;
    }
    size_t length = strlen(path);
    if (length >= sizeof out->as.local.sun_path) {
        return WK_E_NAMETOOLONG;
    }
    *out = (wk__endpoint){.as.local.sun_family = AF_UNIX, .length = sizeof out->as.local};
    memcpy(out->as.local.sun_path, path, length + 1);
    return WK_OK;
}

static wk_status describe_ipv4(const void *address, in_port_t port, wk_address *out) {
    out->family = WK_FAMILY_IPV4;
    out->port = ntohs(port);
    return inet_ntop(AF_INET, address, out->host, sizeof out->host) ? WK_OK : wk__errno_status();
}

static wk_status describe_ipv6(const struct sockaddr_in6 *address, wk_address *out) {
    if (IN6_IS_ADDR_V4MAPPED(&address->sin6_addr)) {
        const uint8_t *end = address->sin6_addr.s6_addr + sizeof address->sin6_addr;
        return describe_ipv4(end - sizeof(struct in_addr), address->sin6_port, out);
    }
    out->family = WK_FAMILY_IPV6;
    out->port = ntohs(address->sin6_port);
    /* Unlike inet_ntop, this keeps the zone of a link-local address. */
    int error = getnameinfo((const struct sockaddr *)address, sizeof *address, out->host,
                            sizeof out->host, NULL, 0, NI_NUMERICHOST);
    return error ? WK_E_SYSTEM : WK_OK;
}

wk_status wk__endpoint_describe(const wk__endpoint *endpoint, wk_address *out) {
    *out = (wk_address){0};
    switch (endpoint->as.any.sa_family) {
    case AF_INET:
        return describe_ipv4(&endpoint->as.ipv4.sin_addr, endpoint->as.ipv4.sin_port, out);
    case AF_INET6:
        return describe_ipv6(&endpoint->as.ipv6, out);
    case AF_UNIX:
        out->family = WK_FAMILY_UNIX;
        memcpy(out->host, endpoint->as.local.sun_path, sizeof endpoint->as.local.sun_path);
        return WK_OK;
    default:
        return WK_E_AFNOSUPPORT;
    }
}

wk_status wk__socket_address(void *resource, bool peer, wk_address *out) {
    wk_status status = wk__resource_enter(resource);
    if (status != WK_OK) {
        return status;
    }
    int fd = ((wk__resource *)resource)->fd;
    wk__endpoint endpoint;
    memset(&endpoint, 0, sizeof endpoint);
    endpoint.length = sizeof endpoint.as;
    int result = peer ? getpeername(fd, &endpoint.as.any, &endpoint.length)
                      : getsockname(fd, &endpoint.as.any, &endpoint.length);
    status = result == 0 ? wk__endpoint_describe(&endpoint, out) : wk__errno_status();
    wk__resource_leave(resource);
    return status;
}

wk_status wk_stream_local_address(wk_stream *stream, wk_address *out) {
    return wk__socket_address(stream, false, out);
}

wk_status wk_stream_peer_address(wk_stream *stream, wk_address *out) {
    return wk__socket_address(stream, true, out);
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

static wk_status give_up(int *fd) {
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
    return set_options(*fd, family, type, options) ? WK_OK : give_up(fd);
}

wk_status wk__socket_bind(const wk__endpoint *endpoint, int type, const wk_socket_options *options,
                          int *fd) {
    wk_status status = wk__socket_open(endpoint->as.any.sa_family, type, options, fd);
    if (status != WK_OK) {
        return status;
    }
    /* Lets a server restart while its old connections linger. On UDP it would share the port. */
    if (type == SOCK_STREAM && !set_option(*fd, SOL_SOCKET, SO_REUSEADDR, 1)) {
        return give_up(fd);
    }
    return bind(*fd, &endpoint->as.any, endpoint->length) == 0 ? WK_OK : give_up(fd);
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

wk_status wk__backoff_begin(wk__backoff *backoff, wk_handle *handle) {
    uint64_t delay = backoff->delay ? 2 * backoff->delay : SHORTEST_PAUSE;
    backoff->delay = delay < LONGEST_PAUSE ? delay : LONGEST_PAUSE;
    return wk_timer_new(handle, wk_deadline(handle, backoff->delay), &backoff->timer);
}

wk_status wk__backoff_poll(wk__backoff *backoff, wk_waker waker) {
    wk_status status = backoff->timer ? wk_timer_poll(backoff->timer, waker) : WK_OK;
    if (status == WK_OK) {
        wk_timer_free(backoff->timer);
        backoff->timer = NULL;
    }
    return status;
}
