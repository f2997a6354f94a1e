/* The runtime with each allocation failed in turn: an error, and no leak or crash. */
#include "support/runtime.h"

#include <unistd.h>

static bool succeeded(wk_status status) {
    if (status != WK_OK) {
        assert_status(status, WK_E_NO_MEMORY);
        assert_true(allocation_failed());
    }
    return status == WK_OK;
}

static void build_values(void *data) {
    (void)data;
    tracked object = {0};
    wk_value items[2] = {wk_nil(), tracked_value(&object, true)};
    wk_value list;
    succeeded(wk_text("key", 3, &items[0]));
    succeeded(wk_map(items, 2, &list));
    wk_status status = wk_block_on(wk_failed(wk_error_new(WK_E_IO, "failed", list)), NULL);
    assert_true(status == WK_E_IO || !succeeded(status));
    assert_int_equal(object.releases, 1);
}

static void values_survive(void **state) {
    (void)state;
    fail_each_allocation(build_values, NULL);
}

static void ignore_failure(void *data, wk_task *task, const wk_value *error) {
    (void)data;
    (void)task;
    succeeded(wk_error_status(error));
}

static void run_tasks(wk_runtime *runtime, wk_local_set *set) {
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_join *join = NULL;
    wk_value text;
    succeeded(wk_local_set_attach(set, handle));
    succeeded(wk_spawn(handle, wk_sleep(handle, WK_FOREVER), NULL));
    if (succeeded(wk_local_set_spawn(set, wk_sleep(handle, WK_SECOND), NULL, &join))) {
        succeeded(
            wk_runtime_block_on(runtime, wk_local_set_run_until(set, wk_join_future(join)), NULL));
    }
    succeeded(wk_runtime_block_on(runtime, wk_yield_now(), NULL));
    succeeded(wk_handle_dump(handle, &text));
    wk_value_drop(&text);
    succeeded(wk_runtime_block_on(runtime, wk_local_set_close(set, (wk_future){0}), NULL));
}

static void watch_fds(wk_runtime *runtime) {
    int ends[2];
    wk_io *sources[2];
    assert_int_equal(pipe(ends), 0);
    succeeded(wk_io_new(wk_runtime_handle(runtime), ends[0], 0, 0, &sources[0]));
    if (succeeded(wk_io_new(wk_runtime_handle(runtime), ends[1], WK_IO_OWNED, 0, &sources[1]))) {
        wk_status status = WK_E_AGAIN;
        while ((status = wk_io_poll(sources[1], WK_WRITABLE, (wk_waker){0})) == WK_E_AGAIN) {
            assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
        }
        succeeded(status);
    }
    wk_io_free(sources[0]);
    wk_io_free(sources[1]);
    close(ends[0]);
}

static void wait_for_core(wk_runtime *runtime) {
    probe root = {.held = true};
    blocker other;
    blocker_start(&other, runtime, probe_future(&root));
    gate_wait(&root.polls);
    succeeded(wk_runtime_block_on(runtime, wk_yield_now(), NULL));
    probe_release(&root);
    assert_ok(blocker_join(&other));
}

static void use_a_runtime(void *order) {
    wk_task_hooks hooks = {.size = sizeof hooks, .on_failure = ignore_failure};
    wk_runtime_config config = {.size = sizeof config,
                                .order = *(uint32_t *)order,
                                .clock = WK_CLOCK_JUMPING,
                                .task_hooks = &hooks};
    wk_runtime *runtime = NULL;
    wk_local_set *set = NULL;
    if (succeeded(wk_runtime_new(&config, &runtime)) && succeeded(wk_local_set_new(NULL, &set))) {
        run_tasks(runtime, set);
        watch_fds(runtime);
        wait_for_core(runtime);
        assert_ok(wk_runtime_shutdown(runtime, WK_FOREVER, WK_FOREVER));
    }
    wk_local_set_free(set);
    wk_runtime_free(runtime);
}

static void tasks_sets_timers_and_sources_survive(void **state) {
    (void)state;
    for (uint32_t order = WK_ORDER_TOKIO; order <= WK_ORDER_TURN; order++) {
        fail_each_allocation(use_a_runtime, &order);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(values_survive),
        CHECKED_TEST(tasks_sets_timers_and_sources_survive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
