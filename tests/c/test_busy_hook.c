/* The on_busy hook, through which a binding shares the thread with work that never waits. */
#include "support/runtime.h"

typedef struct busy_log {
    int calls;
    int parks;
    probe *release;    /* at the tenth call, if not NULL */
    wk_handle *handle; /* interrupted at the tenth call, if not NULL */
} busy_log;

static void on_park(void *data) {
    ((busy_log *)data)->parks++;
}

static void on_busy(void *data) {
    busy_log *log = data;
    if (++log->calls != 10) {
        return;
    }
    if (log->release) {
        probe_release(log->release);
    }
    if (log->handle) {
        wk_handle_interrupt(log->handle);
    }
}

static wk_runtime *new_runtime(uint32_t order, busy_log *log) {
    wk_park_hooks hooks = {
        .size = sizeof hooks, .data = log, .on_park = on_park, .on_busy = on_busy};
    return NEW_RUNTIME(.order = order, .park_hooks = &hooks);
}

static void a_runtime_that_never_sleeps_calls_the_hook(void **state) {
    (void)state;
    for (uint32_t order = WK_ORDER_TOKIO; order <= WK_ORDER_TURN; order++) {
        probe root = {.held = true};
        probe endless = {.yields = -1};
        busy_log log = {.release = &root};
        wk_runtime *runtime = new_runtime(order, &log);
        wk_join_detach(spawn_probe(runtime, &endless));
        assert_ok(wk_runtime_block_on(runtime, probe_future(&root), NULL));
        assert_int_equal(log.parks, 0);
        wk_runtime_free(runtime);
    }
}

static void the_hook_can_end_a_tick(void **state) {
    (void)state;
    probe endless = {.yields = -1};
    busy_log log = {0};
    wk_runtime *runtime = new_runtime(WK_ORDER_TURN, &log);
    log.handle = wk_runtime_handle(runtime);
    wk_join_detach(spawn_probe(runtime, &endless));
    assert_ok(wk_runtime_tick(runtime, 3600 * WK_SECOND, NULL));
    assert_int_equal(log.calls, 10);
    wk_runtime_free(runtime);
}

static void hooks_of_the_size_before_it_still_work(void **state) {
    (void)state;
    busy_log log = {0};
    wk_park_hooks hooks = {
        .size = offsetof(wk_park_hooks, on_busy), .data = &log, .on_busy = on_busy};
    wk_runtime *runtime = NEW_RUNTIME(.park_hooks = &hooks);
    run_turns(runtime, 3);
    assert_int_equal(log.calls, 0);
    wk_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_runtime_that_never_sleeps_calls_the_hook),
        CHECKED_TEST(the_hook_can_end_a_tick),
        CHECKED_TEST(hooks_of_the_size_before_it_still_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
