/* Says what is behind an fd. The fd may have been closed meanwhile: that only loses the address. */
#include "future/description.h"
#include "sys/fd.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/un.h>

typedef int (*address_getter)(int fd, struct sockaddr *address, socklen_t *length);

static int get_peer(int fd, struct sockaddr *address, socklen_t *length) {
    return getpeername(fd, address, length);
}

static int get_own(int fd, struct sockaddr *address, socklen_t *length) {
    return getsockname(fd, address, length);
}

static bool format_address(int fd, address_getter get, char *text, size_t size) {
    union {
        struct sockaddr_storage room;
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    } address = {0};
    socklen_t length = sizeof address;
    char host[INET6_ADDRSTRLEN];
    if (get(fd, &address.any, &length) != 0) {
        return false;
    }
    switch (address.any.sa_family) {
    case AF_INET:
        return inet_ntop(AF_INET, &address.ipv4.sin_addr, host, sizeof host) &&
               snprintf(text, size, "%s:%d", host, ntohs(address.ipv4.sin_port)) > 0;
    case AF_INET6:
        return inet_ntop(AF_INET6, &address.ipv6.sin6_addr, host, sizeof host) &&
               snprintf(text, size, "[%s]:%d", host, ntohs(address.ipv6.sin6_port)) > 0;
    case AF_UNIX:
        return snprintf(text, size, "%.*s", (int)sizeof address.local.sun_path,
                        address.local.sun_path) > 0;
    default:
        return false;
    }
}

void wk_describe_fd(wk_description *out, const char *kind, wk_fd fd) {
    char address[WK__LONGEST_TEXT];
    if (out->brief) {
        return;
    }
    if (out->flush) {
        wk__record_add(out, WK__RECORD_FD, (uint32_t)fd, kind, NULL);
    } else if (format_address(fd, get_peer, address, sizeof address)) {
        wk_describe_wait(out, kind, "fd %d, peer %s", (int)fd, address);
    } else if (format_address(fd, get_own, address, sizeof address)) {
        wk_describe_wait(out, kind, "fd %d, at %s", (int)fd, address);
    } else if (wk__fd_path(fd, address, sizeof address) == 0) {
        wk_describe_wait(out, kind, "fd %d, %s", (int)fd, address);
    } else {
        wk_describe_wait(out, kind, "fd %d", (int)fd);
    }
}
