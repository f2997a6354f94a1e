/* Readiness of fds, owned and not, and the ways in which libuv would hang, spin or abort. */
#include "runtime/handle.h"
#include "support/runtime.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct pair {
    wk_runtime *runtime;
    uint32_t flags;
    wk_io *io;
    int fd;
    int peer;
} pair;

static pair open_pair(wk_runtime *runtime, uint32_t flags) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pair self = {runtime, flags, NULL, ends[0], ends[1]};
    assert_ok(wk_io_new(wk_runtime_handle(runtime), self.fd, flags, 0, &self.io));
    return self;
}

static void close_pair(pair *self) {
    wk_io_free(self->io);
    if (!(self->flags & WK_IO_OWNED)) {
        close(self->fd);
    }
    close(self->peer);
}

static wk_poll poll_readable(void *io, wk_context *cx, wk_value *out) {
    wk_status status = wk_io_poll(io, WK_READABLE, cx->waker);
    if (status == WK_E_AGAIN) {
        return WK_PENDING;
    }
    return status == WK_OK ? WK_READY : wk_poll_fail(out, status);
}

static wk_future readable(wk_io *io) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .poll = poll_readable};
    return (wk_future){io, &vtable};
}

static void send_and_await(pair *self) {
    assert_int_equal(write(self->peer, "x", 1), 1);
    assert_ok(wk_runtime_block_on(self->runtime, readable(self->io), NULL));
}

/* The driver polls that a 20 ms sleep takes: a handful, unless something spins. */
static uint64_t polls_during_a_sleep(wk_runtime *runtime) {
    uint64_t before = metrics_of(runtime).driver_polls;
    wk_future sleep = wk_sleep(wk_runtime_handle(runtime), 20 * WK_MILLISECOND);
    assert_ok(wk_runtime_block_on(runtime, sleep, NULL));
    return metrics_of(runtime).driver_polls - before;
}

/* More than one wait reports. */
enum { CROWD = 1100 };

static void limit_fds(rlim_t most) {
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = most;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static pair *open_crowd(wk_runtime *runtime) {
    static pair crowd[CROWD];
    if (!ON_WINDOWS) {
        limit_fds(3 * (rlim_t)CROWD);
    }
    for (size_t index = 0; index < CROWD; index++) {
        crowd[index] = open_pair(runtime, WK_IO_OWNED);
    }
    run_turns(runtime, 1);
    return crowd;
}

static void close_crowd(pair *crowd) {
    for (size_t index = 0; index < CROWD; index++) {
        close_pair(&crowd[index]);
    }
}

/* A user's fd, an owned one, and an owned one that comes after a crowd. */
static void for_each_kind(void (*check)(pair *)) {
    for (int kind = 0; kind < 3; kind++) {
        wk_runtime *runtime = NEW_RUNTIME();
        pair *crowd = kind == 2 ? open_crowd(runtime) : NULL;
        pair self = open_pair(runtime, kind == 0 ? 0 : WK_IO_OWNED);
        check(&self);
        close_pair(&self);
        if (crowd) {
            close_crowd(crowd);
        }
        wk_runtime_free(runtime);
    }
}

static void check_directions(pair *self) {
    counting_waker reader = {0};
    counting_waker writer = {0};
    assert_status(wk_io_poll(self->io, WK_READABLE, counting_waker_borrow(&reader)), WK_E_AGAIN);
    assert_status(wk_io_poll(self->io, WK_WRITABLE, counting_waker_borrow(&writer)), WK_E_AGAIN);
    run_turns(self->runtime, 2);
    assert_int_equal(wakes_of(&reader), 0);
    assert_int_equal(wakes_of(&writer), 1);
    wk_io_forget(self->io, WK_READABLE);
    assert_int_equal(clones_of(&reader), 0);
    assert_status(wk_io_poll(self->io, WK_READABLE | WK_WRITABLE, (wk_waker){0}), WK_E_INVALID);
}

static void each_direction_has_its_own_waker(void **state) {
    (void)state;
    for_each_kind(check_directions);
}

static void check_level(pair *self) {
    send_and_await(self);
    assert_in_range(polls_during_a_sleep(self->runtime), 1, 15);
    wk_io_clear(self->io, WK_READABLE);
    assert_ok(wk_runtime_block_on(self->runtime, readable(self->io), NULL));
}

static void unread_data_causes_no_spin_and_is_reported_again_after_a_clear(void **state) {
    (void)state;
    for_each_kind(check_level);
}

static void check_hang_up(pair *self) {
    send_and_await(self);
    /* A peer that closes with data unread resets the connection: an error and a hang-up. */
    assert_int_equal(write(self->fd, "x", 1), 1);
    close(self->peer);
    self->peer = -1;
    for (int round = 0; round < 2; round++) {
        wk_io_clear(self->io, WK_READABLE);
        assert_ok(wk_runtime_block_on(self->runtime, readable(self->io), NULL));
        assert_in_range(polls_during_a_sleep(self->runtime), 1, 15);
    }
}

static void an_error_is_reported_each_time_it_is_awaited_and_causes_no_spin(void **state) {
    (void)state;
    for_each_kind(check_hang_up);
}

static void check_flags(pair *self) {
    run_turns(self->runtime, 1);
    assert_int_equal((fcntl(self->fd, F_GETFL) & O_NONBLOCK) != 0, self->flags == WK_IO_OWNED);
    wk_io_free(self->io);
    self->io = NULL;
    assert_int_equal(fcntl(self->fd, F_GETFD) < 0, self->flags == WK_IO_OWNED);
}

static void only_an_owned_fd_is_made_non_blocking_and_closed_at_once(void **state) {
    (void)state;
    for_each_kind(check_flags);
}

static void check_other_thread(pair *self) {
    blocker driver;
    blocker_start(&driver, self->runtime, probe_future(&(probe){.held = true}));
    wait_for_park(self->runtime, 0);
    pair late = open_pair(self->runtime, self->flags);
    assert_int_equal(write(late.peer, "x", 1), 1);
    assert_ok(wk_block_on(readable(late.io), NULL));
    close_pair(&late);

    counting_waker reader = {0};
    assert_status(wk_io_poll(self->io, WK_READABLE, counting_waker_borrow(&reader)), WK_E_AGAIN);
    assert_ok(wk_runtime_shutdown(self->runtime, 0, 0));
    assert_status(blocker_join(&driver), WK_E_CLOSED);
    assert_int_equal(wakes_of(&reader), 1);
    assert_status(wk_block_on(readable(self->io), NULL), WK_E_CLOSED);
}

static void a_source_works_off_the_cores_thread_and_hears_of_shutdown(void **state) {
    (void)state;
    for_each_kind(check_other_thread);
}

static void check_fork(pair *self) {
    assert_status(wk_io_poll(self->io, WK_READABLE, (wk_waker){0}), WK_E_AGAIN);
    run_turns(self->runtime, 2);
    pid_t child = fork();
    if (child == 0) {
        wk_status status = wk_io_poll(self->io, WK_READABLE, (wk_waker){0});
        close_pair(self);
        wk_runtime_free(self->runtime);
        _exit(status == WK_E_FORKED ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    send_and_await(self);
}

static void a_forked_child_that_frees_a_source_does_not_silence_the_parent(void **state) {
    (void)state;
    for_each_kind(check_fork);
}

static void a_users_fd_may_be_closed_while_watched_and_its_number_used_again(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    pair old = open_pair(runtime, 0);
    pair reused = {.runtime = runtime, .fd = old.fd};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_status(wk_io_poll(old.io, WK_READABLE, (wk_waker){0}), WK_E_AGAIN);
    close(old.fd);
    run_turns(runtime, 2);

    assert_int_equal(dup2(ends[0], reused.fd), old.fd);
    close(ends[0]);
    reused.peer = ends[1];
    assert_ok(wk_io_new(wk_runtime_handle(runtime), reused.fd, 0, 0, &reused.io));
    wk_io_free(old.io);
    send_and_await(&reused);
    close(old.peer);
    close_pair(&reused);
    wk_runtime_free(runtime);
}

static void a_file_a_closed_fd_and_a_runtime_without_io_are_refused(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_runtime *without = NEW_RUNTIME(.flags = WK_RUNTIME_NO_IO);
    wk_handle *handle = wk_runtime_handle(runtime);
    FILE *file = tmpfile();
    wk_io *io = NULL;
    assert_status(wk_io_new(handle, fileno(file), 0, 0, &io), WK_E_PERM);
    assert_status(wk_io_new(handle, -1, 0, 0, &io), WK_E_BADF);
    assert_status(wk_io_new(handle, 1 << 30, 0, 0, &io), WK_E_BADF);
    assert_status(wk_io_new(wk_runtime_handle(without), dup(fileno(file)), WK_IO_OWNED, 0, &io),
                  WK_E_NO_IO_DRIVER);
    assert_ok(wk_io_new(handle, dup(fileno(file)), WK_IO_OWNED, 0, &io));
    assert_status(wk_runtime_block_on(runtime, readable(io), NULL), WK_E_PERM);
    wk_io_free(io);
    fclose(file);
    wk_runtime_free(without);
    wk_runtime_free(runtime);
}

static int signal_pipe;

static void on_signal(int number) {
    (void)number;
    (void)!write(signal_pipe, "x", 1);
}

static void check_signal(pair *self) {
    struct sigaction previous;
    signal_pipe = self->peer;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, &previous);
    blocker sleeper;
    blocker_start(&sleeper, self->runtime, readable(self->io));
    wait_for_park(self->runtime, 0);
    pthread_kill(sleeper.thread, SIGUSR1);
    assert_ok(blocker_join(&sleeper));
    sigaction(SIGUSR1, &previous, NULL);
}

static void a_signal_handlers_write_ends_the_park(void **state) {
    (void)state;
    for_each_kind(check_signal);
}

static bool builds_with_few_fds(rlim_t limit) {
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        close(fd);
    }
    wk_runtime *runtime = NULL;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, limit});
    wk_status status = wk_runtime_new(NULL, &runtime);
    wk_runtime_free(runtime);
    return status == (limit < (WK__LINUX ? 5 : 8) ? WK_E_MFILE : WK_OK);
}

static void no_standard_fds_or_no_room_for_more_is_no_abort(void **state) {
    (void)state;
    const rlim_t limits[] = {1, 2, 3, 4, 7, 64};
    for (size_t index = 0; index < sizeof limits / sizeof *limits; index++) {
        pid_t child = fork();
        if (child == 0) {
            _exit(builds_with_few_fds(limits[index]) ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
}

static void a_closed_fd_that_lives_on_in_a_duplicate_causes_no_spin(void **state) {
    (void)state;
    for (int is_freed = 0; is_freed <= 1; is_freed++) {
        wk_runtime *runtime = NEW_RUNTIME();
        pair closed = open_pair(runtime, 0);
        pair other = open_pair(runtime, 0);
        assert_status(wk_io_poll(closed.io, WK_READABLE, (wk_waker){0}), WK_E_AGAIN);
        assert_status(wk_io_poll(other.io, WK_READABLE, (wk_waker){0}), WK_E_AGAIN);
        run_turns(runtime, 1);
        int duplicate = dup(closed.fd);
        close(closed.fd);
        closed.fd = duplicate;
        if (is_freed) {
            wk_io_free(closed.io);
            closed.io = NULL;
        }
        assert_int_equal(write(closed.peer, "x", 1), 1);
        assert_in_range(polls_during_a_sleep(runtime), 1, 20);
        send_and_await(&other);
        close_pair(&closed);
        close_pair(&other);
        wk_runtime_free(runtime);
    }
}

static void every_one_of_a_crowd_is_heard(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_join *joins[CROWD];
    pair *crowd = open_crowd(runtime);
    /* Two leave and are replaced, so that the driver has both older and newer ones. */
    for (size_t index = 0; index < CROWD; index += CROWD / 2) {
        close_pair(&crowd[index]);
        crowd[index] = open_pair(runtime, WK_IO_OWNED);
    }
    for (size_t index = 0; index < CROWD; index++) {
        assert_ok(wk_spawn(handle, readable(crowd[index].io), &joins[index]));
        assert_int_equal(write(crowd[index].peer, "x", 1), 1);
    }
    for (size_t index = 0; index < CROWD; index++) {
        assert_ok(wk_runtime_block_on(runtime, wk_join_future(joins[index]), NULL));
    }
    close_crowd(crowd);
    wk_runtime_free(runtime);
}

/* Each source of a crowd is made with no fd to spare, or with memory only for itself. */
static void check_shortage(bool is_of_fds) {
    static pair crowd[CROWD];
    wk_runtime *runtime = NEW_RUNTIME();
    if (!ON_WINDOWS) {
        limit_fds(3 * (rlim_t)CROWD);
    }
    for (size_t index = 0; index < CROWD; index++) {
        int ends[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        pair *self = &crowd[index];
        *self = (pair){runtime, WK_IO_OWNED, NULL, ends[0], ends[1]};
        if (is_of_fds) {
            limit_fds(0);
        } else {
            fail_allocation_after(1);
        }
        wk_status status =
            wk_io_new(wk_runtime_handle(runtime), self->fd, WK_IO_OWNED, 0, &self->io);
        fail_no_allocation();
        limit_fds(3 * (rlim_t)CROWD);
        assert_ok(status);
        send_and_await(self);
    }
    close_crowd(crowd);
    wk_runtime_free(runtime);
}

static void a_socket_that_got_the_last_fd_is_not_lost_in_a_crowd(void **state) {
    (void)state;
    check_shortage(true);
}

static void a_socket_that_got_the_last_memory_is_not_lost_in_a_crowd(void **state) {
    (void)state;
    check_shortage(false);
}

static void *come_and_go(void *runtime) {
    bool is_well = true;
    for (int round = 0; round < 200 && is_well; round++) {
        int ends[2];
        wk_io *io = NULL;
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) {
            abort();
        }
        wk_handle *handle = wk_runtime_handle(runtime);
        is_well = wk_io_new(handle, ends[0], WK_IO_OWNED, 0, &io) == WK_OK &&
                  write(ends[1], "x", 1) == 1 && wk_block_on(readable(io), NULL) == WK_OK;
        wk_io_free(io);
        close(ends[1]);
        is_well = is_well && wk_block_on(wk_sleep(handle, WK_MICROSECOND), NULL) == WK_OK;
    }
    if (!is_well) {
        abort();
    }
    return NULL;
}

static void wakes_timers_and_a_late_host_work_beside_a_crowd(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    pair *crowd = open_crowd(runtime);
    blocker driver;
    blocker_start(&driver, runtime, readable(crowd[0].io));
    pthread_t other = start_thread(come_and_go, runtime);
    come_and_go(runtime);
    join_thread(other);
    assert_int_equal(write(crowd[0].peer, "x", 1), 1);
    assert_ok(blocker_join(&driver));
    assert_in_range(polls_during_a_sleep(runtime), 1, 15);

    struct pollfd host = {.fd = wk_runtime_fd(runtime), .events = POLLIN};
    pair late = open_pair(runtime, WK_IO_OWNED);
    close_pair(&late);
    assert_status(wk_io_poll(crowd[1].io, WK_READABLE, (wk_waker){0}), WK_E_AGAIN);
    for (int tick = 0; tick < 20 && poll(&host, 1, 0) == 1; tick++) {
        assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
    }
    assert_int_equal(poll(&host, 1, 0), 0);
    assert_int_equal(write(crowd[1].peer, "x", 1), 1);
    assert_int_equal(poll(&host, 1, 10000), 1);
    assert_int_equal(host.revents, POLLIN);
    close_crowd(crowd);
    wk_runtime_free(runtime);
}

/* Every source is always ready, and each is awaited anew as soon as it has been heard. */
static void the_first_and_the_last_of_a_busy_crowd_are_heard_as_often(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    pair *crowd = open_crowd(runtime);
    int heard[CROWD] = {0};
    for (size_t index = 0; index < CROWD; index++) {
        assert_int_equal(write(crowd[index].peer, "x", 1), 1);
    }
    for (int round = 0; round < 20; round++) {
        for (size_t index = 0; index < CROWD; index++) {
            for (; wk_io_poll(crowd[index].io, WK_READABLE, (wk_waker){0}) == WK_OK;
                 heard[index]++) {
                wk_io_clear(crowd[index].io, WK_READABLE);
            }
        }
        assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
    }
    for (size_t index = 0; index < CROWD; index++) {
        assert_in_range(heard[index], 18, 20);
    }
    close_crowd(crowd);
    wk_runtime_free(runtime);
}

static void a_source_that_comes_armed_is_heard_and_causes_no_spin_if_nobody_waits(void **state) {
    (void)state;
    wk_runtime *runtime;
    assert_ok(wk_runtime_new(NULL, &runtime));
    for (uint32_t owned = 0; owned <= WK_IO_OWNED; owned++) {
        pair awaited = open_pair(runtime, owned | WK_IO_READING);
        pair ignored = open_pair(runtime, owned | WK_IO_READING);
        assert_int_equal(write(ignored.peer, "x", 1), 1);
        send_and_await(&awaited);
        assert_in_range(polls_during_a_sleep(runtime), 1, 20);
        send_and_await(&ignored);
        close_pair(&awaited);
        close_pair(&ignored);
    }
    wk_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(each_direction_has_its_own_waker),
        CHECKED_TEST(unread_data_causes_no_spin_and_is_reported_again_after_a_clear),
        CHECKED_TEST(a_source_that_comes_armed_is_heard_and_causes_no_spin_if_nobody_waits),
        CHECKED_TEST(an_error_is_reported_each_time_it_is_awaited_and_causes_no_spin),
        NOT_ON_WINDOWS("flags on an fd",
                       CHECKED_TEST(only_an_owned_fd_is_made_non_blocking_and_closed_at_once)),
        CHECKED_TEST(a_source_works_off_the_cores_thread_and_hears_of_shutdown),
        NOT_ON_WINDOWS(
            "fork", CHECKED_TEST(a_forked_child_that_frees_a_source_does_not_silence_the_parent)),
        NOT_ON_WINDOWS(
            "dup2", CHECKED_TEST(a_users_fd_may_be_closed_while_watched_and_its_number_used_again)),
        CHECKED_TEST(a_file_a_closed_fd_and_a_runtime_without_io_are_refused),
        NOT_ON_WINDOWS("signals to a thread", CHECKED_TEST(a_signal_handlers_write_ends_the_park)),
        NOT_ON_WINDOWS("fork", CHECKED_TEST(no_standard_fds_or_no_room_for_more_is_no_abort)),
        CHECKED_TEST(every_one_of_a_crowd_is_heard),
        CHECKED_TEST(a_closed_fd_that_lives_on_in_a_duplicate_causes_no_spin),
        NOT_ON_WINDOWS("an fd that changes at once",
                       CHECKED_TEST(wakes_timers_and_a_late_host_work_beside_a_crowd)),
        CHECKED_TEST(the_first_and_the_last_of_a_busy_crowd_are_heard_as_often),
        NOT_ON_WINDOWS("limits on resources",
                       CHECKED_TEST(a_socket_that_got_the_last_memory_is_not_lost_in_a_crowd)),
        NOT_ON_WINDOWS("limits on resources",
                       CHECKED_TEST(a_socket_that_got_the_last_fd_is_not_lost_in_a_crowd)),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
