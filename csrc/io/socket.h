/* Addresses and socket set-up, shared by connections, listeners and UDP. */
#ifndef WK_IO_SOCKET_H
#define WK_IO_SOCKET_H

#include "io/resource.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <wakeful/net.h>
#include <wakeful/timer.h>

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

/* An IPv4 peer of a socket that serves both families is shown as plain IPv4. */
wk_status wk__endpoint_describe(const wk__endpoint *endpoint, wk_address *out);

/* One end of a resource's socket. */
wk_status wk__socket_address(void *resource, bool peer, wk_address *out);

/* A non-blocking socket, closed on exec, with `options` set. */
wk_status wk__socket_open(int family, int type, const wk_socket_options *options, int *fd);

/* The same, bound to an endpoint; or to a host and port as wk_tcp_listen takes them. */
wk_status wk__socket_bind(const wk__endpoint *endpoint, int type, const wk_socket_options *options,
                          int *fd);
wk_status wk__socket_bind_host(const char *host, uint16_t port, int type,
                               const wk_socket_options *options, int *fd);

/* Pauses, each longer than the last, between tries of a call that no readiness announces. Zero it
 * to begin, and free the timer at the end. */
typedef struct wk__backoff {
    wk_timer *timer; /* during a pause */
    uint64_t delay;
} wk__backoff;

wk_status wk__backoff_begin(wk__backoff *backoff, wk_handle *handle);

/* WK_OK if no pause is under way, and otherwise as wk_timer_poll. */
wk_status wk__backoff_poll(wk__backoff *backoff, wk_waker waker);

#endif
