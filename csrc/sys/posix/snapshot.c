#include "sys/snapshot.h"

#include "sys/fd.h"
#include "sys/status.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#if WK__LINUX
#include <sys/syscall.h>
#include <sys/uio.h>
#endif

enum { SILENCE_MILLISECONDS = 3000, LONGEST_LIFE_SECONDS = 60 };

#if defined(__SANITIZE_THREAD__)
#define CHECKS_THREADS 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define CHECKS_THREADS 1
#endif
#endif

/* ThreadSanitizer learns that the other threads are gone only from fork(). And musl learns the
 * thread's new id only there: without it, an abort in the copy would signal the host. */
#if WK__LINUX && defined(__GLIBC__) && !defined(CHECKS_THREADS)
/* With no flags the host notices nothing: no fork handler runs, no SIGCHLD comes, and its own wait
 * calls do not see the child. */
static pid_t copy_process(void) {
    pid_t process = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    return process < 0 && errno == EINVAL ? fork() : process; /* qemu-user can only fork */
}
#define WAIT_FLAGS __WALL
#else
#define copy_process fork
#define WAIT_FLAGS 0
#endif

/* While the copy had the host's fds, a close there would end no connection and free no lock. */
static void close_all_but(int fd) {
#if WK__LINUX && defined(SYS_close_range)
    syscall(SYS_close_range, 0U, (unsigned)fd - 1, 0U);
    syscall(SYS_close_range, (unsigned)fd + 1, ~0U, 0U);
#else
    (void)fd;
#endif
}

static void end_quietly(int number) {
    (void)number;
    _exit(1);
}

/* The host's crash reporter must not hear of the copy, nor may the copy outlive the host for long.
 */
static void contain_copy(void) {
    static const int ends[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPIPE, SIGALRM};
    struct sigaction action = {.sa_handler = end_quietly};
    sigset_t unblocked;
    sigemptyset(&unblocked);
    for (size_t index = 0; index < sizeof ends / sizeof *ends; index++) {
        sigaction(ends[index], &action, NULL);
        sigaddset(&unblocked, ends[index]);
    }
    pthread_sigmask(SIG_UNBLOCK, &unblocked, NULL);
    alarm(LONGEST_LIFE_SECONDS);
}

wk_status wk__snapshot_start(wk__snapshot *snapshot, void (*look)(void *data, int fd), void *data) {
    int ends[2];
    if (wk__fd_pipe(ends, true) != 0) {
        return wk__errno_status();
    }
    sigset_t all;
    sigset_t saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pid_t process = copy_process();
    if (process == 0) {
        close(ends[0]);
        close_all_but(ends[1]);
        contain_copy();
        look(data, ends[1]);
        /* It waits to be killed, so that its id is not reused where the host reaps every child. If
         * the host ends first, the pipe loses its reader. */
        poll(&(struct pollfd){.fd = ends[1]}, 1, -1);
        _exit(0);
    }
    wk_status status = process < 0 ? wk__errno_status() : WK_OK;
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    close(ends[1]);
    if (status != WK_OK) {
        close(ends[0]);
    }
    *snapshot = (wk__snapshot){process, ends[0]};
    return status;
}

void wk__snapshot_write(int fd, const char *bytes, size_t length) {
    while (length > 0) {
        ssize_t count = write(fd, bytes, length);
        if (count < 0) {
            _exit(1);
        }
        bytes += count;
        length -= (size_t)count;
    }
}

size_t wk__snapshot_read(wk__snapshot *snapshot, char *into, size_t capacity) {
    struct pollfd output = {.fd = snapshot->fd, .events = POLLIN};
    int ready;
    while ((ready = poll(&output, 1, SILENCE_MILLISECONDS)) < 0 && errno == EINTR) {
    }
    ssize_t count = ready > 0 ? read(snapshot->fd, into, capacity) : 0;
    return count > 0 ? (size_t)count : 0;
}

void wk__snapshot_end(wk__snapshot *snapshot) {
    if (waitpid(snapshot->process, NULL, WAIT_FLAGS | WNOHANG) == 0) {
        kill(snapshot->process, SIGKILL);
        while (waitpid(snapshot->process, NULL, WAIT_FLAGS) < 0 && errno == EINTR) {
        }
    }
    close(snapshot->fd);
}

bool wk__glimpse(void *into, const void *from, size_t length) {
#if WK__LINUX
    struct iovec local = {into, length};
    struct iovec remote = {(void *)from, length};
    /* Not the C library's function, whose arguments a sanitizer would check. */
    return syscall(SYS_process_vm_readv, getpid(), &local, 1L, &remote, 1L, 0L) == (long)length;
#else
    (void)into;
    (void)from;
    (void)length;
    return false;
#endif
}
