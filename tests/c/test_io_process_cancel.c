/* Cancelling wk_process_run when its child has ended already, and terminating a child. */
#include "io_support.h"

#include <signal.h>

/* The script first stops itself. The cancel comes after its end, with no poll in between. */
static wk_status cancel_after(const char *script, wk_value *result) {
    wk_command command = {.size = sizeof command,
                          .flags = WK_PROCESS_GROUP,
                          .arguments = (const char *[]){"sh", "-c", script, NULL}};
    wk_join *join;
    assert_ok(wk_spawn(NULL, wk_process_run(NULL, &command, wk_nil()), &join));
    assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
    siginfo_t info;
    assert_int_equal(waitid(P_ALL, 0, &info, WSTOPPED), 0);
    assert_int_equal(kill(info.si_pid, SIGCONT), 0);
    assert_int_equal(waitid(P_ALL, 0, &info, WEXITED | WNOWAIT), 0);
    wk_task_cancel(wk_join_task(join));
    return wk_runtime_block_on(runtime, wk_join_owned(join), result);
}

static void a_command_that_has_finished_gives_its_result(void **state) {
    (void)state;
    wk_value result = wk_nil();
    assert_ok(cancel_after("kill -STOP $$; echo done; exit 2", &result));
    assert_int_equal(result.as.list.items[0].as.integer, 2);
    assert_holds(&result.as.list.items[1], "done\n");
    wk_value_drop(&result);
}

static void one_whose_own_child_holds_the_output_open_is_cancelled(void **state) {
    (void)state;
    assert_status(cancel_after("kill -STOP $$; sleep 100 &", NULL), WK_E_CANCELLED);
}

static void pipe_and_terminate(void) {
    wk_command first = {sizeof first, .arguments = (const char *[]){"sleep", "600", NULL},
                        .stdio = {WK_STDIO_NULL, WK_STDIO_PIPE}};
    wk_process *child;
    if (!had_memory(wk_process_spawn(NULL, &first, &child))) {
        return;
    }
    wk_command second = {sizeof second, .arguments = (const char *[]){"true", NULL},
                         .stdio = {WK_STDIO_STREAM}, .streams = {wk_process_take_stream(child, 1)}};
    wk_future running = wk_process_run(NULL, &second, wk_nil());
    wk_stream_release(second.streams[0]);
    survives(running, NULL);
    if (!survives(wk_process_terminate(child, WK_FOREVER), NULL)) {
        assert_ok(wk_process_kill(child, SIGKILL));
        survives(wk_process_wait(child), NULL); /* a poller that lacked memory fails it for good */
    }
    wk_process_release(child);
}

static void a_pipeline_that_lacks_memory_leaks_nothing(void **state) {
    (void)state;
    starve(pipe_and_terminate);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(a_command_that_has_finished_gives_its_result),
        IO_TEST(one_whose_own_child_holds_the_output_open_is_cancelled),
        CHECKED_TEST(a_pipeline_that_lacks_memory_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
