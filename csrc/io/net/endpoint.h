/* A socket address in the system's form, to and from text. */
#ifndef WK_IO_NET_ENDPOINT_H
#define WK_IO_NET_ENDPOINT_H

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <wakeful/net.h>

typedef struct wk__endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    } as;
    socklen_t length;
} wk__endpoint;

/* Fails with WK_E_DNS if `host` is not a numeric address. */
wk_status wk__endpoint_numeric(const char *host, uint16_t port, wk__endpoint *out);

/* The same, but "localhost" is 127.0.0.1. */
wk_status wk__endpoint_host(const char *host, uint16_t port, wk__endpoint *out);

wk_status wk__endpoint_path(const char *path, wk__endpoint *out);

/* For a socket of the AF_ `family`. One for IPv6 names an IPv4 address by its mapped form. */
wk_status wk__endpoint_for(int family, const wk_address *address, wk__endpoint *out);
void wk__endpoint_adapt(int family, wk__endpoint *endpoint);

/* The AF_ of a WK_FAMILY_, or AF_UNSPEC. */
int wk__system_family(uint32_t family);

/* One end of a socket. False, with errno set, if it has none. */
bool wk__endpoint_of(int fd, bool peer, wk__endpoint *out);

/* An IPv4 peer of a socket that serves both families is shown as plain IPv4. */
wk_status wk__endpoint_describe(const wk__endpoint *endpoint, wk_address *out);

#endif
