/* Cancelling a write to an open file, and closing the file. */
#include "io_support.h"

#include <sys/stat.h>

enum { LARGE = 1 << 20 };

static char data[LARGE];

#define ONE_THREAD_TEST(test) cmocka_unit_test_setup_teardown(test, open_narrow_pool, close_runtime)

static int open_narrow_pool(void **state) {
    checked_setup(state);
    wk_runtime_config config = {.size = sizeof config, .blocking_threads = 1};
    assert_ok(wk_runtime_new(&config, &runtime));
    wk_handle_enter(wk_runtime_handle(runtime));
    return 0;
}

static wk_status wait_at(void *door, wk_value *out) {
    (void)out;
    gate_wait(door);
    return WK_OK;
}

/* Later jobs stay queued until `door` opens. */
static wk_future hold_pool(gate *door) {
    return wk_spawn_blocking(NULL, wait_at, (void *)door, NULL);
}

/* Returns once the pool's jobs before it have ended. */
static void pass_through_pool(void) {
    gate door = 0;
    gate_open(&door);
    assert_ok(run(hold_pool(&door)));
}

static wk_stream *create(void) {
    return stream_of(wk_fs_open(NULL, "file", WK_FILE_WRITE, 0600, 0));
}

static off_t file_size(void) {
    struct stat file;
    assert_int_equal(stat("file", &file), 0);
    return file.st_size;
}

/* The stream holds these bytes, and no future waits for them. */
static void hand_over(wk_stream *file, const char *text) {
    wk_context cx = wk_context_new((wk_waker){0});
    size_t count;
    assert_ok(wk_stream_poll_write(file, &cx, text, strlen(text), &count));
}

static void a_write_that_is_stopped_before_it_begins_has_no_effect(void **state) {
    (void)state;
    for (int is_dropped = 0; is_dropped < 2; is_dropped++) {
        gate door = 0;
        wk_stream *file = create();
        wk_future holding = hold_pool(&door);
        manual writes[2];
        begin(&writes[0], wk_stream_write(file, data, LARGE));
        begin(&writes[1], wk_stream_write(file, "waits for its turn", 18));
        for (int i = 1; i >= 0; i--) {
            if (!is_dropped) {
                assert_true(wk_future_cancel(writes[i].future));
                assert_status(step(&writes[i]), WK_E_CANCELLED);
            }
            wk_future_drop(&writes[i].future);
        }
        gate_open(&door);
        assert_ok(run(holding));
        say(file, "kept");
        assert_gives(wk_fs_read(NULL, "file", LARGE), "kept");
        discard(&writes[0]);
        discard(&writes[1]);
        wk_stream_release(file);
    }
}

static void a_write_that_has_begun_runs_to_its_end_and_succeeds(void **state) {
    (void)state;
    const size_t lengths[] = {1, LARGE};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        gate door = 0;
        wk_stream *file = create();
        wk_future holding = hold_pool(&door);
        manual writing;
        begin(&writing, wk_stream_write(file, data, lengths[i]));
        gate_open(&door);
        assert_ok(run(holding));
        while (file_size() == 0) {
            assert_ok(run(wk_sleep(NULL, WK_MILLISECOND)));
        }
        assert_true(wk_future_cancel(writing.future));
        assert_ok(run(writing.future));
        assert_int_equal(file_size(), lengths[i]);
        wk_stream_release(file);
    }
}

static void a_timeout_tells_the_truth_about_a_write(void **state) {
    (void)state;
    wk_stream *file = create();
    off_t expected = 0;
    for (size_t round = 0; round < 200; round++) {
        size_t length = 1 + round * 997;
        wk_status status = run(wk_timeout(NULL, 0, wk_stream_write(file, data, length)));
        assert_true(status == WK_OK || status == WK_E_TIMEOUT);
        expected += status == WK_OK ? (off_t)length : 0;
        pass_through_pool();
        assert_int_equal(file_size(), expected);
    }
    wk_stream_release(file);
}

static void a_drain_waits_for_the_last_write_of_a_closed_file(void **state) {
    (void)state;
    gate door = 0;
    wk_stream *file = create();
    wk_future holding = hold_pool(&door);
    hand_over(file, "last");
    wk_stream_release(file);
    manual draining;
    begin(&draining, wk_handle_drain(NULL, WK_FOREVER, WK_FOREVER));
    gate_open(&door);
    assert_ok(run(draining.future));
    assert_int_equal(file_size(), 4);
    wk_future_drop(&holding);
    pass_through_pool();
}

static void *open_once_closing(void *door) {
    while (!wk_handle_is_closed(wk_runtime_handle(runtime))) {
        sched_yield();
    }
    gate_open(door);
    return NULL;
}

static void shutdown_waits_for_it_too(void **state) {
    (void)state;
    gate door = 0;
    wk_stream *file = create();
    wk_future holding = hold_pool(&door);
    hand_over(file, "last");
    wk_stream_release(file);
    pthread_t opening = start_thread(open_once_closing, (void *)&door);
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    assert_int_equal(file_size(), 4);
    join_thread(opening);
    wk_future_drop(&holding);
}

static void a_drain_that_gives_up_on_a_file_says_so(void **state) {
    (void)state;
    gate door = 0;
    wk_stream *file = create();
    wk_future holding = hold_pool(&door);
    hand_over(file, "last");
    wk_stream_release(file);
    assert_fails(wk_handle_drain(NULL, WK_FOREVER, WK_MILLISECOND), WK_E_TIMEOUT, "gave up");
    gate_open(&door);
    assert_ok(run(holding));
}

/* A local disk's close never fails, unless the fd is gone. */
static wk_stream *file_that_fails_to_close(void) {
    wk_stream *file = create();
    assert_int_equal(close(wk_stream_fd(file)), 0);
    return file;
}

static void a_failed_close_is_reported_exactly_once(void **state) {
    (void)state;
    wk_stream *file = file_that_fails_to_close();
    assert_status(wk_stream_close_checked(file), WK_E_BADF);
    assert_ok(wk_stream_close_checked(file));
    wk_stream_release(file);

    file = file_that_fails_to_close();
    assert_status(run(wk_stream_shutdown(file)), WK_E_BADF);
    wk_stream_release(file);
    assert_ok(run(wk_handle_drain(NULL, 0, 0)));

    wk_stream_release(file_that_fails_to_close());
    assert_fails(wk_handle_drain(NULL, 0, 0), WK_E_BADF, "a closed file may be incomplete");
    assert_ok(run(wk_handle_drain(NULL, 0, 0)));

    wk_stream_release(file_that_fails_to_close());
    assert_status(wk_runtime_shutdown(runtime, 0, WK_FOREVER), WK_E_BADF);
}

static void the_failure_of_a_write_that_nobody_awaited_is_not_lost(void **state) {
    (void)state;
    for (int ends_first = 0; ends_first < 2; ends_first++) {
        gate door = 0;
        wk_stream *full = stream_of(wk_fs_open(NULL, "/dev/full", WK_FILE_APPEND, 0600, 0));
        wk_future holding = hold_pool(&door);
        hand_over(full, "x");
        if (!ends_first) {
            assert_ok(wk_stream_close_checked(full));
        }
        gate_open(&door);
        assert_ok(run(holding));
        pass_through_pool();
        assert_status(wk_stream_close_checked(full), ends_first ? WK_E_NOSPC : WK_OK);
        assert_status(run(wk_handle_drain(NULL, WK_FOREVER, WK_FOREVER)),
                      ends_first ? WK_OK : WK_E_NOSPC);
        wk_stream_release(full);
    }
}

static void write_a_file(void) {
    wk_value opened;
    if (survives(wk_fs_open(NULL, "file", WK_FILE_WRITE, 0600, 0), &opened)) {
        wk_stream *file = wk_stream_take(&opened);
        bool is_written = survives(wk_stream_write(file, "x", 1), NULL);
        assert_ok(wk_stream_close_checked(file));
        assert_int_equal(file_size(), is_written);
        wk_stream_release(file);
    }
}

static void a_failed_allocation_leaks_nothing(void **state) {
    (void)state;
    starve(write_a_file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ONE_THREAD_TEST(a_write_that_is_stopped_before_it_begins_has_no_effect),
        ONE_THREAD_TEST(a_write_that_has_begun_runs_to_its_end_and_succeeds),
        ONE_THREAD_TEST(a_timeout_tells_the_truth_about_a_write),
        ONE_THREAD_TEST(a_drain_waits_for_the_last_write_of_a_closed_file),
        ONE_THREAD_TEST(shutdown_waits_for_it_too),
        ONE_THREAD_TEST(a_drain_that_gives_up_on_a_file_says_so),
        ONE_THREAD_TEST(a_failed_close_is_reported_exactly_once),
        NOT_ON_WINDOWS("/dev/full",
                       ONE_THREAD_TEST(the_failure_of_a_write_that_nobody_awaited_is_not_lost)),
        CHECKED_TEST(a_failed_allocation_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
