/* Waiting for one child on a small thread of its own: the only way in POSIX that needs no SIGCHLD
 * handler. The thread is detached, so it holds up no exit. */
#include "base/platform.h"
#include "io/child.h"
#include "io/resource.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_SIZE = 256 * 1024 };

/* The thread may outlive every object of ours, and with them a host's allocator. So its arguments
 * travel in the pointer itself, or come from malloc. */
typedef struct vigil {
    pid_t pid;
    int fd;
} vigil;

/* With every signal blocked, the thread takes none of the host's, and SIGPIPE dies with it. */
static wk_status start_thread(void *(*body)(void *), void *data) {
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error) {
        return wk_status_from_errno(error);
    }
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pthread_t thread;
    error = pthread_create(&thread, &attributes, body, data);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_attr_destroy(&attributes);
    return error ? wk_status_from_errno(error) : WK_OK;
}

static void *announce_end(void *data) {
    vigil self = *(vigil *)data;
    free(data);
    siginfo_t info;
    while (waitid(P_PID, (id_t)self.pid, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
    /* Closing alone would not do: a forked copy of the host may hold the pipe open. */
    ssize_t written = write(self.fd, "", 1);
    (void)written;
    close(self.fd);
    return NULL;
}

wk_status wk__child_watch_with_thread(pid_t pid, int *fd) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return wk__errno_status();
    }
    vigil *self = malloc(sizeof *self);
    wk_status status = WK_E_NO_MEMORY;
    if (self) {
        *self = (vigil){pid, ends[1]};
        status = start_thread(announce_end, self);
    }
    if (status != WK_OK) {
        free(self);
        close(ends[0]);
        close(ends[1]);
        return status;
    }
    *fd = ends[0];
    return WK_OK;
}

#if !WK__LINUX
wk_status wk__child_watch(pid_t pid, int *fd) {
    return wk__child_watch_with_thread(pid, fd);
}
#endif

static void *reap(void *data) {
    while (waitpid((pid_t)(intptr_t)data, NULL, 0) < 0 && errno == EINTR) {
    }
    return NULL;
}

void wk__child_abandon(pid_t pid) {
    if (waitpid(pid, NULL, WNOHANG) == 0) {
        /* With no thread to be had, the child stays a zombie until the host exits. */
        (void)start_thread(reap, (void *)(intptr_t)pid);
    }
}
