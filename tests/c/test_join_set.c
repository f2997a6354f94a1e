#include "sync_support.h"

static wk_join_set *new_set(void) {
    wk_join_set *set;
    assert_ok(wk_join_set_new(&set));
    return set;
}

static void pass_time(void **state, uint64_t seconds) {
    assert_ok(wk_runtime_block_on(*state, wk_sleep(NULL, seconds * WK_SECOND), NULL));
}

static void outcomes_come_in_the_order_that_tasks_end(void **state) {
    wk_join_set *set = new_set();
    static const int seconds[] = {3, 1, 2};
    uint64_t ids[4] = {0};
    for (int index = 0; index < 3; index++) {
        wk_join *join;
        assert_ok(wk_spawn(NULL, wk_sleep(NULL, seconds[index] * WK_SECOND), &join));
        ids[seconds[index]] = wk_task_id(wk_join_task(join));
        assert_ok(wk_join_set_add(set, join));
    }
    pass_time(state, 10);
    uint64_t id;
    for (int second = 1; second <= 3; second++) {
        assert_ok(wk_runtime_block_on(*state, wk_join_set_next(set, &id), NULL));
        assert_int_equal(id, ids[second]);
    }
    assert_status(wk_block_on(wk_join_set_next(set, &id), NULL), WK_E_EMPTY);
    assert_int_equal(id, 0);
    wk_join_set_free(set);
}

static void a_task_that_has_ended_already_can_be_added(void **state) {
    wk_join_set *set = new_set();
    wk_join *join;
    assert_ok(wk_spawn(NULL, wk_fail(WK_E_PIPE), &join));
    pass_time(state, 1);
    assert_ok(wk_join_set_add(set, join));
    assert_status(wk_block_on(wk_join_set_next(set, NULL), NULL), WK_E_PIPE);
    wk_join_set_free(set);
}

static void a_wait_that_times_out_loses_nothing(void **state) {
    wk_join_set *set = new_set();
    assert_ok(wk_join_set_spawn(set, NULL, wk_sleep(NULL, 5 * WK_SECOND)));
    wk_future impatient = wk_timeout(NULL, WK_SECOND, wk_join_set_next(set, NULL));
    assert_status(wk_runtime_block_on(*state, impatient, NULL), WK_E_TIMEOUT);
    assert_int_equal(wk_join_set_length(set), 1);
    assert_ok(wk_runtime_block_on(*state, wk_join_set_next(set, NULL), NULL));
    wk_join_set_free(set);
}

static void freeing_aborts_the_tasks_that_were_not_detached(void **state) {
    wk_join_set *set = new_set();
    probe detached = {.yields = 2};
    probe aborted = {.held = true, .cooperative = true};
    assert_ok(wk_join_set_spawn(set, NULL, probe_future(&detached)));
    wk_join_set_detach_all(set);
    assert_ok(wk_join_set_spawn(set, NULL, probe_future(&aborted)));
    wk_join_set_free(set);
    pass_time(state, 1);
    assert_true(detached.ended);
    assert_int_equal(aborted.cancels, 0);
    assert_int_equal(aborted.drops, 1);
}

static void shutdown_waits_for_cleanup_and_gives_a_real_failure(void **state) {
    wk_join_set *set = new_set();
    probe careful = {.held = true, .cooperative = true, .cleanup_yields = 3};
    assert_ok(wk_join_set_spawn(set, NULL, probe_future(&careful)));
    pass_time(state, 1);
    assert_ok(wk_runtime_block_on(*state, wk_join_set_shutdown(set), NULL));
    assert_true(careful.ended);
    assert_ok(wk_join_set_spawn(set, NULL, wk_fail(WK_E_PIPE)));
    pass_time(state, 1);
    assert_status(wk_block_on(wk_join_set_shutdown(set), NULL), WK_E_PIPE);
    assert_int_equal(wk_join_set_length(set), 0);
    wk_join_set_free(set);
}

static void local_tasks_need_a_set(void **state) {
    wk_join_set *set = new_set();
    wk_local_set *local;
    probe child = {.local = true};
    assert_status(wk_join_set_spawn_local(set, wk_yield_now()), WK_E_NO_LOCAL_SET);
    assert_ok(wk_local_set_new(NULL, &local));
    wk_local_set *previous = wk_local_set_enter(local);
    assert_ok(wk_join_set_spawn_local(set, probe_future(&child)));
    wk_local_set_leave(previous);
    wk_future next = wk_local_set_run_until(local, wk_join_set_next(set, NULL));
    assert_ok(wk_runtime_block_on(*state, next, NULL));
    assert_true(child.ended);
    wk_join_set_free(set);
    wk_local_set_free(local);
}

static void spawn_and_take(void *data) {
    (void)data;
    wk_runtime *runtime;
    wk_join_set *set;
    if (!had_memory(wk_runtime_new(NULL, &runtime))) {
        return;
    }
    if (had_memory(wk_join_set_new(&set))) {
        if (had_memory(wk_join_set_spawn(set, wk_runtime_handle(runtime), wk_yield_now()))) {
            had_memory(wk_runtime_block_on(runtime, wk_join_set_next(set, NULL), NULL));
            had_memory(wk_runtime_block_on(runtime, wk_join_set_shutdown(set), NULL));
        }
        wk_join_set_free(set);
    }
    wk_runtime_free(runtime);
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(spawn_and_take, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(outcomes_come_in_the_order_that_tasks_end),
        RUNTIME_TEST(a_task_that_has_ended_already_can_be_added),
        RUNTIME_TEST(a_wait_that_times_out_loses_nothing),
        RUNTIME_TEST(freeing_aborts_the_tasks_that_were_not_detached),
        RUNTIME_TEST(shutdown_waits_for_cleanup_and_gives_a_real_failure),
        RUNTIME_TEST(local_tasks_need_a_set),
        CHECKED_TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
