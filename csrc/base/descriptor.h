/* Keeping our fds off the numbers of the standard streams. */
#ifndef WK_BASE_DESCRIPTOR_H
#define WK_BASE_DESCRIPTOR_H

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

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
