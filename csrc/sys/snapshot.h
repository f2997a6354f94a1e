/* Reading the memory of threads that cannot be asked to stop, in a copy of the process.
 *
 * Nothing changes the copy, so there is no race. It may have caught a structure halfway through a
 * change, but a fault or a hang there ends only the copy. */
#ifndef WK_SYS_SNAPSHOT_H
#define WK_SYS_SNAPSHOT_H

#include <wakeful/base.h>

typedef struct wk__snapshot {
    int process;
    int fd;
} wk__snapshot;

/* Calls `look` in a copy that has only this thread. It must not lock, allocate or use the host's
 * fds. It reports with wk__snapshot_write to the `fd` that it is given, and marks its own end. */
wk_status wk__snapshot_start(wk__snapshot *snapshot, void (*look)(void *data, int fd), void *data);

void wk__snapshot_write(int fd, const char *bytes, size_t length);

/* Returns 0 if the copy has failed, or has been silent for too long. */
size_t wk__snapshot_read(wk__snapshot *snapshot, char *into, size_t capacity);

void wk__snapshot_end(wk__snapshot *snapshot);

/* For when the system refuses a copy. Has the kernel read memory that another thread may be
 * changing or freeing, which cannot fault. What it stores may be torn. */
bool wk__glimpse(void *into, const void *from, size_t length);

#endif
