/* An I/O source: one fd, its readiness, and a waker for each direction.
 *
 * An owned fd is polled by libuv. libuv aborts if a polled fd is closed behind its back, so an fd
 * that stays its user's goes to the watch instead. So do owned ones, once there are very many.
 *
 * Both are level-triggered, and a direction stays armed between waits, because changing it costs
 * system calls. It is disarmed once its events keep coming with nobody to clear them. As with a
 * timer, only the holder frees a source, until the driver has stopped. */
#ifndef WK_DRIVER_SOURCE_H
#define WK_DRIVER_SOURCE_H

#include "driver/driver.h"

#include <wakeful/readiness.h>

struct wk_io {
    WK__ATOMIC(uint32_t) state;
    WK__ATOMIC(wk_status) failure;
    wk_atomic_waker wakers[2];
    wk__driver *driver;
    wk_job change;
    uint32_t flags;
    int fd;          /* the user's number */
    int own_fd;      /* what we close: that, a duplicate, or -1 */
    bool is_watched; /* otherwise libuv polls `own_fd` */
    uint32_t serial; /* tells it from an earlier source with its number in the watch */

    /* The holder's. */
    bool is_started;
    uint32_t armed;
    uint32_t news; /* directions to dispatch */
    uint32_t stale_events[2];
    wk__link link;
    wk__link fired_link;
    uv_poll_t *handle; /* apart, because it must last until libuv has closed it */
};

/* As wk_io_new. Any thread. */
wk_status wk__source_new(wk__driver *driver, int fd, uint32_t flags, uint32_t ready, wk_io **out);

/* As wk_io_free, but the fd is left to the holder if that is not this thread. Any thread. */
void wk__source_free(wk_io *io);

/* The rest is for the holder. */

/* Notes an event during a wait. */
void wk__source_record(wk_io *io, uint32_t directions);

/* Wakes for what was recorded, and gives the number of sources. */
size_t wk__sources_dispatch(wk__driver *driver);

void wk__sources_stop(wk__driver *driver);

#endif
