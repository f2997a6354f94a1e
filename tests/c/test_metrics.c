/* Metrics, visits and the park hooks. */
#include "support/runtime.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void take_a_millisecond(probe *self, wk_context *cx) {
    (void)self;
    (void)cx;
    usleep(1000);
}

static void metrics_count_what_happened(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_JUMPING);
    wk_handle *handle = wk_runtime_handle(runtime);
    probe worker = {.yields = 4, .on_poll = take_a_millisecond};
    wk_join_detach(spawn_probe(runtime, &worker));
    assert_ok(wk_spawn(handle, wk_sleep(handle, WK_FOREVER), NULL));
    wk_metrics metrics = metrics_of(runtime);
    assert_int_equal(metrics.live_tasks, 2);
    assert_int_equal(metrics.remote_queue_depth, 2);

    run_turns(runtime, 1);
    metrics = metrics_of(runtime);
    assert_int_equal(metrics.local_queue_depth, 1);
    assert_int_equal(metrics.remote_queue_depth, 0);
    assert_int_equal(metrics.parks, 0);

    assert_ok(wk_runtime_block_on(runtime, wk_sleep(handle, WK_SECOND), NULL));
    metrics = metrics_of(runtime);
    assert_int_equal(metrics.spawned_tasks, 2);
    assert_int_equal(metrics.remote_schedules, 2);
    assert_int_equal(metrics.polls, 6);
    assert_int_equal(metrics.live_tasks, 1);
    assert_int_equal(metrics.timers, 1);
    assert_int_equal(metrics.forced_yields, 0);
    assert_true(metrics.parks >= 1);
    assert_true(metrics.busy_time >= 5 * WK_MILLISECOND);
    wk_runtime_free(runtime);
}

static void metrics_fill_only_as_much_as_the_caller_has(void **state) {
    (void)state;
    wk_local_set *set = new_local_set();
    assert_ok(wk_local_set_spawn(set, wk_yield_now(), NULL, NULL));
    wk_metrics older = {.size = offsetof(wk_metrics, polls), .live_tasks = 99};
    assert_ok(wk_local_set_metrics(set, &older));
    assert_int_equal(older.spawned_tasks, 1);
    assert_int_equal(older.live_tasks, 99);
    assert_status(wk_local_set_metrics(set, &(wk_metrics){0}), WK_E_INVALID);
    wk_local_set_free(set);
}

static void refuse_visit(void *data, const wk_task_info *info) {
    (void)data;
    (void)info;
    fail();
}

static void a_visit_is_refused_while_another_thread_has_the_core(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe root = {.held = true};
    blocker other;
    blocker_start(&other, runtime, probe_future(&root));
    gate_wait(&root.polls);
    assert_status(wk_handle_visit_tasks(wk_runtime_handle(runtime), refuse_visit, NULL),
                  WK_E_CORE_HELD);
    probe_release(&root);
    assert_ok(blocker_join(&other));
    wk_runtime_free(runtime);
}

typedef struct park_log {
    int parks;
    int unparks;
    int stalls;
    probe *release_on_park;
    probe *release_on_stall;
} park_log;

static void on_park(void *data) {
    park_log *log = data;
    assert_int_equal(log->parks++, log->unparks);
    if (log->release_on_park) {
        probe_release(log->release_on_park);
    }
}

static void on_unpark(void *data) {
    ((park_log *)data)->unparks++;
}

static void on_stall(void *data) {
    park_log *log = data;
    log->stalls++;
    probe_release(log->release_on_stall);
}

#define PARK_HOOKS(log)                                                                            \
    (&(wk_park_hooks){sizeof(wk_park_hooks), log, on_park, on_unpark, on_stall, NULL})

static void work_that_the_park_hook_queues_ends_the_wait(void **state) {
    (void)state;
    probe task = {.held = true};
    park_log log = {.release_on_park = &task};
    wk_runtime *runtime = NEW_RUNTIME(.park_hooks = PARK_HOOKS(&log));
    wk_handle *handle = wk_runtime_handle(runtime);
    assert_ok(wk_spawn(handle, wk_sleep(handle, 3600 * WK_SECOND), NULL));
    assert_ok(run_to_end(runtime, spawn_probe(runtime, &task)));
    assert_int_equal(log.parks, 1);
    assert_int_equal(log.unparks, 1);
    assert_int_equal(log.stalls, 0);
    wk_runtime_free(runtime);
}

static void a_stall_is_reported_unless_something_waits_on_foreground_io(void **state) {
    (void)state;
    for (uint32_t flags = 0; flags <= WK_IO_BACKGROUND; flags += WK_IO_BACKGROUND) {
        probe root = {.held = true};
        park_log log = {.release_on_stall = &root, .release_on_park = &root};
        wk_runtime *runtime = NEW_RUNTIME(.park_hooks = PARK_HOOKS(&log));
        int ends[2];
        wk_io *io = NULL;
        assert_int_equal(pipe(ends), 0);
        assert_ok(wk_io_new(wk_runtime_handle(runtime), ends[0], flags | WK_IO_OWNED, 0, &io));
        assert_status(wk_io_poll(io, WK_READABLE, (wk_waker){0}), WK_E_AGAIN);
        assert_ok(wk_runtime_block_on(runtime, probe_future(&root), NULL));
        assert_int_equal(log.stalls, flags == WK_IO_BACKGROUND);

        int stalls = log.stalls;
        root = (probe){.held = true};
        wk_io_forget(io, WK_READABLE);
        assert_ok(wk_runtime_block_on(runtime, probe_future(&root), NULL));
        assert_int_equal(log.stalls, stalls + 1);
        wk_io_free(io);
        close(ends[1]);
        wk_runtime_free(runtime);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(metrics_count_what_happened),
        CHECKED_TEST(metrics_fill_only_as_much_as_the_caller_has),
        CHECKED_TEST(a_visit_is_refused_while_another_thread_has_the_core),
        CHECKED_TEST(work_that_the_park_hook_queues_ends_the_wait),
        CHECKED_TEST(a_stall_is_reported_unless_something_waits_on_foreground_io),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
