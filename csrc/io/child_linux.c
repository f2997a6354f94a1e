/* Following a child through a pidfd, which names it even after somebody else has reaped it. */
#include "sys/platform.h"
#include "sys/child.h"
#include "io/resource.h"

#if WK__LINUX

#include "base/descriptor.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* From <linux/pidfd.h> and <linux/wait.h>, which may be older than the kernel. */
typedef struct pidfd_facts {
    uint64_t mask;
    uint32_t others[13];
    int32_t report; /* as waitpid gives it */
} pidfd_facts;

#define GET_FACTS _IOWR(0xFF, 11, pidfd_facts)
enum { HAS_REPORT = 1 << 3, TO_GROUP = 1 << 2, BY_PIDFD = 3 };

wk_status wk__child_watch(pid_t pid, int *fd) {
    *fd = wk__fd_above_stdio((int)syscall(SYS_pidfd_open, pid, 0));
    if (*fd >= 0) {
        return WK_OK;
    }
    /* Kernels before 5.3 lack the call, and some sandboxes refuse it. ESRCH means that the host has
     * reaped the child already, which the thread reports as an end. */
    if (errno == ENOSYS || errno == EPERM || errno == ESRCH) {
        return wk__child_watch_with_thread(pid, fd);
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

#endif
