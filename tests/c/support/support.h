/* Everything that a C test needs: cmocka, the public interface and the helpers in this folder.
 *
 *     int main(void) {
 *         const struct CMUnitTest tests[] = {CHECKED_TEST(a_dropped_task_is_never_polled)};
 *         return cmocka_run_group_tests(tests, NULL, NULL);
 *     }
 *
 * cmocka's assertions work only on the test's own thread. */
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <wakeful/wakeful.h>

#include "allocator.h"
#include "counting_waker.h"
#include "gate.h"
#include "probe.h"
#include "system.h"

#if defined(_WIN32) && defined(WK_STATIC)
#include "windows/lacking.h"
#endif

/* A test that fails if it leaves a block or a descriptor behind, or takes over a minute. */
#define CHECKED_TEST(test) cmocka_unit_test_setup_teardown(test, checked_setup, checked_teardown)

int checked_setup(void **state);
int checked_teardown(void **state);

/* Runs `scenario` with its first allocation failed, then with its second, and so on, until a run
 * has no failure. No run may leave anything behind. Use it inside a CHECKED_TEST. */
void fail_each_allocation(void (*scenario)(void *data), void *data);

/* For a test that needs what qemu-user lacks. It cannot start a program of the emulated processor,
 * report that a spawn has failed, or pass on some system calls. */
#define IS_EMULATED (getenv("WAKEFUL_TEST_QEMU") != NULL)
#define skip_under_qemu() (IS_EMULATED ? skip() : (void)0)

/* Compare by name, so that a failure reads well. */
#define assert_status(actual, expected)                                                            \
    assert_string_equal(wk_status_name(actual), wk_status_name(expected))
#define assert_ok(actual) assert_status(actual, WK_OK)

#endif
