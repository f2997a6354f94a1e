/* The two phases of shutdown, and what outlives a runtime. */
#include "runtime/handle.h"
#include "support/runtime.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void the_grace_lets_cleanup_wait(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe task = {.held = true, .cooperative = true, .cleanup_yields = 3};
    wk_join *join = spawn_probe(runtime, &task);
    assert_ok(wk_runtime_shutdown(runtime, WK_FOREVER, WK_FOREVER));
    assert_true(task.ended);
    assert_status(status_of(join), WK_E_CANCELLED);
    assert_ok(wk_runtime_shutdown(runtime, WK_FOREVER, WK_FOREVER));
    wk_runtime_free(runtime);
}

static wk_poll never_end(void *state, wk_context *cx, wk_value *out) {
    (void)state;
    (void)cx;
    (void)out;
    return WK_PENDING;
}

static void count_cancel(void *cancels) {
    ++*(int *)cancels;
}

static void cleanup_that_outlasts_the_grace_is_dropped_also_on_a_paused_clock(void **state) {
    (void)state;
    static const wk_future_vtable stubborn = {
        .size = sizeof stubborn, .flags = WK_SEND, .poll = never_end, .cancel = count_cancel};
    enum { TASKS = 200 };
    for (uint64_t grace = 0; grace <= WK_MILLISECOND; grace += WK_MILLISECOND) {
        wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_PAUSED);
        int cancels = 0;
        for (int count = 0; count < TASKS; count++) {
            assert_ok(wk_spawn(wk_runtime_handle(runtime), (wk_future){&cancels, &stubborn}, NULL));
        }
        assert_status(wk_runtime_shutdown(runtime, grace, 0), WK_E_TIMEOUT);
        assert_int_equal(cancels, TASKS);
        assert_int_equal(metrics_of(runtime).live_tasks, 0);
        wk_runtime_free(runtime);
    }
}

static void a_closed_runtime_refuses_everything_clearly(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_handle_retain(wk_runtime_handle(runtime));
    assert_ok(wk_runtime_shutdown(runtime, 0, 0));
    assert_status(wk_runtime_block_on(runtime, wk_yield_now(), NULL), WK_E_CLOSED);
    assert_status(wk_runtime_tick(runtime, 0, NULL), WK_E_CLOSED);
    assert_int_equal(wk_runtime_fd(runtime), -1);
    probe late = {0};
    assert_status(status_of(spawn_probe(runtime, &late)), WK_E_CANCELLED);
    assert_int_equal(late.polls, 0);
    assert_int_equal(late.drops, 1);
    wk_runtime_free(runtime);

    assert_true(wk_handle_is_closed(handle));
    assert_status(wk_spawn(handle, wk_yield_now(), NULL), WK_E_CLOSED);
    assert_status(wk_block_on(wk_sleep(handle, WK_SECOND), NULL), WK_E_CLOSED);
    for (uint32_t flags = 0; flags <= WK_IO_OWNED; flags++) {
        int ends[2];
        wk_io *io = NULL;
        assert_int_equal(pipe(ends), 0);
        assert_status(wk_io_new(handle, ends[0], flags, 0, &io), WK_E_CLOSED);
        assert_int_equal(close(ends[0]), flags ? -1 : 0);
        close(ends[1]);
    }
    wk_handle_release(handle);
}

static void wake_and_spawn(probe *self) {
    static probe late;
    late = (probe){0};
    probe_wake(self->data);
    assert_status(wk_spawn(NULL, probe_future(&late), NULL), WK_E_CLOSED);
    assert_int_equal(late.drops, 1);
}

static void a_destructor_may_wake_and_spawn_during_shutdown(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe tasks[] = {{.held = true, .on_drop = wake_and_spawn, .data = &tasks[1]},
                     {.held = true, .on_drop = wake_and_spawn, .data = &tasks[0]}};
    wk_join_detach(spawn_probe(runtime, &tasks[0]));
    wk_join_detach(spawn_probe(runtime, &tasks[1]));
    run_turns(runtime, 1);
    wk_runtime_free(runtime);
    assert_int_equal(tasks[0].drops + tasks[1].drops, 2);
    assert_int_equal(tasks[0].polls + tasks[1].polls, 2);
}

static void keep_waker(probe *self, wk_context *cx) {
    *(wk_waker *)self->data = wk_waker_clone(cx->waker);
}

static void *use_up_waker(void *waker) {
    wk_waker clone = wk_waker_clone(*(wk_waker *)waker);
    wk_waker_drop(*(wk_waker *)waker);
    wk_waker_wake(clone);
    wk_waker_drop(clone);
    return NULL;
}

static void wakers_of_tasks_and_of_the_root_outlive_their_runtime(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_local_set *set = new_attached_set(runtime);
    wk_waker wakers[3];
    probe task = {.held = true, .on_poll = keep_waker, .data = &wakers[0]};
    probe local = {.held = true, .on_poll = keep_waker, .data = &wakers[1]};
    probe root = {.on_poll = keep_waker, .data = &wakers[2]};
    wk_join_detach(spawn_probe(runtime, &task));
    wk_join_detach(spawn_local_probe(set, &local));
    run_turns(runtime, 1);
    assert_ok(wk_runtime_block_on(runtime, probe_future(&root), NULL));
    wk_runtime_free(runtime);
    wk_local_set_free(set);
    for (int index = 0; index < 3; index++) {
        on_another_thread(use_up_waker, &wakers[index]);
    }
    assert_int_equal(task.polls + local.polls, 2);
}

static void note_place(probe *self) {
    static int dropped;
    *(int *)self->data = dropped++;
}

static void daemons_are_not_cancelled_and_are_dropped_last_newest_first(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_spawn_options daemon = {.size = sizeof daemon, .flags = WK_SPAWN_DAEMON};
    probe tasks[3];
    int places[3];
    for (int index = 0; index < 3; index++) {
        tasks[index] = (probe){
            .held = true, .cooperative = true, .on_drop = note_place, .data = &places[index]};
        assert_ok(wk_spawn_with(wk_runtime_handle(runtime), probe_future(&tasks[index]),
                                index < 2 ? &daemon : NULL, NULL));
    }
    assert_ok(wk_runtime_shutdown(runtime, WK_FOREVER, 0));
    assert_int_equal(tasks[0].cancels + tasks[1].cancels, 0);
    assert_memory_equal(places, ((int[]){2, 1, 0}), sizeof places);
    wk_runtime_free(runtime);
}

static void *run_and_leave_to_destructor(void *key) {
    wk_runtime *runtime = NULL;
    wk_runtime_new(NULL, &runtime);
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_spawn(handle, wk_sleep(handle, WK_FOREVER), NULL);
    wk_runtime_block_on(runtime, wk_yield_now(), NULL);
    pthread_setspecific(*(pthread_key_t *)key, runtime);
    return NULL;
}

static void free_runtime(void *runtime) {
    wk_runtime_free(runtime);
}

static void a_runtime_can_be_freed_by_a_destructor_as_its_thread_ends(void **state) {
    (void)state;
    long before = live_blocks();
    pthread_key_t key;
    assert_int_equal(pthread_key_create(&key, free_runtime), 0);
    on_another_thread(run_and_leave_to_destructor, &key);
    pthread_key_delete(key);
    assert_int_equal(live_blocks(), before);
}

static void expect_success_of(pid_t child) {
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void fork_and_use_a_new_runtime(probe *self, wk_context *cx) {
    (void)cx;
    pid_t child = fork();
    if (child == 0) {
        wk_runtime *fresh = NULL;
        bool is_right =
            wk_spawn(wk_runtime_handle(self->data), wk_yield_now(), NULL) == WK_E_FORKED &&
            wk_runtime_block_on(self->data, wk_yield_now(), NULL) == WK_E_FORKED &&
            wk_runtime_new(NULL, &fresh) == WK_OK &&
            wk_runtime_block_on(fresh, wk_sleep(wk_runtime_handle(fresh), 1), NULL) == WK_OK;
        wk_runtime_free(self->data);
        _exit(is_right ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    expect_success_of(child);
}

static void
a_child_forked_inside_a_task_is_refused_the_old_runtime_and_can_build_a_new_one(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe task = {.on_poll = fork_and_use_a_new_runtime, .data = runtime};
    assert_ok(run_to_end(runtime, spawn_probe(runtime, &task)));
    wk_runtime_free(runtime);
}

static void fork_and_return(probe *self, wk_context *cx) {
    (void)cx;
    *(pid_t *)self->data = fork();
}

static void a_child_that_returns_from_a_local_task_can_block_again(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_local_set *set = new_local_set();
    pid_t child = -1;
    probe task = {.on_poll = fork_and_return, .data = &child};
    wk_join_detach(spawn_local_probe(set, &task));
    wk_status status = wk_runtime_block_on(runtime, wk_local_set_join(set), NULL);
    if (child == 0) {
        _exit(status == WK_E_FORKED && wk_block_on(wk_yield_now(), NULL) == WK_OK ? EXIT_SUCCESS
                                                                                  : EXIT_FAILURE);
    }
    expect_success_of(child);
    wk_local_set_free(set);
    wk_runtime_free(runtime);
}

static void a_child_can_abort_a_task_whose_queue_was_locked_at_the_fork(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe task = {.held = true};
    wk_join *join = spawn_probe(runtime, &task);
    run_turns(runtime, 1);
    /* As another thread would have it in the middle of a wake. */
    wk__mutex_lock(&runtime->handle.scheduler.lock);
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        wk_task_abort(wk_join_task(join));
        _exit(EXIT_SUCCESS);
    }
    wk__mutex_unlock(&runtime->handle.scheduler.lock);
    expect_success_of(child);
    wk_join_detach(join);
    wk_runtime_free(runtime);
}

typedef struct counted_job {
    wk_job job;
    int runs;
} counted_job;

static void count_run(wk_job *job, wk_status status) {
    (void)status;
    ((counted_job *)job)->runs++;
}

static void a_child_that_returns_from_a_task_runs_none_of_the_parents_jobs(void **state) {
    (void)state;
    for (uint32_t order = WK_ORDER_TOKIO; order <= WK_ORDER_TURN; order++) {
        wk_runtime *runtime = NEW_RUNTIME(.order = order);
        pid_t child = -1;
        probe task = {.on_poll = fork_and_return, .data = &child};
        counted_job next = {.job.run = count_run};
        wk_join *join = spawn_probe(runtime, &task);
        assert_ok(wk_schedule(wk_runtime_handle(runtime), &next.job));
        run_to_end(runtime, join);
        if (child == 0) {
            _exit(next.runs);
        }
        expect_success_of(child);
        assert_int_equal(next.runs, 1);
        wk_runtime_free(runtime);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(the_grace_lets_cleanup_wait),
        CHECKED_TEST(cleanup_that_outlasts_the_grace_is_dropped_also_on_a_paused_clock),
        CHECKED_TEST(a_closed_runtime_refuses_everything_clearly),
        CHECKED_TEST(a_destructor_may_wake_and_spawn_during_shutdown),
        CHECKED_TEST(wakers_of_tasks_and_of_the_root_outlive_their_runtime),
        CHECKED_TEST(daemons_are_not_cancelled_and_are_dropped_last_newest_first),
        CHECKED_TEST(a_runtime_can_be_freed_by_a_destructor_as_its_thread_ends),
        NOT_ON_WINDOWS(
            "fork",
            CHECKED_TEST(
                a_child_forked_inside_a_task_is_refused_the_old_runtime_and_can_build_a_new_one)),
        NOT_ON_WINDOWS("fork",
                       CHECKED_TEST(a_child_that_returns_from_a_local_task_can_block_again)),
        NOT_ON_WINDOWS("fork",
                       CHECKED_TEST(a_child_can_abort_a_task_whose_queue_was_locked_at_the_fork)),
        NOT_ON_WINDOWS(
            "fork", CHECKED_TEST(a_child_that_returns_from_a_task_runs_none_of_the_parents_jobs)),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
