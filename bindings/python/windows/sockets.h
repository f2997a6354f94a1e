/* POSIX's calls on a socket, on Winsock. An fd is what a socket's `fileno` returns. A failure sets
 * errno to EAGAIN, or else to Winsock's error, which is what Python's own sockets raise. */
#ifndef WKPY_WINDOWS_SOCKETS_H
#define WKPY_WINDOWS_SOCKETS_H

#include <winsock2.h>

#include <ws2tcpip.h>

/* The loop's sockets never block, and Windows has no SIGPIPE. */
#define MSG_DONTWAIT 0
#define MSG_NOSIGNAL 0

#define IOV_MAX 1024

struct iovec {
    void *iov_base;
    size_t iov_len;
};

struct msghdr {
    struct iovec *msg_iov;
    int msg_iovlen;
};

ssize_t wkpy_posix_recv(int fd, void *bytes, size_t length, int flags);
ssize_t wkpy_posix_recvfrom(int fd, void *bytes, size_t length, int flags, struct sockaddr *address,
                            socklen_t *address_length);
ssize_t wkpy_posix_send(int fd, const void *bytes, size_t length, int flags);
ssize_t wkpy_posix_sendmsg(int fd, const struct msghdr *message, int flags);
ssize_t wkpy_posix_sendto(int fd, const void *bytes, size_t length, int flags,
                          const struct sockaddr *address, socklen_t address_length);

/* sockets.c calls Winsock's functions of the same names. */
#ifndef WKPY_CALLS_WINSOCK
#define recv wkpy_posix_recv
#define recvfrom wkpy_posix_recvfrom
#define send wkpy_posix_send
#define sendmsg wkpy_posix_sendmsg
#define sendto wkpy_posix_sendto
#endif

/* These leave errno alone. */
#define ioctl(fd, request, value) ioctlsocket(fd, request, (u_long *)(value))
#define setsockopt(fd, level, name, value, length)                                                 \
    setsockopt(fd, level, name, (const char *)(value), length)

#endif
