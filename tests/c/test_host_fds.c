/* The host's fds stay its own, and a shortage of epoll watches is an error like any other. */
#include "io_support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

static bool is_open(int fd) {
    return fcntl(fd, F_GETFD) >= 0;
}

static void close_stdio(void) {
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        close(fd);
    }
}

static int count_stdio(void) {
    return is_open(STDIN_FILENO) + is_open(STDOUT_FILENO) + is_open(STDERR_FILENO);
}

static void use_a_runtime(void) {
    assert_ok(wk_runtime_new(NULL, &runtime));
    assert_ok(run(wk_yield_now()));
    wk_runtime_free(runtime);
}

static int open_everything_without_stdio(void *unused) {
    (void)unused;
    pair ends;
    wk_signal *watch;
    wk_listener *listener;
    wk_process *child;
    wk_command command = {.size = sizeof command,
                          .arguments = (const char *[]){"true", NULL},
                          .stdio = {WK_STDIO_PIPE, WK_STDIO_PIPE, WK_STDIO_PIPE}};
    close_stdio();
    if (wk_runtime_new(NULL, &runtime) != WK_OK) {
        return -1;
    }
    wk_handle *handle = wk_runtime_handle(runtime);
    if (wk_runtime_fd(runtime) < 0 || wk_unix_pair(handle, &ends.near, &ends.far) != WK_OK ||
        wk_signal_watch(handle, SIGUSR1, 0, &watch) != WK_OK ||
        wk_tcp_listen(handle, "127.0.0.1", 0, NULL, &listener) != WK_OK ||
        wk_process_spawn(handle, &command, &child) != WK_OK) {
        return -1;
    }
    int taken = count_stdio();
    return run(wk_process_wait(child)) == WK_OK ? taken : -1;
}

static void no_fd_of_ours_takes_the_place_of_a_closed_standard_stream(void **state) {
    (void)state;
    assert_int_equal(in_forked_child(open_everything_without_stdio, NULL), 0);
}

static int exit_with_the_count_of_stdio(void *unused) {
    (void)unused;
    exit(count_stdio());
}

static int fork_without_stdio(void *unused) {
    close_stdio();
    return in_forked_child(exit_with_the_count_of_stdio, unused);
}

static void a_child_of_a_host_without_standard_streams_has_none_and_can_exit(void **state) {
    (void)state;
    use_a_runtime();
    assert_int_equal(in_forked_child(fork_without_stdio, NULL), 0);
}

#if WK__LINUX
enum { FIRST_SPARE = 3, SPARES = 32 };

static int count_replaced(void *unused) {
    (void)unused;
    int count = 0;
    for (int fd = FIRST_SPARE; fd < FIRST_SPARE + SPARES; fd++) {
        struct stat file;
        count += fstat(fd, &file) != 0 || !S_ISDIR(file.st_mode);
    }
    return count;
}

static int reuse_spare_fds_and_fork(void *unused) {
    int directory = open("/", O_RDONLY);
    for (int fd = FIRST_SPARE; fd < FIRST_SPARE + SPARES; fd++) {
        dup2(directory, fd);
    }
    return in_forked_child(count_replaced, unused);
}

static void a_daemon_may_reuse_every_fd_once_its_runtime_is_freed(void **state) {
    (void)state;
    use_a_runtime();
    assert_int_equal(in_forked_child(reuse_spare_fds_and_fork, NULL), 0);
}
#endif

#ifdef __linux__
#include <sys/epoll.h>
#include <sys/syscall.h>

/* This stands in for the C library's call, as fs.epoll.max_user_watches would act. */
static int watches_left = INT32_MAX / 2;
static int shortage;

__attribute__((visibility("default"))) int epoll_ctl(int epfd, int op, int fd,
                                                     struct epoll_event *event) {
    int result = (int)syscall(SYS_epoll_ctl, epfd, op, fd, event);
    if (result == 0 && op == EPOLL_CTL_ADD && watches_left == 0) {
        syscall(SYS_epoll_ctl, epfd, EPOLL_CTL_DEL, fd, event);
        errno = shortage;
        return -1;
    }
    watches_left += result == 0 ? (op == EPOLL_CTL_DEL) - (op == EPOLL_CTL_ADD) : 0;
    return result;
}

/* Returns how many of the reads got their line. The others must fail with `expected`. */
static int read_from_pairs(wk_status expected) {
    enum { PAIRS = 6 };
    int peers[PAIRS];
    wk_future reads[PAIRS];
    for (int index = 0; index < PAIRS; index++) {
        int ends[2];
        wk_stream *stream;
        assert_int_equal(pipe(ends), 0);
        peers[index] = ends[1];
        wk_status status = wk_stream_from_fd(NULL, ends[0], &stream);
        reads[index] = in_background(stream ? wk_stream_read_line(stream) : wk_fail(status));
        wk_stream_release(stream);
    }
    turn();
    int served = 0;
    for (int index = 0; index < PAIRS; index++) {
        close(peers[index]);
        wk_status status = run(reads[index]);
        assert_status(status, status == WK_OK ? WK_OK : expected);
        served += status == WK_OK;
    }
    return served;
}

static void at_the_limit_on_watches_operations_fail_and_later_ones_work(void **state) {
    (void)state;
    for (int round = 0; round < 2; round++) {
        shortage = round ? ENOMEM : ENOSPC;
        wk_status expected = wk_status_from_errno(shortage);
        watches_left = 3;
        assert_int_equal(read_from_pairs(expected), 3);

        int ends[2];
        assert_int_equal(pipe(ends), 0);
        watches_left = 0;
        assert_status(run(wk_fd_ready(NULL, ends[0], WK_READABLE)), expected);
        assert_ok(run(wk_sleep(NULL, WK_MILLISECOND)));
        close(ends[0]);
        close(ends[1]);

        watches_left = INT32_MAX / 2;
        assert_int_equal(read_from_pairs(expected), 6);
    }
}

static void a_runtime_that_lacks_watches_for_itself_is_not_made(void **state) {
    (void)state;
    shortage = ENOSPC;
    for (int room = 0; room < 4; room++) {
        watches_left = room;
        wk_status status = wk_runtime_new(NULL, &runtime);
        assert_status(status, room < (WK__LINUX ? 1 : 2) ? WK_E_NOSPC : WK_OK);
        if (status == WK_OK) {
            assert_int_equal(wk_runtime_fd(runtime) >= 0, room >= 2);
            assert_ok(run(wk_sleep(wk_runtime_handle(runtime), WK_MILLISECOND)));
            wk_runtime_free(runtime);
        }
    }
    watches_left = INT32_MAX / 2;
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(no_fd_of_ours_takes_the_place_of_a_closed_standard_stream),
        CHECKED_TEST(a_child_of_a_host_without_standard_streams_has_none_and_can_exit),
#if WK__LINUX
        CHECKED_TEST(a_daemon_may_reuse_every_fd_once_its_runtime_is_freed),
#endif
#ifdef __linux__
        IO_TEST(at_the_limit_on_watches_operations_fail_and_later_ones_work),
        CHECKED_TEST(a_runtime_that_lacks_watches_for_itself_is_not_made),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
