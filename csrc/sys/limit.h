/* The process's limits. */
#ifndef WK_SYS_LIMIT_H
#define WK_SYS_LIMIT_H

#include <stdint.h>

#ifndef WK__BARE
#include <sys/resource.h>
#endif

/* How many fds it may have open, or UINT64_MAX if there is no telling. */
static inline uint64_t wk__fd_limit(void) {
#ifdef WK__BARE
    return UINT64_MAX;
#else
    struct rlimit fds;
    return getrlimit(RLIMIT_NOFILE, &fds) == 0 ? fds.rlim_cur : UINT64_MAX;
#endif
}

#endif
