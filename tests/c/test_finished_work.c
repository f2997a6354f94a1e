/* Work that has finished is never reported as cancelled, and no error vanishes. */
#include "sync_support.h"

#include <wakeful/steps.h>

/* The future of a task that has ended with `outcome`, which nobody has polled. */
static wk_future finished_task(wk_runtime *runtime, wk_value outcome) {
    wk_join *join;
    assert_ok(
        wk_spawn(NULL, outcome.kind == WK_ERROR ? wk_failed(outcome) : wk_ready(outcome), &join));
    while (!wk_task_is_done(wk_join_task(join))) {
        assert_ok(wk_runtime_block_on(runtime, wk_yield_now(), NULL));
    }
    return wk_join_future(join);
}

static wk_status cancel_and_finish(wk_runtime *runtime, wk_future future, wk_value *out) {
    assert_true(wk_future_cancel(future));
    return wk_runtime_block_on(runtime, future, out);
}

static void a_cancelled_join_gives_the_result_that_is_there(void **state) {
    wk_value value;
    assert_ok(cancel_and_finish(*state, finished_task(*state, wk_integer(7)), &value));
    assert_integer(value, 7);
}

static void a_cancelled_join_leaves_a_running_task_alone(void **state) {
    probe running = {.held = true, .cooperative = true};
    wk_join *join;
    assert_ok(wk_spawn(NULL, probe_future(&running), &join));
    wk_future limited = wk_timeout(NULL, WK_SECOND, wk_join_future(join));
    assert_status(wk_runtime_block_on(*state, limited, NULL), WK_E_TIMEOUT);
    assert_int_equal(running.cancels + running.drops, 0);
    assert_ok(wk_runtime_shutdown(*state, WK_SECOND, WK_SECOND));
}

static void a_cancelled_oneshot_gives_what_was_sent_and_refuses_the_rest(void **state) {
    for (int is_sent_first = 0; is_sent_first < 2; is_sent_first++) {
        gate releases = 0;
        wk_oneshot *sender;
        wk_future receiver;
        wk_value value = send_token(&releases);
        assert_ok(wk_oneshot_new(&sender, &receiver));
        if (is_sent_first) {
            assert_ok(wk_oneshot_send(sender, &value));
        }
        assert_true(wk_future_cancel(receiver));
        assert_status(wk_oneshot_send(sender, &value), WK_E_CLOSED);
        assert_status(cancel_and_finish(*state, receiver, NULL),
                      is_sent_first ? WK_OK : WK_E_CANCELLED);
        assert_int_equal(releases, is_sent_first);
        wk_value_drop(&value);
        wk_oneshot_free(sender);
    }
}

static wk_status give_seven(void *data, wk_value *out) {
    (void)data;
    *out = wk_integer(7);
    return WK_OK;
}

static void cancelled_blocking_work_gives_the_result_that_is_there(void **state) {
    wk_future work = wk_spawn_blocking(NULL, give_seven, NULL, NULL);
    /* The clock jumps only once no blocking job is left. */
    assert_ok(wk_runtime_block_on(*state, wk_sleep(NULL, WK_SECOND), NULL));
    wk_value value;
    assert_ok(cancel_and_finish(*state, work, &value));
    assert_integer(value, 7);
    assert_ok(wk_runtime_shutdown(*state, 0, WK_FOREVER));
}

static void a_cancelled_join_all_gives_its_list_if_all_have_finished(void **state) {
    wk_future futures[] = {finished_task(*state, wk_integer(1)),
                           finished_task(*state, wk_integer(2))};
    wk_value list;
    assert_ok(cancel_and_finish(*state, wk_join_all(futures, 2), &list));
    assert_integer(list.as.list.items[0], 1);
    assert_integer(list.as.list.items[1], 2);
    wk_value_drop(&list);

    futures[0] = finished_task(*state, wk_integer(1));
    futures[1] = wk_sleep(NULL, WK_SECOND);
    assert_status(cancel_and_finish(*state, wk_join_all(futures, 2), NULL), WK_E_CANCELLED);
}

static void finished_work_wins_a_select_over_a_sleep(void **state) {
    wk_future futures[] = {wk_sleep(NULL, 0), finished_task(*state, wk_nil())};
    size_t winner;
    assert_ok(wk_runtime_block_on(*state, wk_sleep(NULL, WK_SECOND), NULL));
    assert_ok(wk_runtime_block_on(*state, wk_select_biased(futures, 2, &winner), NULL));
    assert_int_equal(winner, 1);
}

static void a_value_wins_a_select_over_nil_but_not_over_a_value(void **state) {
    for (size_t expected = 0; expected < 2; expected++) {
        wk_future futures[] = {wk_ready(expected ? wk_nil() : wk_integer(0)),
                               finished_task(*state, wk_integer(1))};
        size_t winner;
        wk_value value;
        assert_ok(wk_runtime_block_on(*state, wk_select_biased(futures, 2, &winner), &value));
        assert_int_equal(winner, expected);
        assert_integer(value, expected);
    }
}

static void note_failure(void *data, wk_task *task, const wk_value *error) {
    assert_non_null(wk_task_name(task));
    assert_status(wk_error_status(error), WK_E_PIPE);
    ++*(int *)data;
}

static void a_failure_that_is_not_given_is_reported(void **state) {
    (void)state;
    int reports = 0;
    wk_task_hooks hooks = {.size = sizeof hooks, .data = &reports, .on_failure = note_failure};
    wk_runtime *runtime;
    assert_ok(wk_runtime_new(&(wk_runtime_config){sizeof(wk_runtime_config), .task_hooks = &hooks},
                             &runtime));
    wk_handle *previous = wk_handle_enter(wk_runtime_handle(runtime));

    wk_future futures[] = {wk_ready(wk_integer(1)), finished_task(runtime, wk_error(WK_E_PIPE))};
    assert_ok(wk_runtime_block_on(runtime, wk_select_biased(futures, 2, NULL), NULL));
    assert_int_equal(reports, 1);

    futures[0] = wk_fail(WK_E_PIPE);
    futures[1] = finished_task(runtime, wk_integer(1));
    assert_ok(wk_runtime_block_on(runtime, wk_select_biased(futures, 2, NULL), NULL));
    assert_int_equal(reports, 2);

    futures[0] = wk_fail(WK_E_FAILED);
    futures[1] = finished_task(runtime, wk_error(WK_E_PIPE));
    assert_status(wk_runtime_block_on(runtime, wk_join_all(futures, 2), NULL), WK_E_FAILED);
    assert_int_equal(reports, 3);

    wk_handle_leave(previous);
    wk_runtime_free(runtime);
}

typedef struct three_waits {
    wk_steps steps;
    wk_future futures[3];
    wk_status statuses[3];
} three_waits;

static wk_poll poll_three_waits(void *state, wk_context *cx, wk_value *out) {
    three_waits *self = state;
    WK_STEPS_BEGIN(&self->steps, cx, out);
    WK_TRY(self->futures[0]);
    self->statuses[0] = self->steps.status;
    WK_SHIELD(self->futures[1]);
    self->statuses[1] = self->steps.status;
    WK_TRY(self->futures[2]);
    self->statuses[2] = self->steps.status;
    WK_STEPS_END();
}

static void cancel_three_waits(void *state) {
    wk_steps_cancel(&((three_waits *)state)->steps);
}

static void steps_pass_a_late_cancel_to_the_next_wait_without_a_shield(void **state) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .poll = poll_three_waits, .cancel = cancel_three_waits};
    three_waits self = {.futures = {finished_task(*state, wk_nil()), wk_sleep(NULL, WK_SECOND),
                                    wk_sleep(NULL, WK_SECOND)}};
    assert_ok(cancel_and_finish(*state, (wk_future){&self, &vtable}, NULL));
    assert_ok(self.statuses[0]);
    assert_ok(self.statuses[1]);
    assert_status(self.statuses[2], WK_E_CANCELLED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_cancelled_join_gives_the_result_that_is_there),
        RUNTIME_TEST(a_cancelled_join_leaves_a_running_task_alone),
        RUNTIME_TEST(a_cancelled_oneshot_gives_what_was_sent_and_refuses_the_rest),
        RUNTIME_TEST(cancelled_blocking_work_gives_the_result_that_is_there),
        RUNTIME_TEST(a_cancelled_join_all_gives_its_list_if_all_have_finished),
        RUNTIME_TEST(finished_work_wins_a_select_over_a_sleep),
        RUNTIME_TEST(a_value_wins_a_select_over_nil_but_not_over_a_value),
        CHECKED_TEST(a_failure_that_is_not_given_is_reported),
        RUNTIME_TEST(steps_pass_a_late_cancel_to_the_next_wait_without_a_shield),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
