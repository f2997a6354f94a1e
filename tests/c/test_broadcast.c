#include "sync_support.h"

static wk_subscriber *subscribe(wk_broadcast *broadcast) {
    wk_subscriber *subscriber;
    assert_ok(wk_broadcast_subscribe(broadcast, &subscriber));
    return subscriber;
}

static void announce(wk_broadcast *broadcast, int64_t number) {
    wk_value value = wk_integer(number);
    assert_ok(wk_broadcast_send(broadcast, &value));
}

static void expect_next(wk_subscriber *subscriber, int64_t number) {
    wk_value value;
    assert_ok(wk_subscriber_try_recv(subscriber, &value));
    assert_integer(value, number);
}

static void expect_failure(wk_subscriber *subscriber, wk_status status) {
    wk_value value;
    assert_status(wk_subscriber_try_recv(subscriber, &value), status);
}

static void each_subscriber_sees_what_was_sent_after_it_came(void **state) {
    (void)state;
    wk_broadcast *broadcast;
    assert_ok(wk_broadcast_new(3, &broadcast));
    wk_subscriber *early = subscribe(broadcast);
    announce(broadcast, 1);
    wk_subscriber *late = subscribe(broadcast);
    manual waiter;
    begin(&waiter, wk_subscriber_recv(late));
    announce(broadcast, 2);
    assert_int_equal(wakes_of(&waiter.waker), 1);
    discard(&waiter);
    wk_broadcast_release(broadcast);
    expect_next(early, 1);
    expect_next(early, 2);
    expect_next(late, 2);
    expect_failure(late, WK_E_CLOSED);
    wk_subscriber_free(early);
    wk_subscriber_free(late);
}

static void a_slow_subscriber_is_told_once_and_goes_on_from_the_oldest(void **state) {
    (void)state;
    wk_broadcast *broadcast;
    assert_ok(wk_broadcast_new(3, &broadcast));
    wk_subscriber *slow = subscribe(broadcast);
    for (int number = 0; number < 10; number++) {
        announce(broadcast, number);
    }
    expect_failure(slow, WK_E_LAGGED);
    assert_int_equal(wk_subscriber_missed(slow), 7);
    for (int number = 7; number < 10; number++) {
        expect_next(slow, number);
    }
    expect_failure(slow, WK_E_EMPTY);
    wk_subscriber_free(slow);
    wk_broadcast_release(broadcast);
}

static void a_receive_whose_value_was_taken_waits_for_the_next(void **state) {
    (void)state;
    wk_broadcast *broadcast;
    assert_ok(wk_broadcast_new(1, &broadcast));
    wk_subscriber *subscriber = subscribe(broadcast);
    manual waiter;
    begin(&waiter, wk_subscriber_recv(subscriber));
    announce(broadcast, 1);
    expect_next(subscriber, 1);
    wk_subscriber_free(subscriber);
    assert_status(step(&waiter), WK_E_AGAIN);
    announce(broadcast, 2);
    assert_int_equal(wakes_of(&waiter.waker), 2);
    assert_ok(step(&waiter));
    assert_integer(waiter.value, 2);
    wk_broadcast_release(broadcast);
}

static void what_cannot_be_shared_stays_with_its_sender(void **state) {
    (void)state;
    wk_broadcast *broadcast;
    assert_status(wk_broadcast_new(0, &broadcast), WK_E_INVALID);
    assert_status(wk_broadcast_new(SIZE_MAX, &broadcast), WK_E_LIMIT);
    assert_ok(wk_broadcast_new(1, &broadcast));
    gate releases = 0;
    wk_value values[] = {local_token(&releases), send_token(&releases), wk_integer(1)};
    assert_status(wk_broadcast_send(broadcast, &values[0]), WK_E_NOT_SEND);
    assert_status(wk_broadcast_send(broadcast, &values[1]), WK_E_UNSUPPORTED);
    wk_broadcast_close(broadcast);
    assert_status(wk_broadcast_send(broadcast, &values[2]), WK_E_CLOSED);
    assert_integer(values[2], 1);
    assert_int_equal(releases, 0);
    wk_broadcast_release(broadcast);
}

static void a_watch_gives_the_current_value_and_then_only_the_latest(void **state) {
    (void)state;
    wk_watch *watch;
    wk_subscriber *subscriber;
    wk_value value;
    manual waiter;
    assert_ok(wk_watch_new(wk_integer(0), &watch));
    assert_ok(wk_watch_subscribe(watch, &subscriber));
    expect_next(subscriber, 0);
    begin(&waiter, wk_subscriber_recv(subscriber));
    for (int number = 1; number <= 3; number++) {
        value = wk_integer(number);
        assert_ok(wk_watch_set(watch, &value));
    }
    wk_watch_close(watch);
    assert_ok(step(&waiter));
    assert_integer(waiter.value, 3);
    expect_failure(subscriber, WK_E_CLOSED);
    assert_ok(wk_watch_get(watch, &value));
    assert_integer(value, 3);
    wk_subscriber_free(subscriber);
    wk_watch_release(watch);
}

enum { LISTENERS = 3, MESSAGES = 5000 };

/* Each message is as many bytes as its number, and must follow from those seen and missed. */
static void *listen_to_the_end(void *subscriber) {
    uint64_t seen = 0;
    wk_status status;
    do {
        wk_value value;
        status = wk_block_on(wk_subscriber_recv(subscriber), &value);
        if (status == WK_OK &&
            value.as.string.length != seen++ + wk_subscriber_missed(subscriber)) {
            status = WK_E_INVALID;
        }
        wk_value_drop(&value);
    } while (status == WK_OK || status == WK_E_LAGGED);
    bool is_complete = seen + wk_subscriber_missed(subscriber) == MESSAGES;
    wk_subscriber_free(subscriber);
    return status_result(is_complete ? status : WK_E_INVALID);
}

static void threads_account_for_every_message(void **state) {
    (void)state;
    static const char filler[MESSAGES];
    wk_broadcast *broadcast;
    pthread_t threads[LISTENERS];
    assert_ok(wk_broadcast_new(8, &broadcast));
    for (int index = 0; index < LISTENERS; index++) {
        threads[index] = start_thread(listen_to_the_end, subscribe(broadcast));
    }
    for (size_t number = 0; number < MESSAGES; number++) {
        wk_value value;
        assert_ok(wk_bytes(filler, number, &value));
        assert_ok(wk_broadcast_send(broadcast, &value));
    }
    wk_broadcast_release(broadcast);
    for (int index = 0; index < LISTENERS; index++) {
        assert_status(join_thread(threads[index]), WK_E_CLOSED);
    }
}

static void watch_a_change(void *data) {
    (void)data;
    wk_value text;
    wk_watch *watch;
    wk_subscriber *subscriber;
    if (!had_memory(wk_text("first", 5, &text)) || !had_memory(wk_watch_new(text, &watch))) {
        return;
    }
    had_memory(wk_watch_set(watch, &(wk_value){0}));
    if (had_memory(wk_watch_subscribe(watch, &subscriber))) {
        had_memory(wk_block_on(wk_subscriber_recv(subscriber), NULL));
        wk_subscriber_free(subscriber);
    }
    wk_watch_release(watch);
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(watch_a_change, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(each_subscriber_sees_what_was_sent_after_it_came),
        CHECKED_TEST(a_slow_subscriber_is_told_once_and_goes_on_from_the_oldest),
        CHECKED_TEST(a_receive_whose_value_was_taken_waits_for_the_next),
        CHECKED_TEST(what_cannot_be_shared_stays_with_its_sender),
        CHECKED_TEST(a_watch_gives_the_current_value_and_then_only_the_latest),
        CHECKED_TEST(threads_account_for_every_message),
        CHECKED_TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
