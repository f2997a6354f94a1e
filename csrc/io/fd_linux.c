/* Opening an fd and setting its flags in one system call. */
#include "base/platform.h"
#include "io/fd.h"

#if WK__LINUX

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

int wk__fd_socket(int family, int type) {
    return socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int wk__fd_accept(int listener) {
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

int wk__fd_pipe(int ends[2], bool blocks) {
    return pipe2(ends, O_CLOEXEC | (blocks ? 0 : O_NONBLOCK));
}

int wk__fd_socket_pair(int ends[2], bool blocks) {
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (blocks ? 0 : SOCK_NONBLOCK), 0, ends);
}

#endif
