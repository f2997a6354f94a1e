/* Copying one stream to another. */
#include "connection_support.h"

enum { LARGE = 1 << 20 };

static char data[LARGE];

static void assert_is_data(const wk_value *bytes, size_t from, size_t length) {
    assert_int_equal(bytes->as.string.length, length);
    assert_memory_equal(bytes->as.string.data, data + from, length);
}

static wk_stream *open_data(void) {
    wk_value bytes;
    assert_ok(wk_bytes(data, LARGE, &bytes));
    assert_ok(run(wk_fs_write(NULL, "data", bytes, WK_FILE_WRITE, 0600)));
    return stream_of(wk_fs_open(NULL, "data", WK_FILE_READ, 0, 0));
}

static void a_copy_begins_with_what_was_read_ahead_and_shuts_nothing_down(void **state) {
    (void)state;
    pair in = unix_pair();
    pair out = unix_pair();
    say(in.far, "head\nbody");
    assert_gives(wk_stream_read_line(in.near), "head");
    wk_future copy = in_background(wk_stream_copy(in.near, out.near));
    assert_gives(wk_stream_read_exact(out.far, 4), "body");
    say(in.far, "tail");
    wk_stream_close(in.far);
    assert_int_equal(integer_of(copy), 8);
    say(out.near, "more");
    assert_gives(wk_stream_read_exact(out.far, 8), "tailmore");
    release_pair(in);
    release_pair(out);
}

static void a_connection_of_any_kind_echoes_by_a_copy_to_itself(void **state) {
    (void)state;
    for (int kind = 0; kind < CONNECTION_KINDS; kind++) {
        pair ends = connect_ends(runtime, kind, 0);
        wk_future copy = in_background(wk_stream_copy(ends.near, ends.near));
        wk_future write = in_background(wk_stream_write(ends.far, data, LARGE));
        wk_value echoed = result_of(wk_stream_read_exact(ends.far, LARGE));
        assert_is_data(&echoed, 0, LARGE);
        assert_ok(run(write));
        assert_ok(run(wk_stream_shutdown(ends.far)));
        assert_int_equal(integer_of(copy), LARGE);
        wk_value_drop(&echoed);
        release_pair(ends);
    }
}

/* With no waker, since a file's read may keep one after the copy has gone. */
static bool is_pending(wk_future copy) {
    wk_context cx = wk_context_new((wk_waker){0});
    wk_value out;
    wk_poll outcome = wk_future_poll(copy, &cx, &out);
    assert_int_not_equal(outcome, WK_FAILED);
    return outcome == WK_PENDING;
}

static void cancel(wk_future copy) {
    assert_true(wk_future_cancel(copy));
    assert_status(run(copy), WK_E_CANCELLED);
}

/* Stops one copy after another, each after one to four polls, until one ends. Returns how many were
 * stopped. */
static int copy_in_fits(wk_stream *from, wk_stream *to, bool drops) {
    for (int stops = 0;; stops++) {
        wk_future copy = wk_stream_copy(from, to);
        for (int polls = 0; polls <= stops % 4; polls++) {
            turn();
            if (!is_pending(copy)) {
                wk_future_drop(&copy);
                return stops;
            }
        }
        if (drops) {
            wk_future_drop(&copy);
        } else {
            cancel(copy);
        }
    }
}

static void a_cancel_or_a_drop_neither_loses_nor_repeats_a_byte(void **state) {
    (void)state;
    for (int round = 0; round < 2 * CONNECTION_KINDS; round++) {
        wk_stream *from = open_data();
        pair ends = connect_ends(runtime, round / 2, 65536);
        wk_future all = in_background(wk_stream_read_all(ends.far));
        assert_true(copy_in_fits(from, ends.near, round % 2) > 0);
        assert_ok(run(wk_stream_shutdown(ends.near)));
        wk_value received = result_of(all);
        assert_is_data(&received, 0, LARGE);
        wk_value_drop(&received);
        wk_stream_release(from);
        release_pair(ends);
    }
}

static void a_cancel_waits_for_the_write_to_a_file(void **state) {
    (void)state;
    pair ends = unix_pair();
    wk_stream *to = stream_of(wk_fs_open(NULL, "copy", WK_FILE_WRITE, 0600, 0));
    for (size_t sent = 0; sent < 40000; sent += 1000) {
        assert_ok(run(wk_stream_write(ends.far, data + sent, 1000)));
        assert_ok(run(wk_stream_ready(ends.near, WK_READABLE)));
        wk_future copy = wk_stream_copy(ends.near, to);
        assert_true(is_pending(copy));
        if (sent % 2000) {
            turn();
        }
        cancel(copy);
    }
    wk_stream_close(ends.far);
    assert_ok(run(wk_stream_copy(ends.near, to)));
    assert_ok(run(wk_stream_shutdown(to)));
    wk_value written = result_of(wk_fs_read(NULL, "copy", LARGE));
    assert_is_data(&written, 0, 40000);
    wk_value_drop(&written);
    wk_stream_release(to);
    release_pair(ends);
}

static void a_failed_write_leaves_its_bytes_to_be_read(void **state) {
    (void)state;
    pair in = unix_pair();
    pair out = unix_pair();
    say(in.far, "kept");
    wk_stream_close(out.near);
    assert_status(run(wk_stream_copy(in.near, out.near)), WK_E_CLOSED);
    assert_gives(wk_stream_read_exact(in.near, 4), "kept");
    release_pair(in);
    release_pair(out);
}

static void closing_the_source_ends_a_copy_that_waits_to_write(void **state) {
    (void)state;
    pair in = unix_pair();
    pair out = unix_pair();
    wk_future blocker = in_background(wk_stream_write(out.near, data, LARGE));
    say(in.far, "late");
    wk_future copy = in_background(wk_stream_copy(in.near, out.near));
    turn();
    turn();
    wk_stream_close(in.near);
    assert_status(run(copy), WK_E_CLOSED);
    wk_future_drop(&blocker);
    turn();
    release_pair(in);
    release_pair(out);
}

static void no_stream_and_a_file_to_itself_are_refused(void **state) {
    (void)state;
    wk_stream_release(open_data());
    wk_stream *file = stream_of(wk_fs_open(NULL, "data", WK_FILE_READ | WK_FILE_UPDATE, 0600, 0));
    assert_status(run(wk_stream_copy(NULL, file)), WK_E_INVALID);
    assert_status(run(wk_stream_copy(file, NULL)), WK_E_INVALID);
    assert_status(run(wk_stream_copy(file, file)), WK_E_INVALID);
    wk_stream_release(file);
}

static void copy_briefly(void) {
    pair ends = {0};
    if (had_memory(wk_unix_pair(NULL, &ends.near, &ends.far)) &&
        survives(wk_stream_write(ends.far, "abc", 3), NULL) &&
        survives(wk_stream_shutdown(ends.far), NULL)) {
        bool is_copied = false;
        for (int tries = 0; tries < 2 && !is_copied; tries++) {
            is_copied = survives(wk_stream_copy(ends.near, ends.near), NULL);
        }
        wk_value echoed;
        if (is_copied && survives(wk_stream_shutdown(ends.near), NULL) &&
            survives(wk_stream_read_all(ends.far), &echoed)) {
            assert_holds(&echoed, "abc");
            wk_value_drop(&echoed);
        }
    }
    release_pair(ends);
}

static void a_failed_allocation_loses_no_byte(void **state) {
    (void)state;
    starve(copy_briefly);
}

int main(void) {
    for (size_t index = 0; index < LARGE; index++) {
        data[index] = (char)(index % 251 + index / 65521);
    }
    const struct CMUnitTest tests[] = {
        IO_TEST(a_copy_begins_with_what_was_read_ahead_and_shuts_nothing_down),
        IO_TEST(a_connection_of_any_kind_echoes_by_a_copy_to_itself),
        IO_TEST(a_cancel_or_a_drop_neither_loses_nor_repeats_a_byte),
        IO_TEST(a_cancel_waits_for_the_write_to_a_file),
        IO_TEST(a_failed_write_leaves_its_bytes_to_be_read),
        IO_TEST(closing_the_source_ends_a_copy_that_waits_to_write),
        IO_TEST(no_stream_and_a_file_to_itself_are_refused),
        CHECKED_TEST(a_failed_allocation_loses_no_byte),
    };
    return cmocka_run_group_tests(tests, enter_directory_with_certificate, leave_scratch_directory);
}
