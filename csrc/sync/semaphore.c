/* A semaphore is a fair count under a lock, and a mutex is a semaphore of one permit. */
#include "base/alloc.h"
#include "sync/waiters.h"

#include <inttypes.h>
#include <wakeful/describe.h>
#include <wakeful/semaphore.h>

enum { ACQUIRER = 1 };

struct wk_semaphore {
    wk__refs refs;
    wk__mutex lock;
    bool is_closed;
    wk__permits permits;
    WK__ATOMIC(uint64_t) holder; /* for dumps: the task that was last given a guard, or 0 */
};

struct wk_mutex {
    wk_semaphore semaphore;
};

wk_status wk_semaphore_new(uint64_t permits, wk_semaphore **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    if (permits > WK_MAX_PERMITS) {
        return WK_E_LIMIT;
    }
    *out = wk_alloc(sizeof **out);
    if (!*out) {
        return WK_E_NO_MEMORY;
    }
    **out = (wk_semaphore){.refs = 1, .permits = {.available = permits}};
    return WK_OK;
}

wk_semaphore *wk_semaphore_retain(wk_semaphore *semaphore) {
    if (semaphore) {
        wk__refs_retain(&semaphore->refs);
    }
    return semaphore;
}

void wk_semaphore_release(wk_semaphore *semaphore) {
    if (semaphore && wk__refs_release(&semaphore->refs)) {
        wk__delete(semaphore);
    }
}

void wk_semaphore_close(wk_semaphore *semaphore) {
    if (!semaphore) {
        return;
    }
    wk__section section;
    wk__section_begin(&section, &semaphore->lock);
    semaphore->is_closed = true;
    wk__waiters_dismiss(&section, &semaphore->permits.waiters);
    wk__section_end(&section);
}

bool wk_semaphore_is_closed(wk_semaphore *semaphore) {
    if (!semaphore) {
        return true;
    }
    wk__mutex_lock(&semaphore->lock);
    bool is_closed = semaphore->is_closed;
    wk__mutex_unlock(&semaphore->lock);
    return is_closed;
}

uint64_t wk_semaphore_available(wk_semaphore *semaphore) {
    return semaphore ? wk__stat_get(&semaphore->permits.available) : 0;
}

static wk_status take_locked(wk__section *section, wk_semaphore *semaphore, wk_waiter *waiter,
                             uint64_t count) {
    if (semaphore->is_closed) {
        wk__permits_leave(section, &semaphore->permits, waiter);
        return WK_E_CLOSED;
    }
    return wk__permits_take(section, &semaphore->permits, waiter, count) ? WK_OK : WK_E_AGAIN;
}

/* With no waiter it returns WK_E_AGAIN in place of waiting. */
static wk_status take(wk_semaphore *semaphore, wk_waiter *waiter, wk_waker waker, uint64_t count) {
    if (!semaphore || count > WK_MAX_PERMITS) {
        return semaphore ? WK_E_LIMIT : WK_E_INVALID;
    }
    wk__section section;
    bool may_wait = wk__permits_look_short(&semaphore->permits, waiter, count);
    wk__section_begin_with(&section, &semaphore->lock, may_wait ? &waker : NULL);
    wk_status status;
    do {
        status = take_locked(&section, semaphore, waiter, count);
    } while (status == WK_E_AGAIN && waiter &&
             !wk__waiter_park(&section, &semaphore->permits.waiters, waiter, waker, ACQUIRER));
    wk__section_end(&section);
    return status;
}

wk_status wk_semaphore_try_take(wk_semaphore *semaphore, uint64_t count) {
    wk_status status = take(semaphore, NULL, (wk_waker){0}, count);
    return status == WK_E_AGAIN ? WK_E_BUSY : status;
}

wk_status wk_semaphore_poll_take(wk_semaphore *semaphore, wk_waiter *waiter, wk_context *cx,
                                 uint64_t count) {
    if (!wk_coop_proceed(cx)) {
        return WK_E_AGAIN;
    }
    /* A future that is built on this one names the wait: only it knows a mutex from a semaphore. */
    return wk__account(cx, take(semaphore, waiter, cx->waker, count), NULL);
}

void wk_semaphore_leave(wk_semaphore *semaphore, wk_waiter *waiter) {
    if (wk__waiter_is_idle(waiter)) {
        return;
    }
    wk__section section;
    wk__section_begin(&section, &semaphore->lock);
    wk__permits_leave(&section, &semaphore->permits, waiter);
    wk__section_end(&section);
}

/* Adds nothing, and returns false, if more than `most` would then be available. */
static bool give(wk_semaphore *semaphore, uint64_t count, uint64_t most) {
    wk__section section;
    wk__section_begin(&section, &semaphore->lock);
    bool fits = count <= most && wk__stat_get(&semaphore->permits.available) <= most - count;
    if (fits) {
        wk__permits_give(&section, &semaphore->permits, count);
    }
    wk__section_end(&section);
    return fits;
}

wk_status wk_semaphore_give(wk_semaphore *semaphore, uint64_t count) {
    if (!semaphore) {
        return WK_E_INVALID;
    }
    return give(semaphore, count, WK_MAX_PERMITS) ? WK_OK : WK_E_LIMIT;
}

typedef struct held {
    wk_semaphore *semaphore;
    uint64_t count;
} held;

static void release_guard(void *object) {
    held *self = object;
    give(self->semaphore, self->count, UINT64_MAX);
    wk_semaphore_release(self->semaphore);
    wk__delete(self);
}

/* Wraps permits that were just taken, or gives them back. */
static wk_status make_guard(wk_semaphore *semaphore, uint64_t count, wk_value *out) {
    static const wk_host_type type = {sizeof type, WK_SEND, "guard", release_guard, NULL};
    held *self = wk_alloc(sizeof *self);
    if (!self) {
        give(semaphore, count, UINT64_MAX);
        return WK_E_NO_MEMORY;
    }
    *self = (held){wk_semaphore_retain(semaphore), count};
    wk__stat_set(&semaphore->holder, wk__current_task_id());
    *out = wk_host(&type, self);
    return WK_OK;
}

typedef struct acquire {
    wk_semaphore *semaphore;
    uint64_t count;
    wk_waiter waiter;
} acquire;

static wk_poll poll_acquire(void *state, wk_context *cx, wk_value *out) {
    acquire *self = state;
    wk_status status = wk_semaphore_poll_take(self->semaphore, &self->waiter, cx, self->count);
    if (status == WK_OK) {
        status = make_guard(self->semaphore, self->count, out);
    }
    return wk__poll_with(status, out);
}

static void drop_acquire(void *state) {
    acquire *self = state;
    wk_semaphore_leave(self->semaphore, &self->waiter);
    wk_semaphore_release(self->semaphore);
    wk__delete(self);
}

static void describe_acquire(void *state, wk_description *out) {
    const acquire *self = state;
    wk_describe_wait(out, "semaphore", "wants %" PRIu64 ", %" PRIu64 " free", self->count,
                     wk_semaphore_available(self->semaphore));
}

static void describe_lock(void *state, wk_description *out) {
    wk_describe_lock(out, "mutex", wk__stat_get(&((acquire *)state)->semaphore->holder));
}

static wk_future start(wk_semaphore *semaphore, uint64_t count, const wk_future_vtable *vtable) {
    acquire *self = semaphore ? wk_alloc(sizeof *self) : NULL;
    if (!self) {
        return wk_fail(semaphore ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    *self = (acquire){.semaphore = wk_semaphore_retain(semaphore), .count = count};
    return (wk_future){self, vtable};
}

wk_future wk_semaphore_acquire(wk_semaphore *semaphore, uint64_t count) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND, "semaphore",     poll_acquire,
                                            drop_acquire,  NULL,    describe_acquire};
    return start(semaphore, count, &vtable);
}

/* A mutex has the address of its semaphore, so this keeps NULL as it is. */
static wk_semaphore *semaphore_of(wk_mutex *mutex) {
    return (wk_semaphore *)mutex;
}

wk_status wk_mutex_new(wk_mutex **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    wk_semaphore *semaphore;
    wk_status status = wk_semaphore_new(1, &semaphore);
    *out = (wk_mutex *)semaphore;
    return status;
}

wk_mutex *wk_mutex_retain(wk_mutex *mutex) {
    wk_semaphore_retain(semaphore_of(mutex));
    return mutex;
}

void wk_mutex_release(wk_mutex *mutex) {
    wk_semaphore_release(semaphore_of(mutex));
}

wk_future wk_mutex_lock(wk_mutex *mutex) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND, "mutex",      poll_acquire,
                                            drop_acquire,  NULL,    describe_lock};
    return start(semaphore_of(mutex), 1, &vtable);
}

wk_status wk_mutex_try_lock(wk_mutex *mutex, wk_value *guard) {
    *guard = wk_nil();
    wk_status status = wk_semaphore_try_take(semaphore_of(mutex), 1);
    return status == WK_OK ? make_guard(semaphore_of(mutex), 1, guard) : status;
}

bool wk_mutex_is_locked(wk_mutex *mutex) {
    return mutex && wk_semaphore_available(semaphore_of(mutex)) == 0;
}
