#include "io/net/endpoint.h"

#include "sys/status.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

_Static_assert(sizeof(wk_address) == 128, "wk_address is frozen");
_Static_assert(sizeof(((wk_address *)0)->host) > sizeof(((struct sockaddr_un *)0)->sun_path),
               "every socket path fits in a wk_address");

enum { PATH_OFFSET = offsetof(struct sockaddr_un, sun_path) };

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

/* Every byte of an abstract name counts, so its length is exact. */
static wk_status abstract_name(const wk_address *address, wk__endpoint *out) {
    size_t length = 1 + (size_t)address->port;
    if (length > sizeof out->as.local.sun_path) {
        return WK_E_NAMETOOLONG;
    }
    *out =
        (wk__endpoint){.as.local.sun_family = AF_UNIX, .length = (socklen_t)(PATH_OFFSET + length)};
    memcpy(out->as.local.sun_path, address->host, length);
    return WK_OK;
}

void wk__endpoint_adapt(int family, wk__endpoint *endpoint) {
    if (family == AF_INET6 && endpoint->as.any.sa_family == AF_INET) {
        struct sockaddr_in6 mapped = {.sin6_family = AF_INET6,
                                      .sin6_port = endpoint->as.ipv4.sin_port,
                                      .sin6_addr.s6_addr = {[10] = 0xff, [11] = 0xff}};
        memcpy(&mapped.sin6_addr.s6_addr[12], &endpoint->as.ipv4.sin_addr, sizeof(struct in_addr));
        *endpoint = (wk__endpoint){.as.ipv6 = mapped, .length = sizeof mapped};
    }
}

wk_status wk__endpoint_for(int family, const wk_address *address, wk__endpoint *out) {
    if (!address || !memchr(address->host, '\0', sizeof address->host)) {
        return WK_E_INVALID;
    }
    if ((family == AF_UNIX) != (address->family == WK_FAMILY_UNIX)) {
        return WK_E_AFNOSUPPORT;
    }
    if (family == AF_UNIX) {
        return !address->host[0] && address->port ? abstract_name(address, out)
                                                  : wk__endpoint_path(address->host, out);
    }
    const char *everywhere = family == AF_INET6 ? "::" : "0.0.0.0";
    wk_status status =
        wk__endpoint_host(address->host[0] ? address->host : everywhere, address->port, out);
    if (status == WK_OK) {
        wk__endpoint_adapt(family, out);
    }
    return status;
}

int wk__system_family(uint32_t family) {
    static const int families[] = {[WK_FAMILY_ANY] = AF_UNSPEC,
                                   [WK_FAMILY_IPV4] = AF_INET,
                                   [WK_FAMILY_IPV6] = AF_INET6,
                                   [WK_FAMILY_UNIX] = AF_UNIX};
    return family <= WK_FAMILY_UNIX ? families[family] : AF_UNSPEC;
}

bool wk__endpoint_of(int fd, bool peer, wk__endpoint *out) {
    memset(out, 0, sizeof *out);
    out->length = sizeof out->as;
    return (peer ? getpeername(fd, &out->as.any, &out->length)
                 : getsockname(fd, &out->as.any, &out->length)) == 0;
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

/* Some systems give an unnamed socket a path of zeros. */
static wk_status describe_unix(const wk__endpoint *endpoint, wk_address *out) {
    static const char zeros[sizeof endpoint->as.local.sun_path];
    const char *path = endpoint->as.local.sun_path;
    out->family = WK_FAMILY_UNIX;
    memcpy(out->host, path, sizeof zeros);
    if (!path[0] && endpoint->length > PATH_OFFSET && memcmp(path, zeros, sizeof zeros) != 0) {
        out->port = (uint16_t)(endpoint->length - PATH_OFFSET - 1);
    }
    return WK_OK;
}

wk_status wk__endpoint_describe(const wk__endpoint *endpoint, wk_address *out) {
    *out = (wk_address){0};
    switch (endpoint->as.any.sa_family) {
    case AF_INET:
        return describe_ipv4(&endpoint->as.ipv4.sin_addr, endpoint->as.ipv4.sin_port, out);
    case AF_INET6:
        return describe_ipv6(&endpoint->as.ipv6, out);
    case AF_UNIX:
        return describe_unix(endpoint, out);
    default:
        return WK_E_AFNOSUPPORT;
    }
}
