/* Helpers for the tests of the primitives, the combinators and the pools. */
#ifndef TEST_SYNC_SUPPORT_H
#define TEST_SYNC_SUPPORT_H

#include "support/support.h"

#include <sched.h>

/* A future that is polled by hand. */
typedef struct manual {
    wk_future future;
    counting_waker waker;
    wk_value value;
} manual;

/* Polls once, and gives WK_E_AGAIN, WK_OK or the failure. Drops a future that has ended. */
static inline wk_status step(manual *self) {
    wk_poll outcome = poll_once(self->future, &self->waker, &self->value);
    if (outcome == WK_PENDING) {
        return WK_E_AGAIN;
    }
    wk_future_drop(&self->future);
    return outcome == WK_READY ? WK_OK : wk_error_status(&self->value);
}

static inline void discard(manual *self) {
    wk_future_drop(&self->future);
    wk_value_drop(&self->value);
    /* Another thread may be in the middle of a wake. A leaked clone fails by the time limit. */
    while (clones_of(&self->waker) != 0) {
        sched_yield();
    }
}

/* Takes `future`, and has it wait. */
static inline void begin(manual *self, wk_future future) {
    *self = (manual){.future = future};
    assert_status(step(self), WK_E_AGAIN);
}

#define assert_integer(value, expected)                                                            \
    do {                                                                                           \
        assert_int_equal((value).kind, WK_INTEGER);                                                \
        assert_int_equal((value).as.integer, expected);                                            \
    } while (0)

/* For fail_each_allocation: gives true if the call succeeded, and accepts no other failure. */
static inline bool had_memory(wk_status status) {
    if (status != WK_OK) {
        assert_status(status, WK_E_NO_MEMORY);
        assert_true(allocation_failed());
    }
    return status == WK_OK;
}

/* Host objects that count their releases in a gate. */
static inline void count_release(void *object) {
    gate_open(object);
}

static inline wk_value send_token(gate *releases) {
    static const wk_host_type type = {sizeof type, WK_SEND, "token", count_release, NULL};
    return wk_host(&type, (void *)releases);
}

static inline wk_value local_token(gate *releases) {
    static const wk_host_type type = {sizeof type, 0, "local token", count_release, NULL};
    return wk_host(&type, (void *)releases);
}

static inline pthread_t start_thread(void *(*run)(void *data), void *data) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run, data), 0);
    return thread;
}

/* A thread gives a status as its result, because it cannot assert. */
static inline void *status_result(wk_status status) {
    return (void *)(intptr_t)status;
}

static inline wk_status join_thread(pthread_t thread) {
    void *result = NULL;
    assert_int_equal(pthread_join(thread, &result), 0);
    return (wk_status)(intptr_t)result;
}

/* A test whose state is a runtime with a jumping clock, entered on the test's thread. */
#define RUNTIME_TEST(test) cmocka_unit_test_setup_teardown(test, enter_runtime, leave_runtime)

static inline int enter_runtime(void **state) {
    checked_setup(state);
    wk_runtime *runtime;
    wk_runtime_config config = {.size = sizeof config, .clock = WK_CLOCK_JUMPING};
    assert_ok(wk_runtime_new(&config, &runtime));
    wk_handle_enter(wk_runtime_handle(runtime));
    *state = runtime;
    return 0;
}

static inline int leave_runtime(void **state) {
    wk_handle_leave(NULL);
    wk_runtime_free(*state);
    return checked_teardown(state);
}

#endif
