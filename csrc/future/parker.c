#include "future/parker.h"

#include "base/alloc.h"
#include "sys/atomic.h"
#include "sys/clock.h"

enum { AWAKE, PARKED, NOTIFIED };

typedef struct parker {
    wk__refs refs;
    WK__ATOMIC(uint32_t) state;
} parker;

static const wk_waker_vtable vtable;

static wk_waker parker_clone(void *data) {
    parker *self = data;
    wk__refs_retain(&self->refs);
    return (wk_waker){self, &vtable};
}

static void parker_wake(void *data) {
    parker *self = data;
    if (wk__swap(&self->state, NOTIFIED) == PARKED) {
        wk__word_wake(&self->state);
    }
}

static void parker_drop(void *data) {
    parker *self = data;
    if (wk__refs_release(&self->refs)) {
        wk__delete(self);
    }
}

static const wk_waker_vtable vtable = {sizeof vtable, parker_clone, parker_wake, parker_drop};

wk_waker wk__parker_new(void) {
    parker *self = wk_alloc(sizeof *self);
    if (!self) {
        return (wk_waker){0};
    }
    *self = (parker){1, AWAKE};
    return (wk_waker){self, &vtable};
}

bool wk__parker_park_until(wk_waker waker, uint64_t deadline) {
    parker *self = waker.data;
    if (!WK__HAS_THREADS && deadline == WK_FOREVER && wk__load(&self->state) != NOTIFIED) {
        return false;
    }
    uint32_t state = AWAKE;
    if (wk__cas(&self->state, &state, PARKED)) {
        while (wk__load(&self->state) == PARKED) {
            if (!wk__word_wait_until(&self->state, PARKED, deadline)) {
                break;
            }
        }
    }
    /* A swap, to see all that was written before a wake that has just joined the first. */
    wk__swap(&self->state, AWAKE);
    return true;
}
