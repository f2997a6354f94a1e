/* Sockets, where Winsock differs from POSIX in more than its types and its errors. */
#define WK__CALLS_WINSOCK
#include "sys/fd.h"
#include "sys/windows/win32.h"

#include <mstcpip.h>
#include <mswsock.h>

/* Windows takes a send of any length into its own memory if it has room for one byte. */
enum { LONGEST_SEND = 256 * 1024 };

static void start_winsock(void) {
    WSADATA ignored;
    (void)WSAStartup(MAKEWORD(2, 2), &ignored); /* if it fails, so does every call */
}

void wk__win_start_winsock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_winsock);
}

static int check(int result) {
    return result == SOCKET_ERROR ? wk__win_fail((DWORD)WSAGetLastError()) : result;
}

static bool is_datagram(SOCKET socket) {
    int type = 0;
    getsockopt(socket, SOL_SOCKET, SO_TYPE, (char *)&type, &(int){sizeof type});
    return type == SOCK_DGRAM;
}

/* POSIX tells a datagram socket that its peer's port is closed only while it is connected. */
static void hear_of_refusals(SOCKET socket, BOOL hears) {
    WSAIoctl(socket, SIO_UDP_CONNRESET, &hears, sizeof hears, NULL, 0, &(DWORD){0}, NULL, NULL);
}

/* Keeps errno. */
static int abandon(SOCKET socket) {
    closesocket(socket);
    return -1;
}

/* Takes `socket`, which may be a failed call's result. */
static int set_blocking(SOCKET socket, bool blocks) {
    if (socket == INVALID_SOCKET) {
        return check(SOCKET_ERROR);
    }
    return check(ioctlsocket(socket, FIONBIO, &(u_long){!blocks})) == 0 ? (int)socket
                                                                        : abandon(socket);
}

static SOCKET new_socket(int family, int type, WSAPROTOCOL_INFOW *original) {
    wk__win_start_winsock();
    return WSASocketW(family, type, original ? FROM_PROTOCOL_INFO : 0, original, 0,
                      WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
}

int wk__fd_socket(int family, int type) {
    if (family == AF_UNIX) {
        return wk__win_refuse(ENOTSUP);
    }
    int fd = set_blocking(new_socket(family, type, NULL), false);
    if (fd >= 0 && type == SOCK_DGRAM) {
        hear_of_refusals((SOCKET)fd, false);
    }
    return fd;
}

int wk__fd_accept(int listener) {
    int fd = set_blocking(accept(wk__win_socket(listener), NULL, NULL), false);
    if (fd >= 0) {
        SetHandleInformation(wk__win_handle(fd), HANDLE_FLAG_INHERIT, 0);
    }
    return fd;
}

int wk__win_duplicate_socket(int fd) {
    WSAPROTOCOL_INFOW original;
    if (check(WSADuplicateSocketW(wk__win_socket(fd), GetCurrentProcessId(), &original)) != 0) {
        return -1;
    }
    return set_blocking(new_socket(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &original), false);
}

/* Another process may have connected first, and must not become one end of the pair. */
static int accept_only(SOCKET listener, SOCKET wanted) {
    struct sockaddr_in expected;
    if (check(getsockname(wanted, (struct sockaddr *)&expected, &(int){sizeof expected})) != 0) {
        return -1;
    }
    for (;;) {
        struct sockaddr_in peer;
        int fd = wk__fd_accept((int)listener);
        if (fd < 0 ||
            (getpeername((SOCKET)fd, (struct sockaddr *)&peer, &(int){sizeof peer}) == 0 &&
             peer.sin_port == expected.sin_port &&
             peer.sin_addr.s_addr == expected.sin_addr.s_addr)) {
            return fd;
        }
        closesocket((SOCKET)fd);
    }
}

static int connect_pair(SOCKET listener, int ends[2]) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *any = (struct sockaddr *)&address;
    if (check(bind(listener, any, sizeof address)) != 0 ||
        check(listen(listener, SOMAXCONN)) != 0 ||
        check(getsockname(listener, any, &(int){sizeof address})) != 0 ||
        (ends[0] = set_blocking(new_socket(AF_INET, SOCK_STREAM, NULL), true)) < 0) {
        return -1;
    }
    if (check(connect((SOCKET)ends[0], any, sizeof address)) != 0 ||
        (ends[1] = accept_only(listener, (SOCKET)ends[0])) < 0) {
        return abandon((SOCKET)ends[0]);
    }
    return 0;
}

/* A TCP connection on loopback. libuv's does not check whom it has accepted. */
int wk__fd_socket_pair(int ends[2], bool blocks) {
    int listener = set_blocking(new_socket(AF_INET, SOCK_STREAM, NULL), true);
    if (listener < 0) {
        return -1;
    }
    int result = connect_pair((SOCKET)listener, ends);
    closesocket((SOCKET)listener);
    for (int end = 0; result == 0 && end < 2; end++) {
        ioctlsocket((SOCKET)ends[end], FIONBIO, &(u_long){!blocks});
        setsockopt((SOCKET)ends[end], IPPROTO_TCP, TCP_NODELAY, (char *)&(int){1}, sizeof(int));
    }
    return result;
}

int wk__posix_bind(int fd, const struct sockaddr *address, socklen_t length) {
    return check(bind(wk__win_socket(fd), address, length));
}

int wk__posix_listen(int fd, int backlog) {
    return check(listen(wk__win_socket(fd), backlog));
}

static int family_of(SOCKET socket) {
    WSAPROTOCOL_INFOW facts = {0};
    getsockopt(socket, SOL_SOCKET, SO_PROTOCOL_INFOW, (char *)&facts, &(int){sizeof facts});
    return facts.iAddressFamily;
}

int wk__posix_connect(int fd, const struct sockaddr *address, socklen_t length) {
    SOCKET socket = wk__win_socket(fd);
    if (check(connect(socket, address, length)) != 0) {
        int error = errno == EAGAIN ? EINPROGRESS : errno;
        bool is_foreign =
            address->sa_family != AF_UNSPEC && address->sa_family != family_of(socket);
        return wk__win_refuse(is_foreign ? EAFNOSUPPORT : error);
    }
    if (is_datagram(socket)) {
        hear_of_refusals(socket, address->sa_family != AF_UNSPEC);
    }
    return 0;
}

int wk__fd_shut_down(int fd, int how) {
    return check(shutdown(wk__win_socket(fd), how));
}

/* Winsock refuses a socket that is not bound yet. */
int wk__posix_getsockname(int fd, struct sockaddr *address, socklen_t *length) {
    SOCKET socket = wk__win_socket(fd);
    int result = check(getsockname(socket, address, length));
    if (result != 0 && errno == EINVAL) {
        memset(address, 0, (size_t)*length);
        address->sa_family = (sa_family_t)family_of(socket);
        return 0;
    }
    return result;
}

/* Winsock names the peer from the start of a connect, even of one that fails. */
int wk__posix_getpeername(int fd, struct sockaddr *address, socklen_t *length) {
    SOCKET socket = wk__win_socket(fd);
    int seconds = 0;
    if (check(getpeername(socket, address, length)) != 0) {
        return -1;
    }
    getsockopt(socket, SOL_SOCKET, SO_CONNECT_TIME, (char *)&seconds, &(int){sizeof seconds});
    return seconds == -1 && !is_datagram(socket) ? wk__win_refuse(ENOTCONN) : 0;
}

int wk__posix_getsockopt(int fd, int level, int name, void *value, socklen_t *length) {
    memset(value, 0, (size_t)*length); /* of some flags Winsock stores only one byte */
    int result = check(getsockopt(wk__win_socket(fd), level, name, value, length));
    int *error = value;
    if (result == 0 && level == SOL_SOCKET && name == SO_ERROR && *error != 0) {
        wk__win_fail((DWORD)*error);
        *error = errno;
    }
    return result;
}

/* Winsock takes an interface's index in place of its address, as 0.x.x.x. */
static int set_multicast_option(SOCKET socket, int name, const struct ip_mreqn *request) {
    struct ip_mreq native = {request->imr_multiaddr, request->imr_address};
    if (request->imr_ifindex) {
        native.imr_interface.s_addr = htonl((u_long)request->imr_ifindex);
    }
    return check(name == IP_MULTICAST_IF
                     ? setsockopt(socket, IPPROTO_IP, name, (char *)&native.imr_interface,
                                  sizeof native.imr_interface)
                     : setsockopt(socket, IPPROTO_IP, name, (char *)&native, sizeof native));
}

/* For Wine, and Windows before 10 1709. The interval is Windows' default. */
static int keep_alive(SOCKET socket, int seconds) {
    enum { MILLISECONDS = 1000 };
    if (seconds <= 0 || seconds > INT_MAX / MILLISECONDS) {
        return wk__win_refuse(EINVAL);
    }
    struct tcp_keepalive times = {true, (ULONG)seconds * MILLISECONDS, MILLISECONDS};
    return check(WSAIoctl(socket, SIO_KEEPALIVE_VALS, &times, sizeof times, NULL, 0, &(DWORD){0},
                          NULL, NULL));
}

int wk__posix_setsockopt(int fd, int level, int name, const void *value, socklen_t length) {
    if (level == SOL_SOCKET && name == SO_REUSEPORT) {
        return wk__win_refuse(ENOTSUP);
    }
    if (level == IPPROTO_IP && length == sizeof(struct ip_mreqn)) {
        return set_multicast_option(wk__win_socket(fd), name, value);
    }
    int result = check(setsockopt(wk__win_socket(fd), level, name, value, length));
    bool is_keep_idle = level == IPPROTO_TCP && name == TCP_KEEPIDLE;
    return result != 0 && errno == ENOPROTOOPT && is_keep_idle
               ? keep_alive(wk__win_socket(fd), *(const int *)value)
               : result;
}

static int at_most(size_t length, int most) {
    return length < (size_t)most ? (int)length : most;
}

/* After a failed connect, Winsock says only that the socket is not connected. */
static int check_stream(int fd, int result) {
    int count = check(result);
    int reason = 0;
    if (count < 0 && errno == ENOTCONN) {
        wk__posix_getsockopt(fd, SOL_SOCKET, SO_ERROR, &reason, &(socklen_t){sizeof reason});
        errno = reason ? reason : ENOTCONN;
    }
    return count;
}

ssize_t wk__posix_send(int fd, const void *bytes, size_t length, int flags) {
    return check_stream(fd, send(wk__win_socket(fd), bytes, at_most(length, LONGEST_SEND), flags));
}

ssize_t wk__posix_recv(int fd, void *bytes, size_t length, int flags) {
    int count = check_stream(fd, recv(wk__win_socket(fd), bytes, at_most(length, INT_MAX), flags));
    return count < 0 && errno == EPIPE ? 0 : count; /* we have shut reading down */
}

static int check_datagram(int result) {
    int count = check(result);
    return count < 0 && errno == ECONNRESET ? wk__win_refuse(ECONNREFUSED) : count;
}

ssize_t wk__posix_sendto(int fd, const void *bytes, size_t length, int flags,
                         const struct sockaddr *address, socklen_t address_length) {
    int count = check_datagram(sendto(wk__win_socket(fd), bytes, at_most(length, INT_MAX), flags,
                                      address, address_length));
    bool has_no_peer = count < 0 && !address && (errno == ENOTCONN || errno == EINVAL);
    return has_no_peer ? wk__win_refuse(EDESTADDRREQ) : count;
}

ssize_t wk__posix_recvfrom(int fd, void *bytes, size_t length, int flags, struct sockaddr *address,
                           socklen_t *address_length) {
    int room = at_most(length, INT_MAX);
    int count =
        check_datagram(recvfrom(wk__win_socket(fd), bytes, room, flags, address, address_length));
    if (count < 0 && errno == EINVAL) {
        return wk__win_refuse(EAGAIN); /* it is not bound yet */
    }
    return count < 0 && errno == EMSGSIZE ? room : count; /* the datagram was cut to fit */
}

/* Not WSAPoll, which misses a failed connect before Windows 10 2004. */
short wk__win_poll_socket(int fd, short events) {
    SOCKET socket = wk__win_socket(fd);
    fd_set readable = {(events & POLLIN) != 0, {socket}};
    fd_set writable = {(events & POLLOUT) != 0, {socket}};
    fd_set failed = {(events & POLLOUT) != 0, {socket}};
    if (select(0, &readable, &writable, &failed, &(struct timeval){0}) == SOCKET_ERROR) {
        return POLLERR;
    }
    return (short)((readable.fd_count ? POLLIN : 0) | (writable.fd_count ? POLLOUT : 0) |
                   (failed.fd_count ? POLLERR : 0));
}
