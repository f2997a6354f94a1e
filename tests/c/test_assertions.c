/* Each test breaks an invariant from inside, in a child process. Only a Debug build aborts. */
#include "runtime/core.h"
#include "runtime/local_set.h"
#include "support/support.h"
#include "task/task.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_caught(void (*violate)(wk_handle *handle), const char *condition) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        wk_runtime *runtime;
        (void)signal(SIGABRT, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(ends[1], STDERR_FILENO);
        if (wk_runtime_new(NULL, &runtime) == WK_OK) {
            violate(wk_runtime_handle(runtime));
        }
        _exit(0);
    }
    int report = 0;
    char message[1024] = "";
    close(ends[1]);
    assert_int_equal(waitpid(child, &report, 0), child);
    assert_true(read(ends[0], message, sizeof message - 1) >= 0);
    close(ends[0]);
#ifdef WK_ASSERTIONS
    assert_true(WIFSIGNALED(report) && WTERMSIG(report) == SIGABRT);
    assert_non_null(strstr(message, condition));
#else
    assert_int_equal(report, 0);
    assert_null(strstr(message, condition));
#endif
}

static void poll_without_the_core(wk_handle *handle) {
    wk__core_poll(handle, false);
}

static void the_driver_is_only_for_the_cores_holder(void **state) {
    (void)state;
    assert_caught(poll_without_the_core, "holder");
}

static void tick_a_foreign_set(wk_handle *handle) {
    (void)handle;
    wk_local_set *set;
    wk_context cx = wk_context_new((wk_waker){0});
    if (wk_local_set_new(NULL, &set) == WK_OK) {
        set->scheduler.holder = wk__thread_id() + 1;
        wk__local_set_tick(set, &cx);
    }
}

static void a_sets_queues_are_only_for_its_owner(void **state) {
    (void)state;
    assert_caught(tick_a_foreign_set, "holder");
}

static void run_an_idle_task(wk_handle *handle) {
    static probe never = {.held = true};
    wk_spawn_options idle = {.size = sizeof idle, .flags = WK_SPAWN_IDLE};
    wk_join *join;
    if (wk__core_take(handle) &&
        wk_spawn_with(handle, probe_future(&never), &idle, &join) == WK_OK) {
        wk__task_run(&wk_join_task(join)->job, WK_OK);
    }
}

static void a_task_that_is_not_active_cannot_go_idle(void **state) {
    (void)state;
    assert_caught(run_an_idle_task, "wk__transition_allows");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(the_driver_is_only_for_the_cores_holder),
        CHECKED_TEST(a_sets_queues_are_only_for_its_owner),
        CHECKED_TEST(a_task_that_is_not_active_cannot_go_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
