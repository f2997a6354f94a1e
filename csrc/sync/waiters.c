#include "sync/waiters.h"

enum { BATCH = 32 };

/* Empties `to_wake`. It lets go of the lock for each batch, and returns with it held. */
static WK__COLD void wake_in_batches(wk__section *section) {
    wk_waker batch[BATCH] = {wk__waker_take(&section->first)};
    for (size_t count = 1; section->to_wake; count = 0) {
        while (count < BATCH && section->to_wake) {
            wk_waiter *waiter = section->to_wake;
            wk__waiter_unlink(&section->to_wake, waiter);
            batch[count++] = wk__waker_take(&waiter->waker);
        }
        wk__mutex_unlock(section->lock);
        for (size_t index = 0; index < count; index++) {
            wk__wake_and_drop(batch[index]);
        }
        wk__mutex_lock(section->lock);
    }
}

void wk__section_end(wk__section *section) {
    if (section->to_wake) {
        wake_in_batches(section);
    }
    wk__section_end_brief(section);
}

void wk__waiters_wake_oldest(wk__section *section, wk_waiter **queue, uint32_t state) {
    wk_waiter *waiter = wk__waiters_pop(queue, state);
    if (section->first.vtable) {
        wk__waiter_link(&section->to_wake, waiter);
    } else {
        section->first = wk__waker_take(&waiter->waker);
    }
}

void wk__waiters_dismiss(wk__section *section, wk_waiter **queue) {
    while (*queue) {
        wk__waiters_wake_oldest(section, queue, WK__DISMISSED);
    }
}

void wk__permits_give(wk__section *section, wk__permits *permits, uint64_t amount) {
    uint64_t available = wk__stat_get(&permits->available) + amount;
    while (permits->waiters && permits->waiters->amount <= available) {
        available -= permits->waiters->amount;
        wk__waiters_wake_oldest(section, &permits->waiters, WK__CHOSEN);
    }
    wk__stat_set(&permits->available, available);
}

void wk__permits_leave(wk__section *section, wk__permits *permits, wk_waiter *waiter) {
    if (wk__waiter_is_idle(waiter)) {
        return;
    }
    wk__waiter_finish(section, waiter);
    wk__permits_give(section, permits, waiter->state == WK__CHOSEN ? waiter->amount : 0);
}
