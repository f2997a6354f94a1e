/* A recursive remove touches nothing outside its tree. */
#include "io_support.h"
#include "support/interpose.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Stands for another process, which acts right after the walk's first try to remove a name. */
static struct {
    const char *name;
    int flags;
    void (*act)(void);
} rival;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int INTERPOSED(unlinkat)(int directory, const char *name, int flags) {
    int (*real)(int, const char *, int);
    FIND_REAL(real, unlinkat);
    int result = real(directory, name, flags);
    int error = errno;
    if (rival.name && flags == rival.flags && strcmp(name, rival.name) == 0) {
        rival.name = NULL;
        rival.act();
    }
    errno = error;
    return result;
}

static void make_directories(const char *path) {
    assert_ok(run(wk_fs_make_directory(NULL, path, 0700, true)));
}

static void make_file(const char *path) {
    assert_ok(run(wk_fs_write(NULL, path, bytes_of("x"), WK_FILE_WRITE, 0600)));
}

static bool exists(const char *path) {
    struct stat file;
    return lstat(path, &file) == 0;
}

static wk_status remove_all(const char *path) {
    return run(wk_fs_remove(NULL, path, true));
}

static void a_path_that_ends_in_dots_is_refused_whole(void **state) {
    (void)state;
    static const char *const paths[] = {"dots/link/.",       "dots/link/./", "dots/link/sub/..",
                                        "dots/link/sub/../", "dots/link/..", "dots/real/."};
    make_directories("dots/real/sub");
    make_file("dots/real/kept");
    assert_int_equal(symlink("real", "dots/link"), 0);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_fails(wk_fs_remove(NULL, paths[i], true), WK_E_INVALID, paths[i]);
        assert_true(exists("dots/real/kept") && exists("dots/real/sub"));
    }
    assert_status(remove_all(""), WK_E_NOENT);
    assert_status(remove_all("dots/absent"), WK_E_NOENT);

    assert_ok(remove_all("dots/link//"));
    assert_true(!exists("dots/link") && exists("dots/real/kept"));
}

static void a_path_may_lead_through_its_own_tree(void **state) {
    (void)state;
    make_directories("own/inner/deeper");
    assert_ok(remove_all("own/inner/../../own/"));
    assert_false(exists("own"));
}

static void swap_in_a_link(void) {
    (void)!(rename("swapped/victim", "set-aside") || symlink("../precious", "swapped/victim"));
}

static void a_link_that_is_swapped_in_is_not_entered(void **state) {
    (void)state;
    make_directories("swapped/victim/below");
    make_directories("precious");
    make_file("precious/kept");
    rival.flags = AT_REMOVEDIR;
    rival.act = swap_in_a_link;
    rival.name = "victim";
    assert_ok(remove_all("swapped"));
    assert_true(exists("set-aside/below") && exists("precious/kept") && !exists("swapped"));
}

static void move_away(void) {
    (void)rename("moving/visited", "elsewhere/visited");
}

static void the_walk_does_not_climb_out_of_a_directory_that_was_moved(void **state) {
    (void)state;
    make_directories("moving/visited");
    make_directories("elsewhere");
    make_file("moving/visited/trigger");
    rival.flags = 0;
    rival.act = move_away;
    rival.name = "trigger";
    assert_status(remove_all("moving"), WK_E_BUSY);
    assert_true(exists("elsewhere/visited"));
}

static void a_tree_deeper_than_any_path_needs_few_fds(void **state) {
    (void)state;
    enum { DEPTH = 1000, SPARE_FDS = 8 };
    int directory = open(".", O_RDONLY);
    for (int level = 0; level < DEPTH; level++) {
        assert_int_equal(mkdirat(directory, "downwards", 0700), 0);
        int child = openat(directory, "downwards", O_RDONLY);
        assert_int_equal(symlinkat("..", child, "up"), 0);
        close(directory);
        directory = child;
    }
    close(directory);

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    struct rlimit tight = {(rlim_t)directory + SPARE_FDS, usual.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &tight), 0);
    wk_status status = remove_all("downwards");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_ok(status);
    assert_false(exists("downwards"));
}

static void remove_a_small_tree(void) {
    static const char *const paths[] = {"small",     "small/a",     "small/a/b", "small/a/b/c",
                                        "small/a/d", "small/a/d/e", "small/f",   "small/f/g"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        (void)mkdir(paths[i], 0700);
    }
    bool had_all = survives(wk_fs_remove(NULL, "small", true), NULL);
    assert_int_equal(exists("small"), !had_all);
}

static void a_failed_allocation_leaks_nothing(void **state) {
    (void)state;
    starve(remove_a_small_tree);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        NOT_ON_WINDOWS("symbolic links", IO_TEST(a_path_that_ends_in_dots_is_refused_whole)),
        IO_TEST(a_path_may_lead_through_its_own_tree),
        NOT_ON_WINDOWS("symbolic links", IO_TEST(a_link_that_is_swapped_in_is_not_entered)),
        NOT_ON_WINDOWS("the new path of a moved directory",
                       IO_TEST(the_walk_does_not_climb_out_of_a_directory_that_was_moved)),
        NOT_ON_WINDOWS("limits on resources", IO_TEST(a_tree_deeper_than_any_path_needs_few_fds)),
        CHECKED_TEST(a_failed_allocation_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
