/* Work at an offset, sync, truncate, copy and replace. */
#include "io_support.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define FIVE_GIB (UINT64_C(5) << 30)

enum { LARGE = 700000 };

static void put(const char *path, const char *text) {
    assert_ok(run(wk_fs_write(NULL, path, bytes_of(text), WK_FILE_WRITE, 0600)));
}

static wk_stream *open_as(const char *path, uint32_t how) {
    return stream_of(wk_fs_open(NULL, path, how, 0600, 0));
}

static struct stat facts_of(const char *path) {
    struct stat facts;
    assert_int_equal(lstat(path, &facts), 0);
    return facts;
}

static const char *large_text(void) {
    static char text[LARGE + 1];
    for (size_t i = 0; i < LARGE; i++) {
        text[i] = (char)('a' + i % 23);
    }
    return text;
}

static void work_at_an_offset_leaves_the_position_alone(void **state) {
    (void)state;
    put("offsets", "one\ntwo\nthree\n");
    wk_stream *file = open_as("offsets", WK_FILE_READ | WK_FILE_UPDATE);
    assert_gives(wk_stream_read_line(file), "one");
    assert_ok(run(wk_stream_write_at(file, 4, bytes_of("TWO"))));
    assert_gives(wk_stream_read_at(file, 8, 3), "thr");
    assert_gives(wk_stream_read_at(file, 8, SIZE_MAX), "three\n");
    assert_gives(wk_stream_read_at(file, 3, 0), "");
    assert_gives(wk_stream_read_at(file, 14, 1), NULL);
    assert_gives(wk_stream_read_line(file), "TWO"); /* not what was read ahead */
    assert_ok(run(wk_stream_truncate(file, 10)));
    assert_ok(run(wk_stream_sync(file, true)));
    assert_gives(wk_stream_read_all(file), "th");
    assert_ok(run(wk_stream_write_at(file, 0, bytes_of(large_text()))));
    assert_gives(wk_stream_read_at(file, 0, LARGE + 1), large_text());
    wk_stream_set_limit(file, 10);
    assert_status(run(wk_stream_read_at(file, 0, 11)), WK_E_LIMIT);
    assert_gives(wk_stream_read_at(file, LARGE - 1, 11), large_text() + LARGE - 1);
    assert_ok(run(wk_stream_close_file(file, true)));
    assert_status(run(wk_stream_sync(file, false)), WK_E_CLOSED);
    wk_stream_release(file);
}

static void a_call_that_does_not_fit_the_stream_is_refused(void **state) {
    (void)state;
    wk_stream *log = open_as("log", WK_FILE_APPEND);
    assert_fails(wk_stream_write_at(log, 0, bytes_of("x")), WK_E_INVALID, "appending");
    assert_status(run(wk_stream_read_at(log, 0, 1)), WK_E_BADF);
    assert_status(run(wk_stream_write_at(log, 0, wk_nil())), WK_E_INVALID);
    assert_status(run(wk_stream_write_at(log, INT64_MAX, bytes_of("x"))), WK_E_INVALID);
    assert_status(run(wk_stream_read_at(log, UINT64_MAX, 1)), WK_E_INVALID);
    assert_status(run(wk_stream_truncate(log, UINT64_MAX)), WK_E_INVALID);
    assert_status(run(wk_stream_sync(NULL, false)), WK_E_INVALID);
    wk_stream_release(log);

    wk_stream *directory = open_as(".", WK_FILE_READ);
    assert_ok(run(wk_stream_sync(directory, false)));
    assert_status(run(wk_stream_truncate(directory, 0)), WK_E_BADF);
    assert_status(run(wk_stream_read_at(directory, 0, 1)), WK_E_ISDIR);
    assert_false(wk_stream_is_local_file(directory));
    wk_stream_release(directory);

    pair ends = unix_pair();
    assert_status(run(wk_stream_write_at(ends.near, 0, bytes_of("x"))), WK_E_SPIPE);
    assert_ok(run(wk_stream_close_file(ends.near, true)));
    assert_int_equal(wk_stream_fd(ends.near), -1);
    release_pair(ends);
}

static void many_reads_of_one_file_run_at_once_and_outlast_its_close(void **state) {
    (void)state;
    put("many", large_text());
    wk_stream *file = open_as("many", WK_FILE_READ);
    wk_future reads[300];
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        reads[i] = in_background(wk_stream_read_at(file, i, 1));
    }
    assert_ok(run(in_background(wk_stream_close_file(file, true))));
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        assert_gives(reads[i], ((char[]){(char)('a' + i % 23), '\0'}));
    }
    wk_stream_release(file);
}

static void a_sparse_file_over_4_gib_is_written_read_and_copied(void **state) {
    (void)state;
    wk_stream *file = open_as("sparse", WK_FILE_WRITE | WK_FILE_UPDATE);
    assert_ok(run(wk_stream_write_at(file, FIVE_GIB, bytes_of("far"))));
    assert_int_equal(integer_of(wk_stream_seek(file, WK_SEEK_END, -1)), FIVE_GIB + 2);
    say(file, "ther");
    assert_ok(run(wk_stream_truncate(file, 2 * FIVE_GIB)));
    wk_stream_release(file);
    assert_status(run(wk_fs_read(NULL, "sparse", UINT32_MAX)), WK_E_LIMIT);

    assert_ok(run(wk_fs_copy(NULL, "sparse", "sparse copy", WK_FILE_CREATE)));
    wk_value facts = result_of(wk_fs_stat(NULL, "sparse copy", false));
    assert_integer(*field_of(&facts, "size"), 2 * FIVE_GIB);
    wk_value_drop(&facts);
    assert_true(facts_of("sparse copy").st_blocks < 100000);
    file = stream_of(wk_fs_open(NULL, "sparse copy", WK_FILE_READ, 0, FIVE_GIB + 1));
    assert_gives(wk_stream_read_exact(file, 5), "ather");
    assert_gives(wk_stream_read_at(file, FIVE_GIB, 6), "father");
    wk_stream_release(file);
}

static void a_copy_is_whole_and_never_harms_its_source(void **state) {
    (void)state;
    put("source", large_text());
    assert_int_equal(chmod("source", 0500), 0);
    assert_ok(run(wk_fs_copy(NULL, "source", "new", WK_FILE_WRITE)));
    assert_gives(wk_fs_read(NULL, "new", LARGE), large_text());
    assert_int_equal(facts_of("new").st_mode & 0777, ON_WINDOWS ? 0444 : 0500);

    put("short", "short");
    put("long", large_text());
    assert_fails(wk_fs_copy(NULL, "short", "long", WK_FILE_CREATE), WK_E_EXIST, "long: ");
    assert_fails(wk_fs_copy(NULL, "absent", "long", WK_FILE_WRITE), WK_E_NOENT, "absent: ");
    assert_fails(wk_fs_copy(NULL, ".", "long", WK_FILE_WRITE), WK_E_ISDIR, ".: ");
    assert_int_equal(facts_of("long").st_size, LARGE);
    assert_ok(run(wk_fs_copy(NULL, "short", "long", WK_FILE_WRITE)));
    assert_int_equal(link("long", "same"), 0);
    assert_status(run(wk_fs_copy(NULL, "long", "same", WK_FILE_WRITE)), WK_E_INVALID);
    assert_gives(wk_fs_read(NULL, "long", LARGE), "short");
}

static void a_replaced_file_is_a_new_one_with_the_old_permissions(void **state) {
    (void)state;
    assert_int_equal(mkdir("settings", 0700), 0);
    assert_int_equal(symlink("real", "settings/link"), 0);
    assert_ok(run(wk_fs_replace(NULL, "settings/link", bytes_of("first"), 0400)));
    assert_int_equal(facts_of("settings/real").st_mode & 0777, 0400);
    assert_int_equal(chmod("settings/real", 0664), 0);
    wk_stream *reader = open_as("settings/real", WK_FILE_READ);
    assert_ok(run(wk_fs_replace(NULL, "settings/link", bytes_of("second"), 0600)));
    assert_gives(wk_stream_read_all(reader), "first");
    wk_stream_release(reader);
    assert_gives(wk_fs_read(NULL, "settings/real", 10), "second");
    assert_int_equal(facts_of("settings/real").st_mode & 0777, 0664);
    assert_true(S_ISLNK(facts_of("settings/link").st_mode));

    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_status(run(wk_fs_replace(NULL, "fifo", bytes_of("x"), 0600)), WK_E_INVALID);
    assert_status(run(wk_fs_replace(NULL, "settings", bytes_of("x"), 0600)), WK_E_ISDIR);
    assert_fails(wk_fs_replace(NULL, "no/such", bytes_of("x"), 0600), WK_E_NOENT, "no/such: ");
    assert_true(S_ISFIFO(facts_of("fifo").st_mode));
}

static void a_full_disk_fails_each_kind_of_write(void **state) {
    (void)state;
    put("some", "some");
    assert_fails(wk_fs_copy(NULL, "some", "/dev/full", WK_FILE_WRITE), WK_E_NOSPC, "/dev/full: ");
    assert_status(run(wk_fs_write(NULL, "/dev/full", bytes_of("x"), WK_FILE_WRITE, 0)), WK_E_NOSPC);
    wk_stream *full = open_as("/dev/full", WK_FILE_WRITE);
    assert_status(run(wk_stream_write_at(full, 0, bytes_of("x"))), WK_E_NOSPC);
    wk_stream_release(full);
}

/* A regular file fills up too: one write is short, and the next one fails and raises SIGXFSZ. */
static void a_write_past_the_size_limit_fails_and_replaces_nothing(void **state) {
    (void)state;
    assert_int_equal(mkdir("limited", 0700), 0);
    put("limited/kept", "kept");
    wk_stream *file = open_as("growing", WK_FILE_WRITE);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max}), 0);
    wk_status statuses[] = {
        run(wk_fs_write(NULL, "whole", bytes_of(large_text()), WK_FILE_WRITE, 0600)),
        run(wk_stream_write(file, large_text(), 2000)),
        run(wk_stream_write_at(file, 900, bytes_of(large_text()))),
        run(wk_stream_truncate(file, 2000)),
        run(wk_fs_replace(NULL, "limited/kept", bytes_of(large_text()), 0600)),
    };
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        assert_status(statuses[i], wk_status_from_errno(EFBIG));
    }
    assert_int_equal(integer_of(wk_stream_seek(file, WK_SEEK_CURRENT, 0)), 1000);
    wk_stream_release(file);
    assert_gives(wk_fs_read(NULL, "limited/kept", 10), "kept");
    wk_value names = result_of(wk_fs_list(NULL, "limited"));
    assert_int_equal(names.as.list.count, 1);
    wk_value_drop(&names);
}

/* Polls its future in every turn, and stops it after some of them. */
typedef struct interrupted {
    wk_future future;
    int turns;
    bool drops;
} interrupted;

static wk_poll poll_interrupted(void *state, wk_context *cx, wk_value *out) {
    interrupted *self = state;
    if (self->turns-- == 0 && (self->drops || !wk_future_cancel(self->future))) {
        wk_future_drop(&self->future);
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    wk_poll outcome = wk_future_poll(self->future, cx, out);
    if (outcome != WK_PENDING) {
        wk_future_drop(&self->future);
    }
    if (outcome == WK_PENDING && self->turns >= 0) {
        sched_yield();
        return wk_yield(cx);
    }
    return outcome;
}

static wk_status interrupt(wk_future future, int turns, bool drops, wk_value *out) {
    static const wk_future_vtable vtable = {.size = sizeof vtable, .poll = poll_interrupted};
    interrupted self = {future, turns, drops};
    wk_status status = wk_runtime_block_on(runtime, (wk_future){&self, &vtable}, out);
    assert_true(status == WK_OK || status == WK_E_CANCELLED);
    return status;
}

static wk_future start_change(int kind, wk_stream *file) {
    switch (kind) {
    case 0:
        return wk_fs_write(NULL, "changed", bytes_of("after!"), WK_FILE_WRITE, 0600);
    case 1:
        return wk_fs_copy(NULL, "after", "changed", WK_FILE_WRITE);
    case 2:
        return wk_stream_write_at(file, 0, bytes_of("after!"));
    case 3:
        return wk_stream_write(file, "after!", 6);
    case 4:
        return wk_stream_truncate(file, 6);
    case 5:
        return wk_fs_rename(NULL, "after", "changed");
    default:
        return wk_fs_replace(NULL, "changed", bytes_of("after!"), 0600);
    }
}

static void a_change_that_is_stopped_at_any_step_is_whole_or_absent(void **state) {
    (void)state;
    for (int round = 0; round < 7 * 2 * 8; round++) {
        bool drops = round / 7 % 2;
        unlink("changed");
        unlink("after");
        assert_ok(run(wk_fs_write(NULL, "after", bytes_of("after!"), WK_FILE_CREATE, 0600)));
        wk_stream *file = open_as("changed", WK_FILE_CREATE);
        wk_status status = interrupt(start_change(round % 7, file), round / 14, drops, NULL);
        off_t size = facts_of("changed").st_size;
        assert_ok(run(wk_stream_close_file(file, true)));
        wk_stream_release(file);
        assert_ok(run(wk_handle_drain(NULL, WK_FOREVER, WK_FOREVER)));
        /* A drop gives up on a call that the load on the machine has held up for a second. */
        if (!drops) {
            assert_int_equal(size, status == WK_OK ? 6 : 0);
            assert_int_equal(facts_of("changed").st_size, size);
        }
    }
}

static void a_read_that_is_stopped_at_any_step_loses_and_leaks_nothing(void **state) {
    (void)state;
    put("text", large_text());
    put("small", "small");
    wk_stream *file = open_as("text", WK_FILE_READ);
    for (int round = 0, done = 0; done < LARGE; round++) {
        wk_value part;
        if (interrupt(wk_stream_read_exact(file, 50000), round % 4, true, &part) == WK_OK) {
            assert_memory_equal(part.as.string.data, large_text() + done, 50000);
            done += 50000;
        }
        wk_value_drop(&part);
        interrupt(wk_stream_read_at(file, 0, LARGE), round % 5, true, NULL);
        interrupt(wk_fs_read(NULL, round % 3 ? "small" : "text", LARGE), round % 5, round % 2,
                  NULL);
        interrupt(wk_fs_open(NULL, "text", WK_FILE_READ, 0, 0), round % 3, round % 2, NULL);
        interrupt(wk_stream_sync(file, false), round % 3, round % 2, NULL);
    }
    assert_gives(wk_stream_read_exact(file, 1), NULL);
    wk_stream_release(file);
}

static void use_the_calls(void) {
    wk_value value;
    if (had_memory(wk_bytes("abc", 3, &value)) &&
        survives(wk_fs_replace(NULL, "starved", value, 0600), NULL)) {
        survives(wk_fs_copy(NULL, "starved", "starved copy", WK_FILE_WRITE), NULL);
    }
    if (!survives(wk_fs_open(NULL, "starved", WK_FILE_WRITE | WK_FILE_UPDATE, 0600, 0), &value)) {
        return;
    }
    wk_stream *file = wk_stream_take(&value);
    if (had_memory(wk_bytes("abc", 3, &value))) {
        survives(wk_stream_write_at(file, 1, value), NULL);
    }
    survives(wk_stream_read_at(file, 0, 9), NULL);
    survives(wk_stream_truncate(file, 1), NULL);
    survives(wk_stream_close_file(file, true), NULL);
    wk_stream_release(file);
}

static void a_failed_allocation_leaks_nothing(void **state) {
    (void)state;
    starve(use_the_calls);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(work_at_an_offset_leaves_the_position_alone),
        IO_TEST(a_call_that_does_not_fit_the_stream_is_refused),
        IO_TEST(many_reads_of_one_file_run_at_once_and_outlast_its_close),
        NOT_ON_WINDOWS("holes in files",
                       IO_TEST(a_sparse_file_over_4_gib_is_written_read_and_copied)),
        IO_TEST(a_copy_is_whole_and_never_harms_its_source),
        NOT_ON_WINDOWS("symbolic links",
                       IO_TEST(a_replaced_file_is_a_new_one_with_the_old_permissions)),
        NOT_ON_WINDOWS("/dev/full", IO_TEST(a_full_disk_fails_each_kind_of_write)),
        NOT_ON_WINDOWS("limits on resources",
                       IO_TEST(a_write_past_the_size_limit_fails_and_replaces_nothing)),
        NOT_ON_WINDOWS("a rename onto an open file",
                       IO_TEST(a_change_that_is_stopped_at_any_step_is_whole_or_absent)),
        IO_TEST(a_read_that_is_stopped_at_any_step_loses_and_leaks_nothing),
        CHECKED_TEST(a_failed_allocation_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
