/* Wakers, contexts and the block_on that needs no runtime. */
#include "support/runtime.h"

static void an_atomic_waker_wakes_its_latest_waker_once(void **state) {
    (void)state;
    counting_waker first = {0};
    counting_waker second = {0};
    wk_atomic_waker slot = {0};
    wk_atomic_waker_register(&slot, counting_waker_borrow(&first));
    wk_atomic_waker_register(&slot, counting_waker_borrow(&second));
    wk_atomic_waker_register(&slot, counting_waker_borrow(&second));
    assert_int_equal(clones_of(&first), 0);
    assert_int_equal(clones_of(&second), 1);
    wk_atomic_waker_wake(&slot);
    wk_atomic_waker_wake(&slot);
    assert_int_equal(wakes_of(&first), 0);
    assert_int_equal(wakes_of(&second), 1);
    assert_int_equal(clones_of(&second), 0);
}

static void clearing_an_atomic_waker_does_not_wake(void **state) {
    (void)state;
    counting_waker counter = {0};
    wk_atomic_waker slot = {0};
    wk_atomic_waker_register(&slot, counting_waker_borrow(&counter));
    wk_atomic_waker_clear(&slot);
    assert_int_equal(wakes_of(&counter), 0);
    assert_int_equal(clones_of(&counter), 0);
}

static void a_yield_under_a_foreign_executor_wakes_at_once(void **state) {
    (void)state;
    counting_waker counter = {0};
    wk_value out;
    wk_future future = wk_yield_now();
    assert_int_equal(poll_once(future, &counter, &out), WK_PENDING);
    assert_int_equal(wakes_of(&counter), 1);
    assert_int_equal(poll_once(future, &counter, &out), WK_READY);
    wk_future_drop(&future);
}

static void *release_once_polled(void *script) {
    gate_wait(&((probe *)script)->polls);
    probe_release(script);
    return NULL;
}

static void block_on_parks_until_another_thread_wakes_it(void **state) {
    (void)state;
    probe waiter = {.held = true, .result = wk_integer(7)};
    pthread_t thread = start_thread(release_once_polled, &waiter);
    wk_value out;
    assert_ok(wk_block_on(probe_future(&waiter), &out));
    join_thread(thread);
    assert_int_equal(out.as.integer, 7);
    assert_int_equal(waiter.polls, 2);
    assert_int_equal(waiter.drops, 1);
}

static void block_on_gives_a_failure_as_status_and_value(void **state) {
    (void)state;
    wk_value out;
    assert_status(wk_block_on(wk_failed(wk_error_new(WK_E_IO, "gone", wk_nil())), &out), WK_E_IO);
    assert_string_equal(wk_error_message(&out), "gone");
    wk_value_drop(&out);
    assert_status(wk_block_on((wk_future){0}, NULL), WK_E_INVALID);
}

static void block_on_in_every_way(probe *self, wk_context *cx) {
    (void)cx;
    probe inner[3] = {0};
    assert_true(wk_is_polling());
    assert_status(wk_block_on(probe_future(&inner[0]), NULL), WK_E_NESTED);
    assert_status(wk_runtime_block_on(self->data, probe_future(&inner[1]), NULL), WK_E_NESTED);
    assert_status(wk_handle_block_on(wk_runtime_handle(self->data), probe_future(&inner[2]), NULL),
                  WK_E_NESTED);
    assert_status(wk_runtime_shutdown(self->data, 0, 0), WK_E_NESTED);
    for (int index = 0; index < 3; index++) {
        assert_int_equal(inner[index].polls, 0);
        assert_int_equal(inner[index].drops, 1);
    }
}

static void a_nested_block_on_is_refused(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe root = {.on_poll = block_on_in_every_way, .data = runtime};
    probe task = root;
    assert_ok(wk_block_on(probe_future(&root), NULL));
    assert_ok(run_to_end(runtime, spawn_probe(runtime, &task)));
    assert_false(wk_is_polling());
    wk_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(an_atomic_waker_wakes_its_latest_waker_once),
        CHECKED_TEST(clearing_an_atomic_waker_does_not_wake),
        CHECKED_TEST(a_yield_under_a_foreign_executor_wakes_at_once),
        CHECKED_TEST(block_on_parks_until_another_thread_wakes_it),
        CHECKED_TEST(block_on_gives_a_failure_as_status_and_value),
        CHECKED_TEST(a_nested_block_on_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
