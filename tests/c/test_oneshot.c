#include "sync_support.h"

static wk_oneshot *open_and_wait(manual *receiver) {
    wk_oneshot *sender;
    wk_future future;
    assert_ok(wk_oneshot_new(&sender, &future));
    begin(receiver, future);
    return sender;
}

static void the_receiver_gets_the_first_value_that_may_be_sent(void **state) {
    (void)state;
    manual receiver;
    wk_oneshot *sender = open_and_wait(&receiver);
    gate releases = 0;
    wk_value values[] = {local_token(&releases), wk_integer(1), wk_integer(2)};
    assert_status(wk_oneshot_send(sender, &values[0]), WK_E_NOT_SEND);
    assert_ok(wk_oneshot_send(sender, &values[1]));
    assert_status(wk_oneshot_send(sender, &values[2]), WK_E_CLOSED);
    assert_int_equal(releases, 0);
    wk_oneshot_free(sender);
    assert_int_equal(wakes_of(&receiver.waker), 1);
    assert_ok(step(&receiver));
    assert_integer(receiver.value, 1);
}

static void a_failure_crosses_as_a_failure(void **state) {
    (void)state;
    manual receiver;
    wk_oneshot *sender = open_and_wait(&receiver);
    wk_value error = wk_error(WK_E_PIPE);
    assert_ok(wk_oneshot_fail(sender, &error));
    assert_status(step(&receiver), WK_E_PIPE);
    wk_oneshot_free(sender);
}

static void a_sender_that_is_freed_unused_closes_the_receiver(void **state) {
    (void)state;
    manual receiver;
    wk_oneshot_free(open_and_wait(&receiver));
    assert_int_equal(wakes_of(&receiver.waker), 1);
    assert_status(step(&receiver), WK_E_CLOSED);
}

static void the_sender_hears_when_the_receiver_goes(void **state) {
    (void)state;
    manual receiver;
    wk_oneshot *sender = open_and_wait(&receiver);
    counting_waker counter = {0};
    assert_false(wk_oneshot_is_abandoned(sender, counting_waker_borrow(&counter)));
    discard(&receiver);
    assert_int_equal(wakes_of(&counter), 1);
    assert_true(wk_oneshot_is_abandoned(sender, (wk_waker){0}));
    wk_value value = wk_integer(1);
    assert_status(wk_oneshot_send(sender, &value), WK_E_CLOSED);
    assert_integer(value, 1);
    wk_oneshot_free(sender);
}

enum { RACES = 2000 };

static gate raced_releases;

static void *send_to_each(void *data) {
    wk_oneshot **senders = data;
    for (int index = 0; index < RACES; index++) {
        wk_value token = send_token(&raced_releases);
        wk_oneshot_send(senders[index], &token);
        wk_value_drop(&token);
        wk_oneshot_free(senders[index]);
    }
    return NULL;
}

static void a_value_that_races_the_receivers_end_is_released_once(void **state) {
    (void)state;
    static wk_oneshot *senders[RACES];
    static wk_future receivers[RACES];
    for (int index = 0; index < RACES; index++) {
        assert_ok(wk_oneshot_new(&senders[index], &receivers[index]));
    }
    pthread_t thread = start_thread(send_to_each, senders);
    for (int index = 0; index < RACES; index += 2) {
        assert_ok(wk_block_on(receivers[index], NULL));
        wk_future_drop(&receivers[index + 1]);
    }
    assert_ok(join_thread(thread));
    assert_int_equal(raced_releases, RACES);
}

static void short_of_memory_the_receiver_fails(void **state) {
    (void)state;
    wk_oneshot *sender;
    wk_future receiver;
    fail_allocation_after(0);
    assert_status(wk_oneshot_new(&sender, &receiver), WK_E_NO_MEMORY);
    assert_status(wk_block_on(receiver, NULL), WK_E_NO_MEMORY);
    wk_oneshot_free(sender);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(the_receiver_gets_the_first_value_that_may_be_sent),
        CHECKED_TEST(a_failure_crosses_as_a_failure),
        CHECKED_TEST(a_sender_that_is_freed_unused_closes_the_receiver),
        CHECKED_TEST(the_sender_hears_when_the_receiver_goes),
        CHECKED_TEST(a_value_that_races_the_receivers_end_is_released_once),
        CHECKED_TEST(short_of_memory_the_receiver_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
