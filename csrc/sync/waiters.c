#include "sync/waiters.h"

enum { BATCH = 32 };

void wk__section_wake_many(wk__section *section) {
    wk_waker batch[BATCH] = {section->first};
    size_t count = 1;
    for (;;) {
        while (count < BATCH && section->to_wake) {
            wk_waiter *waiter = section->to_wake;
            wk__waiter_unlink(&section->to_wake, waiter);
            batch[count++] = wk__waker_take(&waiter->waker);
        }
        bool is_last = !section->to_wake;
        wk__mutex_unlock(section->lock);
        for (size_t index = 0; index < count; index++) {
            wk_waker_wake(batch[index]);
            wk_waker_drop(batch[index]);
        }
        if (is_last) {
            return;
        }
        count = 0;
        wk__mutex_lock(section->lock);
    }
}

void wk__waiters_dismiss(wk__section *section, wk_waiter **queue) {
    while (*queue) {
        wk__waiters_wake_oldest(section, queue, WK__DISMISSED);
    }
}

void wk__permits_leave(wk__section *section, wk__permits *permits, wk_waiter *waiter) {
    if (wk__waiter_is_idle(waiter)) {
        return;
    }
    wk__waiter_finish(section, waiter);
    wk__permits_give(section, permits, waiter->state == WK__CHOSEN ? waiter->amount : 0);
}
