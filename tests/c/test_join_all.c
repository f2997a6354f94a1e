#include "sync_support.h"

static void results_come_in_the_order_of_the_futures(void **state) {
    probe children[] = {{.yields = 3, .result = wk_integer(0)},
                        {.yields = 0, .result = wk_integer(1)},
                        {.yields = 1, .result = wk_integer(2)}};
    wk_future futures[3];
    for (int index = 0; index < 3; index++) {
        futures[index] = probe_future(&children[index]);
    }
    wk_value list;
    assert_ok(wk_runtime_block_on(*state, wk_join_all(futures, 3), &list));
    assert_int_equal(list.as.list.count, 3);
    for (int index = 0; index < 3; index++) {
        assert_integer(list.as.list.items[index], index);
    }
    wk_value_drop(&list);
}

static void no_futures_give_an_empty_list(void **state) {
    (void)state;
    wk_value list;
    assert_ok(wk_block_on(wk_join_all(NULL, 0), &list));
    assert_int_equal(list.kind, WK_LIST);
    assert_int_equal(list.as.list.count, 0);
    wk_value_drop(&list);
}

enum { CROWD = 500 };

static wk_future join_a_crowd(probe *children) {
    wk_future futures[CROWD];
    for (int index = 0; index < CROWD; index++) {
        children[index].held = true;
        futures[index] = probe_future(&children[index]);
    }
    return wk_join_all(futures, CROWD);
}

static void a_wake_polls_only_its_own_child(void **state) {
    (void)state;
    static probe children[CROWD];
    manual all;
    begin(&all, join_a_crowd(children));
    for (int index = 0; index < CROWD; index++) {
        probe_release(&children[index]);
        assert_int_equal(wakes_of(&all.waker), index + 1);
        assert_status(step(&all), index < CROWD - 1 ? WK_E_AGAIN : WK_OK);
        assert_int_equal(children[index].polls, 2);
    }
    discard(&all);
}

static void *release_the_crowd(void *data) {
    probe *children = data;
    for (int index = 0; index < CROWD; index++) {
        probe_release(&children[index]);
    }
    return NULL;
}

static void wakes_from_another_thread_are_not_lost(void **state) {
    static probe children[CROWD];
    wk_future all = join_a_crowd(children);
    pthread_t thread = start_thread(release_the_crowd, children);
    assert_ok(wk_runtime_block_on(*state, all, NULL));
    assert_ok(join_thread(thread));
}

static void the_first_failure_stops_the_rest_and_drops_the_results(void **state) {
    gate releases = 0;
    probe plain = {.held = true};
    probe careful = {.held = true, .cooperative = true, .cleanup_yields = 2};
    probe failing = {.yields = 1, .result = wk_error(WK_E_PIPE)};
    wk_future futures[] = {wk_ready(send_token(&releases)), probe_future(&plain),
                           probe_future(&careful), probe_future(&failing)};
    assert_status(wk_runtime_block_on(*state, wk_join_all(futures, 4), NULL), WK_E_PIPE);
    assert_int_equal(releases, 1);
    assert_int_equal(plain.drops, 1);
    assert_true(careful.ended);
}

static void a_timeout_lets_the_children_clean_up(void **state) {
    probe careful = {.held = true, .cooperative = true, .cleanup_yields = 2};
    wk_future futures[] = {wk_sleep(NULL, 60 * WK_SECOND), probe_future(&careful)};
    wk_future limited = wk_timeout(NULL, WK_SECOND, wk_join_all(futures, 2));
    assert_status(wk_runtime_block_on(*state, limited, NULL), WK_E_TIMEOUT);
    assert_true(careful.ended);
}

static void keep_waker(probe *self, wk_context *cx) {
    *(wk_waker *)self->data = wk_waker_clone(cx->waker);
}

static void a_childs_waker_may_outlive_the_join(void **state) {
    (void)state;
    wk_waker kept = {0};
    probe child = {.held = true, .on_poll = keep_waker, .data = &kept};
    manual all;
    begin(&all, wk_join_all((wk_future[]){probe_future(&child)}, 1));
    discard(&all);
    wk_waker_wake(kept);
    wk_waker_drop(kept);
    assert_int_equal(wakes_of(&all.waker), 0);
}

static void a_child_that_always_wakes_itself_does_not_hold_the_thread(void **state) {
    (void)state;
    probe restless = {.yields = -1};
    manual all;
    begin(&all, wk_join_all((wk_future[]){probe_future(&restless)}, 1));
    assert_true(wakes_of(&all.waker) > 0);
    discard(&all);
}

static void join_three(void *data) {
    (void)data;
    wk_future futures[] = {wk_yield_now(), wk_ready(wk_integer(1)), wk_yield_now()};
    had_memory(wk_block_on(wk_join_all(futures, 3), NULL));
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(join_three, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(results_come_in_the_order_of_the_futures),
        CHECKED_TEST(no_futures_give_an_empty_list),
        CHECKED_TEST(a_wake_polls_only_its_own_child),
        RUNTIME_TEST(wakes_from_another_thread_are_not_lost),
        RUNTIME_TEST(the_first_failure_stops_the_rest_and_drops_the_results),
        RUNTIME_TEST(a_timeout_lets_the_children_clean_up),
        CHECKED_TEST(a_childs_waker_may_outlive_the_join),
        CHECKED_TEST(a_child_that_always_wakes_itself_does_not_hold_the_thread),
        CHECKED_TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
