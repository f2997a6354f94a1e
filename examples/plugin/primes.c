/* A future that is completed from its own thread.
 *
 * - The thread writes `count`, sets `is_done` and wakes. The poll registers and reads `is_done`.
 *   In those two orders no wake is lost.
 * - The drop joins the thread, so the state and the plugin's code outlive it. The thread looks at
 *   `should_stop` for each number, which keeps that wait to microseconds. */
#include "primes.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct counting {
    int64_t limit;
    int64_t count;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_done;
    atomic_bool should_stop;
    wk_atomic_waker waiter;
} counting;

static bool is_prime(int64_t number) {
    for (int64_t divisor = 2; divisor <= number / divisor; divisor++) {
        if (number % divisor == 0) {
            return false;
        }
    }
    return true;
}

static void *count_primes(void *state) {
    counting *self = state;
    for (int64_t number = 2; number < self->limit && !atomic_load(&self->should_stop); number++) {
        self->count += is_prime(number);
    }
    atomic_store(&self->is_done, true);
    wk_atomic_waker_wake(&self->waiter);
    return NULL;
}

static wk_poll counting_poll(void *state, wk_context *cx, wk_value *out) {
    counting *self = state;
    if (!self->has_thread) {
        int error = pthread_create(&self->thread, NULL, count_primes, self);
        if (error != 0) {
            return wk_poll_fail(out, wk_status_from_errno(error));
        }
        self->has_thread = true;
    }
    wk_atomic_waker_register(&self->waiter, cx->waker);
    if (!atomic_load(&self->is_done)) {
        return WK_PENDING;
    }
    *out = wk_integer(self->count);
    return WK_READY;
}

static void counting_drop(void *state) {
    counting *self = state;
    if (self->has_thread) {
        atomic_store(&self->should_stop, true);
        pthread_join(self->thread, NULL);
    }
    wk_atomic_waker_clear(&self->waiter);
    wk_free(self, sizeof *self);
}

static const wk_future_vtable counting_vtable = {
    .size = sizeof counting_vtable,
    .flags = WK_SEND,
    .name = "primes.count_below",
    .poll = counting_poll,
    .drop = counting_drop,
};

wk_future primes_count_below(int64_t limit) {
    if (limit < 0) {
        return wk_failed(wk_error_new(WK_E_INVALID, "the limit must not be negative", wk_nil()));
    }
    counting *self = wk_alloc(sizeof *self);
    if (!self) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = (counting){.limit = limit};
    return (wk_future){self, &counting_vtable};
}
