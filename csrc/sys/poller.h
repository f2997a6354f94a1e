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

#include <wakeful/readiness.h>

#if !WK__LINUX && !defined(WK__BARE) && !defined(_WIN32)
#include <uv.h>
#endif

/* One fd in a poller. Set the first five fields, and zero the rest. An fd has one entry, and any
 * number of observers: borrowing entries that are told when an owner removes it. */
typedef struct wk__registration {
    int fd;        /* the user's number */
    int own_fd;    /* what is ours to close: that, a duplicate, or -1 */
    bool is_owned; /* otherwise it is borrowed from a user who may close it at any time */
    bool is_observer;
    uint32_t
        directions; /* those that will be armed first; Linux keeps it current, under its lock */
#if WK__LINUX
    /* Under the poller's lock. */
    struct wk__registration *next; /* on the same fd */
    uint32_t serial; /* tells it from an earlier file with that number; 0 while it is in no list */
#elif defined(_WIN32)
    struct wk__registration *next; /* of the same watch */
    struct wk__watch *watch;
#elif !defined(WK__BARE)
    uv_poll_t *handle; /* apart, because it must last until libuv has closed it */
#endif
} wk__registration;

/* Events beside WK_READABLE and WK_WRITABLE. */
enum {
    WK__DISARMED = 1 << 2, /* after an error, the poller has disarmed it by itself */
    WK__REMOVED = 1 << 3   /* the fd that it observes is being closed */
};

typedef struct wk__poller_hooks {
    /* Notes events, and runs no waker. False if all of them were noted already. */
    bool (*record)(wk__registration *entry, uint32_t events);
    void *(*allocate)(size_t bytes);
    void (*release)(void *memory, size_t bytes);
} wk__poller_hooks;

typedef struct wk__poller {
    const wk__poller_hooks *hooks;
    bool has_changes; /* the holder's: the kernel hears of a change only in the next wait */
#if WK__LINUX
    int signal_fd;
    wk__mutex lock; /* guards the rest; the holder alone changes `set`, and reads it without */
    int set;
    int ring_fd;                /* -1 until there is a ring */
    int host_set;               /* -1 until a host asks for it */
    wk__registration **entries; /* by fd: the first of those that share it */
    size_t capacity;
    uint32_t last_serial;
    bool may_have_orphans;
#elif defined(_WIN32)
    struct wk__poller_loop *loop;
#elif !defined(WK__BARE)
    /* The holder's. */
    uv_loop_t loop;
    uv_async_t async;
    uv_timer_t alarm;
    size_t observer_count;
#endif
} wk__poller;

/* `poller` is zeroed. On failure it holds nothing. */
wk_status wk__poller_open(wk__poller *poller, const wk__poller_hooks *hooks);

/* Any thread. */

/* Ends the current wait, or else the next one. Not after wk__poller_close. */
void wk__poller_signal(wk__poller *poller);

/* An fd that is readable whenever a wait would not sleep, or -1. It never changes. */
int wk__poller_host_fd(wk__poller *poller);

/* The first and the last call for a borrowed fd. Both take effect at once,
 * since the user may close the fd at any time. */
wk_status wk__poller_borrow(wk__poller *poller, wk__registration *entry);
void wk__poller_return(wk__poller *poller, wk__registration *entry);

/* Whether a borrowed fd's number still stands for the file that was borrowed. */
bool wk__poller_is_open(wk__poller *poller, wk__registration *entry);

/* The rest is for the holder. */

wk_status wk__poller_add(wk__poller *poller, wk__registration *entry);
wk_status wk__poller_arm(wk__poller *poller, wk__registration *entry, uint32_t directions);

/* An owned fd may be closed after this, and its observers are told. `entry` need not have been
 * added, and may have been removed already. */
void wk__poller_remove(wk__poller *poller, wk__registration *entry);

#if WK__LINUX
/* Has every wait end at once while the ring has a completion. Its fd outlasts the poller's waits.
 */
wk_status wk__poller_add_ring(wk__poller *poller, int fd);
#endif

/* Calls `record` for each entry that is ready. -1 is no time limit. */
void wk__poller_wait(wk__poller *poller, int milliseconds);

/* Every entry has been removed. */
void wk__poller_close(wk__poller *poller);

#endif
