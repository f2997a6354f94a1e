#define WKPY_CALLS_WINSOCK
#include "sockets.h"

/* Windows takes a send of any length into its own memory if it has room for one byte. The rest
 * stays in the transport's buffer, where flow control sees it. */
enum { LONGEST_SEND = 256 * 1024 };

static ssize_t check(int result) {
    if (result == SOCKET_ERROR) {
        int error = WSAGetLastError();
        errno = error == WSAEWOULDBLOCK ? EAGAIN : error;
    }
    return result;
}

static int at_most(size_t length, size_t most) {
    return (int)Py_MIN(length, most);
}

ssize_t wkpy_posix_recv(int fd, void *bytes, size_t length, int flags) {
    return check(recv(fd, bytes, at_most(length, INT_MAX), flags));
}

ssize_t wkpy_posix_recvfrom(int fd, void *bytes, size_t length, int flags, struct sockaddr *address,
                            socklen_t *address_length) {
    return check(recvfrom(fd, bytes, at_most(length, INT_MAX), flags, address, address_length));
}

ssize_t wkpy_posix_send(int fd, const void *bytes, size_t length, int flags) {
    return check(send(fd, bytes, at_most(length, LONGEST_SEND), flags));
}

ssize_t wkpy_posix_sendmsg(int fd, const struct msghdr *message, int flags) {
    WSABUF buffers[IOV_MAX];
    DWORD count = 0;
    for (size_t room = LONGEST_SEND; room > 0 && count < (DWORD)message->msg_iovlen; count++) {
        const struct iovec *next = &message->msg_iov[count];
        buffers[count] = (WSABUF){(ULONG)at_most(next->iov_len, room), next->iov_base};
        room -= buffers[count].len;
    }
    DWORD sent = 0;
    int result = WSASend(fd, buffers, count, &sent, (DWORD)flags, NULL, NULL);
    return check(result == 0 ? (int)sent : result);
}

ssize_t wkpy_posix_sendto(int fd, const void *bytes, size_t length, int flags,
                          const struct sockaddr *address, socklen_t address_length) {
    return check(sendto(fd, bytes, at_most(length, INT_MAX), flags, address, address_length));
}
