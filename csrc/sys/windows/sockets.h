/* POSIX's sockets, poll and ioctl, on Winsock. posix.h has the rules. */
#ifndef WK_SYS_WINDOWS_SOCKETS_H
#define WK_SYS_WINDOWS_SOCKETS_H

#include <winsock2.h>

#include <afunix.h>
#include <ws2tcpip.h>

#undef near
#undef far

typedef ADDRESS_FAMILY sa_family_t;
typedef u_short in_port_t;

/* The library's sockets never block, and Windows has no SIGPIPE. */
#define MSG_DONTWAIT 0
#define MSG_NOSIGNAL 0

#define SHUT_WR SD_SEND
#define SHUT_RDWR SD_BOTH
#define SO_REUSEPORT (-1)
#define EAI_SYSTEM (-1)

#ifndef TCP_KEEPIDLE
#define TCP_KEEPIDLE 3
#define TCP_KEEPCNT 16
#define TCP_KEEPINTVL 17
#endif

struct ip_mreqn {
    struct in_addr imr_multiaddr;
    struct in_addr imr_address;
    int imr_ifindex;
};

struct wk__posix_pollfd {
    int fd;
    short events;
    short revents;
};

int wk__posix_poll(struct wk__posix_pollfd *fds, size_t count, int milliseconds);

/* Not a macro, which would rename the members of that name. */
static inline int poll(struct wk__posix_pollfd *fds, size_t count, int milliseconds) {
    return wk__posix_poll(fds, count, milliseconds);
}

/* FIONBIO, and for a socket FIONREAD. */
int wk__posix_ioctl(int fd, unsigned long request, int *value);

int wk__posix_bind(int fd, const struct sockaddr *address, socklen_t length);
int wk__posix_listen(int fd, int backlog);
int wk__posix_connect(int fd, const struct sockaddr *address, socklen_t length);
int wk__posix_getsockname(int fd, struct sockaddr *address, socklen_t *length);
int wk__posix_getpeername(int fd, struct sockaddr *address, socklen_t *length);
int wk__posix_getsockopt(int fd, int level, int name, void *value, socklen_t *length);
int wk__posix_setsockopt(int fd, int level, int name, const void *value, socklen_t length);
ssize_t wk__posix_send(int fd, const void *bytes, size_t length, int flags);
ssize_t wk__posix_recv(int fd, void *bytes, size_t length, int flags);
ssize_t wk__posix_sendto(int fd, const void *bytes, size_t length, int flags,
                         const struct sockaddr *address, socklen_t address_length);
ssize_t wk__posix_recvfrom(int fd, void *bytes, size_t length, int flags, struct sockaddr *address,
                           socklen_t *address_length);

int wk__posix_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                          struct addrinfo **found);
int wk__posix_getnameinfo(const struct sockaddr *address, socklen_t length, char *host,
                          size_t host_size, char *service, size_t service_size, int flags);
const char *wk__posix_gai_strerror(int error);
int wk__posix_gethostname(char *name, size_t size);
unsigned wk__posix_if_nametoindex(const char *name);

/* The files that define those call Winsock's functions of the same names. */
#ifndef WK__CALLS_WINSOCK
#undef gai_strerror
#define pollfd wk__posix_pollfd
#define ioctl wk__posix_ioctl
#define bind wk__posix_bind
#define listen wk__posix_listen
#define connect wk__posix_connect
#define getsockname wk__posix_getsockname
#define getpeername wk__posix_getpeername
#define getsockopt wk__posix_getsockopt
#define setsockopt wk__posix_setsockopt
#define send wk__posix_send
#define recv wk__posix_recv
#define sendto wk__posix_sendto
#define recvfrom wk__posix_recvfrom
#define getaddrinfo wk__posix_getaddrinfo
#define getnameinfo wk__posix_getnameinfo
#define gai_strerror wk__posix_gai_strerror
#define gethostname wk__posix_gethostname
#define if_nametoindex wk__posix_if_nametoindex
#endif

#endif
