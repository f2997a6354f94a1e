/* POSIX has no such fence, so no lock is ever biased. */
#include "base/platform.h"
#include "sync/fence.h"

#if !WK__LINUX

bool wk__can_fence_all_threads(void) {
    return false;
}

void wk__fence_all_threads(void) {
}

#endif
