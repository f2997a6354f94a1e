/* A fence in every thread of the process, by membarrier. */
#include "base/platform.h"
#include "sync/fence.h"

#if WK__LINUX

#include "base/atomic.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { UNKNOWN, ABSENT, PRESENT };

static long membarrier(int command) {
    return syscall(SYS_membarrier, command, 0, 0);
}

bool wk__can_fence_all_threads(void) {
    static WK__ATOMIC(uint32_t) support;
    if (wk__load(&support) == UNKNOWN) {
        long commands = membarrier(MEMBARRIER_CMD_QUERY);
        bool is_present = commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
        wk__store(&support, is_present ? PRESENT : ABSENT);
    }
    return wk__load(&support) == PRESENT;
}

void wk__fence_all_threads(void) {
    /* Registering is the slow part, so a process that never needs a fence never does it. */
    if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0 ||
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0) {
        /* A sandbox has closed since we asked. No processor holds a store back for
         * anything like this long. */
        struct timespec left = {.tv_nsec = 20000000};
        while (nanosleep(&left, &left) != 0 && errno == EINTR) {
        }
    }
}

#endif
