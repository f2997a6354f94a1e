/* Opening an fd and then setting its flags. A child that another thread starts between the two
 * steps inherits the fd. libuv makes pipes and pairs, in one step where the system can. */
#include "sys/fd.h"

#include <sys/socket.h>
#include <uv.h>

/* Takes `fd`, which may be a failed call's -1. */
static int set_flags(int fd) {
    if (fd >= 0 && (fcntl(fd, F_SETFD, FD_CLOEXEC) == -1 || fcntl(fd, F_SETFL, O_NONBLOCK) == -1)) {
        int error = errno;
        close(fd);
        errno = error;
        return -1;
    }
    return wk__fd_above_stdio(fd);
}

int wk__fd_socket(int family, int type) {
    return set_flags(socket(family, type, 0));
}

int wk__fd_accept(int listener) {
    return set_flags(accept(listener, NULL, NULL));
}

static int from_libuv(int result, int ends[2]) {
    if (result < 0) {
        errno = -result;
        return -1;
    }
    return wk__fds_above_stdio(ends);
}

int wk__fd_pipe(int ends[2], bool blocks) {
    int flags = blocks ? 0 : UV_NONBLOCK_PIPE;
    return from_libuv(uv_pipe(ends, flags, flags), ends);
}

int wk__fd_socket_pair(int ends[2], bool blocks) {
    int flags = blocks ? 0 : UV_NONBLOCK_PIPE;
    return from_libuv(uv_socketpair(SOCK_STREAM, 0, ends, flags, flags), ends);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
int wk__fd_path(int fd, char *path, size_t size) {
    (void)fd;
    (void)path;
    (void)size;
    errno = ENOTSUP;
    return -1;
}

int wk__fd_reopen(int fd, bool is_terminal) {
    (void)fd;
    (void)is_terminal;
    errno = ENOTSUP;
    return -1;
}
