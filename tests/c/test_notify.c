#include "sync_support.h"

static wk_notify *new_notify(void) {
    wk_notify *notify;
    assert_ok(wk_notify_new(&notify));
    return notify;
}

static void notifications_with_no_waiter_leave_one_permit(void **state) {
    (void)state;
    wk_notify *notify = new_notify();
    manual second;
    wk_notify_one(notify);
    wk_notify_one(notify);
    assert_ok(wk_block_on(wk_notify_wait(notify), NULL));
    begin(&second, wk_notify_wait(notify));
    discard(&second);
    wk_notify_release(notify);
}

static void a_notification_goes_to_the_oldest_waiter_that_stays(void **state) {
    (void)state;
    wk_notify *notify = new_notify();
    manual waiters[3];
    for (int index = 0; index < 3; index++) {
        begin(&waiters[index], wk_notify_wait(notify));
    }
    wk_notify_one(notify);
    assert_int_equal(wakes_of(&waiters[0].waker), 1);
    assert_status(step(&waiters[1]), WK_E_AGAIN);
    discard(&waiters[0]);
    assert_int_equal(wakes_of(&waiters[1].waker), 1);
    assert_status(step(&waiters[2]), WK_E_AGAIN);
    discard(&waiters[2]);
    discard(&waiters[1]);
    assert_ok(wk_block_on(wk_notify_wait(notify), NULL));
    wk_notify_release(notify);
}

static void notifying_all_ends_the_waits_that_have_begun_and_leaves_no_permit(void **state) {
    (void)state;
    wk_notify *notify = new_notify();
    manual polled;
    manual cancelled;
    manual later;
    manual unpolled = {.future = wk_notify_wait(notify)};
    begin(&polled, wk_notify_wait(notify));
    begin(&cancelled, wk_notify_wait(notify));
    wk_notify_all(notify);
    discard(&cancelled);
    assert_int_equal(wakes_of(&polled.waker), 1);
    assert_ok(step(&polled));
    assert_ok(step(&unpolled));
    begin(&later, wk_notify_wait(notify));
    discard(&later);
    wk_notify_release(notify);
}

static void a_waiter_of_your_own_can_be_used_again_and_allocates_nothing(void **state) {
    (void)state;
    wk_notify *notify = new_notify();
    counting_waker counter = {0};
    wk_context cx = wk_context_new(counting_waker_borrow(&counter));
    wk_waiter waiter = {0};
    long allocations = total_allocations();
    for (int round = 0; round < 3; round++) {
        assert_status(wk_notify_poll(notify, &waiter, &cx), WK_E_AGAIN);
        wk_notify_one(notify);
        assert_ok(wk_notify_poll(notify, &waiter, &cx));
        wk_notify_leave(notify, &waiter);
    }
    assert_string_equal(cx.waiting_on, "notify");
    assert_int_equal(total_allocations(), allocations);
    wk_notify_release(notify);
}

enum { ROUNDS = 2000 };

static void *answer(void *data) {
    wk_notify **pair = data;
    wk_status status = WK_OK;
    for (int round = 0; round < ROUNDS && status == WK_OK; round++) {
        status = wk_block_on(wk_notify_wait(pair[0]), NULL);
        wk_notify_one(pair[1]);
    }
    return status_result(status);
}

static void no_notification_is_lost_between_threads(void **state) {
    (void)state;
    wk_notify *pair[] = {new_notify(), new_notify()};
    pthread_t thread = start_thread(answer, pair);
    for (int round = 0; round < ROUNDS; round++) {
        wk_notify_one(pair[0]);
        assert_ok(wk_block_on(wk_notify_wait(pair[1]), NULL));
    }
    assert_ok(join_thread(thread));
    wk_notify_release(pair[0]);
    wk_notify_release(pair[1]);
}

static void notify_once(void *data) {
    (void)data;
    wk_notify *notify;
    if (had_memory(wk_notify_new(&notify))) {
        wk_notify_one(notify);
        had_memory(wk_block_on(wk_notify_wait(notify), NULL));
        wk_notify_release(notify);
    }
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(notify_once, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(notifications_with_no_waiter_leave_one_permit),
        CHECKED_TEST(a_notification_goes_to_the_oldest_waiter_that_stays),
        CHECKED_TEST(notifying_all_ends_the_waits_that_have_begun_and_leaves_no_permit),
        CHECKED_TEST(a_waiter_of_your_own_can_be_used_again_and_allocates_nothing),
        CHECKED_TEST(no_notification_is_lost_between_threads),
        CHECKED_TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
