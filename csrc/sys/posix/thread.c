#include "sys/thread.h"

#include <signal.h>

/* Faults stay open: blocked, they would end the process without running the host's handler. */
wk_status wk__thread_start(pthread_t *thread, void *(*body)(void *data), void *data) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t saved;
    sigfillset(&blocked);
    for (size_t index = 0; index < sizeof faults / sizeof *faults; index++) {
        sigdelset(&blocked, faults[index]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    int error = pthread_create(thread, NULL, body, data);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return error ? wk_status_from_errno(error) : WK_OK;
}
