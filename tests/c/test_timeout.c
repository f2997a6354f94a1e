#include "sync_support.h"

static wk_status run_for_a_second(void **state, probe *child, wk_value *out) {
    return wk_runtime_block_on(*state, wk_timeout(NULL, WK_SECOND, probe_future(child)), out);
}

static void a_future_that_is_ready_beats_a_deadline_that_has_passed(void **state) {
    wk_value value;
    assert_ok(wk_runtime_block_on(*state, wk_timeout_at(NULL, 0, wk_ready(wk_integer(4))), &value));
    assert_integer(value, 4);
}

static void a_failure_in_time_passes_through(void **state) {
    probe child = {.yields = 2, .result = wk_error(WK_E_PIPE)};
    assert_status(run_for_a_second(state, &child, NULL), WK_E_PIPE);
}

static void a_late_future_is_dropped_at_the_deadline(void **state) {
    probe child = {.held = true};
    uint64_t start = wk_now(NULL);
    assert_status(run_for_a_second(state, &child, NULL), WK_E_TIMEOUT);
    assert_in_range(wk_now(NULL) - start, WK_SECOND, WK_SECOND + 2 * WK_MILLISECOND);
    assert_int_equal(child.drops, 1);
}

static void a_cooperative_future_is_cancelled_once_and_gets_to_clean_up(void **state) {
    probe child = {.held = true, .cooperative = true, .cleanup_yields = 3};
    assert_status(run_for_a_second(state, &child, NULL), WK_E_TIMEOUT);
    assert_int_equal(child.cancels, 1);
    assert_true(child.ended);
}

static wk_poll poll_stubborn(void *is_cancelled, wk_context *cx, wk_value *out) {
    (void)cx;
    if (!*(bool *)is_cancelled) {
        return WK_PENDING;
    }
    *out = wk_integer(9);
    return WK_READY;
}

static void cancel_stubborn(void *is_cancelled) {
    *(bool *)is_cancelled = true;
}

static void a_result_that_comes_during_cleanup_is_not_lost(void **state) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .poll = poll_stubborn, .cancel = cancel_stubborn};
    bool is_cancelled = false;
    wk_value value;
    wk_future future = wk_timeout(NULL, WK_SECOND, (wk_future){&is_cancelled, &vtable});
    assert_ok(wk_runtime_block_on(*state, future, &value));
    assert_integer(value, 9);
}

static void spend_the_budget_and_some_time(probe *self, wk_context *cx) {
    (void)self;
    cx->budget = 0;
    assert_ok(wk_clock_advance(NULL, 100 * WK_MILLISECOND));
}

static void it_fires_although_the_future_always_spends_the_budget(void **state) {
    probe child = {.yields = -1, .on_poll = spend_the_budget_and_some_time};
    assert_status(run_for_a_second(state, &child, NULL), WK_E_TIMEOUT);
    assert_in_range(child.polls, 10, 13);
}

static void a_cancel_from_outside_is_not_reported_as_a_timeout(void **state) {
    probe child = {.held = true, .cooperative = true, .cleanup_yields = 2};
    wk_future future = wk_timeout_at(NULL, 0, probe_future(&child));
    assert_true(wk_future_cancel(future));
    assert_status(wk_runtime_block_on(*state, future, NULL), WK_E_CANCELLED);
}

static void an_outer_timeout_stops_an_inner_one(void **state) {
    probe child = {.held = true, .cooperative = true, .cleanup_yields = 1};
    wk_future inner = wk_timeout(NULL, 60 * WK_SECOND, probe_future(&child));
    uint64_t start = wk_now(NULL);
    assert_status(wk_runtime_block_on(*state, wk_timeout(NULL, WK_SECOND, inner), NULL),
                  WK_E_TIMEOUT);
    assert_true(wk_now(NULL) - start < 2 * WK_SECOND);
    assert_true(child.ended);
}

static void it_is_send_only_if_its_future_is(void **state) {
    wk_handle *handle = wk_runtime_handle(*state);
    probe child = {.local = true};
    wk_future future = wk_timeout(handle, WK_SECOND, probe_future(&child));
    assert_false(wk_future_cancel(future));
    assert_status(wk_spawn(handle, future, NULL), WK_E_NOT_SEND);
    assert_int_equal(child.drops, 1);
    assert_ok(wk_spawn(handle, wk_timeout(handle, WK_SECOND, wk_yield_now()), NULL));
}

static void with_no_runtime_it_fails_and_drops_its_future(void **state) {
    (void)state;
    probe child = {0};
    assert_status(wk_block_on(wk_timeout(NULL, 1, probe_future(&child)), NULL), WK_E_NO_RUNTIME);
    assert_int_equal(child.drops, 1);
}

static void time_a_future(void *runtime) {
    had_memory(wk_runtime_block_on(runtime, wk_timeout(NULL, WK_SECOND, wk_ready(wk_nil())), NULL));
}

static void each_allocation_may_fail(void **state) {
    time_a_future(*state);
    fail_each_allocation(time_a_future, *state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_future_that_is_ready_beats_a_deadline_that_has_passed),
        RUNTIME_TEST(a_failure_in_time_passes_through),
        RUNTIME_TEST(a_late_future_is_dropped_at_the_deadline),
        RUNTIME_TEST(a_cooperative_future_is_cancelled_once_and_gets_to_clean_up),
        RUNTIME_TEST(a_result_that_comes_during_cleanup_is_not_lost),
        RUNTIME_TEST(it_fires_although_the_future_always_spends_the_budget),
        RUNTIME_TEST(a_cancel_from_outside_is_not_reported_as_a_timeout),
        RUNTIME_TEST(an_outer_timeout_stops_an_inner_one),
        RUNTIME_TEST(it_is_send_only_if_its_future_is),
        CHECKED_TEST(with_no_runtime_it_fails_and_drops_its_future),
        RUNTIME_TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
