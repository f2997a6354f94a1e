#include "io_support.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

static void put(const char *path, const char *text) {
    assert_ok(run(wk_fs_write(NULL, path, bytes_of(text), WK_FILE_WRITE, 0600)));
}

static void assert_type(const char *path, bool follow, const char *type) {
    wk_value facts = result_of(wk_fs_stat(NULL, path, follow));
    assert_holds(field_of(&facts, "type"), type);
    wk_value_drop(&facts);
}

static void a_whole_file_is_written_and_read(void **state) {
    (void)state;
    put("whole", "a longer first version");
    put("whole", "one");
    assert_ok(run(wk_fs_write(NULL, "whole", bytes_of(" two"), WK_FILE_APPEND, 0)));
    assert_fails(wk_fs_write(NULL, "whole", bytes_of(""), WK_FILE_CREATE, 0), WK_E_EXIST,
                 "whole: ");
    assert_gives(wk_fs_read(NULL, "whole", 7), "one two");
    assert_fails(wk_fs_read(NULL, "whole", 6), WK_E_LIMIT, "whole: ");
    assert_fails(wk_fs_read(NULL, "/dev/zero", 100000), WK_E_LIMIT, "/dev/zero: ");
    assert_fails(wk_fs_read(NULL, "absent", 1), WK_E_NOENT, "absent: ");
    assert_status(run(wk_fs_read(NULL, ".", SIZE_MAX)), WK_E_ISDIR);
    assert_status(run(wk_fs_read(NULL, NULL, 1)), WK_E_INVALID);
    assert_status(run(wk_fs_write(NULL, "whole", wk_nil(), WK_FILE_WRITE, 0)), WK_E_INVALID);
}

static void an_open_file_is_a_stream(void **state) {
    (void)state;
    static char line[200001];
    memset(line, 'x', sizeof line - 1);
    wk_stream *file = stream_of(wk_fs_open(NULL, "lines", WK_FILE_CREATE, 0600, 0));
    say(file, "first\n");
    say(file, line);
    assert_status(run(wk_stream_read_line(file)), WK_E_BADF);
    wk_stream_release(file);

    file = stream_of(wk_fs_open(NULL, "lines", WK_FILE_READ, 0, 2));
    assert_gives(wk_stream_read_line(file), "rst");
    assert_gives(wk_stream_read_line(file), line);
    assert_gives(wk_stream_read_line(file), NULL);
    assert_status(run(wk_stream_write(file, "x", 1)), WK_E_BADF);
    wk_stream_release(file);
}

static void a_failed_write_is_reported_by_that_write(void **state) {
    (void)state;
    wk_stream *file = stream_of(wk_fs_open(NULL, "/dev/full", WK_FILE_APPEND, 0, 0));
    assert_status(run(wk_stream_write(file, "x", 1)), WK_E_NOSPC);
    wk_stream_release(file);
}

/* A FIFO stands for a slow disk: a read of it waits until the test writes. */
static wk_stream *open_slow_file(const char *path, int *writer) {
    assert_int_equal(mkfifo(path, 0600), 0);
    *writer = open(path, O_RDWR);
    return stream_of(wk_fs_open(NULL, path, WK_FILE_READ, 0, 0));
}

static void a_dropped_read_of_a_file_loses_no_byte(void **state) {
    (void)state;
    int writer;
    wk_stream *file = open_slow_file("slow", &writer);
    manual reading;
    begin(&reading, wk_stream_read_line(file));
    wk_future_drop(&reading.future);
    assert_int_equal(write(writer, "late\n", 5), 5);
    assert_gives(wk_stream_read_line(file), "late");

    wk_future waiting = in_background(wk_stream_read_line(file));
    turn();
    wk_stream_close(file);
    assert_status(run(waiting), WK_E_CLOSED);
    close(writer);
    wk_stream_release(file);
}

static const char *this_program;

/* What this program does when it is run again with an argument. */
static int exit_during_a_read(void) {
    int writer;
    if (wk_runtime_new(NULL, &runtime) != WK_OK) {
        return EXIT_FAILURE;
    }
    wk_handle_enter(wk_runtime_handle(runtime));
    static wk_stream *file;
    static manual reading;
    file = open_slow_file("stuck", &writer);
    begin(&reading, wk_stream_read_line(file));
    assert_type(".", true, "directory");
    return EXIT_SUCCESS;
}

static void a_read_that_never_ends_holds_up_no_exit(void **state) {
    (void)state;
    skip_under_qemu();
    wk_process *child;
    wk_command command = {sizeof command, .arguments = (const char *[]){this_program, "-", NULL}};
    assert_ok(wk_process_spawn(NULL, &command, &child));
    assert_int_equal(integer_of(wk_process_wait(child)), EXIT_SUCCESS);
    wk_process_release(child);
}

static void directories_are_made_listed_and_removed(void **state) {
    (void)state;
    assert_status(run(wk_fs_make_directory(NULL, "tree/a/b", 0700, false)), WK_E_NOENT);
    assert_ok(run(wk_fs_make_directory(NULL, "tree//a/b/", 0700, true)));
    assert_ok(run(wk_fs_make_directory(NULL, "tree/a/b", 0700, true)));
    put("tree/z", "");
    put("tree/\xff", "");
    assert_status(run(wk_fs_make_directory(NULL, "tree/z", 0700, true)), WK_E_EXIST);
    assert_ok(run(wk_fs_rename(NULL, "tree/z", "tree/B")));

    wk_value names = result_of(wk_fs_list(NULL, "tree"));
    assert_int_equal(names.as.list.count, 3);
    assert_holds(&names.as.list.items[0], "B");
    assert_holds(&names.as.list.items[1], "a");
    assert_holds(&names.as.list.items[2], "\xff");
    wk_value_drop(&names);

    assert_ok(run(wk_fs_make_directory(NULL, "outside", 0700, false)));
    put("outside/kept", "");
    assert_ok(run(wk_fs_symlink(NULL, "../outside", "tree/link")));
    assert_status(run(wk_fs_remove(NULL, "tree", false)), WK_E_NOTEMPTY);
    assert_ok(run(wk_fs_remove(NULL, "tree", true)));
    assert_status(run(wk_fs_list(NULL, "tree")), WK_E_NOENT);
    assert_type("outside/kept", true, "file");
}

static void stat_describes_files_and_links(void **state) {
    (void)state;
    put("target", "12345");
    assert_ok(run(wk_fs_symlink(NULL, "target", "link")));
    assert_ok(run(wk_fs_set_permissions(NULL, "target", 0640)));
    struct timespec times[] = {{1, 0}, {2, 500000000}};
    assert_int_equal(utimensat(AT_FDCWD, "target", times, 0), 0);

    wk_value facts = result_of(wk_fs_stat(NULL, "link", true));
    assert_holds(field_of(&facts, "type"), "file");
    assert_integer(*field_of(&facts, "size"), 5);
    assert_integer(*field_of(&facts, "permissions"), 0640);
    assert_true(field_of(&facts, "modified")->as.number == 2.5);
    wk_value_drop(&facts);
    assert_type("link", false, "link");
    assert_gives(wk_fs_read_link(NULL, "link"), "target");

    char real[PATH_MAX];
    assert_gives(wk_fs_real_path(NULL, "./link"), realpath("target", real));
}

static void use_files(void) {
    wk_value value;
    if (survives(wk_fs_make_temporary_directory(NULL, "starved-"), &value)) {
        survives(wk_fs_remove(NULL, value.as.string.data, false), NULL);
        wk_value_drop(&value);
    }
    survives(wk_fs_list(NULL, "."), NULL);
    survives(wk_fs_stat(NULL, ".", true), NULL);
    if (!had_memory(wk_bytes("line\n", 5, &value)) ||
        !survives(wk_fs_write(NULL, "starved", value, WK_FILE_WRITE, 0600), NULL)) {
        return;
    }
    survives(wk_fs_read(NULL, "starved", 100), NULL);
    if (survives(wk_fs_open(NULL, "starved", WK_FILE_READ, 0, 0), &value)) {
        wk_stream *file = wk_stream_take(&value);
        if (!survives(wk_stream_read_line(file), &value)) {
            value = result_of(wk_stream_read_line(file)); /* only one allocation fails */
        }
        assert_holds(&value, "line");
        wk_value_drop(&value);
        wk_stream_release(file);
    }
}

static void a_failed_allocation_leaks_nothing(void **state) {
    (void)state;
    starve(use_files);
}

int main(int count, char **arguments) {
    static char path[PATH_MAX];
    if (count > 1) {
        return exit_during_a_read();
    }
    this_program = realpath(arguments[0], path);
    const struct CMUnitTest tests[] = {
        IO_TEST(a_whole_file_is_written_and_read),
        IO_TEST(an_open_file_is_a_stream),
        NOT_ON_WINDOWS("/dev/full", IO_TEST(a_failed_write_is_reported_by_that_write)),
        NOT_ON_WINDOWS("FIFOs", IO_TEST(a_dropped_read_of_a_file_loses_no_byte)),
        NOT_ON_WINDOWS("FIFOs", IO_TEST(a_read_that_never_ends_holds_up_no_exit)),
        NOT_ON_WINDOWS("symbolic links", IO_TEST(directories_are_made_listed_and_removed)),
        NOT_ON_WINDOWS("symbolic links", IO_TEST(stat_describes_files_and_links)),
        CHECKED_TEST(a_failed_allocation_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
