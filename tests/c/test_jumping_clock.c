/* A jumping clock, beside work that runs in real time. */
#include "support/runtime.h"

#define HOUR (3600 * WK_SECOND)

static wk_future run_shell(const char *script) {
    const char *arguments[] = {"sh", "-c", script, NULL};
    return wk_process_run(NULL, &(wk_command){.size = sizeof(wk_command), .arguments = arguments},
                          wk_nil());
}

static wk_future sleep_briefly(void *data, void *object) {
    (void)data;
    (void)object;
    return wk_sleep(NULL, 2 * WK_MILLISECOND);
}

static void it_waits_for_a_child(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_JUMPING);
    wk_handle *outer = wk_handle_enter(wk_runtime_handle(runtime));
    assert_ok(wk_runtime_block_on(runtime, wk_timeout(NULL, HOUR, run_shell("sleep 0.05")), NULL));
    assert_ok(wk_runtime_block_on(runtime, wk_sleep(NULL, HOUR), NULL));
    wk_handle_leave(outer);
    wk_runtime_free(runtime);
}

static void a_timeout_still_ends_a_child_that_never_would(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_JUMPING);
    wk_handle *outer = wk_handle_enter(wk_runtime_handle(runtime));
    wk_future limited = wk_timeout(NULL, 10 * WK_MILLISECOND, run_shell("exec sleep 1000"));
    assert_int_equal(wk_runtime_block_on(runtime, limited, NULL), WK_E_TIMEOUT);
    assert_ok(wk_runtime_block_on(runtime, wk_sleep(NULL, HOUR), NULL));
    wk_handle_leave(outer);
    wk_runtime_free(runtime);
}

static void it_waits_for_a_task_of_a_pool(void **state) {
    (void)state;
    wk_local_pool *pool = NULL;
    assert_ok(wk_local_pool_new(
        &(wk_local_pool_config){.size = sizeof(wk_local_pool_config), .threads = 1}, &pool));
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_JUMPING);
    wk_handle *outer = wk_handle_enter(wk_runtime_handle(runtime));
    for (int round = 0; round < 50; round++) {
        wk_join *join = NULL;
        assert_ok(wk_spawn_pinned(pool, (wk_factory){.make = sleep_briefly}, &join));
        assert_ok(wk_runtime_block_on(runtime, wk_timeout(NULL, HOUR, wk_join_future(join)), NULL));
        assert_ok(wk_runtime_block_on(runtime, wk_sleep(NULL, HOUR), NULL));
    }
    wk_handle_leave(outer);
    wk_runtime_free(runtime);
    assert_ok(wk_local_pool_shutdown(pool, 0, WK_FOREVER));
    wk_local_pool_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        NOT_ON_WINDOWS("a POSIX shell", CHECKED_TEST(it_waits_for_a_child)),
        NOT_ON_WINDOWS("a POSIX shell",
                       CHECKED_TEST(a_timeout_still_ends_a_child_that_never_would)),
        CHECKED_TEST(it_waits_for_a_task_of_a_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
