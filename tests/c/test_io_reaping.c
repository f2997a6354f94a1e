/* Children of a host that reaps them itself: by ignoring SIGCHLD, or with waitpid(-1). */
#include "io_support.h"

#include <errno.h>
#include <signal.h>

#define SHELL(script) ((const char *[]){"sh", "-c", script, NULL})
#define COMMAND(...) (&(wk_command){.size = sizeof(wk_command), __VA_ARGS__})

static void reap_all(int number) {
    (void)number;
    int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
    errno = saved;
}

static void in_each_host(void (*check)(void)) {
    const struct sigaction hosts[] = {
        {.sa_handler = SIG_IGN},
        {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDWAIT},
        {.sa_handler = reap_all, .sa_flags = SA_RESTART},
    };
    for (size_t index = 0; index < COUNT_OF(hosts); index++) {
        struct sigaction previous;
        sigaction(SIGCHLD, &hosts[index], &previous);
        check();
        sigaction(SIGCHLD, &previous, NULL);
    }
}

/* The output always arrives. The code is right, or else missing where the system forgets it. */
static void assert_runs(const wk_command *command, int code, const char *output) {
    wk_value result = wk_nil();
    wk_status status =
        wk_runtime_block_on(runtime, wk_process_run(NULL, command, wk_nil()), &result);
    const wk_value *list = status == WK_OK ? &result : wk_error_cause(&result);
    assert_status(status, status == WK_OK || keeps_exit_codes() ? WK_OK : WK_E_CHILD);
    assert_int_equal(list->kind, WK_LIST);
    assert_int_equal(list->as.list.items[0].kind, status == WK_OK ? WK_INTEGER : WK_NIL);
    if (status == WK_OK) {
        assert_int_equal(list->as.list.items[0].as.integer, code);
    }
    assert_holds(&list->as.list.items[1], output);
    wk_value_drop(&result);
}

static void check_endings(void) {
    for (int round = 0; round < 20; round++) {
        assert_runs(COMMAND(.arguments = SHELL("echo out; exit 3")), 3, "out\n");
    }
    assert_runs(COMMAND(.arguments = SHELL("echo out; kill $$")), -SIGTERM, "out\n");
}

static void the_output_arrives_and_no_exit_code_is_made_up(void **state) {
    (void)state;
    in_each_host(check_endings);
}

static void a_wait_long_after_the_host_has_reaped_makes_up_no_code(void **state) {
    (void)state;
    wk_process *child;
    assert_ok(wk_process_spawn(NULL, COMMAND(.arguments = SHELL("exit 4")), &child));
    assert_int_equal(waitpid(wk_process_id(child), NULL, 0), wk_process_id(child));
    assert_ok(wk_process_kill(child, SIGKILL));
    for (int round = 0; round < 2; round++) {
        if (keeps_exit_codes()) {
            assert_int_equal(integer_of(wk_process_wait(child)), 4);
        } else {
            assert_fails(wk_process_wait(child), WK_E_CHILD, "exit code is lost");
        }
    }
    wk_process_release(child);
}

static void assert_refused(const wk_command *command, int error) {
    wk_process *child;
    assert_status(wk_process_spawn(NULL, command, &child), wk_status_from_errno(error));
}

static void check_options(void) {
    assert_runs(COMMAND(.arguments = SHELL("cat; pwd; echo $NAME >&2"), .directory = "/",
                        .environment = (const char *[]){"NAME=value", NULL},
                        .stdio[STDERR_FILENO] = WK_STDIO_STDOUT),
                0, "/\nvalue\n");
    assert_runs(COMMAND(.arguments = SHELL("kill -0 -$$ && echo leads"), .flags = WK_PROCESS_GROUP),
                0, "leads\n");
    assert_refused(COMMAND(.arguments = (const char *[]){"no-such-program", NULL}), ENOENT);
    assert_refused(COMMAND(.arguments = (const char *[]){"", NULL}), ENOENT);
    assert_refused(COMMAND(.arguments = (const char *[]){"/dev/null", NULL}), EACCES);
    assert_refused(COMMAND(.arguments = SHELL(""), .directory = "/dev/null"), ENOTDIR);
}

static void a_command_means_the_same_in_each_host(void **state) {
    (void)state;
    skip_under_qemu();
    in_each_host(check_options);
}

static const char *this_program;

static void check_signals(void) {
    assert_runs(COMMAND(.arguments = (const char *[]){this_program, "report", NULL}), 0, "default");
}

static int report_signals(void) {
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    bool is_default = signal(SIGCHLD, SIG_DFL) == SIG_DFL && signal(SIGPIPE, SIG_DFL) == SIG_DFL;
    return fputs(is_default && !sigismember(&mask, SIGCHLD) ? "default" : "inherited", stdout) < 0;
}

static void a_child_can_wait_for_children_of_its_own(void **state) {
    (void)state;
    skip_under_qemu();
    assert_true(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    in_each_host(check_signals);
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
}

static void a_kill_reaches_a_group_whose_leader_the_host_has_reaped(void **state) {
    (void)state;
    if (!keeps_exit_codes()) {
        skip();
    }
    wk_process *child;
    assert_ok(wk_process_spawn(NULL,
                               COMMAND(.arguments = SHELL("sleep 100 &"), .flags = WK_PROCESS_GROUP,
                                       .stdio[STDOUT_FILENO] = WK_STDIO_PIPE),
                               &child));
    wk_stream *output = wk_process_take_stream(child, STDOUT_FILENO);
    assert_int_equal(waitpid(wk_process_id(child), NULL, 0), wk_process_id(child));
    assert_ok(wk_process_kill(child, SIGKILL));
    assert_gives(wk_stream_read_all(output), "");
    wk_stream_release(output);
    wk_process_release(child);
}

static void watching_an_ignored_sigchld_leaves_the_host_no_zombies(void **state) {
    (void)state;
    skip_under_qemu();
    wk_signal *watch;
    assert_true(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    assert_ok(wk_signal_watch(NULL, SIGCHLD, 0, &watch));
    pid_t pid = fork();
    if (pid == 0) {
        _exit(0);
    }
    assert_int_equal(waitpid(pid, NULL, 0), -1);
    wk_signal_release(watch);
    assert_true(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
}

int main(int count, char **arguments) {
    if (count > 1) {
        return report_signals();
    }
    this_program = arguments[0];
    const struct CMUnitTest tests[] = {
        IO_TEST(the_output_arrives_and_no_exit_code_is_made_up),
        IO_TEST(a_wait_long_after_the_host_has_reaped_makes_up_no_code),
        IO_TEST(a_command_means_the_same_in_each_host),
        IO_TEST(a_child_can_wait_for_children_of_its_own),
        IO_TEST(a_kill_reaches_a_group_whose_leader_the_host_has_reaped),
        IO_TEST(watching_an_ignored_sigchld_leaves_the_host_no_zombies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
