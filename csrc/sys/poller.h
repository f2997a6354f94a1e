/* The poller: how a driver hears from the kernel. On Linux it is an epoll set, elsewhere libuv.
 *
 * Linux does without a libuv loop because one cannot be kept from harming the host. libuv aborts
 * when epoll_ctl fails. And its first loop opens a pipe whose two numbers it closes at exit and in
 * every forked child, whoever has them by then.
 *
 * Readiness is level-triggered. No fd of the poller's has the number 0, 1 or 2. */
#ifndef WK_SYS_POLLER_H
#define WK_SYS_POLLER_H

#include "sys/atomic.h"
#include "sys/platform.h"

#include <wakeful/readiness.h>

#if WK__LINUX

typedef struct wk__poller {
    int signal_fd;
    wk__mutex lock; /* guards the rest; the holder alone changes `set`, and reads it without */
    int set;
    int host_set;    /* -1 until a host asks for it */
    wk_io **sources; /* by fd: the first of those that share its registration */
    size_t capacity;
    uint32_t last_serial;
    bool may_have_orphans;
} wk__poller;

/* The poller's part of a source. Under the poller's lock. */
typedef struct wk__registration {
    wk_io *next;     /* on the same fd */
    uint32_t serial; /* tells it from an earlier file with that number; 0 while it is in no list */
    uint32_t directions;
} wk__registration;

#else

#include <uv.h>

/* The holder's. */
typedef struct wk__poller {
    uv_loop_t loop;
    uv_async_t async;
    uv_timer_t alarm;
    size_t observer_count;
    bool has_changes;
} wk__poller;

typedef struct wk__registration {
    uv_poll_t *handle; /* apart, because it must last until libuv has closed it */
} wk__registration;

#endif

/* `poller` is zeroed. On failure it holds nothing. */
wk_status wk__poller_open(wk__poller *poller);

/* Any thread. */

/* Ends the current wait, or else the next one. Not after wk__poller_close. */
void wk__poller_signal(wk__poller *poller);

/* An fd that is readable whenever a wait would not sleep, or -1. It never changes. */
int wk__poller_host_fd(wk__poller *poller);

/* The first and the last call for a source whose fd stays its user's. Both take effect at once,
 * since the user may close the fd at any time. */
wk_status wk__poller_borrow(wk_io *io);
void wk__poller_return(wk_io *io);

/* Whether a borrowed fd's number still stands for the file that was borrowed. */
bool wk__poller_is_open(wk_io *io);

/* The rest is for the holder. */

/* Makes an owned fd non-blocking, too. */
wk_status wk__poller_add(wk_io *io);
wk_status wk__poller_arm(wk_io *io, uint32_t directions);

/* An owned fd may be closed after this, and its observers are told. `io` need not have been added,
 * and may have been removed already. */
void wk__poller_remove(wk_io *io);

/* Whether the kernel has yet to hear of a change, which takes a wait. */
static inline bool wk__poller_has_changes(const wk__poller *poller) {
#if WK__LINUX
    (void)poller;
    return false;
#else
    return poller->has_changes;
#endif
}

/* Calls wk__source_record for each source that is ready. -1 is no time limit. */
void wk__poller_wait(wk__poller *poller, int milliseconds);

/* Every source has been removed. */
void wk__poller_close(wk__poller *poller);

#endif
