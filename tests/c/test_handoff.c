/* Several threads calling block_on on one runtime. */
#include "support/runtime.h"

#include <sys/socket.h>
#include <unistd.h>

/* A thread that holds the Core until it is released. */
typedef struct holder {
    probe root;
    blocker thread;
} holder;

static void hold_core(holder *self, wk_runtime *runtime) {
    self->root = (probe){.held = true};
    blocker_start(&self->thread, runtime, probe_future(&self->root));
    gate_wait(&self->root.polls);
}

static void release_core(holder *self) {
    probe_release(&self->root);
    assert_ok(blocker_join(&self->thread));
}

typedef struct receiver {
    wk_io *io;
    gate waits;
    pthread_t first_thread;
    pthread_t last_thread;
} receiver;

static wk_poll poll_receive(void *state, wk_context *cx, wk_value *out) {
    receiver *self = state;
    *(self->waits ? &self->last_thread : &self->first_thread) = pthread_self();
    char byte = 0;
    while (wk_io_poll(self->io, WK_READABLE, cx->waker) == WK_OK) {
        if (recv(wk_io_fd(self->io), &byte, 1, 0) == 1) {
            *out = wk_integer(byte);
            return WK_READY;
        }
        wk_io_clear(self->io, WK_READABLE);
    }
    gate_open(&self->waits);
    return WK_PENDING;
}

typedef struct takeover {
    holder *first;
    wk_handle *handle;
    int peer;
} takeover;

/* Runs while the first thread still has the Core, and sets off both events once it has left. */
static void take_over(probe *self, wk_context *cx) {
    (void)cx;
    takeover *plan = self->data;
    assert_false(wk_handle_holds_core(plan->handle));
    release_core(plan->first);
    assert_int_equal(write(plan->peer, "x", 1), 1);
    assert_ok(wk_clock_advance(plan->handle, 60 * WK_SECOND));
}

static void a_timer_and_a_socket_carry_on_after_the_handoff(void **state) {
    (void)state;
    static const wk_future_vtable receive = {
        .size = sizeof receive, .flags = WK_SEND, .poll = poll_receive};
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_PAUSED);
    wk_handle *handle = wk_runtime_handle(runtime);
    int ends[2];
    receiver reader = {0};
    wk_join *joins[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_ok(wk_io_new(handle, ends[0], WK_IO_OWNED, 0, &reader.io));
    assert_ok(wk_spawn(handle, wk_sleep(handle, 60 * WK_SECOND), &joins[0]));
    assert_ok(wk_spawn(handle, (wk_future){&reader, &receive}, &joins[1]));
    holder first;
    hold_core(&first, runtime);
    gate_wait(&reader.waits);
    assert_int_equal(metrics_of(runtime).timers, 1);

    probe second = {.on_poll = take_over, .data = &(takeover){&first, handle, ends[1]}};
    wk_future all[] = {wk_join_future(joins[0]), wk_join_future(joins[1]), probe_future(&second)};
    wk_value results;
    assert_ok(wk_runtime_block_on(runtime, wk_join_all(all, 3), &results));

    assert_int_equal(results.as.list.items[1].as.integer, 'x');
    assert_true(pthread_equal(reader.first_thread, first.thread.thread));
    assert_this_thread(reader.last_thread);
    wk_value_drop(&results);
    wk_io_free(reader.io);
    close(ends[1]);
    wk_runtime_free(runtime);
}

static void a_waiter_finishes_without_the_core_using_the_holders_timers_and_queue(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    holder other;
    hold_core(&other, runtime);
    probe task = {0};
    assert_ok(wk_runtime_block_on(runtime, wk_sleep(handle, WK_MILLISECOND), NULL));
    assert_ok(wk_handle_block_on(handle, wk_sleep(handle, WK_MILLISECOND), NULL));
    assert_ok(run_to_end(runtime, spawn_probe(runtime, &task)));
    assert_true(pthread_equal(task.poll_thread, other.thread.thread));
    release_core(&other);
    wk_runtime_free(runtime);
}

static void a_handles_block_on_never_drives_the_runtime(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe task = {0};
    probe root = {.yields = 3};
    wk_join_detach(spawn_probe(runtime, &task));
    assert_ok(wk_handle_block_on(wk_runtime_handle(runtime), probe_future(&root), NULL));
    assert_int_equal(task.polls, 0);
    assert_null(wk_handle_current());
    wk_runtime_free(runtime);
}

static void end_holder(probe *self, wk_context *cx) {
    (void)cx;
    release_core(self->data);
}

static void a_waiter_that_is_chosen_and_leaves_passes_the_core_on(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_PAUSED);
    wk_handle *handle = wk_runtime_handle(runtime);
    holder first;
    hold_core(&first, runtime);

    /* The leaver queues first, is chosen inside its last poll, and then returns. */
    probe leaver = {.held = true};
    probe needy_start = {0};
    blocker leaving;
    blocker needy;
    blocker_start(&leaving, runtime, probe_future(&leaver));
    gate_wait(&leaver.polls);
    wk_future both[] = {wk_sleep(handle, WK_SECOND), probe_future(&needy_start)};
    blocker_start(&needy, runtime, wk_join_all(both, 2));
    gate_wait(&needy_start.polls);
    leaver.data = &first;
    leaver.on_poll = end_holder;
    probe_release(&leaver);
    assert_ok(blocker_join(&leaving));

    assert_ok(wk_clock_advance(handle, WK_SECOND));
    assert_ok(blocker_join(&needy));
    wk_runtime_free(runtime);
}

static void an_owner_that_waits_for_the_core_still_runs_its_attached_set(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_local_set *set = new_attached_set(runtime);
    holder other;
    hold_core(&other, runtime);
    probe local = {.local = true, .yields = 2};
    wk_join *sleeper = NULL;
    assert_ok(wk_local_set_spawn(set, wk_sleep(wk_runtime_handle(runtime), WK_MILLISECOND), NULL,
                                 &sleeper));
    assert_ok(run_to_end(runtime, spawn_local_probe(set, &local)));
    assert_ok(run_to_end(runtime, sleeper));
    assert_this_thread(local.poll_thread);
    release_core(&other);
    wk_local_set_free(set);
    wk_runtime_free(runtime);
}

static void a_local_task_left_in_the_cores_queue_goes_home(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_local_set *set = new_attached_set(runtime);
    probe local = {.local = true, .yields = 1};
    wk_join *join = spawn_local_probe(set, &local);
    run_turns(runtime, 1);
    blocker other;
    blocker_start(&other, runtime, probe_future(&(probe){.yields = 3}));
    assert_ok(blocker_join(&other));
    assert_int_equal(local.polls, 1);
    assert_ok(run_to_end(runtime, join));
    assert_this_thread(local.poll_thread);
    wk_local_set_free(set);
    wk_runtime_free(runtime);
}

static void shutdown_ends_the_holders_and_the_waiters_block_on(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    holder threads[3];
    for (int index = 0; index < 3; index++) {
        hold_core(&threads[index], runtime);
    }
    assert_ok(wk_runtime_shutdown(runtime, WK_FOREVER, WK_FOREVER));
    for (int index = 0; index < 3; index++) {
        assert_status(blocker_join(&threads[index].thread), WK_E_CLOSED);
        assert_int_equal(threads[index].root.drops, 1);
    }
    wk_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_timer_and_a_socket_carry_on_after_the_handoff),
        CHECKED_TEST(a_waiter_finishes_without_the_core_using_the_holders_timers_and_queue),
        CHECKED_TEST(a_handles_block_on_never_drives_the_runtime),
        CHECKED_TEST(a_waiter_that_is_chosen_and_leaves_passes_the_core_on),
        CHECKED_TEST(an_owner_that_waits_for_the_core_still_runs_its_attached_set),
        CHECKED_TEST(a_local_task_left_in_the_cores_queue_goes_home),
        CHECKED_TEST(shutdown_ends_the_holders_and_the_waiters_block_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
