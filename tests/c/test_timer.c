/* The clock, sleeps and timers. */
#include "runtime/handle.h"
#include "support/runtime.h"

#include <math.h>
#include <unistd.h>

#define DAY (WK_SECOND * 3600 * 24)

static void a_sleep_never_ends_early(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    for (uint64_t delay = 0; delay < 3 * WK_MILLISECOND; delay += 130 * WK_MICROSECOND) {
        uint64_t deadline = wk_deadline(handle, delay);
        assert_ok(wk_runtime_block_on(runtime, wk_sleep_until(handle, deadline), NULL));
        assert_true(wk_now(NULL) >= deadline);
    }
    wk_runtime_free(runtime);
}

static void a_paused_clock_moves_only_when_advanced(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_PAUSED);
    wk_handle *handle = wk_runtime_handle(runtime);
    uint64_t start = wk_now(handle);
    wk_join *join = NULL;
    assert_ok(wk_spawn(handle, wk_sleep(handle, DAY), &join));
    assert_ok(wk_clock_advance(handle, DAY - 1));
    run_turns(runtime, 3);
    assert_false(wk_task_is_done(wk_join_task(join)));
    assert_ok(wk_clock_advance(handle, 1));
    assert_ok(run_to_end(runtime, join));
    assert_int_equal(wk_now(handle) - start, DAY);

    assert_ok(wk_clock_set_mode(handle, WK_CLOCK_REAL));
    assert_ok(wk_runtime_block_on(runtime, wk_sleep(handle, WK_MILLISECOND), NULL));
    assert_true(wk_now(handle) - start >= DAY + WK_MILLISECOND);
    assert_status(wk_clock_advance(handle, 1), WK_E_INVALID);
    wk_runtime_free(runtime);
}

static void
a_jumping_clock_lands_on_each_deadline_and_a_very_long_sleep_stalls_nothing(void **state) {
    (void)state;
    for (uint32_t order = WK_ORDER_TOKIO; order <= WK_ORDER_TURN; order++) {
        wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_JUMPING, .order = order);
        wk_handle *handle = wk_runtime_handle(runtime);
        assert_ok(wk_spawn(handle, wk_sleep(handle, WK_FOREVER), NULL));
        assert_ok(wk_spawn(handle, wk_sleep(handle, DAY * 365 * 300), NULL));
        const uint64_t delays[] = {1, WK_MILLISECOND << 30, 7, DAY * 365 * 100, WK_MILLISECOND};
        for (size_t index = 0; index < sizeof delays / sizeof *delays; index++) {
            uint64_t start = wk_now(handle);
            assert_ok(wk_runtime_block_on(runtime, wk_sleep(handle, delays[index]), NULL));
            assert_int_equal(wk_now(handle) - start, delays[index]);
        }
        assert_int_equal(metrics_of(runtime).live_tasks, 2);
        wk_runtime_free(runtime);
    }
}

static void a_jumping_clock_waits_for_tasks_that_can_run(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_JUMPING);
    wk_handle *handle = wk_runtime_handle(runtime);
    uint64_t start = wk_now(handle);
    assert_ok(wk_spawn(handle, wk_sleep(handle, DAY), NULL));
    assert_ok(run_to_end(runtime, spawn_probe(runtime, &(probe){.yields = 100})));
    assert_int_equal(wk_now(handle), start);
    wk_runtime_free(runtime);
}

static void a_timer_can_be_reset_either_way_and_after_it_fired(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_PAUSED);
    wk_handle *handle = wk_runtime_handle(runtime);
    counting_waker counter = {0};
    wk_waker waker = counting_waker_borrow(&counter);
    wk_timer *timer = NULL;
    assert_ok(wk_timer_new(handle, wk_deadline(handle, WK_SECOND), &timer));
    for (int round = 1; round <= 2; round++) {
        assert_status(wk_timer_poll(timer, waker), WK_E_AGAIN);
        wk_timer_reset(timer, wk_deadline(handle, DAY));
        assert_ok(wk_clock_advance(handle, WK_SECOND));
        run_turns(runtime, 1);
        assert_int_equal(wakes_of(&counter), round - 1);

        wk_timer_reset(timer, wk_now(handle));
        run_turns(runtime, 1);
        assert_int_equal(wakes_of(&counter), round);
        assert_ok(wk_timer_poll(timer, waker));
        wk_timer_reset(timer, wk_deadline(handle, WK_SECOND));
    }
    wk_timer_free(timer);
    wk_runtime_free(runtime);
}

static void a_timer_from_another_thread_shortens_a_sleep_in_progress(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    blocker sleeper;
    blocker_start(&sleeper, runtime, wk_sleep(handle, DAY));
    wait_for_park(runtime, 0);
    assert_ok(wk_block_on(wk_sleep(handle, WK_MILLISECOND), NULL));
    assert_ok(wk_runtime_shutdown(runtime, 0, 0));
    assert_status(blocker_join(&sleeper), WK_E_CLOSED);
    wk_runtime_free(runtime);
}

static void shutdown_wakes_a_timer_that_then_outlives_the_runtime(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    counting_waker counter = {0};
    wk_value out;
    wk_future sleeps[] = {wk_sleep(wk_runtime_handle(runtime), DAY),
                          wk_sleep(wk_runtime_handle(runtime), DAY)};
    assert_int_equal(poll_once(sleeps[0], &counter, &out), WK_PENDING);
    run_turns(runtime, 1);
    assert_int_equal(poll_once(sleeps[1], &counter, &out), WK_PENDING);
    wk_runtime_free(runtime);
    assert_int_equal(wakes_of(&counter), 2);
    assert_status(wk_block_on(sleeps[0], NULL), WK_E_CLOSED);
    assert_status(wk_block_on(sleeps[1], NULL), WK_E_CLOSED);
}

typedef struct timed_job {
    wk_job job;
    wk_timer *timer;
    int runs;
    wk_status status;
} timed_job;

static void run_timed_job(wk_job *job, wk_status status) {
    timed_job *self = (timed_job *)job;
    self->runs++;
    self->status = status;
    assert_false(wk_unschedule(self->timer));
}

static void a_timed_job_runs_once_or_is_taken_back_or_learns_of_shutdown(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_PAUSED);
    wk_handle *handle = wk_runtime_handle(runtime);
    timed_job jobs[3];
    for (int index = 0; index < 3; index++) {
        jobs[index] = (timed_job){.job.run = run_timed_job};
        assert_ok(wk_schedule_at(handle, &jobs[index].job, index < 2 ? 0 : WK_FOREVER,
                                 &jobs[index].timer));
    }
    assert_true(wk_unschedule(jobs[1].timer));
    run_turns(runtime, 2);
    wk_runtime_free(runtime);
    assert_memory_equal(((int[]){jobs[0].runs, jobs[1].runs, jobs[2].runs}), ((int[]){1, 0, 1}),
                        3 * sizeof(int));
    assert_ok(jobs[0].status);
    assert_status(jobs[2].status, WK_E_CLOSED);
}

static void a_sleep_needs_a_runtime_with_its_time_driver(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.flags = WK_RUNTIME_NO_TIME);
    assert_status(wk_block_on(wk_sleep(NULL, 1), NULL), WK_E_NO_RUNTIME);
    wk_handle *previous = wk_handle_enter(wk_runtime_handle(runtime));
    assert_status(wk_block_on(wk_sleep(NULL, 1), NULL), WK_E_NO_TIME_DRIVER);
    wk_handle_leave(previous);
    assert_null(wk_handle_current());
    wk_runtime_free(runtime);
}

static void seconds_round_up_and_saturate_and_nan_is_refused(void **state) {
    (void)state;
    const struct {
        double seconds;
        uint64_t duration;
    } cases[] = {
        {1.5, 1500000000},     {1e-12, 1}, {0, 0}, {-1, 0}, {-INFINITY, 0}, {1e12, WK_FOREVER},
        {INFINITY, WK_FOREVER}};
    uint64_t duration = 0;
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        assert_ok(wk_duration_from_seconds(cases[index].seconds, &duration));
        assert_int_equal(duration, cases[index].duration);
    }
    assert_status(wk_duration_from_seconds(NAN, &duration), WK_E_INVALID);
}

#if !WK__LINUX && !defined(WK__BARE) && !ON_WINDOWS
/* What being descheduled on the way into uv_run does. */
static void lose_time(uv_timer_t *timer) {
    usleep(30000);
    uv_update_time(timer->loop);
}

static void a_timer_that_is_due_before_libuv_blocks_still_ends_the_wait(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    uv_timer_t delay;
    uv_timer_init(&handle->driver.poller.loop, &delay);
    uv_timer_start(&delay, lose_time, 0, 0);
    assert_ok(wk_runtime_block_on(runtime, wk_sleep(handle, 20 * WK_MILLISECOND), NULL));
    uv_close((uv_handle_t *)&delay, NULL);
    wk_runtime_free(runtime);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_sleep_never_ends_early),
        CHECKED_TEST(a_paused_clock_moves_only_when_advanced),
        CHECKED_TEST(a_jumping_clock_lands_on_each_deadline_and_a_very_long_sleep_stalls_nothing),
        CHECKED_TEST(a_jumping_clock_waits_for_tasks_that_can_run),
        CHECKED_TEST(a_timer_can_be_reset_either_way_and_after_it_fired),
        CHECKED_TEST(a_timer_from_another_thread_shortens_a_sleep_in_progress),
        CHECKED_TEST(shutdown_wakes_a_timer_that_then_outlives_the_runtime),
        CHECKED_TEST(a_timed_job_runs_once_or_is_taken_back_or_learns_of_shutdown),
        CHECKED_TEST(a_sleep_needs_a_runtime_with_its_time_driver),
        CHECKED_TEST(seconds_round_up_and_saturate_and_nan_is_refused),
#if !WK__LINUX && !defined(WK__BARE) && !ON_WINDOWS
        CHECKED_TEST(a_timer_that_is_due_before_libuv_blocks_still_ends_the_wait),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
