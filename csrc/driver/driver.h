/* The driver: the poller, the timer wheel and the I/O sources of one runtime.
 *
 * Only the Core's holder touches them. Any other thread submits a change, which the holder applies
 * at its next poll, and unparks it. A poll has two steps. Waiting only records what is ready, and
 * is safe without the host's locks. Dispatch then runs the wakers.
 *
 * The driver lives in its scheduler's memory, and each timer and source retains that. */
#ifndef WK_DRIVER_DRIVER_H
#define WK_DRIVER_DRIVER_H

#include "sys/poller.h"
#include "task/scheduler.h"
#include "time/clock.h"
#include "time/wheel.h"

enum { WK__BACKGROUND_INTERVAL = 32 };

typedef struct wk__driver {
    wk__scheduler *scheduler;
    uint32_t fork_generation;
    bool sorts_timers; /* those that are due together fire by deadline */
    WK__ATOMIC(bool) has_changes;
    WK__ATOMIC(bool) has_lent_fd;
    WK__ATOMIC(bool) is_stopping;      /* timers and sources return WK_E_CLOSED */
    WK__ATOMIC(uint64_t) elapsed;      /* the clock when timers last fired */
    WK__ATOMIC(int64_t) awaited_count; /* foreground sources with a waker stored */
    WK__ATOMIC(uint64_t) last_thread;  /* that drove the runtime, or else built it */
    wk__clock clock;
    wk__poller poller;

    /* The holder's. */
    bool is_idle; /* this wait may sleep, so no task is about to use what is ready */
    size_t foreground_count;
    wk__link sources;
    wk__link fired; /* sources with news to dispatch */
    WK__ATOMIC(uint64_t) timer_count;
    WK__ATOMIC(uint64_t) source_count;
    wk__wheel wheel;

    WK__ATOMIC(uint32_t) park_state;

    /* Under the lock. */
    wk__mutex lock;
    bool is_stopped;
    wk__queue changes;
    void (*wake)(void *data);
    void *wake_data;
    WK__ATOMIC(uint32_t) wakes_running;
} wk__driver;

/* `driver` is zeroed. On failure it holds nothing. */
wk_status wk__driver_init(wk__driver *driver, wk__scheduler *scheduler);

/* The child shares the parent's kernel objects, so it must not touch them, even to close them. */
static inline bool wk__driver_is_forked(const wk__driver *driver) {
    return driver->fork_generation != wk__fork_generation;
}

/* Any thread. */

/* In the state word of a timer or a source. The change clears QUEUED as it runs. */
enum { WK__CHANGE_QUEUED = 1 << 6, WK__CHANGE_FREED = 1 << 7 };

/* Sets `request` in `state`, and has the holder run `change` unless that is queued already. False
 * once the driver has stopped: it touches nothing after that. */
bool wk__driver_submit(wk__driver *driver, wk_job *change, WK__ATOMIC(uint32_t) * state,
                       uint32_t request);

/* Ends the current wait, or else the next one, and tells a host that sleeps between ticks. */
void wk__driver_unpark(wk__driver *driver);
void wk__driver_set_wake(wk__driver *driver, void (*wake)(void *data), void *data);

/* The fd for a host to poll, or -1. */
int wk__driver_fd(wk__driver *driver);

/* True if a host has asked for that fd, and has set no wake callback to rely on instead. */
bool wk__driver_is_polled_by_host(wk__driver *driver);

/* The holder. */

void wk__driver_apply_changes(wk__driver *driver);

/* From here to wk__driver_end_park, an unpark signals the poller. False if one has come. */
bool wk__driver_begin_park(wk__driver *driver);
void wk__driver_end_park(wk__driver *driver);

/* Records the sources that are ready, sleeping up to `timeout` until one is. */
void wk__driver_wait(wk__driver *driver, uint64_t timeout);

/* Whether a busy runtime's poll with this number is worth a system call. */
static inline bool wk__driver_has_io(const wk__driver *driver, uint64_t poll) {
    return driver->poller.has_changes || driver->foreground_count > 0 ||
           (poll % WK__BACKGROUND_INTERVAL == 0 && !wk__list_is_empty(&driver->sources));
}

/* Fails all timers and sources, and closes the poller. The scheduler is closed already. */
void wk__driver_stop(wk__driver *driver);

#endif
