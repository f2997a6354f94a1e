/* Following a child through a pidfd, which names it even after somebody else has reaped it.
 *
 * Where SIGCHLD is ignored, the kernel reaps a child the moment it ends, which may be before
 * posix_spawn has returned. Its exit status is then lost. So for such hosts clone3 starts the child
 * together with its pidfd. That copies the page tables, as fork does, and runs no atfork handler,
 * so the child makes only system calls. */
#include "sys/child.h"
#include "sys/fd.h"
#include "sys/status.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* From <linux/sched.h>, which may be older than the kernel. */
typedef struct clone_arguments {
    uint64_t flags;
    uint64_t pidfd;
    uint64_t thread_ids[2];
    uint64_t exit_signal;
    uint64_t others[3];
} clone_arguments;

#define WITH_PIDFD UINT64_C(0x1000)
#define WITHOUT_HANDLERS UINT64_C(0x100000000)

/* These two set errno if they return false. */

static bool redirect(int fd, uint32_t where, int pipe_end) {
    switch (where) {
    case WK_STDIO_PIPE:
        return dup2(pipe_end, fd) == fd;
    case WK_STDIO_NULL: {
        int null = open("/dev/null", O_RDWR);
        return null == fd || (null >= 0 && dup2(null, fd) == fd && close(null) == 0);
    }
    case WK_STDIO_STDOUT:
        return dup2(STDOUT_FILENO, fd) == fd;
    default:
        return true;
    }
}

static bool prepare(const wk_command *command, const int pipes[WK__STDIO_COUNT]) {
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        if (!redirect(fd, command->stdio[fd], pipes[fd])) {
            return false;
        }
    }
    sigset_t signals;
    wk__child_default_signals(&signals);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&signals, number) == 1) {
            (void)signal(number, SIG_DFL);
        }
    }
    sigemptyset(&signals);
    return (!(command->flags & WK_PROCESS_GROUP) || setpgid(0, 0) == 0) &&
           (!command->directory || chdir(command->directory) == 0) &&
           sigprocmask(SIG_SETMASK, &signals, NULL) == 0;
}

/* As execvpe, but no shell gets a file that is no program. Returns only on failure, with an errno.
 */
static int execute(char *const *arguments, char *const *environment, const char *folders) {
    const char *name = arguments[0];
    if (!*name || strchr(name, '/')) {
        execve(name, arguments, environment);
        return errno;
    }
    int error = ENOENT;
    size_t name_size = strlen(name) + 1;
    for (bool has_more = true; has_more;) {
        char path[PATH_MAX];
        size_t length = strcspn(folders, ":");
        if (length + 1 + name_size <= sizeof path) {
            memcpy(path, folders, length);
            path[length] = '/';
            memcpy(path + length + (length > 0), name, name_size);
            execve(path, arguments, environment);
            if (errno == EACCES) {
                error = EACCES;
            } else if (errno != ENOENT && errno != ENOTDIR && errno != ESTALE) {
                return errno;
            }
        }
        has_more = folders[length] == ':';
        folders += length + has_more;
    }
    return error;
}

static bool is_sigchld_ignored(void) {
    struct sigaction action;
    return sigaction(SIGCHLD, NULL, &action) == 0 &&
           (action.sa_handler == SIG_IGN || action.sa_flags & SA_NOCLDWAIT);
}

bool wk__child_clone(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                     const char **environment, wk__child *child, int *error) {
    int errors[2];
    if (!is_sigchld_ignored() || wk__fd_pipe(errors, false) != 0) {
        return false;
    }
    const char *folders = getenv("PATH");
    int pidfd = -1;
    /* With CLONE_VFORK the call returns once the child has run its program or given up. */
    clone_arguments arguments = {.flags = CLONE_VFORK | WITH_PIDFD | WITHOUT_HANDLERS,
                                 .pidfd = (uintptr_t)&pidfd,
                                 .exit_signal = SIGCHLD};
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
    if (pid == 0) {
        int failure = !prepare(command, pipes)
                          ? errno
                          : execute((char *const *)command->arguments, (char *const *)environment,
                                    folders ? folders : "/bin:/usr/bin");
        (void)!write(errors[1], &failure, sizeof failure);
        _exit(EXIT_FAILURE);
    }
    if (pid > 0 && read(errors[0], error, sizeof *error) == (ssize_t)sizeof *error) {
        close(pidfd);
    } else if (pid > 0) {
        *error = 0;
        *child = (wk__child){pid, wk__fd_above_stdio(pidfd)};
    }
    close(errors[0]);
    close(errors[1]);
    return pid > 0;
}

/* From <linux/pidfd.h> and <linux/wait.h>, which may be older than the kernel. */
typedef struct pidfd_facts {
    uint64_t mask;
    uint32_t others[13];
    int32_t report; /* as waitpid returns it */
} pidfd_facts;

#define GET_FACTS _IOWR(0xFF, 11, pidfd_facts)
enum { HAS_REPORT = 1 << 3, TO_GROUP = 1 << 2, BY_PIDFD = 3 };

wk_status wk__child_open_fd(pid_t pid, int *fd) {
    *fd = wk__fd_above_stdio((int)syscall(SYS_pidfd_open, pid, 0));
    if (*fd >= 0) {
        return WK_OK;
    }
    /* Kernels before 5.3 lack the call, and some sandboxes refuse it. ESRCH means that the host has
     * reaped the child already, which the thread reports as an end. */
    if (errno == ENOSYS || errno == EPERM || errno == ESRCH) {
        return wk__child_open_fd_with_thread(pid, fd);
    }
    return wk__errno_status();
}

int wk__child_check(pid_t pid, int fd, int options, siginfo_t *info) {
    if (fd >= 0 && waitid((idtype_t)BY_PIDFD, (id_t)fd, info, options) == 0) {
        return 0;
    }
    /* Any other error means that `fd` is no pidfd, or that the kernel is too old. */
    return fd >= 0 && errno == ECHILD ? -1 : waitid(P_PID, (id_t)pid, info, options);
}

/* From 6.15 the kernel keeps the exit status for whoever had a pidfd before the reaping. */
wk_status wk__child_recall(int fd, int *report) {
    /* A call that overlaps the reaping may fail with ESRCH. */
    for (int tries = 0; tries < 2; tries++) {
        pidfd_facts facts = {.mask = HAS_REPORT};
        if (ioctl(fd, GET_FACTS, &facts) == 0) {
            *report = facts.report;
            return facts.mask & HAS_REPORT ? WK_OK : WK_E_AGAIN;
        }
    }
    return WK_E_CHILD;
}

/* From 6.9. */
void wk__child_kill_leaderless_group(int fd, int number) {
    (void)syscall(SYS_pidfd_send_signal, fd, number, NULL, TO_GROUP);
}
