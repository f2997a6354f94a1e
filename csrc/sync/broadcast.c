/* A broadcast is a ring of the latest values, numbered from 0, and a subscriber is the number of
 * the next one that it wants. A watch is a broadcast of one value, which never reports a lag.
 *
 * The broadcast's lock also guards its subscribers. Each value sits in a counted entry, so that a
 * host's `retain` and `release` run outside that lock. */
#include "base/alloc.h"
#include "sync/waiters.h"

#include <wakeful/broadcast.h>

enum { SUBSCRIBER = 1 };

typedef struct entry {
    wk__refs refs;
    wk_value value;
} entry;

struct wk_broadcast {
    wk__refs refs;    /* subscribers, and one for all the senders */
    wk__refs senders; /* the user's references */
    size_t capacity;
    bool is_watch;

    wk__mutex lock;
    bool is_closed;
    uint64_t sent;
    wk_waiter *waiters;
    entry *entries[];
};

struct wk_subscriber {
    wk__refs refs; /* its owner and its futures */
    wk_broadcast *source;
    uint64_t next;
    uint64_t missed;
};

static void entry_release(entry *self) {
    if (self && wk__refs_release(&self->refs)) {
        wk_value_drop(&self->value);
        wk__delete(self);
    }
}

/* Returns a clone of the value in exchange for a reference to the entry. */
static wk_status entry_unwrap(entry *self, wk_value *out) {
    wk_status status = wk_value_clone(&self->value, out);
    entry_release(self);
    return status;
}

static entry *retain_entry(wk_broadcast *broadcast, uint64_t number) {
    entry *found = broadcast->entries[number % broadcast->capacity];
    wk__refs_retain(&found->refs);
    return found;
}

static size_t size_for(size_t capacity) {
    return sizeof(wk_broadcast) + capacity * sizeof(entry *);
}

wk_status wk_broadcast_new(size_t capacity, wk_broadcast **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    if (capacity == 0 || capacity > WK_BROADCAST_MAX_CAPACITY) {
        return capacity ? WK_E_LIMIT : WK_E_INVALID;
    }
    /* A slot is not read before it is written, so the pages of a large ring stay untouched. */
    *out = wk_alloc(size_for(capacity));
    if (!*out) {
        return WK_E_NO_MEMORY;
    }
    **out = (wk_broadcast){.refs = 1, .senders = 1, .capacity = capacity};
    return WK_OK;
}

static void release_memory(wk_broadcast *broadcast) {
    if (!wk__refs_release(&broadcast->refs)) {
        return;
    }
    for (size_t slot = 0; slot < broadcast->capacity && slot < broadcast->sent; slot++) {
        entry_release(broadcast->entries[slot]);
    }
    wk_free(broadcast, size_for(broadcast->capacity));
}

wk_broadcast *wk_broadcast_retain(wk_broadcast *broadcast) {
    if (broadcast) {
        wk__refs_retain(&broadcast->senders);
    }
    return broadcast;
}

void wk_broadcast_release(wk_broadcast *broadcast) {
    if (broadcast && wk__refs_release(&broadcast->senders)) {
        wk_broadcast_close(broadcast);
        release_memory(broadcast);
    }
}

void wk_broadcast_close(wk_broadcast *broadcast) {
    if (!broadcast) {
        return;
    }
    wk__section section;
    wk__section_begin(&section, &broadcast->lock);
    broadcast->is_closed = true;
    wk__waiters_dismiss(&section, &broadcast->waiters);
    wk__section_end(&section);
}

/* The entry gets a clone, which also proves that subscribers can have theirs. */
static wk_status entry_new(const wk_value *value, entry **out) {
    if (!wk_value_is_send(value)) {
        return WK_E_NOT_SEND;
    }
    entry *self = wk__new(entry);
    if (!self) {
        return WK_E_NO_MEMORY;
    }
    self->refs = 1;
    wk_status status = wk_value_clone(value, &self->value);
    if (status != WK_OK) {
        wk__delete(self);
        return status;
    }
    *out = self;
    return WK_OK;
}

wk_status wk_broadcast_send(wk_broadcast *broadcast, wk_value *value) {
    entry *spare = NULL;
    wk_status status = broadcast ? entry_new(value, &spare) : WK_E_INVALID;
    if (status != WK_OK) {
        return status;
    }
    wk__section section;
    wk__section_begin(&section, &broadcast->lock);
    if (broadcast->is_closed) {
        status = WK_E_CLOSED;
    } else {
        entry **slot = &broadcast->entries[broadcast->sent % broadcast->capacity];
        entry *oldest = broadcast->sent++ < broadcast->capacity ? NULL : *slot;
        *slot = spare;
        spare = oldest;
        wk__waiters_dismiss(&section, &broadcast->waiters);
    }
    wk__section_end(&section);
    entry_release(spare);
    if (status == WK_OK) {
        wk_value_drop(value);
    }
    return status;
}

wk_status wk_broadcast_subscribe(wk_broadcast *broadcast, wk_subscriber **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = broadcast ? wk_alloc(sizeof **out) : NULL;
    if (!*out) {
        return broadcast ? WK_E_NO_MEMORY : WK_E_INVALID;
    }
    wk__refs_retain(&broadcast->refs);
    wk__mutex_lock(&broadcast->lock);
    uint64_t next = broadcast->is_watch ? broadcast->sent - 1 : broadcast->sent;
    wk__mutex_unlock(&broadcast->lock);
    **out = (wk_subscriber){.refs = 1, .source = broadcast, .next = next};
    return WK_OK;
}

static wk_broadcast *broadcast_of(wk_watch *watch) {
    return (wk_broadcast *)watch;
}

wk_status wk_watch_new(wk_value initial, wk_watch **out) {
    if (!out) {
        wk_value_drop(&initial);
        return WK_E_INVALID;
    }
    wk_broadcast *broadcast;
    wk_status status = wk_broadcast_new(1, &broadcast);
    if (status == WK_OK) {
        broadcast->is_watch = true;
        status = wk_broadcast_send(broadcast, &initial);
    }
    if (status != WK_OK) {
        wk_value_drop(&initial);
        wk_broadcast_release(broadcast);
        broadcast = NULL;
    }
    *out = (wk_watch *)broadcast;
    return status;
}

wk_watch *wk_watch_retain(wk_watch *watch) {
    wk_broadcast_retain(broadcast_of(watch));
    return watch;
}

void wk_watch_release(wk_watch *watch) {
    wk_broadcast_release(broadcast_of(watch));
}

void wk_watch_close(wk_watch *watch) {
    wk_broadcast_close(broadcast_of(watch));
}

wk_status wk_watch_set(wk_watch *watch, wk_value *value) {
    return wk_broadcast_send(broadcast_of(watch), value);
}

wk_status wk_watch_get(wk_watch *watch, wk_value *out) {
    *out = wk_nil();
    wk_broadcast *broadcast = broadcast_of(watch);
    if (!broadcast) {
        return WK_E_INVALID;
    }
    wk__mutex_lock(&broadcast->lock);
    entry *latest = retain_entry(broadcast, broadcast->sent - 1);
    wk__mutex_unlock(&broadcast->lock);
    return entry_unwrap(latest, out);
}

wk_status wk_watch_subscribe(wk_watch *watch, wk_subscriber **out) {
    return wk_broadcast_subscribe(broadcast_of(watch), out);
}

void wk_subscriber_free(wk_subscriber *subscriber) {
    if (subscriber && wk__refs_release(&subscriber->refs)) {
        release_memory(subscriber->source);
        wk__delete(subscriber);
    }
}

uint64_t wk_subscriber_missed(wk_subscriber *subscriber) {
    if (!subscriber) {
        return 0;
    }
    wk__mutex_lock(&subscriber->source->lock);
    uint64_t missed = subscriber->missed;
    wk__mutex_unlock(&subscriber->source->lock);
    return missed;
}

static wk_status advance(wk_subscriber *subscriber, entry **found) {
    wk_broadcast *source = subscriber->source;
    uint64_t behind = source->sent - subscriber->next;
    if (behind == 0) {
        return source->is_closed ? WK_E_CLOSED : WK_E_AGAIN;
    }
    if (behind > source->capacity) {
        subscriber->missed += behind - source->capacity;
        subscriber->next += behind - source->capacity;
        if (!source->is_watch) {
            return WK_E_LAGGED;
        }
    }
    *found = retain_entry(source, subscriber->next++);
    return WK_OK;
}

/* With no waiter it returns WK_E_AGAIN in place of waiting. */
static wk_status receive(wk_subscriber *subscriber, wk_waiter *waiter, wk_waker waker,
                         wk_value *out) {
    wk_broadcast *source = subscriber->source;
    entry *found = NULL;
    wk_status status;
    wk__section section;
    wk__section_begin(&section, &source->lock);
    do {
        status = advance(subscriber, &found);
        /* One that was woken waits anew if another receive on its subscriber took the value. */
        if (waiter && (status != WK_E_AGAIN || waiter->state != WK__WAITING)) {
            wk__waiter_finish(&section, waiter);
        }
    } while (status == WK_E_AGAIN && waiter &&
             !wk__waiter_park(&section, &source->waiters, waiter, waker, SUBSCRIBER));
    wk__section_end(&section);
    return found ? entry_unwrap(found, out) : status;
}

wk_status wk_subscriber_try_recv(wk_subscriber *subscriber, wk_value *out) {
    *out = wk_nil();
    wk_status status = subscriber ? receive(subscriber, NULL, (wk_waker){0}, out) : WK_E_INVALID;
    return status == WK_E_AGAIN ? WK_E_EMPTY : status;
}

typedef struct receipt {
    wk_subscriber *subscriber;
    wk_waiter waiter;
} receipt;

static wk_poll poll_receipt(void *state, wk_context *cx, wk_value *out) {
    receipt *self = state;
    if (!wk_coop_proceed(cx)) {
        return WK_PENDING;
    }
    wk_status status = receive(self->subscriber, &self->waiter, cx->waker, out);
    const char *name = self->subscriber->source->is_watch ? "watch" : "broadcast";
    return wk__poll_with(wk__account(cx, status, name), out);
}

static void drop_receipt(void *state) {
    receipt *self = state;
    if (!wk__waiter_is_idle(&self->waiter)) {
        wk__section section;
        wk__section_begin(&section, &self->subscriber->source->lock);
        wk__waiter_finish(&section, &self->waiter);
        wk__section_end(&section);
    }
    wk_subscriber_free(self->subscriber);
    wk__delete(self);
}

wk_future wk_subscriber_recv(wk_subscriber *subscriber) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,      "subscriber",
                                            poll_receipt,  drop_receipt, NULL};
    receipt *self = subscriber ? wk__new(receipt) : NULL;
    if (!self) {
        return wk_fail(subscriber ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    wk__refs_retain(&subscriber->refs);
    self->subscriber = subscriber;
    return (wk_future){self, &vtable};
}
