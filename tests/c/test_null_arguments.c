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

static void the_null_of_a_failed_spawn_can_be_passed_on(void **state) {
    probe bound = {.local = true};
    wk_join *join = (wk_join *)state;
    assert_status(wk_spawn(NULL, probe_future(&bound), &join), WK_E_NOT_SEND);
    assert_null(join);
    assert_invalid(wk_runtime_block_on(*state, wk_join_future(join), NULL));
    assert_invalid(wk_runtime_block_on(*state, wk_join_owned(join), NULL));
    wk_task *task = wk_task_retain(wk_join_task(join));
    wk_task_cancel(task);
    wk_task_abort(task);
    wk_task_run_now(task);
    assert_true(wk_task_is_done(task));
    assert_int_equal(wk_task_id(task), 0);
    assert_null(wk_task_name(task));
    assert_null(wk_task_site(task));
}

static void no_channel_or_lock_is_a_closed_and_empty_one(void **state) {
    (void)state;
    assert_null(wk_channel_retain(NULL));
    assert_null(wk_channel_retain_sender(NULL));
    assert_null(wk_channel_retain_receiver(NULL));
    wk_channel_release_receiver(NULL);
    wk_channel_close(NULL);
    assert_true(wk_channel_is_closed(NULL));
    assert_false(wk_channel_is_local(NULL));
    assert_int_equal(wk_channel_length(NULL) + wk_channel_capacity(NULL), 0);
    assert_int_equal(wk_channel_visit(NULL, NULL, NULL), 0);
    assert_int_equal(wk_channel_visit_objects(NULL, NULL, NULL), 0);
    assert_int_equal(wk_channel_reference_count(NULL), 0);
    wk_value value = wk_channel_to_value(NULL);
    assert_invalid(wk_error_status(&value));

    assert_null(wk_semaphore_retain(NULL));
    wk_semaphore_close(NULL);
    assert_true(wk_semaphore_is_closed(NULL));
    assert_int_equal(wk_semaphore_available(NULL), 0);
    assert_null(wk_mutex_retain(NULL));
    assert_false(wk_mutex_is_locked(NULL));
    assert_null(wk_notify_retain(NULL));
    wk_notify_one(NULL);
    wk_notify_all(NULL);
    assert_true(wk_oneshot_is_abandoned(NULL, (wk_waker){0}));

    assert_null(wk_broadcast_retain(NULL));
    assert_null(wk_watch_retain(NULL));
    wk_broadcast_close(NULL);
    wk_watch_close(NULL);
    assert_int_equal(wk_subscriber_missed(NULL), 0);
}

static void no_timer_set_or_pool_has_anything_to_do(void **state) {
    (void)state;
    wk_timer *timer = (wk_timer *)state;
    assert_invalid(wk_schedule_at(NULL, NULL, 0, &timer));
    assert_null(timer);
    wk_timer_reset(timer, 0);
    assert_true(wk_timer_deadline(timer) == WK_FOREVER);
    wk_interval_reset(NULL, 0);

    wk_join_set_cancel_all(NULL);
    wk_join_set_abort_all(NULL);
    wk_join_set_detach_all(NULL);
    assert_int_equal(wk_join_set_length(NULL), 0);
    assert_int_equal(wk_local_pool_threads(NULL), 0);
    assert_int_equal(wk_local_pool_load(NULL, 0), 0);

    assert_null(wk_bound_retain(NULL));
    assert_null(wk_bound_type(NULL));
    assert_null(wk_bound_local_set(NULL));
    assert_null(wk_bound_mutex(NULL));
    wk_value value = wk_bound_to_value(NULL);
    assert_invalid(wk_error_status(&value));
}

static void no_socket_gives_no_listener_and_no_stream(void **state) {
    wk_listener *listener = (wk_listener *)state;
    wk_stream *stream = (wk_stream *)state;
    assert_invalid(wk_socket_listen(NULL, 1, &listener));
    assert_invalid(wk_socket_connect(NULL, &(wk_address){0}, &stream));
    assert_null(listener);
    assert_null(stream);
    wk_io_clear(NULL, WK_READABLE);
    wk_io_forget(NULL, WK_READABLE);
    assert_true(wk_io_fd(NULL) == -1);
    assert_true(wk_process_id(NULL) == -1);
}

static void no_dump_takes_any_description(void **state) {
    (void)state;
    wk_description *out = wk_dump_describe(NULL, 1, WK_TASK_AS_FOUND);
    wk_future future = wk_fail(WK_E_IO);
    wk_describe_future(out, future);
    wk_describe_wait(out, "wait", "%d", 1);
    wk_describe_deadline(out, "sleep", 1);
    wk_describe_timer(out, "sleep", NULL);
    wk_describe_channel(out, "recv", NULL);
    wk_describe_label(out, WK_LABEL_SITE, "here");
    wk_describe_proxy(out);
    assert_false(wk_description_is_brief(out));
    wk_dump_set_thread(NULL, "main");
    assert_int_equal(wk_dump_running(NULL), 0);
    wk_value value;
    assert_invalid(wk_dump_text(NULL, &value));
    assert_invalid(wk_dump_tasks(NULL, &value));
    assert_false(wk_watchdog_is_held(NULL));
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
        RUNTIME_TEST(the_null_of_a_failed_spawn_can_be_passed_on),
        CHECKED_TEST(no_channel_or_lock_is_a_closed_and_empty_one),
        CHECKED_TEST(no_timer_set_or_pool_has_anything_to_do),
        CHECKED_TEST(no_socket_gives_no_listener_and_no_stream),
        CHECKED_TEST(no_dump_takes_any_description),
        RUNTIME_TEST(block_on_refuses_a_future_that_cannot_be_polled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
