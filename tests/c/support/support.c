#include "support.h"

#include <unistd.h>

enum { TIME_LIMIT_SECONDS = 60, LEAK_PATIENCE_MILLISECONDS = 10000 };
enum { PAUSE_MILLISECONDS = ON_WINDOWS ? 10 : 1 }; /* counting handles takes as long */

typedef struct resources {
    long blocks;
    long descriptors;
} resources;

static resources before_test;

static resources resources_in_use(void) {
    return (resources){live_blocks(), count_descriptors()};
}

/* A detached thread, such as one of the blocking pool, lets go of its memory after the test's last
 * event. Nothing signals that, so only what stays for a long time counts as a leak. */
static bool leaked_since(resources before) {
    resources now = resources_in_use();
    for (int waited = 0; now.blocks > before.blocks || now.descriptors > before.descriptors;
         waited += PAUSE_MILLISECONDS) {
        if (waited >= LEAK_PATIENCE_MILLISECONDS) {
            print_error("leaked %ld blocks and %ld descriptors\n", now.blocks - before.blocks,
                        now.descriptors - before.descriptors);
            return true;
        }
        usleep(1000 * PAUSE_MILLISECONDS);
        now = resources_in_use();
    }
    return false;
}

/* Where libuv is the poller, its first loop opens a pipe that stays for the life of the process. */
static void open_libuv_globals(void) {
    wk_runtime *runtime = NULL;
    assert_ok(wk_runtime_new(NULL, &runtime));
    wk_runtime_free(runtime);
}

/* libuv closes descriptors with a raw system call, which ThreadSanitizer cannot see. It would take
 * the next use of such a number for a race. */
WK_EXPORT const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libuv.so\n";
}

int checked_setup(void **state) {
    (void)state;
    assert_ok(wk_set_allocator(&counting_allocator));
    open_libuv_globals();
    before_test = resources_in_use();
    set_time_limit(TIME_LIMIT_SECONDS);
    return 0;
}

int checked_teardown(void **state) {
    (void)state;
    set_time_limit(0);
    fail_no_allocation();
    return leaked_since(before_test) ? -1 : 0;
}

void fail_each_allocation(void (*scenario)(void *data), void *data) {
    resources before = resources_in_use();
    for (long spared = 0;; spared++) {
        fail_allocation_after(spared);
        scenario(data);
        bool failed = allocation_failed();
        fail_no_allocation();
        if (leaked_since(before)) {
            fail_msg("the leak came with allocation %ld failed", spared + 1);
        }
        if (!failed) {
            assert_true(spared > 0); /* a scenario that allocates nothing tests nothing */
            return;
        }
    }
}
