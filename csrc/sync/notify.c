#include "sync/notify.h"

#include "base/alloc.h"
#include "sync/waiters.h"

#include <wakeful/notify.h>

enum { NOTIFY_WAITER = 1 };

struct wk_notify {
    wk__refs refs;
    wk__notify inner;
};

static void choose_one(wk__section *section, wk__notify *notify) {
    if (notify->waiters) {
        wk__waiters_wake_oldest(section, &notify->waiters, WK__CHOSEN);
    } else {
        notify->has_permit = true;
    }
}

void wk__notify_one(wk__notify *notify) {
    wk__section section;
    wk__section_begin(&section, &notify->lock);
    choose_one(&section, notify);
    wk__section_end(&section);
}

void wk__notify_all(wk__notify *notify) {
    wk__section section;
    wk__section_begin(&section, &notify->lock);
    wk__store(&notify->epoch, wk__load(&notify->epoch) + 1);
    wk__waiters_dismiss(&section, &notify->waiters);
    wk__section_end(&section);
}

/* `since` is the epoch at which the wait began, or NULL if it begins now. */
static bool is_notified(wk__notify *notify, const wk_waiter *waiter, const uint64_t *since) {
    if (!wk__waiter_is_idle(waiter)) {
        return waiter->state != WK__WAITING;
    }
    if (since && *since != wk__load(&notify->epoch)) {
        return true;
    }
    bool had_permit = notify->has_permit;
    notify->has_permit = false;
    return had_permit;
}

static bool poll_since(wk__notify *notify, wk_waiter *waiter, wk_waker waker,
                       const uint64_t *since) {
    wk__section section;
    wk__section_begin_with(&section, &notify->lock, wk__waiter_is_idle(waiter) ? &waker : NULL);
    bool notified;
    do {
        notified = is_notified(notify, waiter, since);
    } while (!notified &&
             !wk__waiter_park(&section, &notify->waiters, waiter, waker, NOTIFY_WAITER));
    if (notified) {
        wk__waiter_finish(&section, waiter);
    }
    wk__section_end(&section);
    return notified;
}

bool wk__notify_poll(wk__notify *notify, wk_waiter *waiter, wk_waker waker) {
    return poll_since(notify, waiter, waker, NULL);
}

void wk__notify_leave(wk__notify *notify, wk_waiter *waiter) {
    if (wk__waiter_is_idle(waiter)) {
        return;
    }
    wk__section section;
    wk__section_begin(&section, &notify->lock);
    wk__waiter_finish(&section, waiter);
    if (waiter->state == WK__CHOSEN) {
        choose_one(&section, notify);
    }
    wk__section_end(&section);
}

wk_status wk_notify_new(wk_notify **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = wk__new(wk_notify);
    if (!*out) {
        return WK_E_NO_MEMORY;
    }
    (*out)->refs = 1;
    return WK_OK;
}

wk_notify *wk_notify_retain(wk_notify *notify) {
    if (notify) {
        wk__refs_retain(&notify->refs);
    }
    return notify;
}

void wk_notify_release(wk_notify *notify) {
    if (notify && wk__refs_release(&notify->refs)) {
        wk__delete(notify);
    }
}

void wk_notify_one(wk_notify *notify) {
    if (notify) {
        wk__notify_one(&notify->inner);
    }
}

void wk_notify_all(wk_notify *notify) {
    if (notify) {
        wk__notify_all(&notify->inner);
    }
}

static wk_status poll_within_budget(wk_notify *notify, wk_waiter *waiter, wk_context *cx,
                                    const uint64_t *since) {
    if (!wk_coop_proceed(cx)) {
        return WK_E_AGAIN;
    }
    bool notified = poll_since(&notify->inner, waiter, cx->waker, since);
    return wk__account(cx, notified ? WK_OK : WK_E_AGAIN, "notify");
}

wk_status wk_notify_poll(wk_notify *notify, wk_waiter *waiter, wk_context *cx) {
    if (!notify) {
        return WK_E_INVALID;
    }
    return poll_within_budget(notify, waiter, cx, NULL);
}

void wk_notify_leave(wk_notify *notify, wk_waiter *waiter) {
    wk__notify_leave(&notify->inner, waiter);
}

typedef struct notified {
    wk_notify *notify;
    uint64_t since;
    wk_waiter waiter;
} notified;

static wk_poll poll_notified(void *state, wk_context *cx, wk_value *out) {
    notified *self = state;
    return wk__poll_with(poll_within_budget(self->notify, &self->waiter, cx, &self->since), out);
}

static void drop_notified(void *state) {
    notified *self = state;
    wk_notify_leave(self->notify, &self->waiter);
    wk_notify_release(self->notify);
    wk__delete(self);
}

wk_future wk_notify_wait(wk_notify *notify) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,       "notify",
                                            poll_notified, drop_notified, NULL};
    notified *self = notify ? wk_alloc(sizeof *self) : NULL;
    if (!self) {
        return wk_fail(notify ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    *self = (notified){.notify = wk_notify_retain(notify), .since = wk__load(&notify->inner.epoch)};
    return (wk_future){self, &vtable};
}
