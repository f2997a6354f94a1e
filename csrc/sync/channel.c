/* A channel is a ring of values and two fair counts, all under one lock: `space` has a permit for
 * each value that may still be added, and `values` one for each that may be taken.
 *
 * A waiter is handed only a permit. The value moves in the waiter's own poll, at the moment that it
 * ends, which is why cancelling neither loses nor sends one. Once the channel is closed the permits
 * mean nothing: whoever asks gets what is left, so no value stays behind for a receiver that was
 * chosen and never comes.
 *
 * The owner of a local channel sends and receives with no lock while the channel has no waiters, or
 * only the caller's own, which has been chosen. Another thread may close it, read its length or
 * have a waiter leave, and then none of those writes anything but `is_closed`. Waiters in a queue
 * need the lock, since such a close wakes them. */
#include "base/alloc.h"
#include "base/thread.h"
#include "future/parker.h"
#include "future/value.h"
#include "sync/waiters.h"
#include "sys/clock.h"

#include <wakeful/channel.h>
#include <wakeful/describe.h>

enum { SENDER = 1, RECEIVER };

/* The most that a channel may have: others may have left since its owner last looked. */
enum { NO_WAITERS, ONE_CHOSEN_WAITER, ANY_WAITERS };

/* A ring with more slots than this is freed whenever it runs empty. */
enum { KEPT_SLOTS = 4096 };

/* How many channels, one inside the other, wk_channel_visit_objects enters. */
enum { DEEPEST_VISIT = 8 };

typedef struct ring {
    wk_value *items;
    size_t slots; /* 0 or a power of two */
    size_t head;
    WK__ATOMIC(size_t) length; /* a statistic to threads that may not use the ring */
} ring;

struct wk_channel {
    wk__refs refs;
    wk__refs senders;
    wk__refs receivers;
    size_t capacity;
    WK__ATOMIC(uint64_t) owner; /* the thread of a local channel, which alone changes it; or 0 */

    wk__mutex lock;
    WK__ATOMIC(bool) is_closed; /* written under the lock */
    uint8_t waiters;            /* of a local channel; its owner alone writes it */
    wk__permits space;
    wk__permits values;
    ring ring;

    wk_channel *next_to_destroy;
};

static wk_value *ring_at(const ring *self, size_t index) {
    return &self->items[(self->head + index) & (self->slots - 1)];
}

static WK__COLD bool ring_grow(ring *self) {
    size_t slots = self->slots ? self->slots * 2 : 1;
    wk_value *items = wk_alloc(slots * sizeof *items);
    if (!items) {
        return false;
    }
    for (size_t index = 0; index < self->length; index++) {
        items[index] = *ring_at(self, index);
    }
    wk_free(self->items, self->slots * sizeof *items);
    self->items = items;
    self->slots = slots;
    self->head = 0;
    return true;
}

static void ring_free(ring *self) {
    wk_free(self->items, self->slots * sizeof *self->items);
    self->items = NULL;
    self->slots = 0;
}

static bool ring_push(ring *self, wk_value *value) {
    if (self->length == self->slots && !ring_grow(self)) {
        return false;
    }
    wk__value_copy(ring_at(self, self->length), value);
    wk__stat_add(&self->length, 1);
    *value = (wk_value){0};
    return true;
}

static inline void ring_pop(ring *self, wk_value *out) {
    wk__value_copy(out, ring_at(self, 0));
    self->head++;
    wk__stat_sub(&self->length, 1);
    if (self->length == 0 && wk__unlikely(self->slots > KEPT_SLOTS)) {
        ring_free(self);
    }
}

static bool is_usable_here(const wk_channel *channel) {
    uint64_t owner = wk__stat_get(&channel->owner);
    return !owner || owner == wk__thread_id();
}

wk_status wk_channel_new(size_t capacity, uint32_t flags, wk_channel **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    if (capacity == 0 || (flags & ~(uint32_t)WK_CHANNEL_LOCAL)) {
        return WK_E_INVALID;
    }
    wk_channel *channel = wk_alloc(sizeof *channel);
    if (!channel) {
        return WK_E_NO_MEMORY;
    }
    *channel = (wk_channel){.refs = 1,
                            .capacity = capacity,
                            .owner = flags & WK_CHANNEL_LOCAL ? wk__thread_id() : 0,
                            .space = {.available = capacity}};
    *out = channel;
    return WK_OK;
}

wk_channel *wk_channel_retain(wk_channel *channel) {
    if (channel) {
        wk__refs_retain(&channel->refs);
    }
    return channel;
}

/* A channel may hold one that holds another, to any depth. So only the outermost call on a thread
 * destroys, and the others leave their channel in a list behind its own. */
static WK__COLD void destroy(wk_channel *channel) {
    static _Thread_local wk_channel *current;
    if (current) {
        channel->next_to_destroy = current->next_to_destroy;
        current->next_to_destroy = channel;
        return;
    }
    for (current = channel; current; channel = current) {
        for (size_t index = 0; index < channel->ring.length; index++) {
            wk_value *value = ring_at(&channel->ring, index);
            if (wk_value_is_send(value) || is_usable_here(channel)) {
                wk_value_drop(value);
            }
        }
        current = channel->next_to_destroy;
        ring_free(&channel->ring);
        wk__delete(channel);
    }
}

void wk_channel_release(wk_channel *channel) {
    if (channel && wk__refs_release(&channel->refs)) {
        destroy(channel);
    }
}

void wk_channel_close(wk_channel *channel) {
    if (!channel) {
        return;
    }
    wk__section section;
    wk__section_begin(&section, &channel->lock);
    wk__store(&channel->is_closed, true);
    wk__waiters_dismiss(&section, &channel->space.waiters);
    wk__waiters_dismiss(&section, &channel->values.waiters);
    wk__section_end(&section);
}

wk_channel *wk_channel_retain_sender(wk_channel *channel) {
    if (channel) {
        wk__refs_retain(&channel->senders);
    }
    return wk_channel_retain(channel);
}

void wk_channel_release_sender(wk_channel *channel) {
    if (channel && wk__refs_release(&channel->senders)) {
        wk_channel_close(channel);
    }
    wk_channel_release(channel);
}

wk_channel *wk_channel_retain_receiver(wk_channel *channel) {
    if (channel) {
        wk__refs_retain(&channel->receivers);
    }
    return wk_channel_retain(channel);
}

static bool take_leftover(wk_channel *channel, wk_value *out) {
    wk__mutex_lock(&channel->lock);
    bool has_any = is_usable_here(channel) && channel->ring.length > 0;
    if (has_any) {
        ring_pop(&channel->ring, out);
    }
    wk__mutex_unlock(&channel->lock);
    return has_any;
}

void wk_channel_release_receiver(wk_channel *channel) {
    if (channel && wk__refs_release(&channel->receivers)) {
        wk_channel_close(channel);
        /* A value may hold what its sender waits for, such as the oneshot of a reply. */
        for (wk_value value; take_leftover(channel, &value);) {
            wk_value_drop(&value);
        }
    }
    wk_channel_release(channel);
}

size_t wk_channel_length(wk_channel *channel) {
    if (!channel) {
        return 0;
    }
    wk__mutex_lock(&channel->lock);
    size_t length = wk__stat_get(&channel->ring.length);
    wk__mutex_unlock(&channel->lock);
    return length;
}

size_t wk_channel_capacity(const wk_channel *channel) {
    return channel ? channel->capacity : 0;
}

bool wk_channel_is_closed(wk_channel *channel) {
    return !channel || wk__load(&channel->is_closed);
}

bool wk_channel_is_local(const wk_channel *channel) {
    return channel && wk__stat_get(&channel->owner) != 0;
}

static bool holds_at(const wk_channel *channel, size_t index, const wk_value *object) {
    const wk_value *value = index < channel->ring.length ? ring_at(&channel->ring, index) : NULL;
    return value && value->kind == WK_HOST && value->as.host.object == object->as.host.object;
}

/* Only this thread changes the ring of a local channel, but `convert` itself may do so. */
static void convert_at(wk_channel *channel, size_t index, wk_channel_convert convert, void *data) {
    const wk_value *held = ring_at(&channel->ring, index);
    wk_value object;
    if (held->kind != WK_HOST || wk_value_is_send(held) || wk_value_clone(held, &object) != WK_OK) {
        return;
    }
    wk_value value = wk_nil();
    if (convert(data, &object, &value) == WK_OK && holds_at(channel, index, &object)) {
        wk_value replaced = *ring_at(&channel->ring, index);
        *ring_at(&channel->ring, index) = value;
        value = replaced;
    }
    wk_value_drop(&value);
    wk_value_drop(&object);
}

wk_status wk_channel_share(wk_channel *channel, wk_channel_convert convert, void *data) {
    if (!channel || !is_usable_here(channel)) {
        return channel ? WK_E_WRONG_THREAD : WK_E_INVALID;
    }
    for (size_t index = 0; convert && wk_channel_is_local(channel) && index < channel->ring.length;
         index++) {
        convert_at(channel, index, convert, data);
    }
    if (!wk_channel_is_local(channel)) {
        return WK_OK;
    }
    for (size_t index = 0; index < channel->ring.length; index++) {
        if (!wk_value_is_send(ring_at(&channel->ring, index))) {
            return WK_E_NOT_SEND;
        }
    }
    /* Relaxed is enough: whoever sees this takes the lock before it looks at the ring. */
    wk__mutex_lock(&channel->lock);
    wk__stat_set(&channel->owner, 0);
    wk__mutex_unlock(&channel->lock);
    return WK_OK;
}

int32_t wk_channel_visit(wk_channel *channel, int32_t (*visit)(void *data, const wk_value *value),
                         void *data) {
    if (!channel || !is_usable_here(channel)) {
        return 0;
    }
    int32_t result = 0;
    wk__mutex_lock(&channel->lock);
    for (size_t index = 0; index < channel->ring.length && result == 0; index++) {
        result = visit(data, ring_at(&channel->ring, index));
    }
    wk__mutex_unlock(&channel->lock);
    return result;
}

size_t wk_channel_reference_count(const wk_channel *channel) {
    return channel ? wk__load(&channel->refs) : 0;
}

typedef struct object_visit {
    int32_t (*visit)(void *data, const wk_value *object);
    void *data;
    int depth; /* of channels in channels */
} object_visit;

static int32_t visit_objects_of(void *data, const wk_value *value);

/* Nobody else can lock a channel that only this one holds, so the locks may nest. */
static int32_t visit_object(void *data, const wk_value *object) {
    object_visit *self = data;
    wk_channel *inner = wk_channel_from_value(object);
    if (wk_channel_reference_count(inner) != 1 || self->depth == DEEPEST_VISIT) {
        return self->visit(self->data, object);
    }
    self->depth++;
    int32_t result = wk_channel_visit(inner, visit_objects_of, self);
    self->depth--;
    return result;
}

static int32_t visit_objects_of(void *data, const wk_value *value) {
    return wk__value_visit_objects(value, visit_object, data);
}

int32_t wk_channel_visit_objects(wk_channel *channel,
                                 int32_t (*visit)(void *data, const wk_value *object), void *data) {
    return wk_channel_visit(channel, visit_objects_of, &(object_visit){visit, data, 0});
}

void wk_channel_leave(wk_channel *channel, wk_waiter *waiter) {
    if (wk__waiter_is_idle(waiter)) {
        return;
    }
    wk__section section;
    wk__section_begin(&section, &channel->lock);
    wk__permits_leave(&section, waiter->role == SENDER ? &channel->space : &channel->values,
                      waiter);
    wk__section_end(&section);
}

static WK__INLINE wk_status put(wk__section *section, wk_channel *channel, wk_waiter *waiter,
                                wk_value *value) {
    if (!wk__permits_take(section, &channel->space, waiter, 1)) {
        return WK_E_AGAIN;
    }
    bool is_added = ring_push(&channel->ring, value);
    wk__permits_give_one(section, is_added ? &channel->values : &channel->space);
    return is_added ? WK_OK : WK_E_NO_MEMORY;
}

static WK__INLINE wk_status take(wk__section *section, wk_channel *channel, wk_waiter *waiter,
                                 wk_value *out) {
    if (!wk__permits_take(section, &channel->values, waiter, 1)) {
        return WK_E_AGAIN;
    }
    ring_pop(&channel->ring, out);
    wk__permits_give_one(section, &channel->space);
    return WK_OK;
}

/* One try at an open channel. */
static WK__INLINE wk_status attempt(wk__section *section, wk_channel *channel, uint32_t role,
                                    wk_waiter *waiter, wk_value *value) {
    return role == SENDER ? put(section, channel, waiter, value)
                          : take(section, channel, waiter, value);
}

static WK__INLINE wk_status attempt_closed(wk__section *section, wk_channel *channel, uint32_t role,
                                           wk_waiter *waiter, wk_value *value) {
    wk__waiter_finish(section, waiter);
    if (role == SENDER || channel->ring.length == 0) {
        return WK_E_CLOSED;
    }
    ring_pop(&channel->ring, value);
    return WK_OK;
}

/* Under the lock of an open channel. A waiter that was chosen is in no queue, but holds a permit.
 */
static uint8_t count_waiters(const wk_channel *channel) {
    uint64_t chosen = channel->capacity - channel->space.available - channel->values.available;
    if (channel->space.waiters || channel->values.waiters || chosen > 1) {
        return ANY_WAITERS;
    }
    return chosen == 1 ? ONE_CHOSEN_WAITER : NO_WAITERS;
}

static bool has_no_waiter_but(const wk_channel *channel, const wk_waiter *waiter) {
    return channel->waiters == (wk__waiter_is_idle(waiter) ? NO_WAITERS : ONE_CHOSEN_WAITER);
}

/* Has the waiter wait for a permit. False if there is no need any more. */
static WK__INLINE bool park(wk_channel *channel, wk__permits *permits, wk_waiter *waiter,
                            const wk_waker *waker, uint32_t role) {
    wk_waker spare = wk_waker_clone(*waker);
    wk__mutex_lock(&channel->lock);
    bool waits = !channel->is_closed && !wk__permits_are_there(permits, waiter, 1);
    if (wk__likely(waits)) {
        channel->waiters = ANY_WAITERS;
        waiter->amount = 1;
        spare = wk__waiter_enlist(&permits->waiters, waiter, spare, role);
    }
    wk__mutex_unlock(&channel->lock);
    wk_waker_drop(spare);
    return waits;
}

/* Every form of sending and receiving. With no waiter it returns WK_E_AGAIN in place of waiting.
 * Inlined, so that each caller keeps only the branches of its own role. */
static WK__INLINE wk_status transfer(wk_channel *channel, uint32_t role, wk_waiter *waiter,
                                     const wk_waker *waker, wk_value *value) {
    if (wk__unlikely(!channel)) {
        return WK_E_INVALID;
    }
    bool is_local = wk_channel_is_local(channel);
    if (wk__unlikely(is_local ? !is_usable_here(channel)
                              : role == SENDER && !wk_value_is_send(value))) {
        wk_channel_leave(channel, waiter);
        return is_local ? WK_E_WRONG_THREAD : WK_E_NOT_SEND;
    }
    wk_status status;
    if (is_local && has_no_waiter_but(channel, waiter) && !wk__load(&channel->is_closed)) {
        status = attempt(&(wk__section){0}, channel, role, waiter, value);
        channel->waiters = NO_WAITERS;
        if (status != WK_E_AGAIN || !waiter) {
            return status;
        }
    }
    wk__permits *permits = role == SENDER ? &channel->space : &channel->values;
    if (wk__permits_look_short(permits, waiter, 1) && park(channel, permits, waiter, waker, role)) {
        return WK_E_AGAIN;
    }
    do {
        wk__section section;
        wk__section_begin(&section, &channel->lock);
        if (wk__unlikely(channel->is_closed)) {
            status = attempt_closed(&section, channel, role, waiter, value);
        } else {
            status = attempt(&section, channel, role, waiter, value);
            channel->waiters = is_local ? count_waiters(channel) : ANY_WAITERS;
        }
        wk__section_end_brief(&section);
    } while (wk__unlikely(status == WK_E_AGAIN) && waiter &&
             !park(channel, permits, waiter, waker, role));
    return status;
}

wk_status wk_channel_try_send(wk_channel *channel, wk_value *value) {
    wk_status status = transfer(channel, SENDER, NULL, NULL, value);
    return status == WK_E_AGAIN ? WK_E_FULL : status;
}

wk_status wk_channel_try_recv(wk_channel *channel, wk_value *out) {
    *out = (wk_value){0};
    wk_status status = transfer(channel, RECEIVER, NULL, NULL, out);
    return status == WK_E_AGAIN ? WK_E_EMPTY : status;
}

wk_status wk_channel_poll_send(wk_channel *channel, wk_waiter *waiter, wk_context *cx,
                               wk_value *value) {
    if (!wk_coop_proceed(cx)) {
        return WK_E_AGAIN;
    }
    return wk__account(cx, transfer(channel, SENDER, waiter, &cx->waker, value), "channel send");
}

wk_status wk_channel_poll_recv(wk_channel *channel, wk_waiter *waiter, wk_context *cx,
                               wk_value *out) {
    if (!wk_coop_proceed(cx)) {
        return WK_E_AGAIN;
    }
    return wk__account(cx, transfer(channel, RECEIVER, waiter, &cx->waker, out), "channel recv");
}

static wk_status transfer_blocking(wk_channel *channel, uint32_t role, wk_value *value,
                                   uint64_t limit) {
    if (wk_is_polling()) {
        return WK_E_NESTED;
    }
    wk_status status = transfer(channel, role, NULL, NULL, value);
    if (status != WK_E_AGAIN) {
        return status;
    }
    wk_waker parker = wk__parker_new();
    if (!parker.vtable) {
        return WK_E_NO_MEMORY;
    }
    uint64_t deadline = wk__time_add(wk__monotonic(), limit);
    wk_waiter waiter = {0};
    while ((status = transfer(channel, role, &waiter, &parker, value)) == WK_E_AGAIN &&
           wk__monotonic() < deadline) {
        if (!wk__parker_park_until(parker, deadline)) {
            status = WK_E_DEADLK;
            break;
        }
    }
    wk_channel_leave(channel, &waiter);
    wk_waker_drop(parker);
    return status == WK_E_AGAIN ? WK_E_TIMEOUT : status;
}

wk_status wk_channel_send_blocking(wk_channel *channel, wk_value *value, uint64_t limit) {
    return transfer_blocking(channel, SENDER, value, limit);
}

wk_status wk_channel_recv_blocking(wk_channel *channel, wk_value *out, uint64_t limit) {
    *out = (wk_value){0};
    return transfer_blocking(channel, RECEIVER, out, limit);
}

typedef struct operation {
    wk_channel *channel;
    wk_waiter waiter;
    wk_value value; /* of a send, until it is in the channel */
} operation;

static wk_poll poll_send(void *state, wk_context *cx, wk_value *out) {
    operation *self = state;
    return wk__poll_with(wk_channel_poll_send(self->channel, &self->waiter, cx, &self->value), out);
}

static wk_poll poll_recv(void *state, wk_context *cx, wk_value *out) {
    operation *self = state;
    return wk__poll_with(wk_channel_poll_recv(self->channel, &self->waiter, cx, out), out);
}

static void drop_operation(void *state) {
    operation *self = state;
    if (!wk__waiter_is_idle(&self->waiter)) {
        wk_channel_leave(self->channel, &self->waiter);
    }
    if (self->value.kind != WK_NIL) {
        wk_value_drop(&self->value);
    }
    wk_channel_release(self->channel);
    wk__delete(self);
}

void wk_describe_channel(wk_description *out, const char *kind, wk_channel *channel) {
    if (!channel) {
        return;
    }
    size_t length = wk__stat_get(&channel->ring.length);
    if (channel->capacity == WK_UNBOUNDED) {
        wk_describe_wait(out, kind, "channel %p, %zu queued", (void *)channel, length);
    } else {
        wk_describe_wait(out, kind, "channel %p, %zu of %zu queued", (void *)channel, length,
                         channel->capacity);
    }
}

static void describe_send(void *state, wk_description *out) {
    wk_describe_channel(out, "send", ((operation *)state)->channel);
}

static void describe_recv(void *state, wk_description *out) {
    wk_describe_channel(out, "recv", ((operation *)state)->channel);
}

/* `vtables` has the future that is Send, and then the one of a local channel. */
static inline wk_future start(wk_channel *channel, const wk_future_vtable vtables[2],
                              wk_value value) {
    operation *self = channel ? wk_alloc(sizeof *self) : NULL;
    if (!self) {
        wk_value_drop(&value);
        return wk_fail(channel ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    self->channel = wk_channel_retain(channel);
    self->waiter = (wk_waiter){0};
    self->value = value;
    return (wk_future){self, &vtables[wk_channel_is_local(channel)]};
}

wk_future wk_channel_send(wk_channel *channel, wk_value value) {
    static const wk_future_vtable vtables[] = {
        {sizeof(wk_future_vtable), WK_SEND, "channel send", poll_send, drop_operation, NULL,
         describe_send},
        {sizeof(wk_future_vtable), 0, "channel send", poll_send, drop_operation, NULL,
         describe_send},
    };
    /* Refused now, while the value is on its own thread: the future may move to another. */
    if (!wk_value_is_send(&value) && channel && !wk_channel_is_local(channel)) {
        wk_value_drop(&value);
        return wk_fail(WK_E_NOT_SEND);
    }
    return start(channel, vtables, value);
}

wk_future wk_channel_recv(wk_channel *channel) {
    static const wk_future_vtable vtables[] = {
        {sizeof(wk_future_vtable), WK_SEND, "channel recv", poll_recv, drop_operation, NULL,
         describe_recv},
        {sizeof(wk_future_vtable), 0, "channel recv", poll_recv, drop_operation, NULL,
         describe_recv},
    };
    return start(channel, vtables, (wk_value){0});
}

static void release_object(void *object) {
    wk_channel_release(object);
}

static void retain_object(void *object) {
    wk_channel_retain(object);
}

static const wk_host_type shared_type = {sizeof shared_type, WK_SEND, "channel", release_object,
                                         retain_object};
static const wk_host_type local_type = {sizeof local_type, 0, "local channel", release_object,
                                        retain_object};

wk_value wk_channel_to_value(wk_channel *channel) {
    if (!channel) {
        return wk_error(WK_E_INVALID);
    }
    return wk_host(wk_channel_is_local(channel) ? &local_type : &shared_type,
                   wk_channel_retain(channel));
}

wk_channel *wk_channel_from_value(const wk_value *value) {
    bool is_channel = value->kind == WK_HOST &&
                      (value->as.host.type == &shared_type || value->as.host.type == &local_type);
    return is_channel ? value->as.host.object : NULL;
}
