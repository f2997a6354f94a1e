/* What only the build without threads does. */
#include "../sync_support.h"

#include <wakeful/steps.h>

typedef struct producer {
    wk_steps steps;
    wk_channel *channel;
    int number;
} producer;

static wk_poll poll_producer(void *state, wk_context *cx, wk_value *out) {
    producer *self = state;
    WK_STEPS_BEGIN(&self->steps, cx, out);
    for (self->number = 1; self->number <= 3; self->number++) {
        WK_AWAIT(wk_sleep(NULL, WK_SECOND));
        WK_AWAIT(wk_channel_send(self->channel, wk_integer(self->number)));
    }
    WK_STEPS_END();
}

static void drop_producer(void *state) {
    wk_steps_drop(&((producer *)state)->steps);
}

static void a_host_that_only_ticks_runs_a_set_with_timers_and_a_channel(void **state) {
    wk_local_set *set;
    producer own = {0};
    assert_ok(wk_clock_set_mode(NULL, WK_CLOCK_PAUSED));
    assert_ok(wk_channel_new(1, WK_CHANNEL_LOCAL, &own.channel));
    assert_ok(wk_local_set_new(NULL, &set));
    assert_ok(wk_local_set_attach(set, NULL));
    wk_future task = wk_future_from("producer", 0, poll_producer, drop_producer, &own, 0);
    assert_ok(wk_local_set_spawn(set, task, NULL, NULL));
    assert_ok(wk_runtime_tick(*state, WK_FOREVER, NULL));
    for (int number = 1; number <= 3; number++) {
        wk_value value;
        assert_status(wk_channel_try_recv(own.channel, &value), WK_E_EMPTY);
        assert_ok(wk_clock_advance(NULL, WK_SECOND + WK_MILLISECOND));
        assert_ok(wk_runtime_tick(*state, WK_FOREVER, NULL));
        assert_ok(wk_channel_try_recv(own.channel, &value));
        assert_integer(value, number);
    }
    wk_local_set_free(set);
    wk_channel_release(own.channel);
}

static void a_wait_that_nothing_can_end_is_a_deadlock(void **state) {
    wk_channel *channel;
    wk_value value;
    assert_ok(wk_channel_new(1, 0, &channel));
    assert_status(wk_block_on(wk_channel_recv(channel), NULL), WK_E_DEADLK);
    assert_status(wk_runtime_block_on(*state, wk_channel_recv(channel), NULL), WK_E_DEADLK);
    assert_status(wk_channel_recv_blocking(channel, &value, WK_FOREVER), WK_E_DEADLK);
    assert_status(wk_channel_recv_blocking(channel, &value, WK_MILLISECOND), WK_E_TIMEOUT);
    wk_channel_release(channel);
}

static wk_poll stay_pending(void *state, wk_context *cx, wk_value *out) {
    (void)state, (void)cx, (void)out;
    return WK_PENDING;
}

static void ignore_cancel(void *state) {
    (void)state;
}

static void an_endless_grace_ends_when_no_task_can_go_on(void **state) {
    static const wk_future_vtable stubborn = {
        .size = sizeof stubborn, .flags = WK_SEND, .poll = stay_pending, .cancel = ignore_cancel};
    assert_ok(wk_spawn(NULL, (wk_future){NULL, &stubborn}, NULL));
    assert_status(wk_runtime_shutdown(*state, WK_FOREVER, WK_FOREVER), WK_E_TIMEOUT);
}

static void a_sleep_in_real_time_does_not_end_early(void **state) {
    assert_ok(wk_clock_set_mode(NULL, WK_CLOCK_REAL));
    uint64_t deadline = wk_deadline(NULL, 5 * WK_MILLISECOND);
    assert_ok(wk_runtime_block_on(*state, wk_sleep_until(NULL, deadline), NULL));
    assert_true(wk_now(NULL) >= deadline);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_host_that_only_ticks_runs_a_set_with_timers_and_a_channel),
        RUNTIME_TEST(a_wait_that_nothing_can_end_is_a_deadlock),
        RUNTIME_TEST(an_endless_grace_ends_when_no_task_can_go_on),
        RUNTIME_TEST(a_sleep_in_real_time_does_not_end_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
