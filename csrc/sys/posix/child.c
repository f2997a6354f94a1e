/* Starting, reaping and killing a child. posix_spawn copies no page tables and runs no atfork
 * handler. */
#include "sys/child.h"

#include "sys/compat.h"
#include "sys/status.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* An ignored signal survives exec. Python ignores the first two, and a program that inherits an
 * ignored SIGCHLD cannot wait for its own children. */
void wk__child_default_signals(sigset_t *signals) {
    sigemptyset(signals);
    sigaddset(signals, SIGPIPE);
    sigaddset(signals, SIGXFSZ);
    sigaddset(signals, SIGCHLD);
}

/* These three return an errno. */

static int redirect(posix_spawn_file_actions_t *actions, int fd, uint32_t where, int pipe_end) {
    switch (where) {
    case WK_STDIO_PIPE:
        return posix_spawn_file_actions_adddup2(actions, pipe_end, fd);
    case WK_STDIO_NULL:
        return posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    case WK_STDIO_STDOUT:
        return posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, fd);
    default:
        return 0;
    }
}

static int spawn_with(const wk_command *command, const posix_spawn_file_actions_t *actions,
                      const char **environment, pid_t *pid) {
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error) {
        return error;
    }
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    wk__child_default_signals(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    int group = command->flags & WK_PROCESS_GROUP ? POSIX_SPAWN_SETPGROUP : 0;
    posix_spawnattr_setflags(&attributes,
                             (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | group));

    error = posix_spawnp(pid, command->arguments[0], actions, &attributes,
                         (char *const *)command->arguments, (char *const *)environment);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int spawn(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                 const char **environment, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) {
        return error;
    }
    for (int fd = 0; fd < WK__STDIO_COUNT && !error; fd++) {
        error = redirect(&actions, fd, command->stdio[fd], pipes[fd]);
    }
    if (!error && command->directory) {
        error = wk__spawn_add_chdir(&actions, command->directory);
    }
    if (!error) {
        error = spawn_with(command, &actions, environment, pid);
    }
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static wk_status start(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                       const char **environment, wk__child *child) {
    int error = 0;
    bool is_cloned = wk__child_clone(command, pipes, environment, child, &error);
    pid_t pid = 0;
    if (!is_cloned && (error = spawn(command, pipes, environment, &pid)) == 0) {
        child->pid = pid;
    }
    if (error) {
        return wk_status_from_errno(error);
    }
    return child->fd >= 0 ? WK_OK : wk__child_open_fd(child->pid, &child->fd);
}

wk_status wk__child_start(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                          const char **environment, wk__child *child) {
    *child = (wk__child){.fd = -1};
    /* A handler of the host's must not reap the child before it has its fd. */
    sigset_t sigchld;
    sigset_t mask;
    sigemptyset(&sigchld);
    sigaddset(&sigchld, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &sigchld, &mask);
    wk_status status = start(command, pipes, environment, child);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return status;
}

wk_status wk__child_reap(wk__child child, int *outcome) {
    siginfo_t info = {0};
    if (wk__child_check(child.pid, child.fd, WEXITED | WNOHANG, &info) == 0) {
        *outcome = info.si_code == CLD_EXITED ? info.si_status : -info.si_status;
        return info.si_pid != 0 ? WK_OK : WK_E_AGAIN;
    }
    int report = 0;
    wk_status status = wk__child_recall(child.fd, &report);
    *outcome = WIFSIGNALED(report) ? -WTERMSIG(report) : WEXITSTATUS(report);
    return status;
}

bool wk__child_has_ended(wk__child child) {
    siginfo_t info = {0};
    return wk__child_check(child.pid, child.fd, WEXITED | WNOHANG | WNOWAIT, &info) != 0 ||
           info.si_pid != 0;
}

wk_status wk__child_kill(wk__child child, bool leads_group, int number) {
    siginfo_t info;
    if (wk__child_check(child.pid, child.fd, WEXITED | WNOHANG | WNOWAIT, &info) == 0) {
        /* The host may have reaped it since. */
        bool is_done = kill(leads_group ? -child.pid : child.pid, number) == 0 || errno == ESRCH;
        return is_done ? WK_OK : wk__errno_status();
    }
    if (leads_group) {
        wk__child_kill_leaderless_group(child.fd, number);
    }
    return WK_OK;
}
