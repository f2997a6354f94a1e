/* LocalSet. */
#include "support/runtime.h"

static void *wake_once_polled(void *script) {
    gate_wait(&((probe *)script)->polls);
    probe_release(script);
    return NULL;
}

static void
a_local_task_woken_from_another_thread_runs_and_is_dropped_only_on_its_owner(void **state) {
    (void)state;
    for (int is_attached = 0; is_attached <= 1; is_attached++) {
        wk_runtime *runtime = NEW_RUNTIME();
        wk_local_set *set = is_attached ? new_attached_set(runtime) : new_local_set();
        probe local = {.local = true, .held = true};
        wk_future root = wk_join_future(spawn_local_probe(set, &local));
        pthread_t waker = start_thread(wake_once_polled, &local);
        assert_ok(wk_runtime_block_on(
            runtime, is_attached ? root : wk_local_set_run_until(set, root), NULL));
        join_thread(waker);
        assert_int_equal(local.polls, 2);
        assert_this_thread(local.poll_thread);
        assert_this_thread(local.drop_thread);
        wk_local_set_free(set);
        wk_runtime_free(runtime);
    }
}

static void any_executor_can_poll_a_set_and_a_poll_runs_61_tasks(void **state) {
    (void)state;
    wk_local_set *set = new_local_set();
    static probe tasks[100];
    for (int index = 0; index < 100; index++) {
        wk_join_detach(spawn_local_probe(set, &tasks[index]));
    }
    counting_waker executor = {0};
    wk_future future = wk_local_set_join(set);
    wk_value out;
    assert_int_equal(poll_once(future, &executor, &out), WK_PENDING);
    assert_int_equal(tasks[60].polls, 1);
    assert_int_equal(tasks[61].polls, 0);
    assert_int_equal(wakes_of(&executor), 1);
    assert_int_equal(poll_once(future, &executor, &out), WK_READY);
    wk_future_drop(&future);
    wk_local_set_free(set);
}

static void a_spawn_or_a_wake_under_an_enter_guard_wakes_an_idle_set(void **state) {
    (void)state;
    wk_local_set *set = new_local_set();
    probe waiter = {.held = true};
    probe late = {.local = true};
    wk_join_detach(spawn_local_probe(set, &waiter));
    counting_waker executor = {0};
    wk_future future = wk_local_set_join(set);
    wk_value out;
    assert_int_equal(poll_once(future, &executor, &out), WK_PENDING);
    assert_int_equal(wakes_of(&executor), 0);

    wk_local_set *previous = wk_local_set_enter(set);
    assert_ok(wk_spawn_local(probe_future(&late), NULL));
    assert_int_equal(wakes_of(&executor), 1);
    assert_int_equal(poll_once(future, &executor, &out), WK_PENDING);
    probe_release(&waiter);
    assert_int_equal(wakes_of(&executor), 2);
    wk_local_set_leave(previous);

    assert_null(wk_local_set_current());
    assert_int_equal(poll_once(future, &executor, &out), WK_READY);
    wk_future_drop(&future);
    wk_local_set_free(set);
}

static void run_until_polls_its_future_first_and_leaves_the_tasks(void **state) {
    (void)state;
    wk_local_set *set = new_local_set();
    probe task = {0};
    wk_join *join = spawn_local_probe(set, &task);
    wk_value out;
    assert_ok(wk_block_on(wk_local_set_run_until(set, wk_ready(wk_integer(3))), &out));
    assert_int_equal(out.as.integer, 3);
    assert_int_equal(task.polls, 0);
    assert_ok(wk_block_on(wk_local_set_run_until(set, wk_join_future(join)), NULL));
    wk_local_set_free(set);
}

static void expect_current_set(probe *self, wk_context *cx) {
    (void)cx;
    assert_ptr_equal(wk_local_set_current(), self->data);
}

static void the_innermost_set_is_current_and_a_runtime_task_has_none(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_local_set *outer = new_local_set();
    wk_local_set *inner = new_local_set();
    probe tasks[] = {{.yields = 2, .on_poll = expect_current_set, .data = outer},
                     {.yields = 2, .on_poll = expect_current_set, .data = inner},
                     {.yields = 2, .on_poll = expect_current_set}};
    wk_join_detach(spawn_local_probe(outer, &tasks[0]));
    wk_join_detach(spawn_local_probe(inner, &tasks[1]));
    wk_join *plain = spawn_probe(runtime, &tasks[2]);
    assert_ok(wk_local_set_spawn(outer, wk_local_set_join(inner), NULL, NULL));
    assert_ok(wk_runtime_block_on(runtime, wk_local_set_join(outer), NULL));
    assert_ok(run_to_end(runtime, plain));
    assert_true(tasks[0].ended && tasks[1].ended);
    wk_local_set_free(inner);
    wk_local_set_free(outer);
    wk_runtime_free(runtime);
}

static void a_task_cannot_drive_its_own_set(void **state) {
    (void)state;
    wk_local_set *set = new_local_set();
    wk_join *join = NULL;
    assert_ok(wk_local_set_spawn(set, wk_local_set_join(set), NULL, &join));
    assert_ok(wk_block_on(wk_local_set_join(set), NULL));
    assert_status(status_of(join), WK_E_NESTED);
    wk_local_set_free(set);
}

typedef struct visit {
    wk_local_set *set;
    wk_join *join;
    probe task;
    wk_status statuses[3];
} visit;

static void *use_from_afar(void *data) {
    visit *self = data;
    self->statuses[0] =
        wk_local_set_spawn(self->set, probe_future(&(probe){.local = true}), NULL, NULL);
    self->statuses[1] = wk_block_on(wk_local_set_join(self->set), NULL);
    self->statuses[2] = wk_local_set_spawn(self->set, probe_future(&self->task), NULL, &self->join);
    return NULL;
}

static void another_thread_may_only_send_futures_that_are_send(void **state) {
    (void)state;
    visit stranger = {.set = new_local_set()};
    on_another_thread(use_from_afar, &stranger);
    assert_status(stranger.statuses[0], WK_E_WRONG_THREAD);
    assert_status(stranger.statuses[1], WK_E_WRONG_THREAD);
    assert_ok(stranger.statuses[2]);
    assert_ok(wk_block_on(wk_local_set_join(stranger.set), NULL));
    assert_ok(status_of(stranger.join));
    assert_this_thread(stranger.task.poll_thread);
    wk_local_set_free(stranger.set);
}

static void *make_a_set_and_end(void *data) {
    visit *self = data;
    wk_local_set_new(NULL, &self->set);
    wk_local_set_spawn(self->set, probe_future(&self->task), NULL, &self->join);
    return NULL;
}

static void a_set_whose_thread_has_ended_dropped_its_tasks_there_and_refuses_work(void **state) {
    (void)state;
    visit orphan = {.task.local = true};
    pthread_t owner = start_thread(make_a_set_and_end, &orphan);
    join_thread(owner);
    assert_true(pthread_equal(orphan.task.drop_thread, owner));
    assert_status(status_of(orphan.join), WK_E_CANCELLED);
    assert_status(wk_local_set_spawn(orphan.set, wk_yield_now(), NULL, NULL), WK_E_THREAD_ENDED);
    assert_status(wk_block_on(wk_local_set_join(orphan.set), NULL), WK_E_THREAD_ENDED);
    wk_local_set_free(orphan.set);
}

static void *join_from_afar(void *data) {
    visit *self = data;
    self->statuses[0] = wk_block_on(wk_join_future(self->join), NULL);
    return NULL;
}

static void a_result_that_is_not_send_never_leaves_its_thread(void **state) {
    (void)state;
    wk_local_set *set = new_local_set();
    tracked objects[3] = {0};
    probe tasks[3];
    wk_join *joins[3];
    for (int index = 0; index < 3; index++) {
        tasks[index] = (probe){.local = true, .result = tracked_value(&objects[index], false)};
        joins[index] = spawn_local_probe(set, &tasks[index]);
    }
    assert_ok(wk_block_on(wk_local_set_join(set), NULL));
    assert_ok(status_of(joins[0]));

    visit stranger = {.join = joins[1]};
    on_another_thread(join_from_afar, &stranger);
    assert_status(stranger.statuses[0], WK_E_NOT_SEND);
    assert_int_equal(objects[1].releases, 0);
    assert_ok(wk_block_on(wk_local_set_join(set), NULL));
    assert_int_equal(objects[1].releases, 1);

    wk_local_set_free(set);
    assert_status(status_of(joins[2]), WK_E_CLOSED);
    for (int index = 0; index < 3; index++) {
        assert_int_equal(objects[index].releases, 1);
        assert_this_thread(objects[index].release_thread);
    }
}

static void a_graceful_close_lets_cleanup_wait_and_then_refuses_work(void **state) {
    (void)state;
    for (int is_attached = 0; is_attached <= 1; is_attached++) {
        wk_runtime *runtime = NEW_RUNTIME();
        wk_local_set *set = is_attached ? new_attached_set(runtime) : new_local_set();
        probe task = {.held = true, .cooperative = true, .cleanup_yields = 3};
        wk_join_detach(spawn_local_probe(set, &task));
        assert_ok(wk_runtime_block_on(runtime, wk_local_set_close(set, (wk_future){0}), NULL));
        assert_true(task.ended);
        assert_status(wk_local_set_spawn(set, wk_yield_now(), NULL, NULL), WK_E_CLOSED);
        assert_ok(wk_block_on(wk_local_set_close(set, (wk_future){0}), NULL));
        wk_local_set_free(set);
        wk_runtime_free(runtime);
    }
}

static void a_graceful_close_drops_what_outlasts_the_grace(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_local_set *set = new_attached_set(runtime);
    probe task = {.held = true, .cooperative = true, .cleanup_yields = -1};
    wk_join_detach(spawn_local_probe(set, &task));
    wk_future grace = wk_sleep(wk_runtime_handle(runtime), WK_MILLISECOND);
    assert_status(wk_runtime_block_on(runtime, wk_local_set_close(set, grace), NULL), WK_E_TIMEOUT);
    assert_int_equal(task.cancels, 1);
    assert_int_equal(task.drops, 1);
    wk_local_set_free(set);
    wk_runtime_free(runtime);
}

static void a_set_is_attached_once_and_outlives_its_runtime(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_runtime *other = NEW_RUNTIME();
    wk_local_set *set = new_attached_set(runtime);
    assert_status(wk_local_set_attach(set, wk_runtime_handle(other)), WK_E_INVALID);
    assert_ptr_equal(wk_local_set_handle(set), wk_runtime_handle(runtime));
    probe task = {.yields = 5};
    wk_join *join = spawn_local_probe(set, &task);
    run_turns(runtime, 1);
    wk_runtime_free(runtime);
    assert_int_equal(task.drops, 0);
    assert_ok(wk_block_on(wk_local_set_join(set), NULL));
    assert_ok(status_of(join));
    wk_local_set_free(set);
    wk_runtime_free(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_local_task_woken_from_another_thread_runs_and_is_dropped_only_on_its_owner),
        CHECKED_TEST(any_executor_can_poll_a_set_and_a_poll_runs_61_tasks),
        CHECKED_TEST(a_spawn_or_a_wake_under_an_enter_guard_wakes_an_idle_set),
        CHECKED_TEST(run_until_polls_its_future_first_and_leaves_the_tasks),
        CHECKED_TEST(the_innermost_set_is_current_and_a_runtime_task_has_none),
        CHECKED_TEST(a_task_cannot_drive_its_own_set),
        CHECKED_TEST(another_thread_may_only_send_futures_that_are_send),
        CHECKED_TEST(a_set_whose_thread_has_ended_dropped_its_tasks_there_and_refuses_work),
        CHECKED_TEST(a_result_that_is_not_send_never_leaves_its_thread),
        CHECKED_TEST(a_graceful_close_lets_cleanup_wait_and_then_refuses_work),
        CHECKED_TEST(a_graceful_close_drops_what_outlasts_the_grace),
        CHECKED_TEST(a_set_is_attached_once_and_outlives_its_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
