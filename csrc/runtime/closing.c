#include "runtime/closing.h"

#include "runtime/handle.h"
#include "sys/limit.h"

#define FIRST_INTERVAL WK_MILLISECOND
#define LONGEST_INTERVAL (100 * WK_MILLISECOND)

/* How long a closing is kept after its last advance, before and after all is delivered. */
#define LONGEST_STALL (30 * WK_SECOND)
#define LONGEST_STAY (10 * WK_SECOND)

/* Each closing holds an fd, so they may have at most half of the process's. */
enum { FEW_CLOSINGS = 8, MOST_CLOSINGS = 16384 };

void wk__closings_init(wk__closings *closings) {
    closings->due = WK_FOREVER;
    wk__list_init(&closings->list);
    wk__list_init(&closings->connections);
}

bool wk__closings_are_forked(const wk_handle *handle) {
    return wk__driver_is_forked(&handle->driver);
}

static void release_all(wk__link *list) {
    for (wk__link *link; (link = wk__list_pop(list));) {
        wk__closing_of(link)->type->release(wk__closing_of(link));
    }
}

/* From here to wk__closing_is_awaited, all run under the lock. */

static void take_out(wk__closings *closings, wk__closing *closing, wk__link *ended) {
    wk__list_remove(&closing->link);
    wk__list_push(ended, &closing->link);
    closings->count--;
    closings->given_up += !closing->is_delivered;
}

bool wk__closings_sweep_by(wk__closings *closings, uint64_t time) {
    bool is_sooner = time < wk__closings_due(closings);
    if (is_sooner) {
        wk__stat_set(&closings->due, time);
    }
    return is_sooner;
}

static bool are_too_many(size_t count) {
    return count > MOST_CLOSINGS || (count > FEW_CLOSINGS && count > wk__fd_limit() / 2);
}

/* True if it got further. */
static bool step(wk__closings *closings, wk__closing *closing, uint64_t now, wk__link *ended) {
    wk__closing_step found = closing->type->step(closing);
    bool is_further = found != WK__CLOSING_STALLED;
    if (found == WK__CLOSING_DELIVERED && closing->is_delivered) {
        is_further = false;
    } else if (found >= WK__CLOSING_ADVANCED) {
        closing->last_advance = now;
        closing->is_delivered |= found >= WK__CLOSING_DELIVERED;
    }
    closing->interval =
        is_further ? FIRST_INTERVAL : wk__min(2 * closing->interval, LONGEST_INTERVAL);
    closing->due = now + closing->interval;
    if (found == WK__CLOSING_ENDED ||
        now - closing->last_advance >= (closing->is_delivered ? LONGEST_STAY : LONGEST_STALL)) {
        take_out(closings, closing, ended);
    }
    return is_further;
}

bool wk__closing_is_awaited(wk__closings *closings, wk__closing *closing) {
    if (!closing->is_delivered && !closing->reader_is_known) {
        closing->reader_is_known = true;
        closing->has_local_reader =
            closing->type->has_reader_among &&
            closing->type->has_reader_among(closing, &closings->connections);
    }
    return !closing->is_delivered && !closing->has_local_reader;
}

void wk__closings_add(wk_handle *handle, wk__closing *closing) {
    wk__closings *closings = &handle->closings;
    wk__link ended;
    wk__list_init(&ended);
    wk__mutex_lock(&closings->lock);
    closing->serial = ++closings->serial;
    closing->interval = FIRST_INTERVAL;
    closing->last_advance = wk__monotonic();
    closing->due = closing->last_advance + FIRST_INTERVAL;
    wk__list_push(&closings->list, &closing->link);
    if (are_too_many(++closings->count) || closings->is_closed) {
        take_out(closings, wk__closing_of(closings->list.next), &ended);
    }
    bool is_sooner = !closings->is_closed && wk__closings_sweep_by(closings, closing->due);
    wk__mutex_unlock(&closings->lock);
    if (is_sooner) {
        wk__handle_unpark(handle);
    }
    release_all(&ended);
}

void wk__closings_fail(wk_handle *handle, wk_status status) {
    wk_status none = WK_OK;
    (void)wk__cas(&handle->closings.failure, &none, status);
}

void wk__closings_add_connection(wk_handle *handle, wk__link *connection) {
    wk__mutex_lock(&handle->closings.lock);
    wk__list_push(&handle->closings.connections, connection);
    wk__mutex_unlock(&handle->closings.lock);
}

void wk__closings_remove_connection(wk_handle *handle, wk__link *connection) {
    wk__mutex_lock(&handle->closings.lock);
    wk__list_remove(connection);
    wk__mutex_unlock(&handle->closings.lock);
}

bool wk__closings_sweep(wk_handle *handle, bool is_forced) {
    wk__closings *closings = &handle->closings;
    if (wk__driver_is_forked(&handle->driver) ||
        (!is_forced && wk__monotonic() < wk__closings_due(closings))) {
        return false;
    }
    wk__link ended;
    wk__list_init(&ended);
    bool is_further = false;
    uint64_t due = WK_FOREVER;
    wk__mutex_lock(&closings->lock);
    uint64_t now = wk__monotonic();
    for (wk__link *link = closings->list.next; link != &closings->list;) {
        wk__closing *closing = wk__closing_of(link);
        link = link->next;
        if (is_forced || closing->due <= now) {
            is_further |= step(closings, closing, now, &ended);
        }
        due = wk__min(due, closing->due);
    }
    /* Many closings share one sweep, however their times are spread. */
    due = due < now + FIRST_INTERVAL ? now + FIRST_INTERVAL : due;
    wk__stat_set(&closings->due, closings->count > 0 ? due : WK_FOREVER);
    wk__mutex_unlock(&closings->lock);
    release_all(&ended);
    wk__notify_all(&closings->swept);
    return is_further;
}

void wk__closings_sleep(wk_handle *handle, uint64_t deadline) {
    (void)wk__ring_keep(handle); /* a closed file's last write may be there */
    uint64_t next = wk__min(wk__closings_due(&handle->closings), deadline);
    /* Another thread's sweep may have ended the last closing, and then nothing is due. */
    struct timespec pause =
        wk__timespec(wk__min(wk__time_until(next, wk__monotonic()), LONGEST_INTERVAL));
    wk__handle_before_sleep(handle);
    nanosleep(&pause, NULL);
    wk__handle_after_sleep(handle);
}

bool wk__closings_wait(wk_handle *handle, uint64_t deadline) {
    if (wk__closings_are_forked(handle)) {
        return true;
    }
    wk__closings *closings = &handle->closings;
    wk__mutex_lock(&closings->lock);
    uint64_t given_up = closings->given_up;
    wk__mutex_unlock(&closings->lock);
    for (bool is_first = true;; is_first = false) {
        bool is_late = wk__monotonic() >= deadline;
        wk__closings_sweep(handle, is_first || is_late);
        bool must_wait = false;
        wk__mutex_lock(&closings->lock);
        wk__list_each (link, &closings->list) {
            must_wait = must_wait || wk__closing_is_awaited(closings, wk__closing_of(link));
        }
        bool is_whole = !must_wait && closings->given_up == given_up;
        wk__mutex_unlock(&closings->lock);
        if (!must_wait || is_late) {
            return is_whole;
        }
        wk__closings_sleep(handle, deadline);
    }
}

wk_status wk__closings_close(wk_handle *handle) {
    if (wk__closings_are_forked(handle)) {
        return WK_OK;
    }
    wk__closings *closings = &handle->closings;
    wk__link ended;
    wk__list_init(&ended);
    wk__closings_sweep(handle, true);
    wk__mutex_lock(&closings->lock);
    closings->is_closed = true;
    while (closings->count > 0) {
        take_out(closings, wk__closing_of(closings->list.next), &ended);
    }
    wk__stat_set(&closings->due, WK_FOREVER);
    wk__mutex_unlock(&closings->lock);
    release_all(&ended);
    wk__notify_all(&closings->swept);
    return wk__swap(&closings->failure, WK_OK);
}
