/* Calls on fds that differ between systems. Each returns -1 and sets errno if it fails.
 *
 * Every fd that they open is closed on exec, and above 2. */
#ifndef WK_SYS_FD_H
#define WK_SYS_FD_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

/* These return a non-blocking socket. */
int wk__fd_socket(int family, int type);
int wk__fd_accept(int listener);

/* These return 0. The pair is of Unix stream sockets, or on Windows of TCP ones. */
int wk__fd_pipe(int ends[2], bool blocks);
int wk__fd_socket_pair(int ends[2], bool blocks);

/* Returns a non-blocking fd that writes to the same pipe or terminal. Only Linux can. */
int wk__fd_reopen(int fd, bool is_terminal);

/* Stores the path of an open file, cut to `size`, and returns 0. Only Linux can. */
int wk__fd_path(int fd, char *path, size_t size);

/* write(), but it raises no SIGPIPE. */
ssize_t wk__write_quietly(int fd, const void *bytes, size_t length);

#ifdef _WIN32
/* There, a write to a pipe or a console may return before the system has the bytes. wk__fd_flush
 * fails with EAGAIN until it has them, and the fd is not writable meanwhile. */
#define WK__WRITES_BEHIND 1
int wk__fd_flush(int fd);
int wk__fd_shut_down(int fd, int how);
#else
#define WK__WRITES_BEHIND 0
#define wk__fd_flush(fd) 0
#define wk__fd_shut_down shutdown
#endif

/* Bytes that TCP has accepted and the peer has not acknowledged; INT_MAX if there is no telling. */
size_t wk__count_unacknowledged(int fd, bool has_shut_down);

/* In a host that has closed a standard stream, a new fd gets its number. It would then receive what
 * the host prints, and be replaced when the host reopens the stream.
 *
 * Takes `fd`, which may be a failed call's -1. Returns an fd above 2, or -1 with errno set. */
static inline int wk__fd_above_stdio(int fd) {
    if (fd < 0 || fd > STDERR_FILENO) {
        return fd;
    }
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    if (moved < 0) {
        errno = EMFILE; /* fcntl says EINVAL if the limit is 3 or less */
    }
    return moved;
}

/* The same for both ends of a pipe or a socket pair. Returns 0, or -1 with both closed. */
static inline int wk__fds_above_stdio(int ends[2]) {
    for (int end = 0; end < 2; end++) {
        if ((ends[end] = wk__fd_above_stdio(ends[end])) < 0) {
            close(ends[!end]);
            return -1;
        }
    }
    return 0;
}

#endif
