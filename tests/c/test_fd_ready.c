/* Waiting for an fd that its owner closes, or that others wait for too. */
#include "io_support.h"

#include <poll.h>
#include <sys/socket.h>

static void open_sockets(int ends[2]) {
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
}

static wk_future waiting_for(int fd, uint32_t direction) {
    wk_future waiter = in_background(wk_fd_ready(NULL, fd, direction));
    turn();
    return waiter;
}

static bool is_readable(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static void closing_a_stream_ends_its_waiters_and_reaches_the_peer(void **state) {
    (void)state;
    /* No timer helps here. */
    assert_ok(wk_clock_set_mode(NULL, WK_CLOCK_PAUSED));
    pair ends = unix_pair();
    wk_future first = waiting_for(wk_stream_fd(ends.near), WK_READABLE);
    wk_future second = waiting_for(wk_stream_fd(ends.near), WK_READABLE);
    wk_stream_release(ends.near);
    assert_status(run(first), WK_E_BADF);
    assert_status(run(second), WK_E_BADF);
    assert_gives(wk_stream_read_all(ends.far), "");
    wk_stream_release(ends.far);
}

static void closing_a_stream_between_ticks_asks_the_host_for_a_tick(void **state) {
    (void)state;
    pair ends = unix_pair();
    wk_future waiter = waiting_for(wk_stream_fd(ends.near), WK_READABLE);
    int fd = wk_runtime_fd(runtime);
    assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
    wk_stream_release(ends.near);
    assert_true(is_readable(fd));
    assert_status(run(waiter), WK_E_BADF);
    wk_stream_release(ends.far);
}

static void a_close_behind_the_runtimes_back_ends_the_wait_and_reaches_the_peer(void **state) {
    (void)state;
    int ends[2];
    open_sockets(ends);
    wk_future waiter = waiting_for(ends[0], WK_READABLE);
    close(ends[0]);
    assert_true(is_readable(ends[1]) || !WK__LINUX);
    assert_status(run(waiter), WK_E_BADF);
    assert_true(is_readable(ends[1]));
    close(ends[1]);
}

static void another_file_with_the_same_number_is_not_taken_for_it(void **state) {
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        bool has_duplicate = variant & 1;
        bool is_awaited_too = variant & 2;
        int old[2];
        int fresh[2];
        open_sockets(old);
        open_sockets(fresh);
        wk_future waiter = waiting_for(old[0], WK_READABLE);
        int duplicate = has_duplicate ? dup(old[0]) : -1;
        assert_int_equal(write(fresh[1], "x", 1), 1);
        assert_int_equal(dup2(fresh[0], old[0]), old[0]);
        close(old[1]);
        if (is_awaited_too) {
            assert_ok(run(wk_fd_ready(NULL, old[0], WK_READABLE)));
        }
        assert_status(run(waiter), WK_E_BADF);
        if (has_duplicate) {
            close(duplicate);
        }
        close(old[0]);
        close(fresh[0]);
        close(fresh[1]);
    }
}

static void waiters_and_a_stream_share_an_fd_whichever_comes_first(void **state) {
    (void)state;
    enum { WAITERS = 100 };
    int ends[2];
    wk_stream *stream;
    wk_future waiters[WAITERS];
    open_sockets(ends);
    for (int index = 0; index < WAITERS; index++) {
        if (index == WAITERS / 2) {
            assert_ok(wk_stream_from_fd(NULL, ends[0], &stream));
        }
        waiters[index] = waiting_for(ends[0], WK_READABLE);
    }
    /* One that leaves takes nothing from the others. */
    assert_ok(run(wk_fd_ready(NULL, ends[0], WK_WRITABLE)));
    assert_int_equal(write(ends[1], "a\n", 2), 2);
    for (int index = 0; index < WAITERS; index++) {
        assert_ok(run(waiters[index]));
    }
    assert_gives(wk_stream_read_line(stream), "a");
    wk_future line = in_background(wk_stream_read_line(stream));
    turn();
    assert_int_equal(write(ends[1], "b\n", 2), 2);
    assert_gives(line, "b");
    wk_stream_release(stream);
    close(ends[1]);
}

static void a_wait_does_not_move_a_jumping_clock(void **state) {
    (void)state;
    int ends[2];
    open_sockets(ends);
    assert_ok(wk_clock_set_mode(NULL, WK_CLOCK_JUMPING));
    uint64_t before = wk_now(NULL);
    wk_future waiter = waiting_for(ends[0], WK_READABLE);
    assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
    assert_int_equal(wk_now(NULL), before);
    close(ends[1]);
    assert_ok(run(waiter));
    close(ends[0]);
}

static void a_closed_fd_with_a_duplicate_does_not_keep_a_host_awake(void **state) {
    (void)state;
    int ends[2];
    int other[2];
    wk_io *io;
    int fd = wk_runtime_fd(runtime);
    open_sockets(ends);
    open_sockets(other);
    assert_ok(wk_clock_set_mode(NULL, WK_CLOCK_PAUSED));
    wk_future bystander = waiting_for(other[0], WK_READABLE);
    assert_ok(wk_io_new(NULL, ends[0], 0, 0, &io));
    assert_status(wk_io_poll(io, WK_READABLE, (wk_waker){0}), WK_E_AGAIN);
    turn();
    int duplicate = dup(ends[0]);
    close(ends[0]);
    wk_io_free(io);
    assert_int_equal(write(ends[1], "x", 1), 1);
    for (int tick = 0; tick < 20 && is_readable(fd); tick++) {
        assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
    }
    assert_false(is_readable(fd));

    assert_int_equal(wk_runtime_fd(runtime), fd);
    close(other[1]);
    assert_true(is_readable(fd));
    assert_ok(run(bystander));
    close(other[0]);
    close(duplicate);
    close(ends[1]);
}

static void wait_and_give_up(void) {
    int ends[2];
    open_sockets(ends);
    wk_future waiter = wk_fd_ready(NULL, ends[0], WK_READABLE);
    wk_status status = run(wk_timeout(NULL, WK_MILLISECOND, waiter));
    assert_true(status == WK_E_TIMEOUT || status == WK_E_NO_MEMORY);
    close(ends[0]);
    close(ends[1]);
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    starve(wait_and_give_up);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(closing_a_stream_ends_its_waiters_and_reaches_the_peer),
        NOT_ON_WINDOWS("an fd that changes at once",
                       IO_TEST(closing_a_stream_between_ticks_asks_the_host_for_a_tick)),
        IO_TEST(a_close_behind_the_runtimes_back_ends_the_wait_and_reaches_the_peer),
        NOT_ON_WINDOWS("dup2", IO_TEST(another_file_with_the_same_number_is_not_taken_for_it)),
        IO_TEST(waiters_and_a_stream_share_an_fd_whichever_comes_first),
        IO_TEST(a_wait_does_not_move_a_jumping_clock),
        NOT_ON_WINDOWS("an fd that changes at once",
                       IO_TEST(a_closed_fd_with_a_duplicate_does_not_keep_a_host_awake)),
        CHECKED_TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
