/* Opening an fd and setting its flags in one system call. */
#include "sys/platform.h"
#include "sys/fd.h"

#if WK__LINUX

#include "base/descriptor.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

int wk__fd_socket(int family, int type) {
    return wk__fd_above_stdio(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int wk__fd_accept(int listener) {
    return wk__fd_above_stdio(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int wk__fd_pipe(int ends[2], bool blocks) {
    return pipe2(ends, O_CLOEXEC | (blocks ? 0 : O_NONBLOCK)) == 0 ? wk__fds_above_stdio(ends) : -1;
}

int wk__fd_socket_pair(int ends[2], bool blocks) {
    int type = SOCK_STREAM | SOCK_CLOEXEC | (blocks ? 0 : SOCK_NONBLOCK);
    return socketpair(AF_UNIX, type, 0, ends) == 0 ? wk__fds_above_stdio(ends) : -1;
}

#endif
