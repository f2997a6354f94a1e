/* Following a child where there is no pidfd. */
#include "sys/child.h"

#include <sys/wait.h>

bool wk__child_clone(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                     const char **environment, wk__child *child, int *error) {
    (void)command, (void)pipes, (void)environment, (void)child, (void)error;
    return false;
}

wk_status wk__child_open_fd(pid_t pid, int *fd) {
    return wk__child_open_fd_with_thread(pid, fd);
}

int wk__child_check(pid_t pid, int fd, int options, siginfo_t *info) {
    (void)fd;
    return waitid(P_PID, (id_t)pid, info, options);
}

/* POSIX keeps nothing of a child that has been reaped. */

wk_status wk__child_recall(int fd, int *report) {
    (void)fd;
    *report = 0;
    return WK_E_CHILD;
}

void wk__child_kill_leaderless_group(int fd, int number) {
    (void)fd;
    (void)number;
}
