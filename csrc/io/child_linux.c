/* Hearing of a child's end through a pidfd. */
#include "base/platform.h"
#include "io/child.h"
#include "io/resource.h"

#if WK__LINUX

#include "base/descriptor.h"
#include <errno.h>

#include <sys/syscall.h>
#include <unistd.h>

wk_status wk__child_watch(pid_t pid, int *fd) {
    *fd = wk__fd_above_stdio((int)syscall(SYS_pidfd_open, pid, 0));
    if (*fd >= 0) {
        return WK_OK;
    }
    /* Kernels before 5.3 lack the call, and some sandboxes refuse it. ESRCH means that the child is
     * gone already because the host ignores SIGCHLD, which the thread reports as an end. */
    if (errno == ENOSYS || errno == EPERM || errno == ESRCH) {
        return wk__child_watch_with_thread(pid, fd);
    }
    return wk__errno_status();
}

#endif
