/* The queue of waiters that every primitive shares, and permits that are handed out through it.
 *
 * - A queue is a pointer to the oldest waiter of a ring; NULL is empty. One lock guards a
 *   primitive's queues and every waiter that is not idle, except for its `role`.
 * - `role` is 0 exactly while the waiter is idle. Only its owner touches that field.
 * - No waker is cloned, woken or dropped under the lock. A section collects that work, and does it
 *   when it ends. Until then a chosen waiter may stay linked in the section's own queue, from which
 *   its owner can still take it. So any number of waiters change state in one atomic step. */
#ifndef WK_SYNC_WAITERS_H
#define WK_SYNC_WAITERS_H

#include "future/context.h"

#include <wakeful/waiter.h>

enum {
    WK__WAITING,
    WK__CHOSEN,   /* it holds what it waited for, and passes that on if it leaves */
    WK__DISMISSED /* it was woken with all the others, and holds nothing */
};

/* The time for which a primitive's lock is held. */
typedef struct wk__section {
    wk__mutex *lock;
    wk_waker spare;     /* cloned before the lock was taken, for wk__waiter_park */
    wk_waker stale;     /* to drop */
    wk_waker first;     /* to wake */
    wk_waiter *to_wake; /* after `first` */
} wk__section;

/* `expected` is the caller's waker if it is likely to wait, which saves locking twice. */
static WK__INLINE void wk__section_begin_with(wk__section *section, wk__mutex *lock,
                                              const wk_waker *expected) {
    *section = (wk__section){.lock = lock};
    if (expected) {
        section->spare = wk_waker_clone(*expected);
    }
    wk__mutex_lock(lock);
}

static WK__INLINE void wk__section_begin(wk__section *section, wk__mutex *lock) {
    wk__section_begin_with(section, lock, NULL);
}

/* Ends a section that has woken one waiter at most. Hot paths keep to functions that cannot touch
 * `to_wake`, which lets the compiler hold the whole section in registers. */
static WK__INLINE void wk__section_end_brief(wk__section *section) {
    wk__mutex_unlock(section->lock);
    if (section->first.vtable) {
        section->first.vtable->wake(section->first.data);
        section->first.vtable->drop(section->first.data);
    }
    if (wk__unlikely(section->spare.vtable)) {
        wk_waker_drop(section->spare);
    }
    if (wk__unlikely(section->stale.vtable)) {
        wk_waker_drop(section->stale);
    }
}

void wk__section_end(wk__section *section);

static inline bool wk__waiter_is_idle(const wk_waiter *waiter) {
    return !waiter || waiter->role == 0;
}

static inline void wk__waiter_link(wk_waiter **queue, wk_waiter *waiter) {
    wk_waiter *oldest = *queue;
    waiter->queue = queue;
    if (oldest) {
        waiter->next = oldest;
        waiter->previous = oldest->previous;
        oldest->previous->next = waiter;
        oldest->previous = waiter;
    } else {
        *queue = waiter->next = waiter->previous = waiter;
    }
}

static inline void wk__waiter_unlink(wk_waiter **queue, wk_waiter *waiter) {
    if (*queue == waiter) {
        *queue = waiter->next == waiter ? NULL : waiter->next;
    }
    waiter->previous->next = waiter->next;
    waiter->next->previous = waiter->previous;
    waiter->queue = NULL;
}

/* Has the waiter wait in `queue`, keeping its place if it has one. `role` is not 0. Takes `waker`,
 * and returns the one that it replaces. */
static WK__INLINE wk_waker wk__waiter_enlist(wk_waiter **queue, wk_waiter *waiter, wk_waker waker,
                                             uint32_t role) {
    wk_waker replaced = waiter->waker;
    waiter->waker = waker;
    if (!waiter->role) {
        waiter->role = role;
        waiter->state = WK__WAITING;
        wk__waiter_link(queue, waiter);
    }
    return replaced;
}

/* The same with a borrowed waker. Returns false if the lock had to be let go to clone it: check the
 * condition and repeat. The section must not have woken anyone. */
static WK__INLINE bool wk__waiter_park(wk__section *section, wk_waiter **queue, wk_waiter *waiter,
                                       wk_waker waker, uint32_t role) {
    if (waiter->role && wk_waker_equal(waiter->waker, waker)) {
        return true;
    }
    if (wk__unlikely(waker.vtable && !section->spare.vtable)) {
        wk__section_end_brief(section);
        wk__section_begin_with(section, section->lock, &waker);
        return false;
    }
    section->spare = wk__waiter_enlist(queue, waiter, section->spare, role);
    return true;
}

/* Makes the waiter idle, unless it is NULL or idle already. At most once in a section. */
static WK__INLINE void wk__waiter_finish(wk__section *section, wk_waiter *waiter) {
    if (wk__waiter_is_idle(waiter)) {
        return;
    }
    if (waiter->queue) {
        wk__waiter_unlink(waiter->queue, waiter);
        section->stale = wk__waker_take(&waiter->waker);
    }
    waiter->role = 0;
}

/* Takes the oldest waiter out of a queue that is not empty. */
static inline wk_waiter *wk__waiters_pop(wk_waiter **queue, uint32_t state) {
    wk_waiter *waiter = *queue;
    wk__waiter_unlink(queue, waiter);
    waiter->state = state;
    return waiter;
}

/* Also has it woken. */
void wk__waiters_wake_oldest(wk__section *section, wk_waiter **queue, uint32_t state);

void wk__waiters_dismiss(wk__section *section, wk_waiter **queue);

/* A fair count. Permits go straight to the oldest waiter, so no newcomer can take them first. */
typedef struct wk__permits {
    WK__ATOMIC(uint64_t) available; /* changes under the lock; read without it as a hint */
    wk_waiter *waiters;
} wk__permits;

/* A guess, without the lock, that a newcomer will have to wait. `waiter` is NULL if it will not. */
static WK__INLINE bool wk__permits_look_short(const wk__permits *permits, const wk_waiter *waiter,
                                              uint64_t amount) {
    return waiter && !waiter->role && wk__stat_get(&permits->available) < amount;
}

/* Whether wk__permits_take would succeed. */
static WK__INLINE bool wk__permits_are_there(const wk__permits *permits, const wk_waiter *waiter,
                                             uint64_t amount) {
    if (waiter && waiter->role) {
        return waiter->state == WK__CHOSEN;
    }
    return !permits->waiters && wk__stat_get(&permits->available) >= amount;
}

/* True if the caller now holds `amount`. `waiter` may be NULL. */
static WK__INLINE bool wk__permits_take(wk__section *section, wk__permits *permits,
                                        wk_waiter *waiter, uint64_t amount) {
    bool are_there = wk__permits_are_there(permits, waiter, amount);
    if (!wk__waiter_is_idle(waiter)) {
        if (are_there) {
            wk__waiter_finish(section, waiter);
        }
    } else if (are_there) {
        wk__stat_sub(&permits->available, amount);
    } else if (waiter) {
        waiter->amount = amount;
    }
    return are_there;
}

void wk__permits_give(wk__section *section, wk__permits *permits, uint64_t amount);

/* The same where every amount is 1, in a section that has woken nobody yet. */
static WK__INLINE void wk__permits_give_one(wk__section *section, wk__permits *permits) {
    if (permits->waiters) {
        section->first = wk__waker_take(&wk__waiters_pop(&permits->waiters, WK__CHOSEN)->waker);
    } else {
        wk__stat_add(&permits->available, 1);
    }
}

/* Makes the waiter idle, and passes on what it was given or was holding up. */
void wk__permits_leave(wk__section *section, wk__permits *permits, wk_waiter *waiter);

#endif
