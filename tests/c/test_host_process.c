/* The host's process is as it left it: signals, descriptors, exit and fork. The tests of signals,
 * processes and readiness cover each of those parts on its own. */
#include "io_support.h"

#include <fcntl.h>
#include <signal.h>

enum { MAX_FD = 256, STANDARD_SIGNALS = 32 };

/* What a busy guest holds on to. */
typedef struct guest {
    wk_listener *listener;
    wk_stream *client;
    wk_stream *server;
    wk_stream *shared;
    wk_process *child;
} guest;

static guest use_everything(int hosts_fd) {
    guest self;
    wk_address address;
    wk_command cat = {.size = sizeof cat,
                      .arguments = (const char *[]){"cat", NULL},
                      .stdio = {WK_STDIO_PIPE, WK_STDIO_PIPE, WK_STDIO_NULL}};
    assert_ok(wk_tcp_listen(NULL, "127.0.0.1", 0, NULL, &self.listener));
    assert_ok(wk_listener_address(self.listener, &address));
    self.client = stream_of(wk_tcp_connect(NULL, "localhost", address.port, NULL));
    self.server = stream_of(wk_listener_accept(self.listener));
    assert_ok(wk_stream_share_fd(NULL, hosts_fd, &self.shared));
    say(self.shared, "x");
    assert_ok(run(wk_fd_ready(NULL, hosts_fd, WK_WRITABLE)));
    assert_ok(wk_process_spawn(NULL, &cat, &self.child));
    assert_ok(run(wk_fs_list(NULL, "/")));
    assert_ok(run(wk_sleep(NULL, WK_MILLISECOND)));
    assert_true(wk_runtime_fd(runtime) >= 0);
    return self;
}

static void let_go(guest self) {
    assert_ok(wk_process_kill(self.child, SIGKILL));
    assert_int_equal(integer_of(wk_process_wait(self.child)), -SIGKILL);
    wk_process_release(self.child);
    wk_stream_release(self.shared);
    wk_stream_release(self.server);
    wk_stream_release(self.client);
    wk_listener_release(self.listener);
}

typedef struct process_state {
    void (*handlers[STANDARD_SIGNALS])(int);
    bool is_blocked[STANDARD_SIGNALS];
    int inherited_fd_flags[MAX_FD]; /* -1 for an fd that is closed, or that an exec closes */
} process_state;

static process_state observe(void) {
    process_state seen = {0};
    sigset_t mask;
    assert_int_equal(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction action;
        assert_int_equal(sigaction(number, NULL, &action), 0);
        seen.handlers[number] = action.sa_handler;
        seen.is_blocked[number] = sigismember(&mask, number);
    }
    for (int fd = 0; fd < MAX_FD; fd++) {
        seen.inherited_fd_flags[fd] = fcntl(fd, F_GETFD) == 0 ? fcntl(fd, F_GETFL) : -1;
    }
    return seen;
}

static void assert_unchanged(const process_state *before) {
    process_state now = observe();
    assert_memory_equal(now.handlers, before->handlers, sizeof now.handlers);
    assert_memory_equal(now.is_blocked, before->is_blocked, sizeof now.is_blocked);
    for (int fd = 0; fd < MAX_FD; fd++) {
        assert_int_equal(now.inherited_fd_flags[fd], before->inherited_fd_flags[fd]);
    }
}

static void handlers_the_mask_and_the_fds_that_children_inherit_never_change(void **state) {
    int hosts_pipe[2];
    assert_int_equal(pipe(hosts_pipe), 0);
    checked_setup(state); /* installs the handler of the time limit, which is not ours */
    process_state before = observe();

    open_runtime(state);
    guest self = use_everything(hosts_pipe[1]);
    assert_unchanged(&before);
    let_go(self);
    assert_int_equal(close_runtime(state), 0);
    assert_unchanged(&before);
    close(hosts_pipe[0]);
    close(hosts_pipe[1]);
}

/* Any thread that left SIGUSR1 open would get it instead, and end the process. */
static void a_signal_that_the_host_blocks_later_waits_for_the_host(void **state) {
    (void)state;
    assert_ok(run(wk_fs_list(NULL, "/")));
    sigset_t wanted;
    int number = 0;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGUSR1);
    assert_ok(run(wk_fs_list(NULL, "/")));
    assert_int_equal(sigwait(&wanted, &number), 0);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
}

static int exit_pipe[2];

static void note_exit(void) {
    (void)!write(exit_pipe[1], "h", 1);
}

static wk_poll call_exit(void *state, wk_context *cx, wk_value *out) {
    (void)state;
    (void)cx;
    (void)out;
    exit(7);
}

static int exit_with_work_pending(void *is_inside_a_task) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .poll = call_exit};
    if (atexit(note_exit) != 0 || wk_runtime_new(NULL, &runtime) != WK_OK) {
        return 1;
    }
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_spawn(handle, wk_sleep(handle, 3600 * WK_SECOND), NULL);
    wk_spawn(handle, wk_fd_ready(handle, exit_pipe[0], WK_READABLE), NULL);
    wk_runtime_tick(runtime, WK_FOREVER, NULL);
    if (*(bool *)is_inside_a_task) {
        wk_spawn(handle, (wk_future){NULL, &vtable}, NULL);
        wk_runtime_tick(runtime, WK_FOREVER, NULL);
        return 1;
    }
    exit(7);
}

static void exit_with_work_pending_runs_the_hosts_handler_and_keeps_its_code(void **state) {
    (void)state;
    assert_int_equal(pipe(exit_pipe), 0);
    for (int round = 0; round < 2; round++) {
        char notes[2];
        assert_int_equal(in_forked_child(exit_with_work_pending, &(bool){round == 1}), 7);
        assert_int_equal(read(exit_pipe[0], notes, sizeof notes), 1);
    }
    close(exit_pipe[0]);
    close(exit_pipe[1]);
}

static int start_anew(void *unused) {
    (void)unused;
    if (wk_runtime_tick(runtime, 0, NULL) != WK_E_FORKED || run(wk_yield_now()) != WK_E_FORKED ||
        wk_runtime_fd(runtime) != -1) {
        return 1;
    }
    wk_handle_leave(NULL);
    wk_runtime_free(runtime);
    if (wk_runtime_new(NULL, &runtime) != WK_OK) {
        return 2;
    }
    return run(wk_sleep(wk_runtime_handle(runtime), WK_MILLISECOND)) == WK_OK ? 0 : 3;
}

static void a_forked_child_starts_a_runtime_of_its_own_and_the_parent_goes_on(void **state) {
    (void)state;
    pair ends = unix_pair();
    wk_future line = in_background(wk_stream_read_line(ends.near));
    turn();
    assert_int_equal(in_forked_child(start_anew, NULL), 0);
    say(ends.far, "still here\n");
    assert_gives(line, "still here");
    release_pair(ends);
}

int main(void) {
    /* ThreadSanitizer cannot follow a fork while the blocking pool has threads. */
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(exit_with_work_pending_runs_the_hosts_handler_and_keeps_its_code),
        NOT_ON_WINDOWS("fork",
                       IO_TEST(a_forked_child_starts_a_runtime_of_its_own_and_the_parent_goes_on)),
        cmocka_unit_test(handlers_the_mask_and_the_fds_that_children_inherit_never_change),
        IO_TEST(a_signal_that_the_host_blocks_later_waits_for_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
