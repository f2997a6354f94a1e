/* The rules of the loop, in Tokio's order and in turn order. */
#include "support/runtime.h"

#include <string.h>
#include <unistd.h>

static char trace[64];

static void note(char letter) {
    trace[strlen(trace)] = letter;
}

static void note_poll(probe *self, wk_context *cx) {
    (void)cx;
    note(*(const char *)self->data);
}

static void assert_trace(const char *expected) {
    assert_string_equal(trace, expected);
    memset(trace, 0, sizeof trace);
}

typedef struct lettered_job {
    wk_job job;
    char letter;
} lettered_job;

static void note_job(wk_job *job, wk_status status) {
    note((char)(status == WK_OK ? ((lettered_job *)job)->letter : '!'));
}

#define JOB(letter) (&(lettered_job){{.run = note_job}, letter}.job)

static void stay_ready(probe *self, wk_context *cx) {
    (void)self;
    wk_waker_wake(cx->waker);
}

#define ALWAYS_READY                                                                               \
    { .held = true, .on_poll = stay_ready }

static void the_root_is_polled_only_when_woken(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe task = {.yields = 500};
    probe root = {.held = true};
    wk_future both[] = {probe_future(&root), wk_join_future(spawn_probe(runtime, &task))};
    assert_ok(wk_runtime_block_on(runtime, wk_select_biased(both, 2, NULL), NULL));
    assert_int_equal(task.polls, 501);
    assert_int_equal(root.polls, 2);
    wk_runtime_free(runtime);
}

static int polls_before_root_returns(uint32_t event_interval) {
    wk_runtime *runtime = NEW_RUNTIME(.event_interval = event_interval);
    probe busy = ALWAYS_READY;
    wk_join_detach(spawn_probe(runtime, &busy));
    run_turns(runtime, 1);
    wk_runtime_free(runtime);
    return busy.polls;
}

static void a_woken_root_waits_for_one_event_interval(void **state) {
    (void)state;
    assert_int_equal(polls_before_root_returns(0), 61);
    assert_int_equal(polls_before_root_returns(5), 5);
}

typedef struct injection {
    wk_handle *handle;
    probe task;
    uint64_t polls_at_spawn;
    uint64_t polls_at_run;
} injection;

static uint64_t polls_so_far(void) {
    wk_metrics metrics = {.size = sizeof metrics};
    assert_ok(wk_handle_metrics(NULL, &metrics));
    return metrics.polls;
}

static void note_arrival(probe *self, wk_context *cx) {
    (void)cx;
    ((injection *)self->data)->polls_at_run = polls_so_far();
}

static void *inject(void *data) {
    injection *self = data;
    self->task = (probe){.on_poll = note_arrival, .data = self};
    wk_spawn(self->handle, probe_future(&self->task), NULL);
    return NULL;
}

enum { CROWD = 200 };

static void crowd_then_inject(probe *self, wk_context *cx) {
    (void)cx;
    static probe crowd[CROWD];
    for (int index = 0; index < CROWD; index++) {
        crowd[index] = (probe)ALWAYS_READY;
        assert_ok(wk_spawn(NULL, probe_future(&crowd[index]), NULL));
    }
    on_another_thread(inject, self->data);
    ((injection *)self->data)->polls_at_spawn = polls_so_far();
}

static uint64_t ticks_until_injected_task_runs(uint32_t interval) {
    wk_runtime *runtime = NEW_RUNTIME(.global_queue_interval = interval);
    injection remote = {.handle = wk_runtime_handle(runtime)};
    probe starter = {.on_poll = crowd_then_inject, .data = &remote};
    wk_join_detach(spawn_probe(runtime, &starter));
    run_turns(runtime, 2);
    wk_runtime_free(runtime);
    assert_int_equal(remote.task.polls, 1);
    return remote.polls_at_run - remote.polls_at_spawn;
}

static void work_from_another_thread_passes_a_long_queue_within_the_interval(void **state) {
    (void)state;
    assert_int_equal(ticks_until_injected_task_runs(0), 31);
    assert_int_equal(ticks_until_injected_task_runs(4), 4);
}

static void expect_a_driver_poll_since_last(probe *self, wk_context *cx) {
    (void)cx;
    uint64_t *last = self->data;
    wk_metrics metrics = {.size = sizeof metrics};
    assert_ok(wk_handle_metrics(NULL, &metrics));
    assert_true(self->polls == 0 || metrics.driver_polls > *last);
    *last = metrics.driver_polls;
}

static void a_yield_comes_back_after_a_driver_poll(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_local_set *set = new_local_set();
    uint64_t seen[3];
    probe yielders[3];
    for (int index = 0; index < 3; index++) {
        yielders[index] =
            (probe){.yields = 9, .on_poll = expect_a_driver_poll_since_last, .data = &seen[index]};
    }
    assert_ok(run_to_end(runtime, spawn_probe(runtime, &yielders[0])));
    assert_ok(wk_runtime_block_on(runtime, probe_future(&yielders[1]), NULL));
    wk_join_detach(spawn_local_probe(set, &yielders[2]));
    assert_ok(wk_runtime_block_on(runtime, wk_local_set_join(set), NULL));
    assert_int_equal(yielders[0].polls + yielders[1].polls + yielders[2].polls, 30);
    wk_local_set_free(set);
    wk_runtime_free(runtime);
}

static wk_poll poll_greedy(void *operations, wk_context *cx, wk_value *out) {
    (void)out;
    while (wk_coop_proceed(cx)) {
        wk_coop_spend(cx);
        ++*(int *)operations;
    }
    return WK_PENDING;
}

static void the_budget_ends_a_greedy_poll(void **state) {
    (void)state;
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .poll = poll_greedy};
    wk_runtime *runtime = NEW_RUNTIME();
    int operations = 0;
    assert_ok(wk_spawn(wk_runtime_handle(runtime), (wk_future){&operations, &vtable}, NULL));
    run_turns(runtime, 3);
    assert_int_equal(operations, 3 * 128);
    assert_int_equal(metrics_of(runtime).forced_yields, 3);
    wk_runtime_free(runtime);
}

static wk_poll poll_readable(void *io, wk_context *cx, wk_value *out) {
    (void)out;
    return wk_io_poll(io, WK_READABLE, cx->waker) == WK_OK ? WK_READY : WK_PENDING;
}

static void work_that_is_always_ready_starves_neither_timers_nor_sockets(void **state) {
    (void)state;
    static const wk_future_vtable readable = {.size = sizeof readable, .poll = poll_readable};
    for (int variant = 0; variant < 4; variant++) {
        uint32_t flags = WK_IO_OWNED | (variant & 1 ? WK_IO_BACKGROUND : 0);
        wk_runtime *runtime = NEW_RUNTIME(.order = variant & 2 ? WK_ORDER_TURN : WK_ORDER_TOKIO);
        wk_handle *handle = wk_runtime_handle(runtime);
        wk_local_set *set = new_attached_set(runtime);
        probe busy[2] = {ALWAYS_READY, ALWAYS_READY};
        wk_join_detach(spawn_probe(runtime, &busy[0]));
        wk_join_detach(spawn_local_probe(set, &busy[1]));
        int ends[2];
        wk_io *io = NULL;
        assert_int_equal(pipe(ends), 0);
        assert_ok(wk_io_new(handle, ends[0], flags, 0, &io));
        close(ends[1]);

        assert_ok(wk_runtime_block_on(runtime, wk_sleep(handle, WK_MILLISECOND), NULL));
        assert_ok(wk_runtime_block_on(runtime, (wk_future){io, &readable}, NULL));
        assert_true(busy[0].polls > 0 && busy[1].polls > 0);
        wk_io_free(io);
        wk_local_set_free(set);
        wk_runtime_free(runtime);
    }
}

static void many_wakes_before_a_poll_give_one_poll(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe waiter = {.held = true};
    wk_join *join = spawn_probe(runtime, &waiter);
    run_turns(runtime, 2);
    for (int count = 0; count < 5; count++) {
        wk_waker_wake(wk_task_waker(wk_join_task(join)));
    }
    run_turns(runtime, 2);
    assert_int_equal(waiter.polls, 2);
    wk_join_detach(join);
    wk_runtime_free(runtime);
}

static void spawn_idle(probe *self, wk_context *cx) {
    (void)cx;
    probe *idle = self->data;
    wk_spawn_options options = {.size = sizeof options, .flags = WK_SPAWN_IDLE};
    assert_ok(wk_spawn_with(NULL, probe_future(idle), &options, (wk_join **)&idle->data));
}

static void an_idle_task_waits_for_its_first_wake(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe idle[2] = {0};
    probe spawners[] = {{.on_poll = spawn_idle, .data = &idle[0]},
                        {.on_poll = spawn_idle, .data = &idle[1]}};
    assert_ok(wk_runtime_block_on(runtime, probe_future(&spawners[0]), NULL));
    assert_ok(wk_handle_block_on(wk_runtime_handle(runtime), probe_future(&spawners[1]), NULL));
    run_turns(runtime, 3);
    for (int index = 0; index < 2; index++) {
        assert_int_equal(idle[index].polls, 0);
        wk_waker_wake(wk_task_waker(wk_join_task(idle[index].data)));
        assert_ok(run_to_end(runtime, idle[index].data));
    }
    wk_runtime_free(runtime);
}

static void queue_a_mix(probe *self, wk_context *cx) {
    (void)cx;
    static probe task;
    static probe local;
    static lettered_job jobs[] = {{{.run = note_job}, '1'}, {{.run = note_job}, '2'}};
    task = (probe){.yields = 1, .on_poll = note_poll, .data = "t"};
    local = (probe){.yields = 1, .on_poll = note_poll, .data = "l"};
    assert_ok(wk_spawn(NULL, probe_future(&task), NULL));
    assert_ok(wk_schedule(NULL, &jobs[0].job));
    assert_ok(wk_local_set_spawn(self->data, probe_future(&local), NULL, NULL));
    assert_ok(wk_schedule(NULL, &jobs[1].job));
}

static void a_turn_runs_tasks_jobs_and_attached_tasks_once_in_one_order(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.order = WK_ORDER_TURN);
    wk_local_set *set = new_attached_set(runtime);
    probe root = {.on_poll = queue_a_mix, .data = set};
    assert_ok(wk_runtime_block_on(runtime, probe_future(&root), NULL));
    run_turns(runtime, 1);
    assert_trace("t1l2");
    run_turns(runtime, 1);
    assert_trace("tl");
    wk_local_set_free(set);
    wk_runtime_free(runtime);
}

static void *schedule_from_afar(void *handle) {
    static lettered_job job = {{.run = note_job}, 'a'};
    wk_schedule(handle, &job.job);
    return NULL;
}

static void schedule_far_then_near(probe *self, wk_context *cx) {
    (void)cx;
    on_another_thread(schedule_from_afar, wk_handle_current());
    assert_ok(wk_schedule(NULL, self->data));
}

static void in_turn_order_a_job_from_another_thread_keeps_its_place(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.order = WK_ORDER_TURN);
    probe root = {.on_poll = schedule_far_then_near, .data = JOB('b')};
    assert_ok(wk_runtime_block_on(runtime, probe_future(&root), NULL));
    run_turns(runtime, 1);
    assert_trace("ab");
    wk_runtime_free(runtime);
}

static void in_turn_order_timers_within_a_millisecond_fire_by_deadline(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.order = WK_ORDER_TURN, .clock = WK_CLOCK_PAUSED);
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_job *jobs[] = {JOB('d'), JOB('b'), JOB('a'), JOB('c')};
    const uint64_t delays[] = {30, 20, 10, 20};
    wk_timer *timers[4];
    for (int index = 0; index < 4; index++) {
        uint64_t deadline = wk_deadline(handle, WK_SECOND + delays[index]);
        assert_ok(wk_schedule_at(handle, jobs[index], deadline, &timers[index]));
    }
    assert_ok(wk_clock_advance(handle, 2 * WK_SECOND));
    run_turns(runtime, 1);
    assert_trace("abcd");
    for (int index = 0; index < 4; index++) {
        assert_false(wk_unschedule(timers[index]));
    }
    wk_runtime_free(runtime);
}

static void interrupt(wk_job *job, wk_status status) {
    note_job(job, status);
    wk_handle_interrupt(NULL);
}

static void an_interrupt_ends_the_turn_and_keeps_the_rest_for_later_or_for_shutdown(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.order = WK_ORDER_TURN);
    wk_job *jobs[] = {JOB('a'), JOB('b'), JOB('c'), JOB('d')};
    jobs[1]->run = jobs[2]->run = interrupt;
    for (int index = 0; index < 4; index++) {
        assert_ok(wk_schedule(wk_runtime_handle(runtime), jobs[index]));
    }
    run_turns(runtime, 1);
    assert_trace("ab");
    run_turns(runtime, 1);
    assert_trace("c");
    wk_runtime_free(runtime);
    assert_trace("!");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(the_root_is_polled_only_when_woken),
        CHECKED_TEST(a_woken_root_waits_for_one_event_interval),
        CHECKED_TEST(work_from_another_thread_passes_a_long_queue_within_the_interval),
        CHECKED_TEST(a_yield_comes_back_after_a_driver_poll),
        CHECKED_TEST(the_budget_ends_a_greedy_poll),
        CHECKED_TEST(work_that_is_always_ready_starves_neither_timers_nor_sockets),
        CHECKED_TEST(many_wakes_before_a_poll_give_one_poll),
        CHECKED_TEST(an_idle_task_waits_for_its_first_wake),
        CHECKED_TEST(a_turn_runs_tasks_jobs_and_attached_tasks_once_in_one_order),
        CHECKED_TEST(in_turn_order_a_job_from_another_thread_keeps_its_place),
        CHECKED_TEST(in_turn_order_timers_within_a_millisecond_fire_by_deadline),
        CHECKED_TEST(an_interrupt_ends_the_turn_and_keeps_the_rest_for_later_or_for_shutdown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
