/* What the peer of a connection sees of a close, and what the end of a runtime waits for. */
#include "connection_support.h"

#include <poll.h>
#include <sys/resource.h>

enum { LARGE = 1 << 20, VAST = 16 << 20, SMALL_BUFFER = 4096 };

static char data[VAST];

/* Its streams are out of the test runtime's sight, as those of another process are. */
static wk_runtime *new_runtime(uint32_t clock) {
    wk_runtime *other;
    assert_ok(
        wk_runtime_new(&(wk_runtime_config){sizeof(wk_runtime_config), .clock = clock}, &other));
    return other;
}

static void await_event(wk_stream *stream, short event) {
    assert_int_equal(poll(&(struct pollfd){.fd = wk_stream_fd(stream), .events = event}, 1, -1), 1);
}

/* Writes until the socket is full, and gives how much was accepted. TLS holds the last of it. */
static size_t fill(wk_stream *stream) {
    size_t total = 0;
    for (size_t count = 1; count > 0; total += count) {
        wk_context cx = wk_context_new((wk_waker){0});
        wk_status status = wk_stream_poll_write(stream, &cx, data, LARGE, &count);
        assert_status(status, count > 0 ? WK_OK : WK_E_AGAIN);
    }
    return total;
}

/* Leaves a TCP connection with bytes that only a read of the far end lets through. */
static pair stalled_ends(wk_runtime *owner, int kind, size_t *written) {
    pair ends = connect_ends(owner, kind, SMALL_BUFFER);
    *written = fill(ends.near);
    return ends;
}

/* Gives the status that ends the far end's reading, and the count of bytes before it. */
static wk_status read_to_end(wk_runtime *owner, wk_stream *far, size_t *total) {
    static char buffer[65536];
    wk_value count;
    wk_status status;
    *total = 0;
    while ((status = run_with(owner, runtime, wk_stream_read(far, buffer, sizeof buffer),
                              &count)) == WK_OK &&
           count.as.integer > 0) {
        *total += (size_t)count.as.integer;
    }
    wk_value_drop(&count);
    return status;
}

static void assert_whole(wk_runtime *owner, wk_stream *far, size_t expected) {
    size_t total;
    assert_ok(read_to_end(owner, far, &total));
    assert_int_equal(total, expected);
}

static uint64_t count_sources(wk_runtime *owner) {
    wk_metrics metrics = {.size = sizeof metrics};
    assert_ok(wk_handle_metrics(wk_runtime_handle(owner), &metrics));
    return metrics.io_sources;
}

static void all_arrives_from_a_full_socket_with_unread_input_on_any_clock(void **state) {
    (void)state;
    for (int round = 0; round < 3 * CONNECTION_KINDS; round++) {
        wk_runtime *owner = new_runtime(round / CONNECTION_KINDS);
        uint64_t start = wk_now(wk_runtime_handle(owner));
        pair ends = connect_ends(owner, round % CONNECTION_KINDS, SMALL_BUFFER);
        say(ends.far, "read\n");
        assert_ok(wk_runtime_block_on(owner, wk_stream_read_line(ends.near), NULL));
        say(ends.far, "unread");
        size_t written = fill(ends.near);
        wk_stream_release(ends.near);
        (void)run(wk_stream_write(ends.far, "late", 4));
        assert_whole(owner, ends.far, written);
        assert_true(round < CONNECTION_KINDS || wk_now(wk_runtime_handle(owner)) == start);
        wk_stream_release(ends.far);
        wk_runtime_free(owner);
    }
}

static void a_close_notify_waits_for_room_where_the_buffer_cannot_grow(void **state) {
    (void)state;
    for (int kind = TLS_CLIENT; kind < CONNECTION_KINDS; kind++) {
        wk_runtime *owner = new_runtime(WK_CLOCK_PAUSED);
        pair ends = connect_ends(owner, kind, 0);
        assert_int_equal(
            setsockopt(wk_stream_fd(ends.near), SOL_SOCKET, SO_SNDBUF, &(int){LARGE}, sizeof(int)),
            0);
        size_t written = fill(ends.near);
        wk_stream_close(ends.near);
        assert_whole(owner, ends.far, written);
        release_pair(ends);
        wk_runtime_free(owner);
    }
}

static void a_jumping_clock_waits_for_what_a_closed_stream_can_still_send(void **state) {
    (void)state;
    if (!wk_tls_is_supported()) {
        skip();
    }
    pair ends = connect_ends(runtime, UNIX | TLS_SERVER, 0);
    assert_int_equal(
        setsockopt(wk_stream_fd(ends.near), SOL_SOCKET, SO_SNDBUF, &(int){LARGE}, sizeof(int)), 0);
    size_t written = fill(ends.near);
    wk_stream_close(ends.near);
    assert_ok(wk_clock_set_mode(NULL, WK_CLOCK_JUMPING));
    wk_value all = result_of(wk_timeout(NULL, WK_SECOND, wk_stream_read_all(ends.far)));
    assert_int_equal(all.as.string.length, written);
    wk_value_drop(&all);
    release_pair(ends);
}

static void a_write_that_stopped_halfway_never_ends_cleanly(void **state) {
    (void)state;
    enum { CLOSE, WRITE_ON, SHUT_DOWN, CLOSE_UNDER_IT, WAYS };
    for (int round = 0; round < WAYS * CONNECTION_KINDS; round++) {
        int kind = round % CONNECTION_KINDS;
        int way = round / CONNECTION_KINDS;
        if (kind == UNIX) {
            continue; /* which has no way to say so */
        }
        pair ends = connect_ends(runtime, kind, 0);
        say(ends.near, "whole\n");
        manual writing;
        begin(&writing, wk_stream_write(ends.near, data, VAST));
        if (way == CLOSE_UNDER_IT) {
            wk_stream_close(ends.near);
        }
        discard(&writing);
        if (way == WRITE_ON) {
            wk_future reading = in_background(wk_stream_read_until(ends.far, "!", 1, false));
            say(ends.near, "!");
            wk_stream_close(ends.near);
            assert_ok(run(reading));
        } else {
            if (way == SHUT_DOWN) {
                assert_fails(wk_stream_shutdown(ends.near), WK_E_CONNABORTED, "stopped halfway");
            }
            wk_stream_close(ends.near);
            assert_gives(wk_stream_read_line(ends.far), "whole");
        }
        wk_status end = run(wk_stream_read_all(ends.far));
        assert_true(end == WK_E_CONNRESET || (kind & UNIX && end == WK_E_TLS));
        assert_status(run(wk_stream_read_all(ends.far)), end);
        release_pair(ends);
    }
}

static void a_write_that_is_dropped_before_its_first_byte_cuts_nothing(void **state) {
    (void)state;
    for (int kind = 0; kind < CONNECTION_KINDS; kind++) {
        size_t written;
        pair ends = stalled_ends(runtime, kind, &written);
        manual writing;
        begin(&writing, wk_stream_write(ends.near, "x", 1));
        discard(&writing);
        wk_stream_close(ends.near);
        assert_whole(runtime, ends.far, written);
        release_pair(ends);
    }
}

static void a_reset_stays_an_error_whichever_call_met_it(void **state) {
    (void)state;
    for (int round = 0; round < 4; round++) {
        pair ends = connect_ends(runtime, 0, 0);
        if (round & 2) {
            wk_stream *own = ends.far;
            assert_ok(wk_stream_share_fd(NULL, wk_stream_fd(own), &ends.far));
            wk_stream_release(own);
        }
        say(ends.near, "half a li");
        struct linger reset = {.l_onoff = 1};
        assert_int_equal(
            setsockopt(wk_stream_fd(ends.near), SOL_SOCKET, SO_LINGER, &reset, sizeof reset), 0);
        wk_stream_close(ends.near);
        await_event(ends.far, 0);
        if (round & 1) {
            assert_status(run(wk_stream_write(ends.far, "x", 1)), WK_E_CONNRESET);
        }
        assert_status(run(wk_stream_read_line(ends.far)), WK_E_CONNRESET);
        assert_status(run(wk_stream_read_all(ends.far)), WK_E_CONNRESET);
        assert_gives(wk_stream_read_exact(ends.far, 9), "half a li");
        assert_status(run(wk_stream_read_exact(ends.far, 0)), WK_E_CONNRESET);
        release_pair(ends);
    }
}

static void a_peer_of_whom_nothing_was_read_gets_its_bytes_and_a_reset(void **state) {
    (void)state;
    pair ends = connect_ends(runtime, UNIX, 0);
    say(ends.far, "never read");
    say(ends.near, "busy");
    wk_stream_close(ends.near);
    assert_status(run(wk_stream_read_all(ends.far)), WK_E_CONNRESET);
    assert_status(run(wk_stream_read_all(ends.far)), WK_E_CONNRESET);
    assert_gives(wk_stream_read_exact(ends.far, 4), "busy");
    release_pair(ends);
}

static void a_shutdown_makes_that_end_a_clean_one(void **state) {
    (void)state;
    for (int kind = 0; kind <= UNIX; kind++) {
        pair ends = connect_ends(runtime, kind, 0);
        say(ends.far, "never read");
        assert_ok(run(wk_stream_shutdown(ends.near)));
        wk_stream_close(ends.near);
        assert_whole(runtime, ends.far, 0);
        release_pair(ends);
    }
}

static void a_clean_end_stays_one_if_the_peer_then_leaves_input_unread(void **state) {
    (void)state;
    pair ends = connect_ends(runtime, UNIX, 0);
    say(ends.far, "never read");
    assert_int_equal(shutdown(wk_stream_fd(ends.near), SHUT_WR), 0);
    assert_whole(runtime, ends.far, 0);
    wk_stream_close(ends.near);
    assert_whole(runtime, ends.far, 0);
    release_pair(ends);
}

static void a_duplicate_of_an_idle_connection_outlives_its_close(void **state) {
    (void)state;
    pair ends = connect_ends(runtime, UNIX, 0);
    wk_stream *duplicate;
    assert_ok(wk_stream_share_fd(NULL, wk_stream_fd(ends.near), &duplicate));
    say(ends.near, "one ");
    wk_stream_close(ends.near);
    say(duplicate, "two");
    wk_stream_release(duplicate);
    assert_gives(wk_stream_read_all(ends.far), "one two");
    release_pair(ends);
}

static void read_until_fails_at_the_end_and_leaves_the_bytes(void **state) {
    (void)state;
    pair ends = unix_pair();
    say(ends.far, "one;two");
    wk_stream_close(ends.far);
    assert_gives(wk_stream_read_until(ends.near, ";", 1, false), "one");
    assert_fails(wk_stream_read_until(ends.near, ";", 1, false), WK_E_EOF, "before the delimiter");
    assert_fails(wk_stream_read_until(ends.near, "o;", 2, true), WK_E_EOF, "before the delimiter");
    assert_gives(wk_stream_read_line(ends.near), "two");
    assert_gives(wk_stream_read_until(ends.near, ";", 1, false), NULL);
    release_pair(ends);
}

static void an_alert_is_sent_by_the_read_that_makes_it(void **state) {
    (void)state;
    if (!wk_tls_is_supported()) {
        skip();
    }
    static const char forged[5 + 32] = {23, 3, 3, 0, 32};
    pair ends = connect_ends(runtime, TLS_SERVER, 0);
    assert_int_equal(write(wk_stream_fd(ends.far), forged, sizeof forged), sizeof forged);
    assert_status(run(wk_stream_read_line(ends.near)), WK_E_TLS);
    assert_fails(wk_stream_read_line(ends.far), WK_E_TLS, "alert bad record mac");
    release_pair(ends);
}

static void *shut_down(void *owner) {
    return status_result(wk_runtime_shutdown(owner, 0, WK_FOREVER));
}

static void shutdown_waits_for_a_slow_peer(void **state) {
    (void)state;
    for (int kind = 0; kind < CONNECTION_KINDS; kind += 2) {
        size_t written;
        wk_runtime *owner = new_runtime(WK_CLOCK_PAUSED);
        pair ends = stalled_ends(owner, kind, &written);
        wk_stream_release(ends.near);
        pthread_t ending = start_thread(shut_down, owner);
        while (!wk_handle_is_closed(wk_runtime_handle(owner))) {
            turn();
        }
        say(ends.far, "this would reset a closed socket");
        assert_whole(runtime, ends.far, written);
        assert_ok(join_thread(ending));
        wk_stream_release(ends.far);
        wk_runtime_free(owner);
    }
}

static void a_stalled_peer_is_given_up_and_reported_once(void **state) {
    (void)state;
    for (int is_patient = 0; is_patient < 2; is_patient++) {
        size_t written;
        wk_runtime *owner = new_runtime(WK_CLOCK_PAUSED);
        wk_handle *handle = wk_runtime_handle(owner);
        pair ends = stalled_ends(owner, 0, &written);
        wk_stream_release(ends.near);
        wk_value error;
        wk_future drain = is_patient ? wk_handle_drain(handle, WK_FOREVER, WK_MILLISECOND)
                                     : wk_handle_drain(handle, WK_MILLISECOND, WK_FOREVER);
        assert_status(wk_runtime_block_on(owner, drain, &error), WK_E_TIMEOUT);
        assert_non_null(strstr(wk_error_message(&error), "1 closed stream,"));
        wk_value_drop(&error);
        assert_ok(
            wk_runtime_block_on(owner, wk_handle_drain(handle, WK_FOREVER, WK_FOREVER), NULL));
        assert_status(wk_runtime_shutdown(owner, WK_MILLISECOND, 0), WK_E_TIMEOUT);
        wk_runtime_free(owner);
        assert_whole(runtime, ends.far, written); /* the kernel has sent on */
        wk_stream_release(ends.far);
    }
}

static void no_end_waits_for_an_open_peer_that_has_all_or_is_in_the_runtime(void **state) {
    (void)state;
    for (int kind = 0; kind < CONNECTION_KINDS; kind++) {
        wk_runtime *owner = new_runtime(WK_CLOCK_REAL);
        pair ends = connect_ends(owner, kind, 0);
        assert_ok(wk_runtime_block_on(owner, wk_stream_write(ends.near, "x", 1), NULL));
        wk_stream_close(ends.near);
        assert_ok(wk_runtime_shutdown(owner, 5 * WK_SECOND, 0));
        wk_runtime_free(owner);
        release_pair(ends);

        size_t written;
        ends = stalled_ends(runtime, kind, &written);
        wk_stream_close(ends.near);
        assert_ok(run(wk_handle_drain(NULL, 0, 0)));
        assert_whole(runtime, ends.far, written);
        release_pair(ends);
    }
}

static void a_flood_is_discarded_and_ends_once_all_is_delivered(void **state) {
    (void)state;
    size_t written;
    wk_runtime *owner = new_runtime(WK_CLOCK_REAL);
    pair ends = stalled_ends(owner, 0, &written);
    wk_stream_release(ends.near);
    long before = live_blocks();
    assert_ok(run_with(owner, runtime, wk_stream_write(ends.far, data, LARGE / 8), NULL));
    assert_true(live_blocks() <= before + 2);
    assert_whole(owner, ends.far, written);
    assert_ok(wk_runtime_block_on(
        owner, wk_handle_drain(wk_runtime_handle(owner), WK_FOREVER, WK_FOREVER), NULL));
    assert_int_equal(count_sources(owner), 0);
    wk_stream_release(ends.far);
    wk_runtime_free(owner);
}

static void stalled_peers_hold_at_most_half_of_the_fds(void **state) {
    (void)state;
    enum { COUNT = 30, FD_LIMIT = 40 };
    wk_runtime *owner = new_runtime(WK_CLOCK_REAL);
    pair ends[COUNT];
    for (size_t i = 0, written; i < COUNT; i++) {
        ends[i] = stalled_ends(owner, 0, &written);
    }
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FD_LIMIT, limit.rlim_max}), 0);
    for (size_t i = 0; i < COUNT; i++) {
        wk_stream_close(ends[i].near);
    }
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(count_sources(owner), FD_LIMIT / 2);
    wk_runtime_free(owner);
    for (size_t i = 0; i < COUNT; i++) {
        release_pair(ends[i]);
    }
}

static void a_host_that_ticks_is_told_when_a_closed_stream_is_due(void **state) {
    (void)state;
    size_t written;
    wk_runtime *owner = new_runtime(WK_CLOCK_PAUSED);
    pair ends = stalled_ends(owner, 0, &written);
    assert_true(wk_runtime_next_timeout(owner) == WK_FOREVER);
    wk_stream_close(ends.near);
    assert_int_equal(count_sources(owner), 1);
    assert_whole(runtime, ends.far, written);
    while (count_sources(owner) > 0) {
        assert_true(wk_runtime_next_timeout(owner) <= WK_SECOND);
        assert_ok(wk_runtime_tick(owner, WK_FOREVER, NULL));
    }
    assert_true(wk_runtime_next_timeout(owner) == WK_FOREVER);
    release_pair(ends);
    wk_runtime_free(owner);
}

static void a_blocking_drain_needs_no_driver(void **state) {
    (void)state;
    size_t written;
    wk_value error;
    wk_runtime *owner = new_runtime(WK_CLOCK_PAUSED);
    wk_handle *handle = wk_runtime_handle(owner);
    pair ends[] = {stalled_ends(owner, 0, &written), stalled_ends(owner, 0, &written)};
    wk_stream_close(ends[0].near);
    assert_status(wk_handle_drain_blocking(handle, WK_MILLISECOND, WK_FOREVER, &error),
                  WK_E_TIMEOUT);
    wk_value_drop(&error);
    wk_stream_close(ends[1].near);
    assert_whole(runtime, ends[1].far, written);
    assert_ok(wk_handle_drain_blocking(handle, WK_FOREVER, WK_FOREVER, &error));
    release_pair(ends[0]);
    release_pair(ends[1]);
    wk_runtime_free(owner);
}

static wk_status close_a_stalled_connection(void *fd, uint32_t index, void **object) {
    (void)index;
    (void)object;
    wk_stream *stream;
    wk_status status = wk_stream_from_fd(NULL, *(int *)fd, &stream);
    for (size_t count; status == WK_OK;) {
        wk_context cx = wk_context_new((wk_waker){0});
        status = wk_stream_poll_write(stream, &cx, data, LARGE, &count);
    }
    wk_stream_release(stream);
    return status == WK_E_AGAIN ? WK_OK : status;
}

static void a_pool_says_that_a_worker_gave_up(void **state) {
    (void)state;
    pair ends = connect_ends(runtime, 0, SMALL_BUFFER);
    int fd = dup(wk_stream_fd(ends.near));
    wk_stream_close(ends.near);
    wk_local_pool *pool;
    wk_local_pool_config config = {sizeof config, .threads = 1, .data = &fd,
                                   .on_start = close_a_stalled_connection};
    assert_ok(wk_local_pool_new(&config, &pool));
    assert_status(wk_local_pool_shutdown(pool, WK_MILLISECOND, WK_FOREVER), WK_E_TIMEOUT);
    assert_ok(wk_local_pool_shutdown(pool, 0, WK_FOREVER));
    wk_local_pool_free(pool);
    release_pair(ends);
}

static int close_in_child(void *stream) {
    wk_stream_close(stream);
    return 0;
}

static void a_forked_child_does_not_end_its_parents_connection(void **state) {
    (void)state;
    for (int kind = 0; kind < CONNECTION_KINDS; kind++) {
        pair ends = connect_ends(runtime, kind, 0);
        say(ends.near, "one ");
        assert_int_equal(in_forked_child(close_in_child, ends.near), 0);
        say(ends.near, "two\n");
        assert_gives(wk_stream_read_line(ends.far), "one two");
        release_pair(ends);
    }
}

static void a_close_that_is_short_of_memory_leaks_nothing(void **state) {
    (void)state;
    for (long spared = 0; spared < 3; spared++) {
        size_t written;
        pair ends = stalled_ends(runtime, 0, &written);
        fail_allocation_after(spared);
        wk_stream_close(ends.near);
        had_memory(run(wk_handle_drain(NULL, 0, 0)));
        fail_no_allocation();
        assert_whole(runtime, ends.far, written);
        release_pair(ends);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(all_arrives_from_a_full_socket_with_unread_input_on_any_clock),
        IO_TEST(a_close_notify_waits_for_room_where_the_buffer_cannot_grow),
        IO_TEST(a_jumping_clock_waits_for_what_a_closed_stream_can_still_send),
        NOT_ON_WINDOWS("a close that resets",
                       IO_TEST(a_write_that_stopped_halfway_never_ends_cleanly)),
        IO_TEST(a_write_that_is_dropped_before_its_first_byte_cuts_nothing),
        NOT_ON_WINDOWS("a close that resets",
                       IO_TEST(a_reset_stays_an_error_whichever_call_met_it)),
        NOT_ON_WINDOWS("a close that resets",
                       IO_TEST(a_peer_of_whom_nothing_was_read_gets_its_bytes_and_a_reset)),
        IO_TEST(a_shutdown_makes_that_end_a_clean_one),
        NOT_ON_WINDOWS("Unix sockets",
                       IO_TEST(a_clean_end_stays_one_if_the_peer_then_leaves_input_unread)),
        NOT_ON_WINDOWS("a close that spares duplicates",
                       IO_TEST(a_duplicate_of_an_idle_connection_outlives_its_close)),
        IO_TEST(read_until_fails_at_the_end_and_leaves_the_bytes),
        IO_TEST(an_alert_is_sent_by_the_read_that_makes_it),
        IO_TEST(shutdown_waits_for_a_slow_peer),
        IO_TEST(a_stalled_peer_is_given_up_and_reported_once),
        IO_TEST(no_end_waits_for_an_open_peer_that_has_all_or_is_in_the_runtime),
        IO_TEST(a_flood_is_discarded_and_ends_once_all_is_delivered),
        NOT_ON_WINDOWS("limits on resources", IO_TEST(stalled_peers_hold_at_most_half_of_the_fds)),
        IO_TEST(a_host_that_ticks_is_told_when_a_closed_stream_is_due),
        NOT_ON_WINDOWS("SIO_TCP_INFO", IO_TEST(a_blocking_drain_needs_no_driver)),
        IO_TEST(a_pool_says_that_a_worker_gave_up),
        NOT_ON_WINDOWS("fork", IO_TEST(a_forked_child_does_not_end_its_parents_connection)),
        IO_TEST(a_close_that_is_short_of_memory_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, enter_directory_with_certificate, leave_scratch_directory);
}
