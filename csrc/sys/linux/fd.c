/* Opening fds on Linux, where one system call also sets the flags. */
#include "sys/fd.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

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

int wk__fd_path(int fd, char *path, size_t size) {
    char link[48];
    (void)snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    ssize_t length = readlink(link, path, size - 1);
    if (length < 0) {
        return -1;
    }
    path[length] = '\0';
    errno = ENOENT; /* for a pipe or a socket */
    return path[0] == '/' ? 0 : -1;
}

int wk__fd_reopen(int fd, bool is_terminal) {
    /* Opening a master would make a new terminal, and /dev/tty may have become another one. */
    unsigned number = 0;
    unsigned new_number = 0;
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ||
        (is_terminal && (ioctl(fd, TIOCGPTN, &number) == 0 || ioctl(fd, TIOCGDEV, &number) != 0))) {
        return -1;
    }
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    int opened = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (opened < 0) {
        return -1;
    }
    bool is_same =
        !is_terminal || (ioctl(opened, TIOCGDEV, &new_number) == 0 && new_number == number);
    int own = is_same ? fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    close(opened);
    return own;
}
