/* The part of cmocka's interface that the C tests use, for WebAssembly, which has no longjmp. Each
 * test has an instance of its own, which a failure ends. */
#ifndef TEST_BARE_CMOCKA_H
#define TEST_BARE_CMOCKA_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* run.mjs supplies these, and leaves out a test that calls one. */
int needs_a_thread(pthread_t *thread, const void *options, void *(*body)(void *), void *data);
int pipe(int ends[2]);
int dup(int fd);
int dup2(int fd, int other);
#define pthread_create needs_a_thread
#define wk_runtime_fd needs_an_fd

struct CMUnitTest {
    const char *name;
    void (*test)(void **state);
    int (*setup)(void **state);
    int (*teardown)(void **state);
};

#define cmocka_unit_test_setup_teardown(test, setup, teardown)                                     \
    { #test, test, setup, teardown }
#define cmocka_unit_test(test) cmocka_unit_test_setup_teardown(test, NULL, NULL)
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_chosen_test(tests, sizeof(tests) / sizeof *(tests))

int run_chosen_test(const struct CMUnitTest *tests, size_t count);

void check_that(int holds, const char *text, const char *file, int line);
void check_equal(uint64_t actual, uint64_t expected, const char *file, int line);
void check_same_text(const char *actual, const char *expected, const char *file, int line);

#define assert_true(condition) check_that(!!(condition), #condition, __FILE__, __LINE__)
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_false(pointer)
#define assert_non_null(pointer) assert_true(pointer)
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_int_equal(a, b) check_equal((uint64_t)(a), (uint64_t)(b), __FILE__, __LINE__)
#define assert_int_not_equal(a, b) assert_true((uint64_t)(a) != (uint64_t)(b))
#define assert_in_range(value, least, most)                                                        \
    assert_true((uint64_t)(value) - (uint64_t)(least) <= (uint64_t)(most) - (uint64_t)(least))
#define assert_string_equal(a, b) check_same_text(a, b, __FILE__, __LINE__)
#define assert_string_not_equal(a, b) assert_true(strcmp(a, b) != 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define fail_msg(...) (fprintf(stderr, __VA_ARGS__), check_that(0, "", __FILE__, __LINE__))

#endif
