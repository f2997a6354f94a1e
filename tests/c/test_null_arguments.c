/* A function that can fail gives WK_E_INVALID for a missing object or place for its result. */
#include "sync_support.h"

#define assert_invalid(call) assert_status(call, WK_E_INVALID)

static void a_constructor_with_nowhere_to_put_its_object_drops_what_it_takes(void **state) {
    (void)state;
    static const wk_host_type type = {sizeof type, 0, "token", count_release, NULL};
    gate releases = 0;
    wk_oneshot *sender;
    wk_future receiver;
    assert_invalid(wk_channel_new(1, 0, NULL));
    assert_invalid(wk_notify_new(NULL));
    assert_invalid(wk_oneshot_new(NULL, &receiver));
    assert_invalid(wk_oneshot_new(&sender, NULL));
    assert_invalid(wk_semaphore_new(1, NULL));
    assert_invalid(wk_mutex_new(NULL));
    assert_invalid(wk_broadcast_new(1, NULL));
    assert_invalid(wk_interval_new(NULL, 0, 1, WK_MISSED_BURST, NULL));
    assert_invalid(wk_join_set_new(NULL));
    assert_invalid(wk_local_pool_new(NULL, NULL));
    assert_invalid(wk_watch_new(send_token(&releases), NULL));
    assert_invalid(wk_bound_new(NULL, &type, (void *)&releases, NULL));
    assert_int_equal(releases, 2);

    wk_broadcast *broadcast;
    assert_ok(wk_broadcast_new(1, &broadcast));
    assert_invalid(wk_broadcast_subscribe(broadcast, NULL));
    wk_broadcast_release(broadcast);
}

static void a_wait_on_no_object_fails(void **state) {
    (void)state;
    wk_context cx = wk_context_new((wk_waker){0});
    wk_waiter waiter = {0};
    wk_value out = wk_nil();
    assert_invalid(wk_notify_poll(NULL, &waiter, &cx));
    assert_invalid(wk_interval_poll(NULL, &cx, NULL));
    assert_invalid(wk_timer_poll(NULL, cx.waker));
    assert_invalid(wk_io_poll(NULL, WK_READABLE, cx.waker));
    assert_int_equal(wk_join_set_poll(NULL, &cx, NULL, &out), WK_FAILED);
    assert_invalid(wk_error_status(&out));
}

static void block_on_refuses_a_future_that_cannot_be_polled(void **state) {
    static const wk_future_vtable no_poll = {.size = sizeof no_poll};
    assert_invalid(wk_block_on((wk_future){NULL, &no_poll}, NULL));
    assert_invalid(wk_runtime_block_on(*state, (wk_future){NULL, &no_poll}, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_constructor_with_nowhere_to_put_its_object_drops_what_it_takes),
        CHECKED_TEST(a_wait_on_no_object_fails),
        RUNTIME_TEST(block_on_refuses_a_future_that_cannot_be_polled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
