/* Telling, without a wait, whether a file is on a local file system.
 *
 * There, a call whose answer is in the kernel's caches returns at once. On NFS, FUSE and their like
 * even an open, a close or an fstat may wait for a server, and a ring does not foresee that. Only
 * Linux can tell; elsewhere nothing counts as local. Any thread. */
#ifndef WK_SYS_MOUNTS_H
#define WK_SYS_MOUNTS_H

#include "sys/atomic.h"

#include <sys/stat.h>

enum { WK__MOUNT_SLOTS = 32 };

/* The mounts that were looked up lately. Zeroed is empty. */
typedef struct wk__mounts {
    WK__ATOMIC(uint64_t) slots[WK__MOUNT_SLOTS];
} wk__mounts;

/* As fstat. False if the file is not known to be local. */
bool wk__describe_local_fd(wk__mounts *mounts, int fd, struct stat *facts);

/* As stat. Also false if a name on the way is not in the kernel's cache, or is missing. */
bool wk__describe_local_path(wk__mounts *mounts, const char *path, struct stat *facts);

#endif
