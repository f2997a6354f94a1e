/* Dumps: the tree, what each wait shows, and asking from another thread. */
#include "support/runtime.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static wk_value last_dump;

/* The text lasts until the next call. NULL drops it. */
static const char *dump_of(wk_runtime *runtime) {
    wk_value_drop(&last_dump);
    if (runtime) {
        assert_ok(wk_handle_dump(wk_runtime_handle(runtime), &last_dump));
    }
    return runtime ? last_dump.as.string.data : "";
}

static void assert_has(const char *text, const char *part) {
    if (!strstr(text, part)) {
        fail_msg("no \"%s\" in:\n%s", part, text);
    }
}

static wk_join *spawn_named(wk_runtime *runtime, const char *name, wk_future future) {
    wk_spawn_options options = {.size = sizeof options, .name = name, .site = "app.c:7"};
    wk_join *join;
    assert_ok(wk_spawn_with(wk_runtime_handle(runtime), future, &options, &join));
    return join;
}

static void start(wk_runtime *runtime, const char *name, wk_future future) {
    wk_join_detach(spawn_named(runtime, name, future));
}

static void finish(wk_runtime *runtime) {
    dump_of(NULL);
    wk_runtime_free(runtime);
}

static void a_task_stands_below_the_one_that_waits_for_it(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME(.clock = WK_CLOCK_PAUSED);
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_local_set *set = new_attached_set(runtime);
    wk_future nested = wk_timeout(handle, 90 * WK_SECOND, wk_sleep(handle, WK_FOREVER));
    wk_join *child = spawn_named(runtime, "child", nested);
    assert_ok(wk_local_set_spawn(set, wk_join_future(child), NULL, NULL));
    run_turns(runtime, 1);
    start(runtime, "fresh", wk_yield_now());

    const char *text = dump_of(runtime);
    assert_has(text, "- fresh: ready\n    spawned at app.c:7\n- join: waiting on child for ");
    assert_has(text, "\n  - child: waiting on sleep (no deadline), timeout (due in 90.0 s) for ");
    wk_value_drop(&last_dump);
    assert_ok(wk_local_set_dump(set, &last_dump));
    assert_has(last_dump.as.string.data, "- join: waiting on a task that is not shown");
    wk_local_set_free(set);
    finish(runtime);
}

static wk_poll poll_holder(void *mutex, wk_context *cx, wk_value *out) {
    (void)cx;
    (void)out;
    wk_value *guard = mutex;
    if (guard->kind == WK_HOST && !guard->as.host.type) {
        assert_ok(wk_mutex_try_lock(guard->as.host.object, guard));
    }
    return WK_PENDING;
}

static void each_wait_shows_what_it_is_on_and_no_value(void **state) {
    (void)state;
    static const wk_future_vtable holder = {sizeof holder, WK_SEND, "holder", poll_holder};
    wk_runtime *runtime = NEW_RUNTIME();
    wk_channel *channel;
    wk_mutex *mutex;
    wk_listener *listener;
    wk_address address;
    wk_value secret;
    assert_ok(wk_channel_new(1, 0, &channel));
    assert_ok(wk_mutex_new(&mutex));
    assert_ok(wk_tcp_listen(wk_runtime_handle(runtime), "127.0.0.1", 0, NULL, &listener));
    assert_ok(wk_listener_address(listener, &address));
    for (int count = 0; count < 2; count++) {
        assert_ok(wk_text("hunter2", 7, &secret));
        start(runtime, "producer", wk_channel_send(channel, secret));
    }
    wk_value guard = {.kind = WK_HOST, .as.host.object = mutex};
    start(runtime, "owner", (wk_future){&guard, &holder});
    start(runtime, "rival", wk_mutex_lock(mutex));
    start(runtime, "server", wk_listener_accept(listener));
    run_turns(runtime, 2);

    char port[32];
    snprintf(port, sizeof port, ", at 127.0.0.1:%d)", address.port);
    const char *text = dump_of(runtime);
    assert_has(text, ", 1 of 1 queued)");
    assert_has(text, "- rival: waiting on mutex (held by owner)");
    assert_has(text, "- server: waiting on accept (fd ");
    assert_has(text, port);
    assert_null(strstr(text, "hunter2"));
    wk_listener_release(listener);
    finish(runtime);
    wk_value_drop(&guard);
    wk_mutex_release(mutex);
    wk_channel_release(channel);
}

static void equal_stacks_are_grouped_and_a_long_chain_stays_shallow(void **state) {
    (void)state;
    enum { COUNT = 10000 };
    wk_runtime *runtime = NEW_RUNTIME(.event_interval = 3 * COUNT);
    wk_handle *handle = wk_runtime_handle(runtime);
    for (int index = 0; index < COUNT; index++) {
        wk_join *inner = spawn_named(runtime, "query", wk_sleep(handle, WK_FOREVER));
        start(runtime, "connection", wk_join_future(inner));
    }
    run_turns(runtime, 1);
    const char *text = dump_of(runtime);
    assert_has(text, "- 10000 tasks with the same stack\n    connection#");
    assert_has(text, "\n  - 10000 tasks with the same stack\n      query#");
    assert_has(text, "and 9995 more\n");
    assert_true(strlen(text) < 1000);

    wk_future chain = wk_sleep(handle, WK_FOREVER);
    for (int index = 0; index < COUNT / 10; index++) {
        chain = wk_join_future(spawn_named(runtime, "link", chain));
    }
    run_turns(runtime, 1);
    assert_true(strlen(dump_of(runtime)) < 200 * COUNT / 10);
    wk_future_drop(&chain);
    finish(runtime);
}

static void link_runtimes(wk_runtime *from, wk_runtime *to, wk_dump_link **out) {
    assert_ok(wk_dump_link_new(wk_runtime_handle(from), wk_runtime_handle(to), out));
}

static void a_linked_runtime_is_shown_while_it_is_linked_and_open(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_runtime *other = NEW_RUNTIME();
    wk_dump_link *link;
    wk_dump_link *back;
    start(other, "elsewhere", wk_yield_now());
    link_runtimes(runtime, other, &link);
    link_runtimes(other, runtime, &back);
    assert_string_equal(dump_of(runtime), "- elsewhere: ready\n    spawned at app.c:7\n");
    wk_dump_link_free(back);
    wk_dump_link_free(link);
    assert_string_equal(dump_of(runtime), "");

    link_runtimes(runtime, other, &link);
    wk_runtime_free(other);
    assert_string_equal(dump_of(runtime), "");
    finish(runtime);
    wk_dump_link_free(link);
}

static void a_circle_is_shown_once_and_a_name_stays_text(void **state) {
    (void)state;
    wk_dump *dump;
    wk_value text;
    assert_ok(wk_dump_new(&dump));
    for (uint64_t key = 1; key <= 2; key++) {
        wk_description *out = wk_dump_describe(dump, key, WK_TASK_WAITING);
        wk_describe_label(out, WK_LABEL_NAME, key == 1 ? "a\n- %s\x1b[2J" : "b\xff\xc3\xa9");
        wk_describe_frame(out, "app.rb", (int32_t)key, NULL);
        wk_describe_task(out, 3 - key);
    }
    assert_ok(wk_dump_text(dump, &text));
    assert_string_equal(
        text.as.string.data,
        "- a\\x0a- %s\\x1b[2J: waiting on b\xef\xbf\xbd\xc3\xa9\n    app.rb:1\n"
        "  - b\xef\xbf\xbd\xc3\xa9: waiting on a\\x0a- %s\\x1b[2J\n      app.rb:2\n");
    wk_value_drop(&text);
    wk_dump_free(dump);
}

static void a_vtable_from_before_the_slot_is_not_read_past_its_end(void **state) {
    (void)state;
    static const wk_future_vtable old = {offsetof(wk_future_vtable, describe), WK_SEND, "old",
                                         poll_holder, .describe = (void *)abort};
    wk_runtime *runtime = NEW_RUNTIME();
    wk_value nothing = wk_nil();
    start(runtime, "outer",
          wk_timeout(wk_runtime_handle(runtime), WK_FOREVER, (wk_future){&nothing, &old}));
    run_turns(runtime, 1);
    assert_has(dump_of(runtime), "outer: waiting on old, timeout");
    finish(runtime);
}

/* A runtime on another thread, with a task that blocks it until `release` is opened. */
typedef struct stuck {
    wk_runtime *runtime;
    probe task;
    gate entered;
    gate release;
    blocker thread;
    gate reports;
    char report[1000];
} stuck;

static void block(probe *task, wk_context *cx) {
    (void)cx;
    stuck *self = task->data;
    gate_open(&self->entered);
    gate_wait(&self->release);
}

static void begin_stuck(stuck *self) {
    *self = (stuck){.runtime = NEW_RUNTIME(), .task = {.on_poll = block, .data = self}};
    start(self->runtime, "sleeper", wk_sleep(wk_runtime_handle(self->runtime), WK_FOREVER));
    wk_join *join = spawn_named(self->runtime, "hog", probe_future(&self->task));
    blocker_start(&self->thread, self->runtime, wk_join_future(join));
    gate_wait(&self->entered);
}

static void end_stuck(stuck *self) {
    gate_open(&self->release);
    assert_ok(blocker_join(&self->thread));
    finish(self->runtime);
}

static void keep_report(void *data, const char *text) {
    stuck *self = data;
    snprintf(self->report, sizeof self->report, "%s", text);
    gate_open(&self->reports);
}

static void a_blocked_runtime_is_dumped_from_another_thread(void **state) {
    (void)state;
    stuck self;
    begin_stuck(&self);
    const char *text = dump_of(self.runtime);
    assert_has(text, "- block_on: waiting on hog\n  - hog: running\n");
    assert_has(text, "- sleeper: waiting on sleep");
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    end_stuck(&self);
}

static void fault(void *state, wk_description *out) {
    (void)state;
    (void)out;
    raise(SIGSEGV);
}

static void a_fault_while_a_blocked_runtime_is_read_leaves_the_blocking_task(void **state) {
    (void)state;
    skip_under_qemu();
    static const wk_future_vtable torn = {sizeof torn, WK_SEND, "torn", poll_holder,
                                          .describe = fault};
    wk_value nothing = wk_nil();
    stuck self = {.runtime = NEW_RUNTIME(), .task = {.on_poll = block, .data = &self}};
    start(self.runtime, "torn", (wk_future){&nothing, &torn});
    wk_join *join = spawn_named(self.runtime, "hog", probe_future(&self.task));
    blocker_start(&self.thread, self.runtime, wk_join_future(join));
    gate_wait(&self.entered);
    assert_has(dump_of(self.runtime), "- hog: running\n");
    assert_has(last_dump.as.string.data, "tasks that could not be read");
    end_stuck(&self);
}

#if WK__LINUX
#include <sys/syscall.h>

static void describe_own_fd(void *fd, wk_description *out) {
    wk_describe_fd(out, fcntl(*(int *)fd, F_GETFD) < 0 ? "closed here" : "held here", *(int *)fd);
}

static wk_poll poll_never(void *state, wk_context *cx, wk_value *out) {
    (void)state;
    (void)cx;
    (void)out;
    return WK_PENDING;
}

static void the_copy_of_the_process_keeps_no_fd_open_and_still_describes_each(void **state) {
    (void)state;
    static const wk_future_vtable user = {sizeof user, WK_SEND, "user", poll_never,
                                          .describe = describe_own_fd};
    int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool can_close_ranges = syscall(SYS_close_range, ~0U, ~0U, 0U) == 0;
    stuck self = {.runtime = NEW_RUNTIME(), .task = {.on_poll = block, .data = &self}};
    start(self.runtime, "user", (wk_future){&fd, &user});
    wk_join *join = spawn_named(self.runtime, "hog", probe_future(&self.task));
    blocker_start(&self.thread, self.runtime, wk_join_future(join));
    gate_wait(&self.entered);
    assert_has(dump_of(self.runtime), can_close_ranges ? "on closed here (fd " : "on held here");
    assert_has(last_dump.as.string.data, ", /dev/null)");
    end_stuck(&self);
    close(fd);
}

static void the_blocking_task_is_named_where_a_copy_is_refused(void **state) {
    (void)state;
    skip_under_qemu();
    stuck self;
    struct rlimit usual;
    begin_stuck(&self);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}), 0);
    wk_status status = wk_handle_dump(wk_runtime_handle(self.runtime), &last_dump);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_ok(status);
    assert_has(last_dump.as.string.data, "- hog: running\n    spawned at app.c:7\n");
    assert_has(last_dump.as.string.data, "a copy of the process (refused: too many open files)");
    end_stuck(&self);
}
#endif

static void a_busy_runtime_answers_another_thread(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe spinner = {.yields = -1};
    probe root = {.held = true};
    blocker other;
    start(runtime, "spinner", probe_future(&spinner));
    blocker_start(&other, runtime, probe_future(&root));
    gate_wait(&spinner.polls);
    for (int round = 0; round < 5; round++) {
        assert_has(dump_of(runtime), "- spinner: r");
    }
    probe_release(&root);
    assert_ok(blocker_join(&other));
    finish(runtime);
}

static void the_watchdog_names_the_task_once_while_it_holds_the_runtime(void **state) {
    (void)state;
    stuck self;
    wk_watchdog *watchdog;
    begin_stuck(&self);
    assert_status(wk_watchdog_new(wk_runtime_handle(self.runtime), 0, &watchdog), WK_E_INVALID);
    assert_ok(wk_watchdog_new(wk_runtime_handle(self.runtime), WK_MILLISECOND, &watchdog));
    assert_ok(wk_watchdog_start(watchdog, keep_report, &self));
    assert_status(wk_watchdog_start(watchdog, NULL, NULL), WK_E_ALREADY);
    gate_wait(&self.reports);
    dump_of(self.runtime); /* which takes a hundred of its thresholds */
    wk_watchdog_free(watchdog);
    assert_int_equal(self.reports, 1);
    assert_has(self.report, " by:\n- hog: running\n    spawned at app.c:7\n");
    assert_null(strstr(self.report, "sleeper"));
    end_stuck(&self);
}

static void a_signal_dumps_a_blocked_runtime_and_its_handler_comes_back(void **state) {
    (void)state;
    stuck self;
    wk_signal_dumper *dumper;
    struct sigaction action;
    begin_stuck(&self);
    wk_handle *handle = wk_runtime_handle(self.runtime);
    assert_status(wk_dump_on_signal(handle, SIGKILL, NULL, NULL, &dumper), WK_E_INVALID);
    assert_ok(wk_dump_on_signal(handle, SIGUSR1, keep_report, &self, &dumper));
    raise(SIGUSR1);
    gate_wait(&self.reports);
    wk_signal_dumper_free(dumper);
    assert_has(self.report, "hog: running");
    sigaction(SIGUSR1, NULL, &action);
    assert_true(action.sa_handler == SIG_DFL);
    end_stuck(&self);
}

static void render_both(void *runtime) {
    wk_dump *dump;
    wk_value value;
    if (wk_dump_new(&dump) == WK_OK &&
        wk_dump_add_runtime(dump, wk_runtime_handle(runtime), 0) == WK_OK) {
        if (wk_dump_text(dump, &value) == WK_OK) {
            assert_has(value.as.string.data, "  - inner: waiting on sleep");
        }
        wk_value_drop(&value);
        if (wk_dump_tasks(dump, &value) == WK_OK) {
            assert_int_equal(value.as.list.count, 2);
        }
        wk_value_drop(&value);
    }
    wk_dump_free(dump);
}

static void a_dump_without_memory_fails_and_leaks_nothing(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_future sleep = wk_sleep(wk_runtime_handle(runtime), WK_FOREVER);
    start(runtime, "outer", wk_join_future(spawn_named(runtime, "inner", sleep)));
    run_turns(runtime, 1);
    fail_each_allocation(render_both, runtime);
    finish(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_task_stands_below_the_one_that_waits_for_it),
        CHECKED_TEST(each_wait_shows_what_it_is_on_and_no_value),
        CHECKED_TEST(equal_stacks_are_grouped_and_a_long_chain_stays_shallow),
        CHECKED_TEST(a_linked_runtime_is_shown_while_it_is_linked_and_open),
        CHECKED_TEST(a_circle_is_shown_once_and_a_name_stays_text),
        CHECKED_TEST(a_vtable_from_before_the_slot_is_not_read_past_its_end),
        NOT_ON_WINDOWS("fork", CHECKED_TEST(a_blocked_runtime_is_dumped_from_another_thread)),
        NOT_ON_WINDOWS(
            "fork", CHECKED_TEST(a_fault_while_a_blocked_runtime_is_read_leaves_the_blocking_task)),
#if WK__LINUX
        NOT_ON_WINDOWS(
            "fork",
            CHECKED_TEST(the_copy_of_the_process_keeps_no_fd_open_and_still_describes_each)),
        NOT_ON_WINDOWS("limits on resources",
                       CHECKED_TEST(the_blocking_task_is_named_where_a_copy_is_refused)),
#endif
        CHECKED_TEST(a_busy_runtime_answers_another_thread),
        CHECKED_TEST(the_watchdog_names_the_task_once_while_it_holds_the_runtime),
        CHECKED_TEST(a_signal_dumps_a_blocked_runtime_and_its_handler_comes_back),
        CHECKED_TEST(a_dump_without_memory_fails_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
