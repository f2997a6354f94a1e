#include "sync_support.h"

#define PERIOD (100 * WK_MILLISECOND)

/* How many milliseconds after `start` the next tick was due. */
static uint64_t next_tick(void **state, wk_interval *interval, uint64_t start) {
    wk_value due;
    assert_ok(wk_runtime_block_on(*state, wk_interval_tick(interval), &due));
    assert_true(wk_now(NULL) >= (uint64_t)due.as.integer);
    return ((uint64_t)due.as.integer - start) / WK_MILLISECOND;
}

/* Takes the first tick, stalls for `stall` milliseconds, and checks the three ticks after that. */
static void check_ticks(void **state, uint32_t missed, uint64_t stall, const uint64_t expected[3]) {
    uint64_t start = wk_now(NULL);
    wk_interval *interval;
    assert_ok(wk_interval_new(NULL, start, PERIOD, missed, &interval));
    assert_int_equal(next_tick(state, interval, start), 0);
    assert_ok(wk_clock_advance(NULL, start + stall * WK_MILLISECOND - wk_now(NULL)));
    for (int index = 0; index < 3; index++) {
        assert_int_equal(next_tick(state, interval, start), expected[index]);
    }
    wk_interval_free(interval);
}

static void a_tick_that_is_only_a_little_late_causes_no_drift(void **state) {
    for (uint32_t missed = WK_MISSED_BURST; missed <= WK_MISSED_SKIP; missed++) {
        check_ticks(state, missed, 150, (uint64_t[]){100, 200, 300});
    }
}

static void burst_gives_every_missed_tick(void **state) {
    check_ticks(state, WK_MISSED_BURST, 350, (uint64_t[]){100, 200, 300});
}

static void delay_starts_the_schedule_anew(void **state) {
    check_ticks(state, WK_MISSED_DELAY, 350, (uint64_t[]){100, 450, 550});
}

static void skip_keeps_the_schedule(void **state) {
    check_ticks(state, WK_MISSED_SKIP, 350, (uint64_t[]){100, 400, 500});
}

static void a_cancelled_wait_loses_no_tick_and_a_reset_moves_it(void **state) {
    uint64_t start = wk_now(NULL);
    wk_interval *interval;
    assert_ok(wk_interval_new(NULL, start + PERIOD, PERIOD, WK_MISSED_BURST, &interval));
    wk_future impatient = wk_timeout(NULL, PERIOD / 2, wk_interval_tick(interval));
    assert_status(wk_runtime_block_on(*state, impatient, NULL), WK_E_TIMEOUT);
    assert_int_equal(next_tick(state, interval, start), 100);
    wk_interval_reset(interval, start + 730 * WK_MILLISECOND);
    assert_int_equal(next_tick(state, interval, start), 730);
    wk_future last = wk_interval_tick(interval);
    wk_interval_free(interval);
    assert_ok(wk_runtime_block_on(*state, last, NULL));
}

static void a_bad_period_or_policy_is_refused(void **state) {
    wk_handle *handle = wk_runtime_handle(*state);
    wk_interval *interval;
    assert_status(wk_interval_new(handle, 0, 0, WK_MISSED_SKIP, &interval), WK_E_INVALID);
    assert_status(wk_interval_new(handle, 0, PERIOD, 3, &interval), WK_E_INVALID);
}

static void make_and_free(void *handle) {
    wk_interval *interval;
    had_memory(wk_interval_new(handle, 0, PERIOD, WK_MISSED_SKIP, &interval));
    wk_interval_free(interval);
}

static void each_allocation_may_fail(void **state) {
    fail_each_allocation(make_and_free, wk_runtime_handle(*state));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_tick_that_is_only_a_little_late_causes_no_drift),
        RUNTIME_TEST(burst_gives_every_missed_tick),
        RUNTIME_TEST(delay_starts_the_schedule_anew),
        RUNTIME_TEST(skip_keeps_the_schedule),
        RUNTIME_TEST(a_cancelled_wait_loses_no_tick_and_a_reset_moves_it),
        RUNTIME_TEST(a_bad_period_or_policy_is_refused),
        RUNTIME_TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
