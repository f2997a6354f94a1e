/* A memory fence that one thread puts into all the others of its process. */
#ifndef WK_SYNC_FENCE_H
#define WK_SYNC_FENCE_H

#include <stdbool.h>

bool wk__can_fence_all_threads(void);

/* Only where the above is true. Takes microseconds; the first in a process, milliseconds. */
void wk__fence_all_threads(void);

#endif
