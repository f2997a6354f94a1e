/* A watcher when memory runs short. tests/lua/watch_spec.lua has its behaviour. */
#include "io_support.h"

#include <sys/stat.h>

/* Returns once the change has come, or an overflow in its place; or if the failures last, as they
 * do when the driver could not take the fd. A change that is lost without a word makes it hang. */
static void await_change(wk_fs_watcher *watcher, const char *path) {
    for (int failures = 0; failures < 2;) {
        wk_value change;
        if (!survives(wk_fs_watcher_next(watcher), &change)) {
            failures++;
            continue;
        }
        const wk_value *parts = change.as.list.items;
        bool is_it =
            parts[1].as.integer == WK_CHANGE_OVERFLOW || strcmp(parts[0].as.string.data, path) == 0;
        wk_value_drop(&change);
        if (is_it) {
            return;
        }
    }
}

static void watch_a_tree(void) {
    wk_value result;
    assert_int_equal(mkdir("old", 0700), 0);
    if (survives(wk_fs_watch(NULL, ".", WK_WATCH_RECURSIVE), &result)) {
        wk_fs_watcher *watcher = wk_fs_watcher_take(&result);
        assert_int_equal(mkdir("old/new", 0700) || mkdir("old/new/deep", 0700), 0);
        await_change(watcher, "./old/new/deep");
        assert_int_equal(rmdir("old/new/deep") || rmdir("old/new"), 0);
        wk_fs_watcher_release(watcher);
    }
    assert_int_equal(rmdir("old"), 0);
}

static void be_refused(void) {
    wk_status status = run(wk_fs_watch(NULL, ".", 0));
    assert_true(status == WK_E_UNSUPPORTED || status == WK_E_NO_MEMORY);
}

static void a_watcher_that_lacks_memory_says_so_and_leaks_nothing(void **state) {
    (void)state;
    starve(WK__LINUX ? watch_a_tree : be_refused);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_watcher_that_lacks_memory_says_so_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
