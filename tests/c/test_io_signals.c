#include "io_support.h"

#include <signal.h>

static volatile sig_atomic_t host_calls;

static void host_handler(int number) {
    (void)number;
    host_calls++;
}

static void install_host_handler(int number) {
    host_calls = 0;
    assert_int_equal(sigaction(number, &(struct sigaction){.sa_handler = host_handler}, NULL), 0);
}

static wk_signal *watch(int number, uint32_t flags) {
    wk_signal *made;
    assert_ok(wk_signal_watch(NULL, number, flags, &made));
    return made;
}

static void deliver(int number) {
    assert_int_equal(raise(number), 0);
}

static void assert_sees_nothing(wk_signal *watching) {
    manual waiting;
    begin(&waiting, wk_signal_next(watching));
    turn();
    assert_status(step(&waiting), WK_E_AGAIN);
    discard(&waiting);
}

static void every_watch_sees_a_delivery_and_a_flood_counts_as_one(void **state) {
    (void)state;
    wk_signal *first = watch(SIGUSR1, 0);
    wk_signal *second = watch(SIGUSR1, 0);
    wk_signal *other = watch(SIGUSR2, 0);
    for (int i = 0; i < 5000; i++) {
        deliver(SIGUSR1);
    }
    assert_int_equal(integer_of(wk_signal_next(first)), SIGUSR1);
    assert_int_equal(integer_of(wk_signal_next(second)), SIGUSR1);
    assert_sees_nothing(first);
    assert_sees_nothing(other);

    wk_future waiting = in_background(wk_signal_next(first));
    turn();
    wk_signal_close(first);
    assert_status(run(waiting), WK_E_CLOSED);
    wk_signal_release(first);
    wk_signal_release(second);
    wk_signal_release(other);
}

static void the_hosts_handler_is_back_after_the_last_watch(void **state) {
    (void)state;
    install_host_handler(SIGUSR1);
    wk_signal *first = watch(SIGUSR1, 0);
    wk_signal *second = watch(SIGUSR1, 0);
    wk_signal_release(first);
    deliver(SIGUSR1);
    assert_int_equal(host_calls, 0);
    wk_signal_release(second);
    assert_true(signal(SIGUSR1, SIG_DFL) == host_handler);
}

static void a_handler_that_the_host_installs_meanwhile_stays(void **state) {
    (void)state;
    wk_signal *watching = watch(SIGUSR1, 0);
    install_host_handler(SIGUSR1);
    wk_signal_release(watching);
    assert_true(signal(SIGUSR1, SIG_DFL) == host_handler);
}

static void sigchld_reaches_the_host_even_while_it_is_watched(void **state) {
    (void)state;
    install_host_handler(SIGCHLD);
    wk_signal *watching = watch(SIGCHLD, 0);
    deliver(SIGCHLD);
    assert_int_equal(integer_of(wk_signal_next(watching)), SIGCHLD);
    assert_int_equal(host_calls, 1);
    wk_signal_release(watching);
    assert_true(signal(SIGCHLD, SIG_DFL) == host_handler);
}

static void after_a_watch_for_one_delivery_the_next_goes_to_the_host(void **state) {
    (void)state;
    install_host_handler(SIGUSR1);
    wk_signal *watching = watch(SIGUSR1, WK_SIGNAL_ONCE);
    deliver(SIGUSR1);
    assert_int_equal(host_calls, 0);
    deliver(SIGUSR1);
    assert_int_equal(host_calls, 1);
    assert_int_equal(integer_of(wk_signal_next(watching)), SIGUSR1);
    wk_signal_release(watching);
    assert_true(signal(SIGUSR1, SIG_DFL) == host_handler);
}

static void a_watch_for_one_delivery_gives_way_to_an_ordinary_one(void **state) {
    (void)state;
    wk_signal *ordinary = watch(SIGUSR1, 0);
    wk_signal *last_resort = watch(SIGUSR1, WK_SIGNAL_ONCE);
    deliver(SIGUSR1);
    assert_int_equal(integer_of(wk_signal_next(ordinary)), SIGUSR1);
    assert_sees_nothing(last_resort);
    wk_signal_release(ordinary);
    deliver(SIGUSR1);
    assert_int_equal(integer_of(wk_signal_next(last_resort)), SIGUSR1);
    wk_signal_release(last_resort);
}

static bool notice_twice(void *notices) {
    return ++*(atomic_int *)notices < 2;
}

static void a_notice_runs_in_the_handler_and_keeps_its_watch_armed(void **state) {
    (void)state;
    install_host_handler(SIGUSR1);
    atomic_int notices = 0;
    wk_signal *watching = watch(SIGUSR1, WK_SIGNAL_ONCE);
    wk_signal_on_delivery(watching, notice_twice, (void *)&notices);
    for (int i = 0; i < 3; i++) {
        deliver(SIGUSR1);
    }
    assert_int_equal(notices, 2);
    assert_int_equal(host_calls, 1);
    wk_signal_release(watching);
    assert_true(signal(SIGUSR1, SIG_DFL) == host_handler);
}

static bool notice_slowly(void *steps) {
    ++*(atomic_int *)steps;
    while (*(atomic_int *)steps < 2) {
    }
    return false;
}

static void *deliver_sigusr1(void *unused) {
    (void)raise(SIGUSR1);
    return unused;
}

static void a_watch_is_told_only_after_its_notice_has_run(void **state) {
    (void)state;
    atomic_int steps = 0;
    wk_signal *watching = watch(SIGUSR1, 0);
    wk_signal_on_delivery(watching, notice_slowly, (void *)&steps);
    pthread_t thread = start_thread(deliver_sigusr1, NULL);
    while (steps == 0) {
        sched_yield();
    }
    assert_sees_nothing(watching);
    steps++;
    assert_int_equal(integer_of(wk_signal_next(watching)), SIGUSR1);
    join_thread(thread);
    wk_signal_release(watching);
}

static int raise_sigusr1(void *data) {
    (void)data;
    return raise(SIGUSR1);
}

static void a_forked_childs_signal_takes_its_course_and_misses_the_parent(void **state) {
    (void)state;
    wk_signal *watching = watch(SIGUSR1, 0);
    assert_int_equal(in_forked_child(raise_sigusr1, NULL), -SIGUSR1);
    assert_sees_nothing(watching);
    wk_signal_release(watching);
}

static void on_stall(void *stalls) {
    gate_open(stalls);
    (void)raise(SIGUSR1);
}

static void a_background_watch_does_not_hide_a_stall(void **state) {
    (void)state;
    gate stalls = 0;
    wk_park_hooks hooks = {.size = sizeof hooks, .data = (void *)&stalls, .on_stall = on_stall};
    wk_runtime_config config = {.size = sizeof config, .park_hooks = &hooks};
    assert_ok(wk_runtime_new(&config, &runtime));
    wk_signal *watching;
    assert_ok(
        wk_signal_watch(wk_runtime_handle(runtime), SIGUSR1, WK_SIGNAL_BACKGROUND, &watching));
    assert_int_equal(integer_of(wk_signal_next(watching)), SIGUSR1);
    assert_true(stalls > 0);
    wk_signal_release(watching);
    wk_runtime_free(runtime);
}

static void signals_that_cannot_be_watched_are_refused(void **state) {
    (void)state;
    const int numbers[] = {0, -1, 100000, SIGKILL, SIGSTOP, SIGSEGV};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        wk_signal *watching;
        assert_status(wk_signal_watch(NULL, numbers[i], 0, &watching), WK_E_INVALID);
    }
}

static void names_and_numbers_convert(void **state) {
    (void)state;
    assert_int_equal(wk_signal_number("SIGTERM"), SIGTERM);
    assert_int_equal(wk_signal_number("HUP"), SIGHUP);
    assert_int_equal(wk_signal_number("SIG"), 0);
    assert_string_equal(wk_signal_name(SIGINT), "SIGINT");
    assert_null(wk_signal_name(-1));
}

static void watch_a_signal(void) {
    wk_signal *watching;
    install_host_handler(SIGUSR1);
    if (had_memory(wk_signal_watch(NULL, SIGUSR1, 0, &watching))) {
        deliver(SIGUSR1);
        survives(wk_signal_next(watching), NULL);
        wk_signal_release(watching);
    }
    assert_true(signal(SIGUSR1, SIG_DFL) == host_handler);
}

static void a_failed_allocation_leaks_nothing_and_restores_the_handler(void **state) {
    (void)state;
    starve(watch_a_signal);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(every_watch_sees_a_delivery_and_a_flood_counts_as_one),
        IO_TEST(the_hosts_handler_is_back_after_the_last_watch),
        IO_TEST(a_handler_that_the_host_installs_meanwhile_stays),
        NOT_ON_WINDOWS("SIGCHLD", IO_TEST(sigchld_reaches_the_host_even_while_it_is_watched)),
        IO_TEST(after_a_watch_for_one_delivery_the_next_goes_to_the_host),
        IO_TEST(a_watch_for_one_delivery_gives_way_to_an_ordinary_one),
        IO_TEST(a_notice_runs_in_the_handler_and_keeps_its_watch_armed),
        IO_TEST(a_watch_is_told_only_after_its_notice_has_run),
        NOT_ON_WINDOWS("fork",
                       IO_TEST(a_forked_childs_signal_takes_its_course_and_misses_the_parent)),
        CHECKED_TEST(a_background_watch_does_not_hide_a_stall),
        IO_TEST(signals_that_cannot_be_watched_are_refused),
        CHECKED_TEST(names_and_numbers_convert),
        CHECKED_TEST(a_failed_allocation_leaks_nothing_and_restores_the_handler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
