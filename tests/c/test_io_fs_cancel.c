/* A call on the file system has no effect after it was reported as cancelled. */
#include "io_support.h"
#include "support/interpose.h"

#include "io/offload.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

/* A slow disk. The library's calls of these functions come here, since it is linked statically. */

static struct {
    atomic_bool holds_next_call;
    atomic_bool fails_next_close;
    gate entered;
    gate released;
} disk;

static void pass_disk(void) {
    if (atomic_exchange(&disk.holds_next_call, false)) {
        gate_open(&disk.entered);
        gate_wait(&disk.released);
    }
}

static bool is_regular(int fd) {
    struct stat file;
    return fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t INTERPOSED(write)(int fd, const void *bytes, size_t length) {
    ssize_t (*real)(int, const void *, size_t);
    FIND_REAL(real, write);
    if (disk.holds_next_call && is_regular(fd)) {
        pass_disk();
    }
    return real(fd, bytes, length);
}

int INTERPOSED(close)(int fd) {
    int (*real)(int);
    FIND_REAL(real, close);
    bool fails = disk.fails_next_close && is_regular(fd);
    int result = real(fd);
    if (fails) {
        disk.fails_next_close = false;
        errno = EDQUOT;
    }
    return fails ? -1 : result;
}

int INTERPOSED(rename)(const char *from, const char *to) {
    int (*real)(const char *, const char *);
    FIND_REAL(real, rename);
    pass_disk();
    return real(from, to);
}

int INTERPOSED(mkdir)(const char *path, mode_t permissions) {
    int (*real)(const char *, mode_t);
    FIND_REAL(real, mkdir);
    pass_disk();
    return real(path, permissions);
}

ssize_t INTERPOSED(readlink)(const char *path, char *target, size_t capacity) {
    ssize_t (*real)(const char *, char *, size_t);
    FIND_REAL(real, readlink);
    pass_disk();
    return real(path, target, capacity);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* A ring does not call those functions. test_io_ring.c has a slow disk for it. */
#define POOL_TEST(test) cmocka_unit_test_setup_teardown(test, open_without_ring, close_runtime)

static int open_without_ring(void **state) {
    checked_setup(state);
    wk_runtime_config config = {.size = sizeof config, .flags = WK_RUNTIME_NO_RING};
    assert_ok(wk_runtime_new(&config, &runtime));
    wk_handle_enter(wk_runtime_handle(runtime));
    return 0;
}

static void hold_next_call(void) {
    disk.entered = disk.released = 0;
    disk.holds_next_call = true;
}

static wk_future writing(const char *path, const char *text) {
    return wk_fs_write(NULL, path, bytes_of(text), WK_FILE_WRITE, 0600);
}

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

static void assert_file_holds(const char *path, const char *expected) {
    char text[16] = "";
    int fd = open(path, O_RDONLY);
    assert_true(read(fd, text, sizeof text - 1) >= 0);
    assert_string_equal(text, expected);
    close(fd);
}

/* Gives the outcome of a future that was polled by hand. */
static wk_status run_on(manual *call) {
    return run(call->future);
}

static void assert_cancel_waits_for(wk_future future) {
    manual call;
    hold_next_call();
    begin(&call, future);
    gate_wait(&disk.entered);
    assert_true(wk_future_cancel(call.future));
    assert_true(wk_future_cancel(call.future));
    assert_status(step(&call), WK_E_AGAIN);
    gate_open(&disk.released);
    assert_ok(run_on(&call));
}

static void a_started_call_ends_with_its_own_outcome(void **state) {
    (void)state;
    assert_cancel_waits_for(writing("started", "whole"));
    assert_cancel_waits_for(wk_fs_rename(NULL, "started", "renamed"));
    assert_cancel_waits_for(wk_fs_make_directory(NULL, "made/below", 0700, true));
    assert_file_holds("renamed", "whole");
    assert_true(exists("made/below"));
}

static wk_status hold_thread(void *data, wk_value *out) {
    (void)data;
    (void)out;
    pass_disk();
    return WK_OK;
}

static void a_queued_call_is_withdrawn_from_a_full_pool(void **state) {
    (void)state;
    wk_runtime_config config = {.size = sizeof config, .blocking_threads = 1};
    assert_ok(wk_runtime_new(&config, &runtime));
    wk_handle_enter(wk_runtime_handle(runtime));
    assert_ok(run(writing("kept", "kept")));
    hold_next_call();
    wk_future busy = wk_spawn_blocking(NULL, hold_thread, NULL, NULL);
    gate_wait(&disk.entered);

    wk_future futures[] = {
        writing("kept", "lost"),
        wk_fs_open(NULL, "kept", WK_FILE_WRITE, 0600, 0),
        wk_fs_remove(NULL, "kept", true),
        wk_fs_rename(NULL, "kept", "never"),
        wk_fs_symlink(NULL, "kept", "never"),
        wk_fs_make_directory(NULL, "never", 0700, false),
        wk_dns_resolve(NULL, "localhost", WK_FAMILY_ANY),
    };
    manual calls[COUNT_OF(futures)];
    for (size_t i = 0; i < COUNT_OF(futures); i++) {
        begin(&calls[i], futures[i]);
        assert_true(wk_future_cancel(calls[i].future));
    }
    /* Half of them are still alive when the pool comes to their jobs. */
    for (size_t i = 0; i < COUNT_OF(futures); i += 2) {
        assert_status(step(&calls[i]), WK_E_CANCELLED);
    }
    gate_open(&disk.released);
    assert_ok(run(busy));
    assert_gives(wk_fs_read(NULL, "kept", 100), "kept");
    assert_false(exists("never"));
    for (size_t i = 1; i < COUNT_OF(futures); i += 2) {
        assert_status(step(&calls[i]), WK_E_CANCELLED);
    }
    wk_handle_leave(NULL);
    wk_runtime_free(runtime);
}

static void a_call_that_is_cancelled_before_its_first_poll_never_starts(void **state) {
    (void)state;
    wk_future future = writing("unpolled", "x");
    assert_true(wk_future_cancel(future));
    assert_status(run(future), WK_E_CANCELLED);
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    assert_false(exists("unpolled"));
}

static void a_call_with_no_effect_is_not_waited_for(void **state) {
    (void)state;
    manual call;
    hold_next_call();
    begin(&call, wk_fs_read_link(NULL, "any"));
    gate_wait(&disk.entered);
    assert_true(wk_future_cancel(call.future));
    assert_status(step(&call), WK_E_CANCELLED);
    gate_open(&disk.released);
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
}

static void a_users_own_work_is_not_waited_for(void **state) {
    (void)state;
    hold_next_call();
    wk_future work = wk_spawn_blocking(NULL, hold_thread, NULL, NULL);
    gate_wait(&disk.entered);
    assert_true(wk_future_cancel(work));
    assert_status(wk_block_on(work, NULL), WK_E_CANCELLED);
    gate_open(&disk.released);
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
}

static wk_status end_after_cancel(wk__call *call, void *data, wk_value *out) {
    (void)out;
    wk_status status = wk__call_commit(call);
    gate_open(data);
    while (status == WK_OK) {
        status = wk__call_wait(call, &(struct pollfd){.fd = -1}, -1);
    }
    return status;
}

static void a_drop_returns_once_a_committed_call_has_ended(void **state) {
    (void)state;
    static gate steps; /* the commit, and the release of the data */
    manual call;
    begin(&call, wk__offload(NULL, (wk__title){"a test"}, end_after_cancel, (void *)&steps,
                             count_release));
    gate_wait(&steps);
    wk_future_drop(&call.future);
    assert_int_equal(steps, 2);
}

static void a_drop_gives_up_on_a_stalled_disk(void **state) {
    (void)state;
    manual call;
    hold_next_call();
    begin(&call, writing("stalled", "whole"));
    gate_wait(&disk.entered);
    wk_future_drop(&call.future);
    gate_open(&disk.released);
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    assert_file_holds("stalled", "whole");
}

static void release_disk(probe *self) {
    (void)self;
    gate_open(&disk.released);
}

static void a_graceful_shutdown_finishes_a_started_write(void **state) {
    (void)state;
    hold_next_call();
    wk_future saving = in_background(writing("saved", "whole"));
    probe witness = {.held = true, .on_drop = release_disk};
    assert_ok(wk_spawn(NULL, probe_future(&witness), NULL));
    turn();
    gate_wait(&disk.entered);
    (void)wk_runtime_shutdown(runtime, WK_FOREVER, 0);
    assert_file_holds("saved", "whole");
    assert_ok(wk_block_on(saving, NULL));
}

static void a_failed_close_fails_the_write(void **state) {
    (void)state;
    disk.fails_next_close = true;
    assert_fails(writing("over-quota", "x"), WK_E_DQUOT, "over-quota: ");
}

static void an_awaited_close_leaves_its_failure_to_the_caller_or_the_next_drain(void **state) {
    (void)state;
    for (int is_checked = 0; is_checked < 2; is_checked++) {
        wk_stream *file = stream_of(wk_fs_open(NULL, "over-quota", WK_FILE_WRITE, 0600, 0));
        disk.fails_next_close = true;
        assert_status(run(wk_stream_close_file(file, is_checked)), is_checked ? WK_E_DQUOT : WK_OK);
        assert_status(run(wk_handle_drain(NULL, WK_FOREVER, WK_FOREVER)),
                      is_checked ? WK_OK : WK_E_DQUOT);
        wk_stream_release(file);
    }
}

static void assert_times_out(wk_future future) {
    assert_status(run(wk_timeout(NULL, 20 * WK_MILLISECOND, future)), WK_E_TIMEOUT);
}

static void assert_has_no_reader(const char *fifo) {
    assert_int_equal(open(fifo, O_WRONLY | O_NONBLOCK), -1);
    assert_int_equal(errno, ENXIO);
}

static void a_timeout_ends_the_wait_for_the_other_end_of_a_fifo(void **state) {
    (void)state;
    assert_int_equal(mkfifo("lonely", 0600), 0);
    assert_times_out(wk_fs_read(NULL, "lonely", 100));
    assert_has_no_reader("lonely");
    assert_times_out(wk_fs_open(NULL, "lonely", WK_FILE_READ, 0, 0));
    assert_has_no_reader("lonely");
    assert_times_out(writing("lonely", "stale"));
    assert_times_out(wk_fs_open(NULL, "lonely", WK_FILE_WRITE, 0600, 0));

    int reader = open("lonely", O_RDONLY | O_NONBLOCK);
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    char byte;
    assert_int_equal(read(reader, &byte, 1), 0);
    close(reader);
}

static size_t drain(int fd) {
    char block[4096];
    size_t total = 0;
    for (ssize_t count; (count = read(fd, block, sizeof block)) > 0;) {
        total += (size_t)count;
    }
    return total;
}

/* `peer` is non-blocking. It reads what is written to `path`, and writes what is read there. */
static void assert_cancelled_calls_leave_alone(const char *path, int peer) {
    static char flood[1 << 20];
    memset(flood, 'x', sizeof flood - 1);
    assert_times_out(wk_fs_read(NULL, path, 100));
    wk_stream *stream = stream_of(wk_fs_open(NULL, path, WK_FILE_READ, 0, 0));
    assert_times_out(wk_stream_read_line(stream));
    wk_stream_release(stream);

    stream = stream_of(wk_fs_open(NULL, path, WK_FILE_READ, 0, 0));
    assert_int_equal(write(peer, "line\n", 5), 5);
    assert_gives(wk_stream_read_line(stream), "line");
    wk_stream_release(stream);

    assert_times_out(writing(path, flood));
    stream = stream_of(wk_fs_open(NULL, path, WK_FILE_WRITE, 0600, 0));
    assert_times_out(wk_stream_write(stream, flood, sizeof flood));
    wk_stream_release(stream);
    /* A thread that was left in a write would keep this from returning. */
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    assert_true(drain(peer) < sizeof flood);
}

static void a_cancelled_call_on_a_fifo_moves_no_more_data(void **state) {
    (void)state;
    assert_int_equal(mkfifo("quiet", 0600), 0);
    int peer = open("quiet", O_RDWR | O_NONBLOCK);
    assert_cancelled_calls_leave_alone("quiet", peer);
    close(peer);
}

static void a_cancelled_call_on_a_terminal_moves_no_more_data(void **state) {
    (void)state;
    int peer = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    assert_int_equal(grantpt(peer), 0);
    assert_int_equal(unlockpt(peer), 0);
    assert_cancelled_calls_leave_alone(ptsname(peer), peer);
    close(peer);
}

static void a_cancel_does_not_lose_a_finished_message_in_a_fifo(void **state) {
    (void)state;
    assert_int_equal(mkfifo("finished", 0600), 0);
    for (int round = 0; round < 50; round++) {
        manual call;
        begin(&call, wk_fs_read(NULL, "finished", 100));
        int writer = open("finished", O_WRONLY);
        assert_int_equal(write(writer, "whole", 5), 5);
        close(writer);
        assert_true(wk_future_cancel(call.future));
        assert_gives(call.future, "whole");
    }
}

static void pass_text_through(const char *fifo, const char *text) {
    wk_future reading = in_background(wk_fs_read(NULL, fifo, SIZE_MAX));
    assert_ok(run(writing(fifo, text)));
    assert_gives(reading, text);
}

static void use_both_ends_of(const char *fifo) {
    static char flood[300000];
    memset(flood, 'x', sizeof flood - 1);
    assert_int_equal(mkfifo(fifo, 0600), 0);
    pass_text_through(fifo, flood);
    pass_text_through(fifo, "");

    wk_future opening = in_background(wk_fs_open(NULL, fifo, WK_FILE_READ, 0, 0));
    wk_stream *writer = stream_of(wk_fs_open(NULL, fifo, WK_FILE_WRITE, 0600, 0));
    wk_stream *reader = stream_of(opening);
    say(writer, "first\n");
    assert_status(run(wk_stream_read_line(writer)), WK_E_BADF);
    assert_status(run(wk_stream_write(reader, "x", 1)), WK_E_BADF);
    assert_gives(wk_stream_read_line(reader), "first");
    wk_stream_release(reader);

    int keeper = open(fifo, O_RDONLY | O_NONBLOCK);
    say(writer, "early\n");
    reader = stream_of(wk_fs_open(NULL, fifo, WK_FILE_READ, 0, 0));
    wk_stream_release(writer);
    assert_gives(wk_stream_read_line(reader), "early");
    assert_gives(wk_stream_read_line(reader), NULL);
    wk_stream_release(reader);
    close(keeper);
}

static void the_ends_of_a_fifo_wait_for_each_other(void **state) {
    (void)state;
    use_both_ends_of("both");
}

static void a_fifo_needs_no_io_driver(void **state) {
    (void)state;
    wk_runtime_config config = {.size = sizeof config, .flags = WK_RUNTIME_NO_IO};
    assert_ok(wk_runtime_new(&config, &runtime));
    wk_handle_enter(wk_runtime_handle(runtime));
    use_both_ends_of("no-driver");
    wk_handle_leave(NULL);
    wk_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(a_started_call_ends_with_its_own_outcome),
        CHECKED_TEST(a_queued_call_is_withdrawn_from_a_full_pool),
        IO_TEST(a_call_that_is_cancelled_before_its_first_poll_never_starts),
        IO_TEST(a_call_with_no_effect_is_not_waited_for),
        IO_TEST(a_users_own_work_is_not_waited_for),
        IO_TEST(a_drop_returns_once_a_committed_call_has_ended),
        IO_TEST(a_drop_gives_up_on_a_stalled_disk),
        POOL_TEST(a_graceful_shutdown_finishes_a_started_write),
        POOL_TEST(a_failed_close_fails_the_write),
        POOL_TEST(an_awaited_close_leaves_its_failure_to_the_caller_or_the_next_drain),
        NOT_ON_WINDOWS("FIFOs", IO_TEST(a_timeout_ends_the_wait_for_the_other_end_of_a_fifo)),
        NOT_ON_WINDOWS("FIFOs", IO_TEST(a_cancelled_call_on_a_fifo_moves_no_more_data)),
        NOT_ON_WINDOWS("terminal devices",
                       IO_TEST(a_cancelled_call_on_a_terminal_moves_no_more_data)),
        NOT_ON_WINDOWS("FIFOs", IO_TEST(a_cancel_does_not_lose_a_finished_message_in_a_fifo)),
        NOT_ON_WINDOWS("FIFOs", IO_TEST(the_ends_of_a_fifo_wait_for_each_other)),
        NOT_ON_WINDOWS("FIFOs", CHECKED_TEST(a_fifo_needs_no_io_driver)),
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
