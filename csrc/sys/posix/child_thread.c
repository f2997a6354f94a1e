/* Waiting for one child on a small thread of its own: the only way in POSIX that needs no SIGCHLD
 * handler. The thread is detached, so it holds up no exit. It may outlive a host's allocator, so it
 * owns no memory: its argument is a number. */
#include "sys/child.h"
#include "sys/fd.h"
#include "sys/status.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_SIZE = 256 * 1024 };

/* With every signal blocked, the thread takes none of the host's. */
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

/* Reads the child's id from its socket, and answers when the child has ended. */
static void *announce_end(void *data) {
    int fd = (int)(intptr_t)data;
    pid_t pid = 0;
    siginfo_t info;
    if (recv(fd, &pid, sizeof pid, MSG_WAITALL) == (ssize_t)sizeof pid) {
        while (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
        }
    }
    /* Closing alone would not do: a forked copy of the host may hold the socket open. */
    send(fd, "", 1, MSG_NOSIGNAL);
    close(fd);
    return NULL;
}

wk_status wk__child_open_fd_with_thread(pid_t pid, int *fd) {
    int ends[2];
    if (wk__fd_socket_pair(ends, true) != 0) {
        return wk__errno_status();
    }
    wk_status status = send(ends[0], &pid, sizeof pid, MSG_NOSIGNAL) < 0
                           ? wk__errno_status()
                           : start_thread(announce_end, (void *)(intptr_t)ends[1]);
    if (status != WK_OK) {
        close(ends[0]);
        close(ends[1]);
        return status;
    }
    *fd = ends[0];
    return WK_OK;
}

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
