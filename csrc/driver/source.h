/* An I/O source: one fd, its readiness, and a waker for each direction.
 *
 * The fd is owned, or else borrowed from a user who may close it at any time. An fd has one source,
 * and any number of observers: borrowing sources that fail with WK_E_BADF when an owner closes it.
 *
 * Readiness is level-triggered, and a direction stays armed between waits, because changing it
 * costs system calls. It is disarmed once its events keep coming with nobody to clear them. As with
 * a timer, only the holder frees a source, until the driver has stopped. */
#ifndef WK_DRIVER_SOURCE_H
#define WK_DRIVER_SOURCE_H

#include "driver/driver.h"

#include <wakeful/readiness.h>

/* Beside the public flags. */
enum { WK__IO_OBSERVER = 1 << 16 };

struct wk_io {
    WK__ATOMIC(uint32_t) state;
    WK__ATOMIC(wk_status) failure;
    wk_atomic_waker wakers[2];
    wk__driver *driver;
    wk_job change;
    uint32_t flags;
    wk__registration registration;

    /* The holder's. */
    bool is_started;
    uint32_t armed;
    uint32_t news; /* directions to dispatch */
    uint32_t stale_events[2];
    wk__link link;
    wk__link fired_link;
};

/* What the poller is handed: how to record a source's events, and the allocator. */
extern const wk__poller_hooks wk__source_hooks;

/* As wk_io_new. Any thread. */
wk_status wk__source_new(wk__driver *driver, int fd, uint32_t flags, uint32_t ready, wk_io **out);

/* As wk_io_free, but the fd is left to the holder if that is not this thread. Any thread. */
void wk__source_free(wk_io *io);

/* Before its first wait: has a jumping clock allow for the waits on a child's fd. Any thread. */
void wk__source_count_as_work(wk_io *io);

/* Marks the directions as ready, for a user whose call finds out whether they are. Any thread. */
void wk__source_assume_ready(wk_io *io, uint32_t directions);

/* The rest is for the holder. */

/* Wakes for what was recorded, and returns the number of sources. */
size_t wk__sources_dispatch(wk__driver *driver);

void wk__sources_stop(wk__driver *driver);

#endif
