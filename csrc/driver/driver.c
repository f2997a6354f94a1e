#include "driver/driver.h"

#include "driver/source.h"
#include "driver/timer.h"

enum { RUNNING, PARKED, NOTIFIED };

wk_status wk__driver_init(wk__driver *driver, wk__scheduler *scheduler) {
    wk_status status = wk__poller_open(&driver->poller, &wk__source_hooks);
    if (status != WK_OK) {
        return status;
    }
    driver->scheduler = scheduler;
    driver->fork_generation = wk__fork_generation;
    driver->last_thread = wk__thread_id();
    wk__list_init(&driver->sources);
    wk__list_init(&driver->fired);
    wk__wheel_init(&driver->wheel);
    return WK_OK;
}

static bool enqueue(wk__driver *driver, wk_job *change) {
    if (wk__driver_is_forked(driver)) {
        return false;
    }
    wk__mutex_lock(&driver->lock);
    bool is_open = !driver->is_stopped;
    bool is_first = is_open && wk__queue_is_empty(&driver->changes);
    if (is_open) {
        wk__queue_push(&driver->changes, change);
    }
    if (is_first) {
        wk__store(&driver->has_changes, true);
        /* The change may drop the caller's reference before we have unparked. */
        wk__scheduler_retain(driver->scheduler);
    }
    wk__mutex_unlock(&driver->lock);
    if (is_first) {
        wk__driver_unpark(driver);
        wk__scheduler_release(driver->scheduler);
    }
    return is_open;
}

bool wk__driver_submit(wk__driver *driver, wk_job *change, WK__ATOMIC(uint32_t) * state,
                       uint32_t request) {
    if ((wk__fetch_or(state, WK__CHANGE_QUEUED | request) & WK__CHANGE_QUEUED) ||
        enqueue(driver, change)) {
        return true;
    }
    wk__fetch_and(state, ~(uint32_t)WK__CHANGE_QUEUED);
    return false;
}

/* False if there were none; with `is_last`, no more are accepted then. */
static bool apply_batch(wk__driver *driver, bool is_last) {
    wk__queue changes = {0};
    wk__mutex_lock(&driver->lock);
    wk__queue_splice(&changes, &driver->changes);
    wk__store(&driver->has_changes, false);
    bool has_any = !wk__queue_is_empty(&changes);
    driver->is_stopped |= is_last && !has_any;
    wk__mutex_unlock(&driver->lock);
    for (wk_job *change; (change = wk__queue_pop(&changes));) {
        change->run(change, WK_OK);
    }
    return has_any;
}

void wk__driver_apply_changes(wk__driver *driver) {
    wk__assert_holder(driver->scheduler);
    if (wk__unlikely(wk__load(&driver->has_changes))) {
        apply_batch(driver, false);
    }
}

/* Both sides swap the park state. So either the holder sees NOTIFIED, and with it the new work, or
 * the notifier sees PARKED and signals. */
void wk__driver_unpark(wk__driver *driver) {
    if (wk__swap(&driver->park_state, NOTIFIED) != PARKED || wk__driver_is_forked(driver)) {
        return;
    }
    wk__mutex_lock(&driver->lock);
    void (*wake)(void *) = driver->is_stopped ? NULL : driver->wake;
    void *data = driver->wake_data;
    if (!driver->is_stopped) {
        wk__poller_signal(&driver->poller);
    }
    if (wake) {
        wk__fetch_add(&driver->wakes_running, 1);
    }
    wk__mutex_unlock(&driver->lock);
    if (wake) {
        wake(data);
        wk__fetch_sub(&driver->wakes_running, 1);
        wk__word_wake(&driver->wakes_running);
    }
}

void wk__driver_set_wake(wk__driver *driver, void (*wake)(void *data), void *data) {
    wk__mutex_lock(&driver->lock);
    driver->wake = wake;
    driver->wake_data = data;
    wk__mutex_unlock(&driver->lock);
    wk__count_wait(&driver->wakes_running, 0, WK_FOREVER);
}

bool wk__driver_begin_park(wk__driver *driver) {
    return wk__swap(&driver->park_state, PARKED) != NOTIFIED;
}

void wk__driver_end_park(wk__driver *driver) {
    wk__swap(&driver->park_state, RUNNING);
}

bool wk__driver_is_polled_by_host(wk__driver *driver) {
    if (!wk__load(&driver->has_lent_fd) || wk__driver_is_forked(driver)) {
        return false;
    }
    wk__mutex_lock(&driver->lock);
    bool has_callback = driver->wake != NULL;
    wk__mutex_unlock(&driver->lock);
    return !has_callback;
}

int wk__driver_fd(wk__driver *driver) {
    wk__store(&driver->has_lent_fd, true);
    return wk__load(&driver->is_stopping) ? -1 : wk__poller_host_fd(&driver->poller);
}

static int to_milliseconds(uint64_t timeout) {
    if (timeout == WK_FOREVER) {
        return -1;
    }
    return (int)wk__min(timeout / WK_MILLISECOND + (timeout % WK_MILLISECOND != 0), INT32_MAX);
}

void wk__driver_wait(wk__driver *driver, uint64_t timeout) {
    wk__assert_holder(driver->scheduler);
    driver->is_idle = timeout != 0;
    wk__poller_wait(&driver->poller, to_milliseconds(timeout));
}

void wk__driver_stop(wk__driver *driver) {
    wk__assert_holder(driver->scheduler);
    wk__store(&driver->is_stopping, true);
    wk__timers_stop(driver);
    wk__sources_stop(driver);
    /* Only now may another thread free a timer or a source for itself. */
    while (apply_batch(driver, true)) {
    }
    wk__driver_set_wake(driver, NULL, NULL);
    wk__poller_close(&driver->poller);
}
