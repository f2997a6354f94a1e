/* The races between a cancel and the outcome that it would give up: a oneshot's, and a task's. */
#include "scenario.h"

static struct world {
    wk_oneshot *sender;
    wk_future receiver;
    wk_status sent;
    wk_runtime *runtime;
} world;

static void begin(void) {
    world = (struct world){0};
    expect(wk_oneshot_new(&world.sender, &world.receiver) == WK_OK);
}

static void send_and_leave(void) {
    wk_value value = letter('a');
    world.sent = wk_oneshot_send(world.sender, &value);
    wk_value_drop(&value);
    wk_oneshot_free(world.sender);
}

/* These futures end at the first poll after a cancel. Drops the future. */
static wk_status cancel_and_finish(wk_future future) {
    wk_value value;
    expect(wk_future_cancel(future));
    wk_status status = poll_once(future, &value);
    expect(status == WK_OK ? take_letter(&value) == 'a' : status == WK_E_CANCELLED);
    wk_future_drop(&future);
    return status;
}

static void cancelling_a_oneshot_against_its_send(void) {
    begin();
    explore_start(send_and_leave);
    wk_status received = cancel_and_finish(world.receiver);
    explore_join();
    expect(world.sent == (received == WK_OK ? WK_OK : WK_E_CLOSED));
}

static void cancelling_a_oneshot_against_its_send_and_again_after_it(void) {
    begin();
    explore_start(send_and_leave);
    expect(wk_future_cancel(world.receiver));
    explore_join();
    expect(cancel_and_finish(world.receiver) == (world.sent == WK_OK ? WK_OK : WK_E_CANCELLED));
}

static wk_poll poll_abandoned(void *state, wk_context *cx, wk_value *out) {
    (void)state, (void)out;
    return wk_oneshot_is_abandoned(world.sender, cx->waker) ? WK_READY : WK_PENDING;
}

static void wait_until_abandoned(void) {
    expect(wk_block_on(FUTURE(poll_abandoned), NULL) == WK_OK);
    wk_oneshot_free(world.sender);
}

static void cancelling_a_oneshot_against_a_sender_that_waits_for_that(void) {
    begin();
    explore_start(wait_until_abandoned);
    expect(wk_future_cancel(world.receiver));
    explore_join();
    wk_future_drop(&world.receiver);
}

static void run_the_task(void) {
    expect(wk_runtime_block_on(world.runtime, wk_yield_now(), NULL) == WK_OK);
}

static void cancelling_a_join_against_the_tasks_end(void) {
    begin();
    send_and_leave();
    wk_join *join;
    expect(wk_runtime_new(NULL, &world.runtime) == WK_OK);
    expect(wk_spawn(wk_runtime_handle(world.runtime), world.receiver, &join) == WK_OK);
    wk_task *task = wk_task_retain(wk_join_task(join));
    explore_start(run_the_task);

    bool was_done = wk_task_is_done(task);
    expect(cancel_and_finish(wk_join_future(join)) == WK_OK || !was_done);
    explore_join();
    expect(wk_task_is_done(task));
    wk_task_release(task);
    wk_runtime_free(world.runtime);
}

int main(int count, char **arguments) {
    race_read_arguments(count, arguments);
    const struct CMUnitTest tests[] = {
        RACE(cancelling_a_oneshot_against_its_send),
        RACE(cancelling_a_oneshot_against_its_send_and_again_after_it),
        RACE(cancelling_a_oneshot_against_a_sender_that_waits_for_that),
        RACE(cancelling_a_join_against_the_tasks_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
