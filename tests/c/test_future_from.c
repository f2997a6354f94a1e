/* A future made from a function. */
#include "sync_support.h"

typedef struct countdown {
    int left;
    gate *drops;
} countdown;

static wk_poll poll_countdown(void *state, wk_context *cx, wk_value *out) {
    countdown *self = state;
    if (self->left-- > 0) {
        return wk_yield(cx);
    }
    *out = wk_integer(7);
    return WK_READY;
}

static void drop_countdown(void *state) {
    gate_open(((countdown *)state)->drops);
}

static wk_future count_down(countdown *state, size_t size) {
    return wk_future_from("countdown", WK_SEND, poll_countdown, drop_countdown, state, size);
}

static void the_state_is_moved_if_it_has_a_size_and_else_borrowed(void **state) {
    (void)state;
    gate drops = 0;
    countdown own = {2, &drops};
    wk_value result;
    assert_ok(wk_block_on(count_down(&own, sizeof own), &result));
    assert_integer(result, 7);
    assert_int_equal(own.left, 2);
    assert_ok(wk_block_on(count_down(&own, 0), NULL));
    assert_true(own.left == -1);
    assert_int_equal(drops, 2);
}

static void it_is_dropped_once_before_or_after_a_poll_and_names_its_wait(void **state) {
    (void)state;
    gate drops = 0;
    countdown own = {2, &drops};
    wk_future future = count_down(&own, sizeof own);
    assert_false(wk_future_cancel(future));
    wk_future_drop(&future);
    assert_int_equal(drops, 1);

    future = count_down(&own, sizeof own);
    wk_context cx = wk_context_new((wk_waker){0});
    wk_value out;
    assert_int_equal(wk_future_poll(future, &cx, &out), WK_PENDING);
    assert_string_equal(cx.waiting_on, "countdown");
    wk_future_drop(&future);
    assert_int_equal(drops, 2);
}

static void it_is_send_only_if_it_says_so(void **state) {
    countdown own = {1};
    wk_future bound = wk_future_from(NULL, 0, poll_countdown, NULL, &own, sizeof own);
    assert_status(wk_spawn(NULL, bound, NULL), WK_E_NOT_SEND);
    wk_join *join;
    assert_ok(wk_spawn(NULL, wk_future_from(NULL, WK_SEND, poll_countdown, NULL, &own, 0), &join));
    assert_ok(wk_runtime_block_on(*state, wk_join_future(join), NULL));
}

static void bad_arguments_fail_it_and_drop_the_state(void **state) {
    (void)state;
    gate drops = 0;
    countdown own = {0, &drops};
    wk_future futures[] = {
        wk_future_from(NULL, 0, NULL, drop_countdown, &own, sizeof own),
        wk_future_from(NULL, 1U << 31, poll_countdown, drop_countdown, &own, sizeof own),
        count_down(&own, SIZE_MAX),
        count_down(NULL, sizeof own),
    };
    assert_int_equal(drops, 3);
    for (size_t index = 0; index < sizeof futures / sizeof *futures; index++) {
        assert_status(wk_block_on(futures[index], NULL), WK_E_INVALID);
    }
}

static void count_down_once(void *data) {
    (void)data;
    gate drops = 0;
    countdown own = {1, &drops};
    had_memory(wk_block_on(count_down(&own, sizeof own), NULL));
    assert_int_equal(drops, 1);
}

static void it_survives_each_failed_allocation(void **state) {
    (void)state;
    fail_each_allocation(count_down_once, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(the_state_is_moved_if_it_has_a_size_and_else_borrowed),
        CHECKED_TEST(it_is_dropped_once_before_or_after_a_poll_and_names_its_wait),
        RUNTIME_TEST(it_is_send_only_if_it_says_so),
        CHECKED_TEST(bad_arguments_fail_it_and_drop_the_state),
        CHECKED_TEST(it_survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
