/* Children that the host starts itself. */
#include "io_support.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

/* Forks a process that exits with `code` once `*gate` is closed. */
static pid_t start(wk_child *child, int code, int *gate_end) {
    int gate_ends[2];
    int started[2];
    char byte;
    assert_int_equal(pipe(gate_ends) | pipe(started), 0);
    pid_t pid = fork();
    if (pid == 0) {
        wk_child_introduce(child);
        close(started[1]);
        close(gate_ends[1]);
        _exit(read(gate_ends[0], &byte, 1) == 0 ? code : EXIT_FAILURE);
    }
    assert_true(pid > 0);
    close(started[1]);
    close(gate_ends[0]);
    assert_int_equal(read(started[0], &byte, 1), 0);
    close(started[0]);
    *gate_end = gate_ends[1];
    return pid;
}

static wk_status wait_for(wk_child *child, int32_t *outcome) {
    wk_status status;
    do {
        assert_int_equal(poll(&(struct pollfd){wk_child_fd(child), POLLIN, 0}, 1, 60000), 1);
    } while ((status = wk_child_reap(child, outcome)) == WK_E_AGAIN);
    return status;
}

static void a_late_signal_changes_no_exit_code(void **state) {
    (void)state;
    wk_child *child;
    int gate_end;
    int32_t outcome = 0;
    assert_ok(wk_child_new(0, &child));
    assert_ok(wk_child_adopt(child, start(child, 3, &gate_end)));
    assert_status(wk_child_reap(child, &outcome), WK_E_AGAIN);
    close(gate_end);
    assert_int_equal(poll(&(struct pollfd){wk_child_fd(child), POLLIN, 0}, 1, 60000), 1);
    for (int round = 0; round < 2; round++) {
        assert_ok(wk_child_kill(child, SIGKILL));
        assert_ok(wait_for(child, &outcome));
        assert_int_equal(outcome, 3);
    }
    wk_child_free(child);
}

static void a_signal_ends_a_running_child(void **state) {
    (void)state;
    wk_child *child;
    int gate_end;
    int32_t outcome = 0;
    assert_ok(wk_child_new(WK_CHILD_INTRODUCED, &child));
    assert_ok(wk_child_adopt(child, start(child, 0, &gate_end)));
    assert_ok(wk_child_kill(child, SIGKILL));
    assert_ok(wait_for(child, &outcome));
    assert_int_equal(outcome, -SIGKILL);
    close(gate_end);
    wk_child_free(child);
}

static void only_an_introduced_child_keeps_its_code_if_it_is_reaped_before_adoption(void **state) {
    (void)state;
    for (uint32_t flags = 0; flags <= WK_CHILD_INTRODUCED; flags++) {
        wk_child *child;
        int gate_end;
        int32_t outcome = -1;
        assert_ok(wk_child_new(flags, &child));
        pid_t pid = start(child, 4, &gate_end);
        close(gate_end);
        assert_int_equal(waitpid(pid, NULL, 0), pid);
        assert_ok(wk_child_adopt(child, pid));
        bool is_known = flags && keeps_exit_codes();
        assert_status(wait_for(child, &outcome), is_known ? WK_OK : WK_E_CHILD);
        assert_int_equal(outcome, is_known ? 4 : -1);
        wk_child_free(child);
    }
}

static void calls_out_of_order_are_refused(void **state) {
    (void)state;
    wk_child *child;
    int32_t outcome;
    assert_status(wk_child_new(0, NULL), WK_E_INVALID);
    assert_status(wk_child_new(2, &child), WK_E_INVALID);
    assert_ok(wk_child_new(WK_CHILD_INTRODUCED, &child));
    assert_int_equal(wk_child_fd(child), -1);
    assert_status(wk_child_kill(child, 0), WK_E_INVALID);
    assert_status(wk_child_reap(child, &outcome), WK_E_INVALID);
    assert_status(wk_child_adopt(child, 0), WK_E_INVALID);
    wk_child_free(child);
    wk_child_free(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(a_late_signal_changes_no_exit_code),
        IO_TEST(a_signal_ends_a_running_child),
        IO_TEST(only_an_introduced_child_keeps_its_code_if_it_is_reaped_before_adoption),
        IO_TEST(calls_out_of_order_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
