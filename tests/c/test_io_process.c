#include "io_support.h"

#include "sys/child.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>

#define SHELL(script) ((const char *[]){"sh", "-c", script, NULL})
#define COMMAND(...) (&(wk_command){.size = sizeof(wk_command), __VA_ARGS__})

static void assert_runs(const wk_command *command, wk_value input, int outcome,
                        const char *output) {
    wk_value result = result_of(wk_process_run(NULL, command, input));
    assert_integer(result.as.list.items[0], outcome);
    assert_holds(&result.as.list.items[1], output);
    wk_value_drop(&result);
}

static bool has_no_child(void) {
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 && errno == ECHILD;
}

/* Nothing announces that another thread has reaped a child. The test's time limit ends this. */
static void wait_until_no_child_is_left(void) {
    while (!has_no_child()) {
        usleep(1000);
    }
}

static void run_gives_the_code_and_both_outputs(void **state) {
    (void)state;
    const wk_command *command = COMMAND(.arguments = SHELL("cat; echo oops >&2; exit 3"));
    wk_value result = result_of(wk_process_run(NULL, command, bytes_of("fed")));
    assert_integer(result.as.list.items[0], 3);
    assert_holds(&result.as.list.items[1], "fed");
    assert_holds(&result.as.list.items[2], "oops\n");
    wk_value_drop(&result);

    assert_runs(COMMAND(.arguments = SHELL("cat; kill -TERM $$")), wk_nil(), -SIGTERM, "");
    assert_runs(COMMAND(.arguments = SHELL("echo a; echo b >&2"), .stdio[2] = WK_STDIO_STDOUT),
                wk_nil(), 0, "a\nb\n");
    assert_true(has_no_child());
}

static void arguments_are_never_interpreted(void **state) {
    (void)state;
    const char *arguments[] = {"printf", "%s|", "a b", "$HOME; *", "", NULL};
    assert_runs(COMMAND(.arguments = arguments), wk_nil(), 0, "a b|$HOME; *||");
}

static void large_input_and_output_do_not_deadlock(void **state) {
    (void)state;
    enum { LARGE = 2 << 20 };
    static char text[LARGE + 1];
    memset(text, 'x', LARGE);
    assert_runs(COMMAND(.arguments = SHELL("tee /dev/stderr")), bytes_of(text), 0, text);
    assert_runs(COMMAND(.arguments = SHELL("echo unread")), bytes_of(text), 0, "unread\n");
}

static void the_environment_and_the_directory_are_set(void **state) {
    (void)state;
    setenv("WK_KEPT", "1", true);
    setenv("WK_CHANGED", "2", true);
    setenv("WK_GONE", "3", true);
    const char *changes[] = {"WK_CHANGED=a=b", "WK_GONE", "WK_KEP=c", NULL};
    const char **script = SHELL("echo $WK_KEPT,$WK_CHANGED,${WK_GONE-unset},$WK_KEP,$(pwd)");
    assert_runs(COMMAND(.arguments = script, .environment = changes, .directory = "/"), wk_nil(), 0,
                "1,a=b,unset,c,/\n");
    assert_runs(COMMAND(.flags = WK_PROCESS_CLEAR_ENVIRONMENT,
                        .arguments = (const char *[]){"env", NULL}, .environment = changes),
                wk_nil(), 0, "WK_CHANGED=a=b\nWK_KEP=c\n");
}

static void a_command_that_cannot_start_is_named(void **state) {
    (void)state;
    skip_under_qemu();
    const char *missing[] = {"./no-such-program", NULL};
    assert_fails(wk_process_run(NULL, COMMAND(.arguments = missing), bytes_of("x")), WK_E_NOENT,
                 "./no-such-program: ");
    assert_status(run(wk_process_run(NULL, COMMAND(.arguments = missing + 1), wk_nil())),
                  WK_E_INVALID);
    assert_status(run(wk_process_run(NULL, NULL, wk_nil())), WK_E_INVALID);
    assert_true(has_no_child());
}

static void endless_output_is_refused_and_the_child_is_killed(void **state) {
    (void)state;
    const wk_command *command = COMMAND(.arguments = (const char *[]){"yes", NULL}, .limit = 1000);
    assert_fails(wk_process_run(NULL, command, wk_nil()), WK_E_LIMIT, "1000 bytes");
    assert_true(has_no_child());
}

static const char *const sleeper[] = {"sleep", "600", NULL};

static void a_cancelled_run_ends_only_once_its_child_is_gone(void **state) {
    (void)state;
    wk_future unpolled = wk_process_run(NULL, COMMAND(.arguments = sleeper), bytes_of("x"));
    assert_true(has_no_child());
    assert_true(wk_future_cancel(unpolled));
    assert_status(run(unpolled), WK_E_CANCELLED);

    manual running;
    begin(&running, wk_process_run(NULL, COMMAND(.arguments = sleeper), wk_nil()));
    assert_true(wk_future_cancel(running.future));
    assert_status(run(running.future), WK_E_CANCELLED);
    assert_true(has_no_child());

    begin(&running, wk_process_run(NULL, COMMAND(.arguments = sleeper), wk_nil()));
    discard(&running);
    wait_until_no_child_is_left();
}

static void a_spawned_child_is_talked_to_and_awaited_by_many(void **state) {
    (void)state;
    wk_process *child;
    assert_ok(wk_process_spawn(NULL,
                               COMMAND(.arguments = SHELL("echo $$; cat; exit 7"),
                                       .stdio = {WK_STDIO_PIPE, WK_STDIO_PIPE}),
                               &child));
    pair pipes = {wk_process_take_stream(child, 0), wk_process_take_stream(child, 1)};
    assert_null(wk_process_take_stream(child, 1));
    assert_null(wk_process_take_stream(child, 2));
    wk_future other_waiter = in_background(wk_process_wait(child));

    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", wk_process_id(child));
    assert_gives(wk_stream_read_line(pipes.far), pid);
    say(pipes.near, "echoed");
    assert_ok(run(wk_stream_shutdown(pipes.near)));
    assert_gives(wk_stream_read_all(pipes.far), "echoed");
    assert_int_equal(integer_of(wk_process_wait(child)), 7);
    assert_int_equal(integer_of(other_waiter), 7);
    assert_ok(wk_process_kill(child, SIGKILL));
    release_pair(pipes);
    wk_process_release(child);
}

static void a_kill_reaches_the_whole_group(void **state) {
    (void)state;
    wk_process *child;
    assert_ok(wk_process_spawn(NULL,
                               COMMAND(.flags = WK_PROCESS_GROUP,
                                       .arguments = SHELL("sleep 600 & echo up; wait"),
                                       .stdio[1] = WK_STDIO_PIPE),
                               &child));
    wk_stream *output = wk_process_take_stream(child, 1);
    assert_gives(wk_stream_read_line(output), "up");
    assert_ok(wk_process_kill(child, SIGKILL));
    assert_gives(wk_stream_read_all(output), ""); /* the grandchild had the pipe too */
    assert_int_equal(integer_of(wk_process_wait(child)), -SIGKILL);
    wk_stream_release(output);
    wk_process_release(child);
}

static void a_child_is_reaped_after_its_handle_and_its_runtime_are_gone(void **state) {
    (void)state;
    wk_process *child;
    assert_ok(wk_process_spawn(NULL, COMMAND(.arguments = sleeper), &child));
    pid_t pid = wk_process_id(child);
    wk_process_release(child);
    assert_ok(wk_runtime_shutdown(runtime, 0, 0));
    assert_false(has_no_child());
    assert_int_equal(kill(pid, SIGKILL), 0);
    wait_until_no_child_is_left();
}

static atomic_int child_signals;

static void count_child_signal(int number) {
    (void)number;
    child_signals++;
}

/* A handler cannot open a gate. */
static void wait_for_child_signals(int count) {
    while (child_signals < count) {
        usleep(1000);
    }
}

static void the_hosts_sigchld_handler_and_its_children_are_left_to_it(void **state) {
    (void)state;
    struct sigaction action = {.sa_handler = count_child_signal, .sa_flags = SA_RESTART};
    sigaction(SIGCHLD, &action, NULL);
    pid_t hosts_own = fork();
    if (hosts_own == 0) {
        _exit(5);
    }
    wait_for_child_signals(1);
    assert_runs(COMMAND(.arguments = SHELL("exit 1")), wk_nil(), 1, "");
    wait_for_child_signals(2);

    int report = 0;
    assert_int_equal(waitpid(hosts_own, &report, 0), hosts_own);
    assert_int_equal(WEXITSTATUS(report), 5);
    assert_true(signal(SIGCHLD, SIG_DFL) == count_child_signal);
}

static void a_child_starts_with_sigpipe_at_its_default_and_nothing_blocked(void **state) {
    (void)state;
    sigset_t sigterm;
    sigemptyset(&sigterm);
    sigaddset(&sigterm, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &sigterm, NULL);
    assert_true(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    assert_runs(COMMAND(.arguments = SHELL("kill -PIPE $$")), wk_nil(), -SIGPIPE, "");
    wk_process *child;
    assert_ok(wk_process_spawn(NULL, COMMAND(.arguments = sleeper), &child));
    assert_ok(wk_process_kill(child, SIGTERM));
    assert_int_equal(integer_of(wk_process_wait(child)), -SIGTERM);
    wk_process_release(child);
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    pthread_sigmask(SIG_UNBLOCK, &sigterm, NULL);
}

static void pipes_work_in_a_host_that_closed_its_standard_input(void **state) {
    (void)state;
    int saved = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    assert_runs(COMMAND(.arguments = SHELL("cat")), bytes_of("through"), 0, "through");
    assert_runs(COMMAND(.arguments = SHELL("echo out")), wk_nil(), 0, "out\n");
    dup2(saved, STDIN_FILENO);
    close(saved);
}

static int release_process(void *process) {
    wk_process_release(process);
    return 0;
}

static void a_forked_host_does_not_kill_its_parents_child(void **state) {
    (void)state;
    wk_process *child;
    assert_ok(wk_process_spawn(
        NULL, COMMAND(.flags = WK_PROCESS_KILL_ON_RELEASE, .arguments = sleeper), &child));
    assert_int_equal(in_forked_child(release_process, child), 0);
    assert_ok(wk_process_kill(child, SIGTERM));
    assert_int_equal(integer_of(wk_process_wait(child)), -SIGTERM);
    wk_process_release(child);
}

static void the_portable_watch_reports_an_end_without_reaping(void **state) {
    (void)state;
    pid_t pid;
    int fd;
    assert_int_equal(posix_spawnp(&pid, sleeper[0], NULL, NULL, (char *const *)sleeper, NULL), 0);
    assert_ok(wk__child_open_fd_with_thread(pid, &fd));
    manual ending;
    begin(&ending, wk_fd_ready(NULL, fd, WK_READABLE));
    assert_int_equal(kill(pid, SIGKILL), 0);
    assert_ok(run(ending.future));
    assert_int_equal(waitpid(pid, NULL, WNOHANG), pid);
    close(fd);
}

static void run_a_command(void) {
    wk_value input;
    if (had_memory(wk_bytes("x", 1, &input))) {
        survives(wk_process_run(NULL, COMMAND(.arguments = SHELL("cat")), input), NULL);
    }
    wait_until_no_child_is_left();
}

static void a_failed_allocation_leaks_nothing_and_leaves_no_child(void **state) {
    (void)state;
    starve(run_a_command);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(run_gives_the_code_and_both_outputs),
        IO_TEST(arguments_are_never_interpreted),
        IO_TEST(large_input_and_output_do_not_deadlock),
        IO_TEST(the_environment_and_the_directory_are_set),
        IO_TEST(a_command_that_cannot_start_is_named),
        IO_TEST(endless_output_is_refused_and_the_child_is_killed),
        IO_TEST(a_cancelled_run_ends_only_once_its_child_is_gone),
        IO_TEST(a_spawned_child_is_talked_to_and_awaited_by_many),
        IO_TEST(a_kill_reaches_the_whole_group),
        IO_TEST(a_child_is_reaped_after_its_handle_and_its_runtime_are_gone),
        IO_TEST(the_hosts_sigchld_handler_and_its_children_are_left_to_it),
        IO_TEST(a_child_starts_with_sigpipe_at_its_default_and_nothing_blocked),
        IO_TEST(pipes_work_in_a_host_that_closed_its_standard_input),
        IO_TEST(a_forked_host_does_not_kill_its_parents_child),
        IO_TEST(the_portable_watch_reports_an_end_without_reaping),
        CHECKED_TEST(a_failed_allocation_leaks_nothing_and_leaves_no_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
