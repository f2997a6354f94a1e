/* The options of a socket that exists, whichever object has it. */
#include "io/net/connection.h"
#include "io/net/socket.h"
#include "sys/compat.h"

#include <wakeful/socket.h>

typedef struct option_name {
    int level;
    int name;      /* -1 if this system lacks it */
    int ipv6_name; /* at the level of IPv6, for such a socket; or 0 */
} option_name;

static const option_name names[] = {
    [WK_OPTION_NO_DELAY] = {IPPROTO_TCP, TCP_NODELAY, 0},
    [WK_OPTION_KEEP_ALIVE] = {SOL_SOCKET, SO_KEEPALIVE, 0},
    [WK_OPTION_REUSE_ADDRESS] = {SOL_SOCKET, SO_REUSEADDR, 0},
    [WK_OPTION_REUSE_PORT] = {SOL_SOCKET, SO_REUSEPORT, 0},
    [WK_OPTION_IPV6_ONLY] = {IPPROTO_IPV6, IPV6_V6ONLY, 0},
    [WK_OPTION_BROADCAST] = {SOL_SOCKET, SO_BROADCAST, 0},
    [WK_OPTION_DONT_ROUTE] = {SOL_SOCKET, SO_DONTROUTE, 0},
    [WK_OPTION_MULTICAST_LOOP] = {IPPROTO_IP, IP_MULTICAST_LOOP, IPV6_MULTICAST_LOOP},
    [WK_OPTION_FAST_OPEN_CONNECT] = {IPPROTO_TCP, WK__TCP_FAST_OPEN_CONNECT, 0},
    [WK_OPTION_RESET_ON_CLOSE] = {SOL_SOCKET, SO_LINGER, 0},
    [WK_OPTION_SEND_BUFFER] = {SOL_SOCKET, SO_SNDBUF, 0},
    [WK_OPTION_RECEIVE_BUFFER] = {SOL_SOCKET, SO_RCVBUF, 0},
    [WK_OPTION_KEEP_ALIVE_IDLE] = {IPPROTO_TCP, WK__TCP_KEEP_IDLE, 0},
    [WK_OPTION_KEEP_ALIVE_INTERVAL] = {IPPROTO_TCP, TCP_KEEPINTVL, 0},
    [WK_OPTION_KEEP_ALIVE_COUNT] = {IPPROTO_TCP, TCP_KEEPCNT, 0},
    [WK_OPTION_TTL] = {IPPROTO_IP, IP_TTL, IPV6_UNICAST_HOPS},
    [WK_OPTION_MULTICAST_TTL] = {IPPROTO_IP, IP_MULTICAST_TTL, IPV6_MULTICAST_HOPS},
    [WK_OPTION_DEFER_ACCEPT] = {IPPROTO_TCP, WK__TCP_DEFER_ACCEPT, 0},
    [WK_OPTION_FAST_OPEN] = {IPPROTO_TCP, WK__TCP_FAST_OPEN, 0},
    [WK_OPTION_ERROR] = {SOL_SOCKET, SO_ERROR, 0},
};

static bool has_ipv6_form(int fd, option_name option) {
    wk__endpoint local;
    return option.ipv6_name && wk__endpoint_of(fd, false, &local) &&
           local.as.any.sa_family == AF_INET6;
}

/* These two set errno if they return false. */

static bool set_on_fd(int fd, uint32_t option, int value) {
    option_name which = names[option];
    if (option == WK_OPTION_RESET_ON_CLOSE) {
        struct linger linger = {.l_onoff = value};
        return setsockopt(fd, which.level, which.name, &linger, sizeof linger) == 0;
    }
    bool is_set = setsockopt(fd, which.level, which.name, &value, sizeof value) == 0;
    /* An IPv6 socket has got the IPv4 form too, where it can, for its IPv4 traffic. */
    return has_ipv6_form(fd, which)
               ? setsockopt(fd, IPPROTO_IPV6, which.ipv6_name, &value, sizeof value) == 0
               : is_set;
}

static bool get_from_fd(int fd, uint32_t option, int *value) {
    option_name which = names[option];
    if (option == WK_OPTION_RESET_ON_CLOSE) {
        struct linger linger = {0};
        int result = getsockopt(fd, which.level, which.name, &linger, &(socklen_t){sizeof linger});
        *value = linger.l_onoff && linger.l_linger == 0;
        return result == 0;
    }
    if (has_ipv6_form(fd, which)) {
        which = (option_name){IPPROTO_IPV6, which.ipv6_name, 0};
    }
    return getsockopt(fd, which.level, which.name, value, &(socklen_t){sizeof *value}) == 0;
}

static bool is_flag(uint32_t option) {
    return option <= WK_OPTION_RESET_ON_CLOSE;
}

static wk_status enter(void *resource, uint32_t option) {
    if (option > WK_OPTION_ERROR) {
        return WK_E_INVALID;
    }
    return names[option].name < 0 ? WK_E_NOPROTOOPT : wk__resource_enter(resource);
}

static wk_status set_option(void *object, uint32_t option, int32_t value) {
    wk__resource *resource = object;
    wk_status status = option == WK_OPTION_ERROR ? WK_E_INVALID : enter(resource, option);
    if (status == WK_OK) {
        bool is_set = set_on_fd(resource->fd, option, is_flag(option) ? value != 0 : value);
        status = is_set ? WK_OK : wk__errno_status();
        wk__resource_leave(resource);
    }
    return status;
}

static wk_status get_option(void *object, uint32_t option, int32_t *value) {
    wk__resource *resource = object;
    wk_status status = value ? enter(resource, option) : WK_E_INVALID;
    if (status == WK_OK) {
        int number = 0;
        status = get_from_fd(resource->fd, option, &number) ? WK_OK : wk__errno_status();
        wk__resource_leave(resource);
        if (option == WK_OPTION_ERROR) {
            *value = number ? wk_status_from_errno(number) : WK_OK;
        } else {
            *value = is_flag(option) ? number != 0 : number;
        }
    }
    return status;
}

wk_status wk_socket_set_option(wk_socket *socket, uint32_t option, int32_t value) {
    return set_option(socket, option, value);
}

wk_status wk_socket_get_option(wk_socket *socket, uint32_t option, int32_t *value) {
    return get_option(socket, option, value);
}

wk_status wk_stream_set_option(wk_stream *stream, uint32_t option, int32_t value) {
    wk_status status = set_option(stream, option, value);
    if (status == WK_OK && option == WK_OPTION_RESET_ON_CLOSE && value) {
        wk__store(&stream->is_lent, true); /* so that the close looks at the option */
    }
    return status;
}

wk_status wk_stream_get_option(wk_stream *stream, uint32_t option, int32_t *value) {
    if (option != WK_OPTION_ERROR || !value) {
        return get_option(stream, option, value);
    }
    wk_status status = wk__resource_enter(stream);
    if (status == WK_OK) {
        *value = wk__connection_failure(stream);
        wk__resource_leave(stream);
    }
    return status == WK_OK && *value == WK_E_NOTSOCK ? WK_E_NOTSOCK : status;
}

wk_status wk_listener_set_option(wk_listener *listener, uint32_t option, int32_t value) {
    wk_status status = set_option(listener, option, value);
    wk__listener_note_options(listener);
    return status;
}

wk_status wk_listener_get_option(wk_listener *listener, uint32_t option, int32_t *value) {
    return get_option(listener, option, value);
}

wk_status wk_udp_set_option(wk_udp *socket, uint32_t option, int32_t value) {
    return set_option(socket, option, value);
}

wk_status wk_udp_get_option(wk_udp *socket, uint32_t option, int32_t *value) {
    return get_option(socket, option, value);
}
