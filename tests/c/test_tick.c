/* Driving a runtime from a host's loop. */
#include "support/runtime.h"

#include <poll.h>
#include <unistd.h>

static wk_tick_report tick(wk_runtime *runtime, uint64_t budget) {
    wk_tick_report report = {.size = sizeof report};
    assert_ok(wk_runtime_tick(runtime, budget, &report));
    return report;
}

static void assert_readable(int fd, bool expected) {
    /* On Windows a thread passes the news on, which takes a moment. */
    int patience = ON_WINDOWS && expected ? -1 : 0;
    assert_int_equal(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, patience), expected);
}

static void take_100_microseconds(probe *self, wk_context *cx) {
    (void)self;
    (void)cx;
    for (uint64_t end = wk_deadline(NULL, 100 * WK_MICROSECOND); wk_now(NULL) < end;) {
    }
}

static void a_tick_stops_within_one_job_of_its_budget_and_names_that_job(void **state) {
    (void)state;
    for (uint32_t order = WK_ORDER_TOKIO; order <= WK_ORDER_TURN; order++) {
        wk_runtime *runtime = NEW_RUNTIME(.order = order);
        static probe jobs[200];
        uint64_t ids[200];
        wk_spawn_options options = {.size = sizeof options, .name = "job"};
        for (int index = 0; index < 200; index++) {
            wk_join *join = NULL;
            jobs[index] = (probe){.on_poll = take_100_microseconds};
            assert_ok(wk_spawn_with(wk_runtime_handle(runtime), probe_future(&jobs[index]),
                                    &options, &join));
            ids[index] = wk_task_id(wk_join_task(join));
            wk_join_detach(join);
        }
        wk_tick_report report = tick(runtime, WK_MILLISECOND);
        assert_in_range(report.polls, 1, 10);
        assert_int_equal(report.timeout, 0);
        assert_int_equal(report.overrun_id, ids[report.polls - 1]);
        assert_string_equal(report.overrun_name, "job");

        report = tick(runtime, 3600 * WK_SECOND);
        assert_true(jobs[199].ended);
        assert_int_equal(report.timeout, WK_FOREVER);
        assert_int_equal(report.overrun_id, 0);
        wk_runtime_free(runtime);
    }
}

static void a_tick_without_a_budget_runs_one_pass(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe endless = {.yields = -1};
    wk_join_detach(spawn_probe(runtime, &endless));
    assert_int_equal(tick(runtime, WK_FOREVER).timeout, 0);
    assert_int_equal(tick(runtime, 0).polls, 1);
    assert_int_equal(endless.polls, 2);
    assert_readable(wk_runtime_fd(runtime), true);
    wk_runtime_free(runtime);
}

static void *wake_probe(void *script) {
    probe_wake(script);
    return NULL;
}

static void count_wake(void *wakes) {
    gate_open(wakes);
}

/* The host was woken both ways, and one tick lets it sleep again. */
static void expect_wake(wk_runtime *runtime, int fd, gate *wakes) {
    assert_readable(fd, true);
    assert_true(*wakes > 0);
    *wakes = 0;
    assert_true(tick(runtime, WK_FOREVER).timeout > 0);
    assert_readable(fd, false);
    assert_int_equal(*wakes, 0);
}

static void
an_idle_host_is_woken_by_a_spawn_a_wake_a_timer_change_or_another_block_on(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_local_set *set = new_attached_set(runtime);
    probe tasks[] = {{.held = true}, {.held = true}};
    gate wakes = 0;
    wk_join_detach(spawn_probe(runtime, &tasks[0]));
    wk_runtime_set_wake(runtime, count_wake, &wakes);
    int fd = wk_runtime_fd(runtime);
    expect_wake(runtime, fd, &wakes);

    wk_join_detach(spawn_local_probe(set, &tasks[1]));
    expect_wake(runtime, fd, &wakes);
    for (int index = 0; index < 2; index++) {
        on_another_thread(wake_probe, &tasks[index]);
        expect_wake(runtime, fd, &wakes);
        assert_int_equal(tasks[index].polls, 2);
    }
    wk_timer *timer = NULL;
    assert_ok(wk_timer_new(handle, wk_deadline(handle, 3600 * WK_SECOND), &timer));
    assert_status(wk_timer_poll(timer, (wk_waker){0}), WK_E_AGAIN);
    expect_wake(runtime, fd, &wakes);
    assert_in_range(wk_runtime_next_timeout(runtime), 3000 * WK_SECOND, 3600 * WK_SECOND);
    run_turns(runtime, 1);
    expect_wake(runtime, fd, &wakes);

    wk_timer_free(timer);
    wk_local_set_free(set);
    wk_runtime_free(runtime);
}

static void await_io(probe *self, wk_context *cx) {
    if (wk_io_poll(self->data, WK_READABLE, cx->waker) == WK_OK) {
        probe_release(self);
    }
}

static void a_watcher_begun_in_the_last_task_of_a_tick_signals_the_fd(void **state) {
    (void)state;
    for (uint32_t flags = 0; flags <= WK_IO_OWNED; flags++) {
        wk_runtime *runtime = NEW_RUNTIME();
        int fd = wk_runtime_fd(runtime);
        int ends[2];
        probe reader = {.held = true, .on_poll = await_io};
        assert_int_equal(pipe(ends), 0);
        assert_ok(wk_io_new(wk_runtime_handle(runtime), ends[0], flags, 0, (wk_io **)&reader.data));
        wk_join_detach(spawn_probe(runtime, &reader));
        assert_int_equal(tick(runtime, WK_FOREVER).timeout, WK_FOREVER);
        assert_readable(fd, false);
        close(ends[1]);
        assert_readable(fd, true);
        tick(runtime, WK_FOREVER);
        assert_true(reader.ended);
        wk_io_free(reader.data);
        if (!flags) {
            close(ends[0]);
        }
        wk_runtime_free(runtime);
    }
}

static void ticks_move_a_jumping_clock(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_JUMPING);
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_join *join = NULL;
    assert_ok(wk_spawn(handle, wk_sleep(handle, 3600 * WK_SECOND), &join));
    assert_int_equal(tick(runtime, WK_FOREVER).timeout, 0);
    assert_int_equal(tick(runtime, WK_FOREVER).timeout, WK_FOREVER);
    assert_ok(status_of(join));
    wk_runtime_free(runtime);
}

static void tick_both(probe *self, wk_context *cx) {
    (void)cx;
    wk_runtime **runtimes = self->data;
    wk_task *task = wk_task_current();
    assert_status(wk_runtime_tick(runtimes[0], 0, NULL), WK_E_NESTED);
    assert_ok(wk_runtime_tick(runtimes[1], 0, NULL));
    assert_ptr_equal(wk_handle_current(), wk_runtime_handle(runtimes[0]));
    assert_ptr_equal(wk_task_current(), task);
}

static void a_task_cannot_tick_its_own_runtime_but_can_tick_another(void **state) {
    (void)state;
    wk_runtime *runtimes[] = {NEW_RUNTIME(), NEW_RUNTIME()};
    probe outer = {.on_poll = tick_both, .data = runtimes};
    probe inner = {0};
    wk_join_detach(spawn_probe(runtimes[0], &outer));
    wk_join_detach(spawn_probe(runtimes[1], &inner));
    tick(runtimes[0], WK_FOREVER);
    assert_true(outer.ended && inner.ended);
    wk_runtime_free(runtimes[0]);
    wk_runtime_free(runtimes[1]);
}

static void
a_tick_says_when_the_core_is_held_elsewhere_and_the_host_is_woken_once_it_is_free(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe root = {.held = true};
    blocker other;
    blocker_start(&other, runtime, probe_future(&root));
    gate_wait(&root.polls);
    assert_status(wk_runtime_tick(runtime, 0, NULL), WK_E_CORE_HELD);
    int fd = wk_runtime_fd(runtime);
    probe_release(&root);
    assert_ok(blocker_join(&other));
    assert_readable(fd, true);
    wk_runtime_free(runtime);
}

static wk_io *new_owned_source(wk_runtime *runtime) {
    int ends[2];
    wk_io *io = NULL;
    assert_int_equal(pipe(ends), 0);
    close(ends[1]);
    assert_ok(wk_io_new(wk_runtime_handle(runtime), ends[0], WK_IO_OWNED, 0, &io));
    return io;
}

static void closing_a_source_between_ticks_does_not_hide_a_new_timer_from_the_host(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_io *io = new_owned_source(runtime);
    int fd = wk_runtime_fd(runtime);
    assert_int_equal(tick(runtime, WK_FOREVER).timeout, WK_FOREVER);
    wk_timer *timer = NULL;
    assert_ok(wk_timer_new(handle, wk_deadline(handle, 3600 * WK_SECOND), &timer));
    assert_status(wk_timer_poll(timer, (wk_waker){0}), WK_E_AGAIN);
    wk_io_free(io);
    assert_readable(fd, true);
    wk_timer_free(timer);
    wk_runtime_free(runtime);
}

static void *free_source(void *io) {
    wk_io_free(io);
    return NULL;
}

static void closing_a_source_elsewhere_does_not_hide_a_local_task_from_the_host(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_local_set *set = new_attached_set(runtime);
    wk_io *io = new_owned_source(runtime);
    int fd = wk_runtime_fd(runtime);
    assert_int_equal(tick(runtime, WK_FOREVER).timeout, WK_FOREVER);
    assert_ok(wk_local_set_spawn(set, wk_yield_now(), NULL, NULL));
    on_another_thread(free_source, io);
    assert_readable(fd, true);
    wk_local_set_free(set);
    wk_runtime_free(runtime);
}

static void ignore_failure(void *data, wk_task *task, const wk_value *error) {
    (void)data;
    (void)task;
    (void)error;
}

static void a_failure_that_shuts_the_runtime_down_asks_for_the_tick_that_says_so(void **state) {
    (void)state;
    wk_task_hooks hooks = {.size = sizeof hooks, .on_failure = ignore_failure};
    wk_runtime *runtime = NEW_RUNTIME(.unjoined = WK_UNJOINED_SHUTDOWN, .task_hooks = &hooks);
    int fd = wk_runtime_fd(runtime);
    assert_ok(wk_spawn(wk_runtime_handle(runtime), wk_fail(WK_E_FAILED), NULL));
    assert_int_equal(tick(runtime, WK_FOREVER).timeout, 0);
    assert_readable(fd, true);
    assert_status(wk_runtime_tick(runtime, 0, NULL), WK_E_CLOSED);
    wk_runtime_free(runtime);
}

static void tick_as_dropped(probe *self) {
    tick(self->data, 3600 * WK_SECOND);
}

static void a_destructor_that_ticks_polls_no_task_of_the_set_that_is_closing(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_local_set *set = new_attached_set(runtime);
    probe tasks[] = {{.yields = -1, .on_drop = tick_as_dropped, .data = runtime}, {.yields = -1}};
    wk_join_detach(spawn_local_probe(set, &tasks[0]));
    wk_join_detach(spawn_local_probe(set, &tasks[1]));
    tick(runtime, WK_FOREVER);
    wk_local_set_free(set);
    assert_int_equal(tasks[0].polls + tasks[1].polls, 2);
    assert_int_equal(tasks[0].drops + tasks[1].drops, 2);
    wk_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_tick_stops_within_one_job_of_its_budget_and_names_that_job),
        CHECKED_TEST(a_tick_without_a_budget_runs_one_pass),
        CHECKED_TEST(an_idle_host_is_woken_by_a_spawn_a_wake_a_timer_change_or_another_block_on),
        CHECKED_TEST(a_watcher_begun_in_the_last_task_of_a_tick_signals_the_fd),
        CHECKED_TEST(ticks_move_a_jumping_clock),
        CHECKED_TEST(a_task_cannot_tick_its_own_runtime_but_can_tick_another),
        CHECKED_TEST(
            a_tick_says_when_the_core_is_held_elsewhere_and_the_host_is_woken_once_it_is_free),
        CHECKED_TEST(closing_a_source_between_ticks_does_not_hide_a_new_timer_from_the_host),
        CHECKED_TEST(closing_a_source_elsewhere_does_not_hide_a_local_task_from_the_host),
        CHECKED_TEST(a_failure_that_shuts_the_runtime_down_asks_for_the_tick_that_says_so),
        CHECKED_TEST(a_destructor_that_ticks_polls_no_task_of_the_set_that_is_closing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
