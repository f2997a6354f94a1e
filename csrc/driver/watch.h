/* The watch: readiness of fds that their users may close at any time, and of those that are too
 * many for libuv. */
#ifndef WK_DRIVER_WATCH_H
#define WK_DRIVER_WATCH_H

#include "driver/source.h"

/* Whether the watch should have an fd of ours that comes after this many others. Any thread. */
bool wk__watch_takes_owned(size_t others);

/* Both take effect at once, on any thread. */
wk_status wk__watch_add(wk_io *io);
void wk__watch_remove(wk_io *io);

/* The fd that is readable when any source is ready or the loop is signalled, or -1. Any thread. */
int wk__watch_outer_fd(wk__driver *driver);

/* The rest is for the holder. */

wk_status wk__watch_arm(wk_io *io, uint32_t directions);

/* Waits and records, once the watch has an fd. True if libuv has something to do. */
bool wk__watch_wait(wk__driver *driver, int milliseconds);

/* Gives back the watch's fd and memory, if nothing uses them. */
void wk__watch_trim(wk__driver *driver);

void wk__watch_stop(wk__driver *driver);

#endif
