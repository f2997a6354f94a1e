/* The races of the blocking pool, and of the calls that files and DNS make on it. */
#include "io/offload.h"
#include "scenario.h"
#include "sys/atomic.h"

#include <poll.h>

static struct world {
    wk_runtime *runtime;
    wk_handle *handle;
    int effects;
    int drops;
    bool is_shut_down;
} world;

static void begin_with(wk_runtime_config config) {
    world = (struct world){0};
    config.size = sizeof config;
    expect(wk_runtime_new(&config, &world.runtime) == WK_OK);
    world.handle = wk_handle_retain(wk_runtime_handle(world.runtime));
}

static void begin(void) {
    begin_with((wk_runtime_config){.blocking_threads = 1});
}

static wk_status work(void *data, wk_value *out) {
    (void)data;
    wk__explore_step(NULL);
    expect(!world.is_shut_down);
    world.effects++;
    *out = letter('a');
    return WK_OK;
}

static void drop_data(void *data) {
    (void)data;
    world.drops++;
}

static wk_future job(void) {
    return wk_spawn_blocking(world.handle, work, NULL, drop_data);
}

static void shut_down(void) {
    expect(wk_runtime_shutdown(world.runtime, 0, WK_FOREVER) == WK_OK);
    world.is_shut_down = true;
}

static void free_runtime(void) {
    wk_runtime_free(world.runtime);
    wk_handle_release(world.handle);
    world.runtime = NULL;
    world.handle = NULL;
}

static void end(int jobs) {
    explore_stop_preempting();
    explore_let_others_block();
    free_runtime();
    explore_join();
    expect(world.drops == jobs);
}

static void run_two_jobs_in_turn(void) {
    expect(wk_block_on(job(), NULL) == WK_OK && world.drops == 1);
    expect(wk_block_on(job(), NULL) == WK_OK && world.effects == 2);
    end(2);
}

static void a_job_against_the_only_thread_going_idle(void) {
    begin();
    run_two_jobs_in_turn();
}

static void a_job_against_the_only_thread_ending(void) {
    begin_with((wk_runtime_config){.blocking_threads = 1, .blocking_keep_alive = 1});
    run_two_jobs_in_turn();
}

static void a_job_against_the_only_threads_wait_running_out(void) {
    begin_with((wk_runtime_config){.blocking_threads = 1, .blocking_keep_alive = WK_MILLISECOND});
    run_two_jobs_in_turn();
}

static void a_job_against_shutdown(void) {
    preempt_once_less();
    begin();
    explore_start(shut_down);
    wk_status status = wk_block_on(job(), NULL);
    expect(status == (world.effects ? WK_OK : WK_E_CLOSED));
    explore_stop_preempting();
    explore_join();
    expect(world.effects == (status == WK_OK));
    end(1);
}

static void shutdown_against_two_threads_ending(void) {
    preempt_once_less();
    begin_with((wk_runtime_config){.blocking_threads = 2});
    int preemptions = explore_stop_preempting();
    wk_future jobs[] = {job(), job()};
    explore_let_others_block();
    wk_future_drop(&jobs[0]);
    wk_future_drop(&jobs[1]);
    explore_resume_preempting(preemptions);
    shut_down();
    expect(explore_running_threads() == 1);
    end(2);
}

static void freeing_the_runtime_against_a_job(void) {
    begin();
    wk_future outcome = job();
    free_runtime();
    wk_status status = wk_block_on(outcome, NULL);
    expect(status == (world.effects ? WK_OK : WK_E_CLOSED));
    end(1);
}

static void dropping_the_future_against_a_job(void) {
    begin();
    wk_future outcome = job();
    wk_future_drop(&outcome);
    end(1);
}

/* The clock stands still while there is a job, so the job's end has to wake the holder. */
static void the_end_of_a_job_against_a_jumping_clock(void) {
    begin_with((wk_runtime_config){.clock = WK_CLOCK_JUMPING});
    wk_future outcome = job();
    expect(wk_runtime_block_on(world.runtime, wk_sleep(world.handle, WK_SECOND), NULL) == WK_OK);
    expect(world.effects == 1);
    wk_future_drop(&outcome);
    end(1);
}

/* Calls. Each is queued by its first poll, which may also be its last. */

static bool start_call(wk_future *call) {
    wk_value out;
    if (poll_once(*call, &out) == WK_E_AGAIN) {
        return true;
    }
    wk_value_drop(&out);
    wk_future_drop(call);
    return false;
}

static wk_status commit_and_work(wk__call *call, void *data, wk_value *out) {
    wk_status status = wk__call_commit(call);
    return status == WK_OK ? work(data, out) : status;
}

static void cancelling_a_call_against_its_commit(void) {
    begin();
    wk_future call =
        wk__offload(world.handle, (wk__title){"a test"}, commit_and_work, NULL, drop_data);
    wk_status status = WK_OK;
    if (start_call(&call)) {
        expect(wk_future_cancel(call));
        status = wk_block_on(call, NULL);
    }
    end(1);
    expect(status == (world.effects ? WK_OK : WK_E_CANCELLED));
}

static void dropping_a_call_against_its_commit(void) {
    begin();
    wk_future call =
        wk__offload(world.handle, (wk__title){"a test"}, commit_and_work, NULL, drop_data);
    start_call(&call);
    wk_future_drop(&call);
    int effects = world.effects;
    end(1);
    expect(world.effects == effects);
}

static wk_status wait_for_cancel(wk__call *call, void *data, wk_value *out) {
    (void)data, (void)out;
    wk_status status = wk__call_commit(call);
    return status == WK_OK ? wk__call_wait(call, &(struct pollfd){.fd = -1}, -1) : status;
}

static void cancelling_a_call_against_its_wait(void) {
    begin();
    wk_future call =
        wk__offload(world.handle, (wk__title){"a test"}, wait_for_cancel, NULL, drop_data);
    expect(start_call(&call) && wk_future_cancel(call));
    expect(wk_block_on(call, NULL) == WK_E_CANCELLED);
    end(1);
}

int main(int count, char **arguments) {
    race_read_arguments(count, arguments);
    const struct CMUnitTest tests[] = {
        RACE(a_job_against_the_only_thread_going_idle),
        RACE(a_job_against_the_only_thread_ending),
        RACE(a_job_against_the_only_threads_wait_running_out),
        RACE(a_job_against_shutdown),
        RACE(shutdown_against_two_threads_ending),
        RACE(freeing_the_runtime_against_a_job),
        RACE(dropping_the_future_against_a_job),
        RACE(the_end_of_a_job_against_a_jumping_clock),
        RACE(cancelling_a_call_against_its_commit),
        RACE(dropping_a_call_against_its_commit),
        RACE(cancelling_a_call_against_its_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
