/* Runs a scenario over the real library, once for every order in which its threads can interleave.
 *
 * The library is built with WK_EXPLORE, so it calls the explorer before each atomic operation, and
 * to lock and to sleep. Threads are coroutines, each with its own copy of the library's
 * thread-local state. Switches at a block or an exit are free; pre-emptions are bounded. Memory is
 * sequentially consistent here: ThreadSanitizer checks the orderings.
 *
 * A schedule fails on a deadlock (which is how a lost wakeup looks), a livelock, a use after free,
 * a double free, a leak, or a broken expectation. */
#ifndef TEST_EXPLORER_H
#define TEST_EXPLORER_H

#include <stdbool.h>

typedef struct exploration {
    long schedules;
    const char *fault; /* of the first schedule that failed, or NULL */
} exploration;

exploration explore(void (*scenario)(void), int preemptions);

/* The rest is for scenarios. */

/* Runs `body` as a new thread. The scenario itself is thread 0. */
void explore_start(void (*body)(void));

/* Waits for all the other threads. */
void explore_join(void);

/* Waits until every other thread is blocked, and tries no pre-emption meanwhile. */
void explore_let_others_block(void);

int explore_thread(void);

_Noreturn void explore_fail(const char *fault);

#define expect(condition) ((condition) ? (void)0 : explore_fail("expected " #condition))

#endif
