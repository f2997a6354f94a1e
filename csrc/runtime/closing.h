/* Streams that have been closed and still have bytes to deliver.
 *
 * No event says that a peer has acknowledged everything, so each closing is stepped at growing
 * intervals. Those are real time and use neither the wheel nor the driver: a paused clock does not
 * stop them, they do not move a jumping one, and shutdown can go on with them after the driver has
 * stopped.
 *
 * Invariants:
 * - `lock` guards both lists, `count`, `serial`, `is_closed` and every listed closing.
 * - `due` is written under the lock, and is no later than any closing's or drain's next step.
 * - In a forked child the lock may be held, so nothing touches it. */
#ifndef WK_RUNTIME_CLOSING_H
#define WK_RUNTIME_CLOSING_H

#include "base/list.h"
#include "sync/notify.h"

#include <wakeful/runtime.h>

/* What one step found. */
typedef enum wk__closing_step {
    WK__CLOSING_STALLED,
    WK__CLOSING_BUSY,      /* nothing was delivered, but another step is wanted soon */
    WK__CLOSING_ADVANCED,  /* some bytes were delivered */
    WK__CLOSING_DELIVERED, /* all were; the steps go on for a while, and nobody waits for them */
    WK__CLOSING_ENDED
} wk__closing_step;

typedef struct wk__closing wk__closing;

typedef struct wk__closing_type {
    /* These two run under the lock, so they never wait or run a waker. */
    wk__closing_step (*step)(wk__closing *closing);

    /* Optional. True if the reader is one of `connections`, so that an exit would end it too. */
    bool (*has_reader_among)(wk__closing *closing, wk__link *connections);

    /* Frees the closing, whether it has ended or is given up. */
    void (*release)(wk__closing *closing);
} wk__closing_type;

/* Set `type`, and zero the rest. */
struct wk__closing {
    const wk__closing_type *type;
    wk__link link;
    uint64_t serial;
    uint64_t due;
    uint64_t interval;
    uint64_t last_advance;
    bool is_delivered;
    bool reader_is_known;
    bool has_local_reader;
    bool is_reported; /* a drain gave up on it, so later ones neither wait nor fail for it */
};

typedef struct wk__closings {
    WK__ATOMIC(uint64_t) due;      /* real time of the next sweep, or WK_FOREVER */
    WK__ATOMIC(uint32_t) drains;   /* futures that wait for a sweep */
    WK__ATOMIC(wk_status) failure; /* of a file, which nobody has been told yet */
    wk__notify swept;
    wk__mutex lock;
    wk__link list;        /* oldest first */
    wk__link connections; /* the runtime's open ones */
    size_t count;
    uint64_t serial;
    uint64_t given_up; /* closings that were released undelivered */
    bool is_closed;
} wk__closings;

void wk__closings_init(wk__closings *closings);

/* Relaxed is enough: another thread that lowers it then unparks the holder. */
static inline uint64_t wk__closings_due(const wk__closings *closings) {
    return wk__stat_get(&closings->due);
}

static inline wk__closing *wk__closing_of(wk__link *link) {
    return wk__container_of(link, wk__closing, link);
}

/* These two run under the lock. */

/* Has a sweep come by `time`. True if that is sooner than the holder expects: unpark it. */
bool wk__closings_sweep_by(wk__closings *closings, uint64_t time);

/* True if an exit now could lose bytes that somebody may yet read. */
bool wk__closing_is_awaited(wk__closings *closings, wk__closing *closing);

/* The rest runs on any thread. */

/* In a forked child, call only the sweep, the wait and the close, which do nothing there. */
bool wk__closings_are_forked(const wk_handle *handle);

/* Takes `closing`, whose first step has been made. After shutdown it is released at once. */
void wk__closings_add(wk_handle *handle, wk__closing *closing);

/* Keeps the failure of a file's last write or close for the next drain or shutdown. */
void wk__closings_fail(wk_handle *handle, wk_status status);

/* Adds an open connection to the list that `has_reader_among` is given, and removes it. */
void wk__closings_add_connection(wk_handle *handle, wk__link *connection);
void wk__closings_remove_connection(wk_handle *handle, wk__link *connection);

/* Steps the closings that are due, or with `is_forced` all. True if any of them got further. */
bool wk__closings_sweep(wk_handle *handle, bool is_forced);

/* Blocks until the next sweep is due, or the real time is `deadline`. */
void wk__closings_sleep(wk_handle *handle, uint64_t deadline);

/* Sweeps, and sleeps in between, until all is delivered or the real time is `deadline`. False if
 * something is undelivered, or was given up meanwhile. */
bool wk__closings_wait(wk_handle *handle, uint64_t deadline);

/* Releases every closing, and refuses later ones. Returns the failure that is kept, or WK_OK. */
wk_status wk__closings_close(wk_handle *handle);

#endif
