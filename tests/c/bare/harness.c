/* cmocka.h, and the fixtures of support.h, where there are no threads, signals or fds. */
#include "cmocka.h"

#include "../support/allocator.h"

enum { NO_SUCH_TEST = 2 };

void check_that(int holds, const char *text, const char *file, int line) {
    if (!holds) {
        (void)fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
        exit(EXIT_FAILURE);
    }
}

void check_equal(uint64_t actual, uint64_t expected, const char *file, int line) {
    if (actual != expected) {
        (void)fprintf(stderr, "%lld != %lld\n", (long long)actual, (long long)expected);
        check_that(0, "the numbers differ", file, line);
    }
}

void check_same_text(const char *actual, const char *expected, const char *file, int line) {
    if (strcmp(actual, expected) != 0) {
        (void)fprintf(stderr, "\"%s\" != \"%s\"\n", actual, expected);
        check_that(0, "the texts differ", file, line);
    }
}

/* Prints the name of the test that TEST_INDEX chooses, and runs it. */
int run_chosen_test(const struct CMUnitTest *tests, size_t count) {
    const char *chosen = getenv("TEST_INDEX");
    size_t index = chosen ? strtoul(chosen, NULL, 10) : count;
    if (index >= count) {
        return NO_SUCH_TEST;
    }
    const struct CMUnitTest *test = &tests[index];
    void *state = NULL;
    (void)fprintf(stderr, "%s: ", test->name);
    assert_true(!test->setup || test->setup(&state) == 0);
    test->test(&state);
    assert_true(!test->teardown || test->teardown(&state) == 0);
    return EXIT_SUCCESS;
}

int checked_setup(void **state) {
    (void)state;
    return wk_set_allocator(&counting_allocator);
}

int checked_teardown(void **state) {
    (void)state;
    assert_int_equal(live_blocks(), 0);
    return 0;
}

void fail_each_allocation(void (*scenario)(void *data), void *data) {
    long before = live_blocks();
    for (long spared = 0;; spared++) {
        fail_allocation_after(spared);
        scenario(data);
        bool failed = allocation_failed();
        fail_no_allocation();
        assert_int_equal(live_blocks(), before);
        if (!failed) {
            assert_true(spared > 0);
            return;
        }
    }
}
