/* What POSIX leaves out about writing, and each system does in its own way. */
#include "sys/fd.h"

#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <time.h>

#ifdef __linux__
#include <linux/sockios.h>
#endif

/* write() has no MSG_NOSIGNAL, and the disposition of SIGPIPE is not ours to change. */
#ifdef F_SETNOSIGPIPE

/* macOS sends the signal to any thread, so a mask would not help. The flag is put back, because the
 * fd's duplicates share it. */
ssize_t wk__write_quietly(int fd, const void *bytes, size_t length) {
    bool is_changed = fcntl(fd, F_GETNOSIGPIPE) == 0 && fcntl(fd, F_SETNOSIGPIPE, 1) != -1;
    ssize_t result = write(fd, bytes, length);
    int error = errno;
    if (is_changed) {
        fcntl(fd, F_SETNOSIGPIPE, 0);
    }
    errno = error;
    return result;
}

#else

/* The signal is blocked on this thread, and taken back if this write raised it. */
ssize_t wk__write_quietly(int fd, const void *bytes, size_t length) {
    sigset_t sigpipe;
    sigset_t mask;
    sigset_t pending;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &mask);
    bool was_pending =
        sigismember(&mask, SIGPIPE) && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);

    ssize_t result = write(fd, bytes, length);
    int error = errno;
    /* A reader that leaves halfway through causes a short count, and the signal all the same. */
    if (result < (ssize_t)length && !was_pending) {
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = error;
    return result;
}

#endif

size_t wk__count_unacknowledged(int fd, bool has_shut_down) {
    int count = INT_MAX;
#if defined(SIOCOUTQNSD)
    /* A FIN counts as a byte. The peer delays its acknowledgement, so having sent it is enough. */
    int unsent = 0;
    if (ioctl(fd, SIOCOUTQ, &count) == 0 && has_shut_down && count == 1 &&
        ioctl(fd, SIOCOUTQNSD, &unsent) == 0) {
        count = unsent;
    }
#elif defined(SO_NWRITE)
    (void)has_shut_down;
    (void)getsockopt(fd, SOL_SOCKET, SO_NWRITE, &count, &(socklen_t){sizeof count});
#elif defined(FIONWRITE)
    (void)has_shut_down;
    (void)ioctl(fd, FIONWRITE, &count);
#else
    (void)fd;
    (void)has_shut_down;
#endif
    return (size_t)count;
}
