#include "sync_support.h"

static void the_first_to_end_wins_and_the_losers_clean_up_first(void **state) {
    probe plain = {.held = true};
    probe careful = {.held = true, .cooperative = true, .cleanup_yields = 2};
    probe quick = {.yields = 1, .result = wk_integer(3)};
    wk_future futures[] = {probe_future(&plain), probe_future(&careful), probe_future(&quick)};
    size_t winner;
    wk_value value;
    assert_ok(wk_runtime_block_on(*state, wk_select(NULL, futures, 3, &winner), &value));
    assert_int_equal(winner, 2);
    assert_integer(value, 3);
    assert_int_equal(plain.drops, 1);
    assert_int_equal(careful.cancels, 1);
    assert_true(careful.ended);
    assert_null(futures[0].vtable);
}

static void a_failure_wins_like_a_result(void **state) {
    (void)state;
    wk_future futures[] = {wk_yield_now(), wk_fail(WK_E_PIPE), wk_ready(wk_nil())};
    size_t winner;
    assert_status(wk_block_on(wk_select_biased(futures, 3, &winner), NULL), WK_E_PIPE);
    assert_int_equal(winner, 1);
}

static void a_losing_receive_takes_no_value(void **state) {
    wk_channel *channel;
    assert_ok(wk_channel_new(2, 0, &channel));
    for (int count = 0; count < 2; count++) {
        assert_ok(wk_channel_try_send(channel, &(wk_value){0}));
    }
    wk_future futures[] = {wk_channel_recv(channel), wk_channel_recv(channel)};
    assert_ok(wk_runtime_block_on(*state, wk_select(NULL, futures, 2, NULL), NULL));
    assert_int_equal(wk_channel_length(channel), 1);
    wk_channel_release(channel);
}

/* A bit for each of 64 ties between two futures. */
static uint64_t winners_with(uint64_t seed) {
    wk_runtime *runtime;
    assert_ok(
        wk_runtime_new(&(wk_runtime_config){sizeof(wk_runtime_config), .seed = seed}, &runtime));
    uint64_t winners = 0;
    for (int round = 0; round < 64; round++) {
        wk_future futures[] = {wk_yield_now(), wk_yield_now()};
        size_t winner;
        assert_ok(wk_block_on(wk_select(wk_runtime_handle(runtime), futures, 2, &winner), NULL));
        winners = winners << 1 | winner;
    }
    wk_runtime_free(runtime);
    return winners;
}

static void ties_are_fair_and_repeat_with_the_seed(void **state) {
    (void)state;
    assert_int_equal(winners_with(1), winners_with(1));
    assert_int_not_equal(winners_with(1), winners_with(2));
    assert_in_range(__builtin_popcountll(winners_with(1)), 16, 48);
}

static void spend_the_budget(probe *self, wk_context *cx) {
    (void)self;
    cx->budget = 0;
}

static void a_child_that_spends_the_budget_does_not_starve_another(void **state) {
    wk_notify *notify;
    assert_ok(wk_notify_new(&notify));
    for (int round = 0; round < 16; round++) {
        probe greedy = {.yields = -1, .on_poll = spend_the_budget};
        wk_notify_one(notify);
        wk_future futures[] = {probe_future(&greedy), wk_notify_wait(notify)};
        assert_ok(wk_runtime_block_on(*state, wk_select(NULL, futures, 2, NULL), NULL));
        assert_in_range(greedy.polls, 0, 1);
    }
    wk_notify_release(notify);
}

static void a_cancel_reaches_every_child_and_leaves_no_winner(void **state) {
    (void)state;
    probe plain = {.held = true, .local = true};
    probe careful = {.held = true, .cooperative = true, .cleanup_yields = 1};
    wk_future futures[] = {probe_future(&plain), probe_future(&careful)};
    size_t winner;
    manual select;
    begin(&select, wk_select_biased(futures, 2, &winner));
    assert_false(wk_future_is_send(select.future));
    assert_true(wk_future_cancel(select.future));
    assert_int_equal(plain.drops, 1);
    assert_status(step(&select), WK_E_AGAIN);
    assert_status(step(&select), WK_E_CANCELLED);
    assert_int_equal(winner, WK_NO_WINNER);
}

static void a_select_that_cannot_be_made_drops_its_children(void **state) {
    (void)state;
    probe children[3] = {0};
    wk_future futures[] = {probe_future(&children[0]), {0}};
    assert_status(wk_block_on(wk_select_biased(futures, 0, NULL), NULL), WK_E_INVALID);
    assert_status(wk_block_on(wk_select_biased(futures, 2, NULL), NULL), WK_E_INVALID);
    futures[0] = probe_future(&children[1]);
    assert_status(wk_block_on(wk_select(NULL, futures, 1, NULL), NULL), WK_E_NO_RUNTIME);
    futures[0] = probe_future(&children[2]);
    fail_allocation_after(0);
    assert_status(wk_block_on(wk_select_biased(futures, 1, NULL), NULL), WK_E_NO_MEMORY);
    for (int index = 0; index < 3; index++) {
        assert_int_equal(children[index].drops, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(the_first_to_end_wins_and_the_losers_clean_up_first),
        CHECKED_TEST(a_failure_wins_like_a_result),
        RUNTIME_TEST(a_losing_receive_takes_no_value),
        CHECKED_TEST(ties_are_fair_and_repeat_with_the_seed),
        RUNTIME_TEST(a_child_that_spends_the_budget_does_not_starve_another),
        CHECKED_TEST(a_cancel_reaches_every_child_and_leaves_no_winner),
        CHECKED_TEST(a_select_that_cannot_be_made_drops_its_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
