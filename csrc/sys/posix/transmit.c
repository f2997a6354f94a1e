/* Keeping SIGPIPE from the host: write() has no MSG_NOSIGNAL, and the signal's disposition is not
 * ours to change. */
#include "io/sigpipe.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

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
    /* A reader that leaves halfway through gives a short count, and the signal all the same. */
    if (result < (ssize_t)length && !was_pending) {
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = error;
    return result;
}

#endif
