#include "sync_support.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Work that says when it has begun, and ends when it is let. */
typedef struct chore {
    gate begun;
    gate may_end;
    gate drops;
    wk_status status;
    wk_value result;
    wk_handle *handle;
    pthread_t thread;
    sigset_t mask;
} chore;

static wk_status do_chore(void *data, wk_value *out) {
    chore *self = data;
    self->handle = wk_handle_current();
    self->thread = pthread_self();
    pthread_sigmask(SIG_BLOCK, NULL, &self->mask);
    gate_open(&self->begun);
    gate_wait(&self->may_end);
    *out = self->result;
    return self->status;
}

static void drop_chore(void *data) {
    gate_open(&((chore *)data)->drops);
}

static wk_future submit(wk_runtime *runtime, chore *self) {
    return wk_spawn_blocking(wk_runtime_handle(runtime), do_chore, self, drop_chore);
}

static wk_runtime *runtime_with(uint32_t threads, uint64_t keep_alive) {
    wk_runtime_config config = {
        .size = sizeof config, .blocking_threads = threads, .blocking_keep_alive = keep_alive};
    wk_runtime *runtime;
    assert_ok(wk_runtime_new(&config, &runtime));
    return runtime;
}

static wk_metrics metrics_of(wk_runtime *runtime) {
    wk_metrics metrics = {.size = sizeof metrics};
    assert_ok(wk_handle_metrics(wk_runtime_handle(runtime), &metrics));
    return metrics;
}

static void shut_down(wk_runtime *runtime) {
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    assert_int_equal(metrics_of(runtime).blocking_threads, 0);
    wk_runtime_free(runtime);
}

/* First in the file, because a child may start threads only if its parent had none. */
static void work_that_never_ends_does_not_hold_up_exit(void **state) {
    (void)state;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        static chore endless;
        wk_runtime *runtime = runtime_with(1, 0);
        wk_future future = submit(runtime, &endless);
        gate_wait(&endless.begun);
        wk_future_drop(&future);
        wk_runtime_free(runtime);
        exit(0);
    }
    int ending = -1;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(ending, 0);
}

static void work_runs_on_another_thread_with_the_handle_and_no_signals(void **state) {
    chore work = {.may_end = 1, .result = wk_integer(8)};
    wk_value value;
    assert_int_equal(metrics_of(*state).blocking_threads, 0);
    assert_ok(wk_runtime_block_on(*state, submit(*state, &work), &value));
    assert_integer(value, 8);
    assert_int_equal(work.drops, 1);
    assert_ptr_equal(work.handle, wk_runtime_handle(*state));
    assert_false(pthread_equal(work.thread, pthread_self()));
    if (!ON_WINDOWS) {
        assert_true(sigismember(&work.mask, SIGINT));
        assert_false(sigismember(&work.mask, SIGSEGV));
    }
}

static void failures_and_local_results_become_errors(void **state) {
    gate releases = 0;
    chore bare = {.may_end = 1, .status = WK_E_NOENT};
    chore worded = {
        .may_end = 1, .status = WK_E_IO, .result = wk_error_new(WK_E_IO, "bad disk", wk_nil())};
    chore local = {.may_end = 1, .result = local_token(&releases)};
    wk_value error;
    assert_status(wk_block_on(submit(*state, &bare), NULL), WK_E_NOENT);
    assert_status(wk_block_on(submit(*state, &worded), &error), WK_E_IO);
    assert_string_equal(wk_error_message(&error), "bad disk");
    wk_value_drop(&error);
    assert_status(wk_block_on(submit(*state, &local), NULL), WK_E_NOT_SEND);
    assert_int_equal(releases, 1);
}

static void work_that_is_refused_is_still_dropped(void **state) {
    (void)state;
    chore work = {0};
    assert_status(wk_block_on(wk_spawn_blocking(NULL, do_chore, &work, drop_chore), NULL),
                  WK_E_NO_RUNTIME);
    wk_runtime *runtime = runtime_with(1, 0);
    assert_ok(wk_runtime_shutdown(runtime, 0, 0));
    assert_status(wk_block_on(submit(runtime, &work), NULL), WK_E_CLOSED);
    assert_int_equal(work.drops, 2);
    wk_runtime_free(runtime);
}

static void threads_start_up_to_the_limit_and_dropped_work_never_begins(void **state) {
    (void)state;
    wk_runtime *runtime = runtime_with(2, 0);
    gate releases = 0;
    chore chores[] = {{.result = send_token(&releases)}, {0}, {.may_end = 1}, {.may_end = 1}};
    wk_future futures[4];
    for (int index = 0; index < 4; index++) {
        futures[index] = submit(runtime, &chores[index]);
    }
    gate_wait(&chores[0].begun);
    gate_wait(&chores[1].begun);
    assert_int_equal(metrics_of(runtime).blocking_threads, 2);
    assert_int_equal(metrics_of(runtime).blocking_jobs, 4);
    wk_future_drop(&futures[0]);
    wk_future_drop(&futures[2]);
    gate_open(&chores[0].may_end);
    assert_ok(wk_block_on(futures[3], NULL));
    assert_int_equal(releases, 1);
    assert_int_equal(chores[2].begun, 0);
    assert_int_equal(chores[2].drops, 1);
    gate_open(&chores[1].may_end);
    assert_ok(wk_block_on(futures[1], NULL));
    shut_down(runtime);
}

static void an_idle_thread_ends_and_later_work_gets_a_new_one(void **state) {
    (void)state;
    wk_runtime *runtime = runtime_with(4, 1);
    for (int round = 0; round < 200; round++) {
        chore work = {.may_end = 1};
        assert_ok(wk_block_on(submit(runtime, &work), NULL));
    }
    while (metrics_of(runtime).blocking_threads > 0) {
        usleep(1000);
    }
    shut_down(runtime);
}

static void shutdown_fails_queued_work_and_waits_only_to_its_limit(void **state) {
    (void)state;
    wk_runtime *runtime = runtime_with(1, 0);
    chore running = {0};
    chore queued = {0};
    wk_future first = submit(runtime, &running);
    wk_future second = submit(runtime, &queued);
    gate_wait(&running.begun);
    assert_status(wk_runtime_shutdown(runtime, 0, WK_MILLISECOND), WK_E_TIMEOUT);
    wk_runtime_free(runtime);
    assert_status(wk_block_on(second, NULL), WK_E_CLOSED);
    assert_int_equal(queued.begun, 0);
    gate_open(&running.may_end);
    assert_ok(wk_block_on(first, NULL));
}

static wk_status shut_own_runtime(void *runtime, wk_value *out) {
    (void)out;
    return wk_runtime_shutdown(runtime, 0, WK_FOREVER);
}

static void work_that_shuts_down_its_runtime_does_not_wait_for_itself(void **state) {
    (void)state;
    wk_runtime *runtime = runtime_with(1, 0);
    wk_handle *handle = wk_runtime_handle(runtime);
    assert_ok(wk_block_on(wk_spawn_blocking(handle, shut_own_runtime, runtime, NULL), NULL));
    wk_runtime_free(runtime);
}

static wk_status dawdle(void *data, wk_value *out) {
    (void)data;
    (void)out;
    usleep(20000);
    return WK_OK;
}

static void a_jumping_clock_waits_for_blocking_work(void **state) {
    wk_future work = wk_spawn_blocking(NULL, dawdle, NULL, NULL);
    assert_ok(wk_runtime_block_on(*state, wk_timeout(NULL, WK_MILLISECOND, work), NULL));
    assert_ok(wk_runtime_block_on(*state, wk_sleep(NULL, 3600 * WK_SECOND), NULL));
}

static void a_forked_child_is_refused_and_can_free_the_runtime(void **state) {
    (void)state;
    wk_runtime *runtime = runtime_with(1, 0);
    chore running = {0};
    wk_future future = submit(runtime, &running);
    gate_wait(&running.begun);
    pid_t child = fork();
    if (child == 0) {
        wk_status status = wk_block_on(submit(runtime, &running), NULL);
        wk_runtime_shutdown(runtime, 0, WK_FOREVER);
        wk_runtime_free(runtime);
        _exit(status == WK_E_FORKED ? 0 : 1);
    }
    int ending = -1;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(ending, 0);
    gate_open(&running.may_end);
    assert_ok(wk_block_on(future, NULL));
    shut_down(runtime);
}

static void submit_one(void *runtime) {
    chore work = {.may_end = 1};
    had_memory(wk_block_on(submit(runtime, &work), NULL));
    gate_wait(&work.drops);
}

static void each_allocation_may_fail(void **state) {
    fail_each_allocation(submit_one, *state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        NOT_ON_WINDOWS("fork", CHECKED_TEST(work_that_never_ends_does_not_hold_up_exit)),
        RUNTIME_TEST(work_runs_on_another_thread_with_the_handle_and_no_signals),
        RUNTIME_TEST(failures_and_local_results_become_errors),
        CHECKED_TEST(work_that_is_refused_is_still_dropped),
        CHECKED_TEST(threads_start_up_to_the_limit_and_dropped_work_never_begins),
        CHECKED_TEST(an_idle_thread_ends_and_later_work_gets_a_new_one),
        CHECKED_TEST(shutdown_fails_queued_work_and_waits_only_to_its_limit),
        CHECKED_TEST(work_that_shuts_down_its_runtime_does_not_wait_for_itself),
        RUNTIME_TEST(a_jumping_clock_waits_for_blocking_work),
        NOT_ON_WINDOWS("fork", CHECKED_TEST(a_forked_child_is_refused_and_can_free_the_runtime)),
        RUNTIME_TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
