/* The inside of Notify, to embed in another object. Zero it to begin. Nothing here allocates.
 * Any thread. */
#ifndef WK_SYNC_NOTIFY_H
#define WK_SYNC_NOTIFY_H

#include "sys/atomic.h"

#include <wakeful/waiter.h>

typedef struct wk__notify {
    wk__mutex lock;
    bool has_permit; /* only while nobody waits */
    wk_waiter *waiters;
    WK__ATOMIC(uint64_t) epoch; /* counts wk__notify_all; changes under the lock */
} wk__notify;

/* Stores one permit if nobody waits. */
void wk__notify_one(wk__notify *notify);
void wk__notify_all(wk__notify *notify);

/* True once notified, after which the waiter is idle and can be used again. */
bool wk__notify_poll(wk__notify *notify, wk_waiter *waiter, wk_waker waker);

/* Passes on a wk__notify_one that the waiter was chosen for. Harmless on an idle waiter. */
void wk__notify_leave(wk__notify *notify, wk_waiter *waiter);

#endif
