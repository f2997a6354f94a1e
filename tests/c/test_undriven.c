/* Waiting for a timer of a runtime that nobody drives. A failure takes seconds to come, so the
 * cases run side by side, each on the thread that builds its runtime. */
#include "sync_support.h"

static wk_status sleep_in_block_on(wk_runtime *runtime) {
    return wk_block_on(wk_sleep(wk_runtime_handle(runtime), WK_MILLISECOND), NULL);
}

static wk_status time_out_after_a_tick(wk_runtime *runtime) {
    wk_handle *handle = wk_runtime_handle(runtime);
    probe endless = {.held = true};
    wk_runtime_tick(runtime, WK_FOREVER, NULL);
    return wk_handle_block_on(handle, wk_timeout(handle, 1, probe_future(&endless)), NULL);
}

static wk_status sleep_while_driving_another(wk_runtime *runtime) {
    wk_runtime *other;
    wk_runtime_new(NULL, &other);
    wk_status status = wk_runtime_block_on(other, wk_sleep(wk_runtime_handle(runtime), 1), NULL);
    wk_runtime_free(other);
    return status;
}

static wk_status sleep_on_a_jumping_clock(wk_runtime *runtime) {
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_clock_set_mode(handle, WK_CLOCK_JUMPING);
    return wk_block_on(wk_sleep(handle, 3600 * WK_SECOND), NULL);
}

static wk_status sleep_in_a_task_of_a_set(wk_runtime *runtime) {
    wk_local_set *set;
    wk_join *join;
    wk_local_set_new(NULL, &set);
    wk_local_set_spawn(set, wk_sleep(wk_runtime_handle(runtime), 1), NULL, &join);
    wk_status status = wk_block_on(wk_local_set_run_until(set, wk_join_future(join)), NULL);
    wk_local_set_free(set);
    return status;
}

typedef wk_status (*mistake)(wk_runtime *runtime);

static void *make_mistake(void *data) {
    wk_runtime *runtime;
    wk_runtime_new(NULL, &runtime);
    wk_status status = (*(const mistake *)data)(runtime);
    wk_runtime_free(runtime);
    return status_result(status);
}

/* A runtime whose own thread pauses, and then drives it until the bystander is done. */
typedef struct paused_host {
    wk_runtime *runtime;
    wk_oneshot *sender;
    wk_future done;
} paused_host;

static void *sleep_briefly(void *data) {
    paused_host *host = data;
    wk_status status = sleep_in_block_on(host->runtime);
    wk_oneshot_send(host->sender, &(wk_value){0});
    wk_oneshot_free(host->sender);
    return status_result(status);
}

static void the_thread_that_should_drive_gets_an_error_and_any_other_waits(void **state) {
    static mistake mistakes[] = {sleep_in_block_on, time_out_after_a_tick,
                                 sleep_while_driving_another, sleep_on_a_jumping_clock,
                                 sleep_in_a_task_of_a_set};
    enum { COUNT = sizeof mistakes / sizeof *mistakes };
    wk_clock_set_mode(NULL, WK_CLOCK_REAL);
    paused_host host = {.runtime = *state};
    assert_ok(wk_oneshot_new(&host.sender, &host.done));
    pthread_t bystander = start_thread(sleep_briefly, &host);
    pthread_t threads[COUNT];
    for (int index = 0; index < COUNT; index++) {
        threads[index] = start_thread(make_mistake, (void *)&mistakes[index]);
    }
    for (int index = 0; index < COUNT; index++) {
        assert_status(join_thread(threads[index]), WK_E_NOT_DRIVEN);
    }
    assert_ok(wk_runtime_block_on(*state, host.done, NULL));
    assert_ok(join_thread(bystander));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(the_thread_that_should_drive_gets_an_error_and_any_other_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
