#include "io_support.h"

#include <fcntl.h>
#include <signal.h>

enum { LARGE = 4 << 20 };

static char *pattern(size_t length, char first) {
    char *bytes = malloc(length);
    assert_non_null(bytes);
    for (size_t i = 0; bytes && i < length; i++) {
        bytes[i] = (char)(first + i % 23);
    }
    return bytes;
}

static void buffered_reads_follow_io_read(void **state) {
    (void)state;
    pair ends = unix_pair();
    say(ends.far, "one\r\n\ntwo\n12345head\r\n\r\nrest");
    assert_ok(run(wk_stream_shutdown(ends.far)));

    assert_gives(wk_stream_read_line(ends.near), "one\r");
    assert_gives(wk_stream_read_line(ends.near), "");
    assert_gives(wk_stream_read_until(ends.near, "\n", 1, true), "two\n");
    assert_gives(wk_stream_read_exact(ends.near, 0), "");
    assert_gives(wk_stream_read_exact(ends.near, 3), "123");
    char two[2];
    assert_int_equal(integer_of(wk_stream_read(ends.near, two, sizeof two)), 2);
    assert_memory_equal(two, "45", 2);
    assert_gives(wk_stream_read_until(ends.near, "\r\n\r\n", 4, false), "head");
    assert_gives(wk_stream_read_exact(ends.near, 100), "rest");

    assert_gives(wk_stream_read_line(ends.near), NULL);
    assert_gives(wk_stream_read_exact(ends.near, 0), NULL);
    assert_gives(wk_stream_read_all(ends.near), "");
    assert_int_equal(integer_of(wk_stream_read(ends.near, two, sizeof two)), 0);
    release_pair(ends);
}

static void a_delimiter_is_found_when_it_comes_a_byte_at_a_time(void **state) {
    (void)state;
    pair ends = unix_pair();
    wk_future reading = in_background(wk_stream_read_until(ends.near, "aab", 3, false));
    for (const char *byte = "xaaaab!"; *byte; byte++) {
        assert_ok(run(wk_stream_write(ends.far, byte, 1)));
        turn();
    }
    assert_gives(reading, "xaa");
    assert_gives(wk_stream_read_exact(ends.near, 1), "!");
    release_pair(ends);
}

static void a_dropped_read_loses_no_byte(void **state) {
    (void)state;
    pair ends = unix_pair();
    say(ends.far, "half");
    manual reading;
    begin(&reading, wk_stream_read_line(ends.near));
    discard(&reading);
    begin(&reading, wk_stream_read_all(ends.near));
    say(ends.far, " and half\n");
    turn();
    assert_status(step(&reading), WK_E_AGAIN);
    discard(&reading);
    assert_gives(wk_stream_read_line(ends.near), "half and half");
    release_pair(ends);
}

static void a_read_past_the_limit_is_refused_and_loses_nothing(void **state) {
    (void)state;
    pair ends = unix_pair();
    wk_stream_set_limit(ends.near, 5);
    say(ends.far, "12345\n123456");
    assert_gives(wk_stream_read_line(ends.near), "12345");
    assert_fails(wk_stream_read_line(ends.near), WK_E_LIMIT, "limit of 5 bytes");
    assert_fails(wk_stream_read_all(ends.near), WK_E_LIMIT, "limit of 5 bytes");
    assert_fails(wk_stream_read_exact(ends.near, SIZE_MAX), WK_E_LIMIT, "limit of 5 bytes");
    wk_stream_set_limit(ends.near, 6);
    wk_stream_close(ends.far);
    assert_gives(wk_stream_read_all(ends.near), "123456");
    release_pair(ends);
}

static void an_endless_line_is_refused_at_the_default_limit(void **state) {
    (void)state;
    int zeros = open("/dev/zero", O_RDONLY);
    wk_stream *stream;
    assert_ok(wk_stream_share_fd(NULL, zeros, &stream));
    assert_fails(wk_stream_read_line(stream), WK_E_LIMIT, "limit of 67108864 bytes");
    wk_stream_release(stream);
    close(zeros);
}

static void an_idle_stream_holds_no_buffer(void **state) {
    (void)state;
    pair ends = unix_pair();
    say(ends.far, "line\n");
    turn();
    long before = live_blocks();
    assert_gives(wk_stream_read_line(ends.near), "line");
    manual reading;
    begin(&reading, wk_stream_read_line(ends.near));
    assert_int_equal(live_blocks(), before + 1); /* the future itself */
    discard(&reading);
    release_pair(ends);
}

static void writes_wait_for_a_slow_reader_and_never_interleave(void **state) {
    (void)state;
    pair ends = unix_pair();
    char *first = pattern(LARGE, 'a');
    char *second = pattern(LARGE, 'A');
    manual early;
    begin(&early, wk_stream_write(ends.far, first, LARGE));
    wk_future late = in_background(wk_stream_write(ends.far, second, LARGE));
    wk_future ending = in_background(wk_stream_shutdown(ends.far));
    turn();
    assert_status(step(&early), WK_E_AGAIN);

    wk_future resumed = in_background(early.future);
    wk_value all = result_of(wk_stream_read_all(ends.near));
    assert_int_equal(all.as.string.length, 2 * LARGE);
    assert_true(memcmp(all.as.string.data, first, LARGE) == 0);
    assert_true(memcmp(all.as.string.data + LARGE, second, LARGE) == 0);
    assert_ok(run(resumed));
    assert_ok(run(late));
    assert_ok(run(ending));
    wk_value_drop(&all);
    free(first);
    free(second);
    release_pair(ends);
}

static void readers_take_turns_and_a_dropped_one_passes_its_turn_on(void **state) {
    (void)state;
    pair ends = unix_pair();
    manual first;
    begin(&first, wk_stream_read_line(ends.near));
    wk_future second = in_background(wk_stream_read_line(ends.near));
    wk_future third = in_background(wk_stream_read_line(ends.near));
    say(ends.far, "a\nb\n");
    turn();
    discard(&first);
    assert_gives(third, "b");
    assert_gives(second, "a");
    release_pair(ends);
}

static void closing_wakes_every_waiter_and_tells_the_peer(void **state) {
    (void)state;
    pair ends = unix_pair();
    char *data = pattern(LARGE, 'a');
    wk_future waiters[] = {
        in_background(wk_stream_read_line(ends.near)),
        in_background(wk_stream_read_all(ends.near)),
        in_background(wk_stream_write(ends.near, data, LARGE)),
        in_background(wk_stream_shutdown(ends.near)),
    };
    turn();
    wk_stream_close(ends.near);
    wk_stream_close(ends.near);
    for (size_t i = 0; i < COUNT_OF(waiters); i++) {
        assert_status(run(waiters[i]), WK_E_CLOSED);
    }
    assert_status(run(wk_stream_read_line(ends.near)), WK_E_CLOSED);
    assert_int_equal(wk_stream_fd(ends.near), -1);
    assert_ok(run(wk_stream_read_all(ends.far)));
    free(data);
    release_pair(ends);
}

static void *read_until_closed(void *stream) {
    wk_status status;
    char byte;
    while ((status = run(wk_stream_read(stream, &byte, 1))) == WK_OK) {
    }
    return status_result(status);
}

static void *write_until_closed(void *stream) {
    wk_status status;
    while ((status = run(wk_stream_write(stream, "x", 1))) == WK_OK) {
    }
    return status_result(status);
}

static void a_stream_may_be_closed_while_other_threads_use_it(void **state) {
    (void)state;
    for (int round = 0; round < 50; round++) {
        pair ends = unix_pair();
        say(ends.far, "some bytes to be busy with");
        pthread_t threads[] = {
            start_thread(read_until_closed, ends.near),
            start_thread(read_until_closed, ends.near),
            start_thread(write_until_closed, ends.near),
        };
        assert_gives(wk_stream_read_exact(ends.far, 1), "x");
        wk_stream_close(ends.near);
        for (size_t i = 0; i < COUNT_OF(threads); i++) {
            assert_status(join_thread(threads[i]), WK_E_CLOSED);
        }
        release_pair(ends);
    }
}

static bool sigpipe_is_pending(void) {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGPIPE);
}

static void write_to_broken_pipes(void) {
    int ends[2];
    enum { KINDS = 3 };
    wk_stream *streams[KINDS];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    assert_ok(wk_stream_share_fd(NULL, ends[1], &streams[0]));
    assert_ok(wk_stream_from_fd(NULL, ends[1], &streams[1]));
    pair sockets = unix_pair();
    wk_stream_release(sockets.far);
    streams[2] = sockets.near;
    for (size_t i = 0; i < KINDS; i++) {
        assert_status(run(wk_stream_write(streams[i], "x", 1)), WK_E_PIPE);
        wk_stream_release(streams[i]);
    }
}

static void a_write_to_a_peer_that_is_gone_raises_no_sigpipe(void **state) {
    (void)state;
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    write_to_broken_pipes();
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    assert_false(sigismember(&mask, SIGPIPE));
    assert_true(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
}

static void a_host_that_blocks_sigpipe_keeps_its_own_and_gets_none_of_ours(void **state) {
    (void)state;
    sigset_t sigpipe;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, NULL);
    write_to_broken_pipes();
    assert_false(sigpipe_is_pending());

    assert_int_equal(raise(SIGPIPE), 0);
    write_to_broken_pipes();
    assert_true(sigpipe_is_pending());
    int number = 0;
    sigwait(&sigpipe, &number);
    pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL);
}

static void a_shared_fd_stays_blocking_and_never_blocks_the_runtime(void **state) {
    (void)state;
    int fds[2];
    pair ends;
    assert_int_equal(pipe(fds), 0);
    assert_ok(wk_stream_share_fd(NULL, fds[0], &ends.near));
    assert_ok(wk_stream_share_fd(NULL, fds[1], &ends.far));
    assert_status(run(wk_stream_read_line(ends.far)), WK_E_BADF);
    assert_status(run(wk_stream_write(ends.near, "x", 1)), WK_E_BADF);
    char *data = pattern(LARGE / 8, 'a');
    wk_future reading = in_background(wk_stream_read_exact(ends.near, LARGE / 8));
    turn();
    assert_ok(run(wk_stream_write(ends.far, data, LARGE / 8)));
    wk_value got = result_of(reading);
    assert_true(memcmp(got.as.string.data, data, LARGE / 8) == 0);
    release_pair(ends);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(fcntl(fds[i], F_GETFL) & O_NONBLOCK, 0);
        assert_int_equal(close(fds[i]), 0);
    }
    wk_value_drop(&got);
    free(data);
}

static void any_fd_can_be_awaited_by_many_and_closed_meanwhile(void **state) {
    (void)state;
    int fds[2];
    assert_int_equal(pipe(fds), 0);
    assert_ok(run(wk_fd_ready(NULL, fds[1], WK_WRITABLE)));
    manual first;
    begin(&first, wk_fd_ready(NULL, fds[0], WK_READABLE));
    wk_future second = in_background(wk_fd_ready(NULL, fds[0], WK_READABLE));
    turn();
    assert_status(step(&first), WK_E_AGAIN);
    close(fds[0]);
    assert_status(run(second), WK_E_BADF);
    assert_status(run(first.future), WK_E_BADF);
    close(fds[1]);
    assert_status(run(wk_fd_ready(NULL, fds[1], WK_READABLE)), WK_E_BADF);

    FILE *file = tmpfile();
    assert_ok(run(wk_fd_ready(NULL, fileno(file), WK_READABLE)));
    assert_status(run(wk_fd_ready(NULL, fileno(file), 3)), WK_E_INVALID);
    assert_int_equal(fclose(file), 0);
}

static void a_short_read_is_not_followed_by_a_call_that_would_block(void **state) {
    (void)state;
    pair ends = unix_pair();
    counting_waker waker = {0};
    wk_context cx = wk_context_new(counting_waker_borrow(&waker));
    char buffer[8];
    size_t count;
    assert_ok(wk_stream_poll_write(ends.far, &cx, "one", 3, &count));
    assert_ok(wk_stream_poll_read(ends.near, &cx, buffer, sizeof buffer, &count));
    assert_int_equal(count, 3);

    /* A system call would find these bytes. */
    assert_ok(wk_stream_poll_write(ends.far, &cx, "two", 3, &count));
    assert_status(wk_stream_poll_read(ends.near, &cx, buffer, sizeof buffer, &count), WK_E_AGAIN);
    turn();
    assert_int_equal(wakes_of(&waker), 1);
    assert_ok(wk_stream_poll_read(ends.near, &cx, buffer, sizeof buffer, &count));
    assert_memory_equal(buffer, "two", 3);
    release_pair(ends);
}

static void reads_and_writes_honour_the_coop_budget(void **state) {
    (void)state;
    pair ends = unix_pair();
    say(ends.far, "a\nb\n");
    counting_waker waker = {0};
    wk_context cx = wk_context_new(counting_waker_borrow(&waker));
    char byte;
    size_t count;
    cx.budget = 1;
    assert_ok(wk_stream_poll_read(ends.near, &cx, &byte, 1, &count));
    assert_status(wk_stream_poll_read(ends.near, &cx, &byte, 1, &count), WK_E_AGAIN);

    wk_future futures[] = {wk_stream_read_line(ends.near), wk_stream_write(ends.near, "x", 1)};
    for (size_t i = 0; i < COUNT_OF(futures); i++) {
        wk_value result = wk_nil();
        cx.budget = 0;
        assert_int_equal(wk_future_poll(futures[i], &cx, &result), WK_PENDING);
        cx.budget = WK_COOP_BUDGET;
        assert_int_equal(wk_future_poll(futures[i], &cx, &result), WK_READY);
        assert_true(cx.budget < WK_COOP_BUDGET);
        wk_value_drop(&result);
        wk_future_drop(&futures[i]);
    }
    assert_int_equal(wakes_of(&waker), 3);
    release_pair(ends);
}

static void bad_arguments_fail_when_polled(void **state) {
    (void)state;
    pair ends = unix_pair();
    char byte;
    assert_status(run(wk_stream_read_line(NULL)), WK_E_INVALID);
    assert_status(run(wk_stream_read(ends.near, &byte, 0)), WK_E_INVALID);
    assert_status(run(wk_stream_read_until(ends.near, "", 0, false)), WK_E_INVALID);
    assert_status(run(wk_stream_write(ends.near, NULL, 1)), WK_E_INVALID);
    assert_status(run(wk_stream_write_value(ends.near, wk_integer(1))), WK_E_INVALID);
    assert_status(run(wk_stream_write_value(NULL, bytes_of("dropped"))), WK_E_INVALID);
    release_pair(ends);
}

static void a_stream_outlives_its_runtime(void **state) {
    (void)state;
    pair ends = unix_pair();
    manual reading;
    begin(&reading, wk_stream_read_line(ends.near));
    assert_ok(wk_runtime_shutdown(runtime, 0, 0));
    assert_status(step(&reading), WK_E_CLOSED);
    discard(&reading);
    release_pair(ends);
}

static void exchange_a_line(void) {
    pair ends;
    wk_value line;
    if (!had_memory(wk_unix_pair(NULL, &ends.near, &ends.far))) {
        return;
    }
    if (survives(wk_stream_write(ends.far, "kept\n", 5), NULL)) {
        if (!survives(wk_stream_read_until(ends.near, "\n", 1, false), &line)) {
            line = result_of(wk_stream_read_line(ends.near)); /* only one allocation fails */
        }
        assert_holds(&line, "kept");
        wk_value_drop(&line);
        survives(wk_fd_ready(NULL, wk_stream_fd(ends.near), WK_WRITABLE), NULL);
    }
    release_pair(ends);
}

static void exchange_several_formats(void) {
    static const int64_t formats[] = {WK_READ_NUMERAL, 1, WK_READ_LINE};
    pair ends;
    wk_value parts;
    if (!had_memory(wk_unix_pair(NULL, &ends.near, &ends.far))) {
        return;
    }
    if (survives(wk_stream_write(ends.far, " 12,kept\n", 9), NULL)) {
        if (!survives(wk_stream_read_formats(ends.near, formats, 3), &parts)) {
            parts = result_of(wk_stream_read_formats(ends.near, formats, 3));
        }
        assert_int_equal(parts.as.list.count, 3);
        assert_holds(&parts.as.list.items[0], "12");
        assert_holds(&parts.as.list.items[2], "kept");
        wk_value_drop(&parts);
    }
    release_pair(ends);
}

static void a_failed_allocation_leaks_nothing_and_loses_no_byte(void **state) {
    (void)state;
    starve(exchange_a_line);
    starve(exchange_several_formats);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(buffered_reads_follow_io_read),
        IO_TEST(a_delimiter_is_found_when_it_comes_a_byte_at_a_time),
        IO_TEST(a_dropped_read_loses_no_byte),
        IO_TEST(a_read_past_the_limit_is_refused_and_loses_nothing),
        NOT_ON_WINDOWS("/dev/zero", IO_TEST(an_endless_line_is_refused_at_the_default_limit)),
        IO_TEST(an_idle_stream_holds_no_buffer),
        IO_TEST(writes_wait_for_a_slow_reader_and_never_interleave),
        IO_TEST(readers_take_turns_and_a_dropped_one_passes_its_turn_on),
        IO_TEST(closing_wakes_every_waiter_and_tells_the_peer),
        IO_TEST(a_stream_may_be_closed_while_other_threads_use_it),
        NOT_ON_WINDOWS("SIGPIPE", IO_TEST(a_write_to_a_peer_that_is_gone_raises_no_sigpipe)),
        NOT_ON_WINDOWS("SIGPIPE",
                       IO_TEST(a_host_that_blocks_sigpipe_keeps_its_own_and_gets_none_of_ours)),
        IO_TEST(a_shared_fd_stays_blocking_and_never_blocks_the_runtime),
        IO_TEST(any_fd_can_be_awaited_by_many_and_closed_meanwhile),
        IO_TEST(a_short_read_is_not_followed_by_a_call_that_would_block),
        IO_TEST(reads_and_writes_honour_the_coop_budget),
        IO_TEST(bad_arguments_fail_when_polled),
        IO_TEST(a_stream_outlives_its_runtime),
        CHECKED_TEST(a_failed_allocation_leaks_nothing_and_loses_no_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
