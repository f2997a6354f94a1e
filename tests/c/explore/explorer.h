/* Runs a scenario over the real library, once for every order in which its threads can interleave.
 *
 * The library is built with WK_EXPLORE, so it calls the explorer before each atomic operation, and
 * to lock and to sleep. Threads are coroutines, each with its own copy of the library's
 * thread-local state. Switches at a block or an exit are free; pre-emptions are bounded. Memory is
 * sequentially consistent here: ThreadSanitizer checks the orderings.
 *
 * A schedule fails on a deadlock (which is how a lost wakeup looks), a livelock, a use after free,
 * a double free, a leak, a thread of the library's that is not joined or detached once, or a broken
 * expectation. */
#ifndef TEST_EXPLORER_H
#define TEST_EXPLORER_H

#include <stdbool.h>

enum { MOST_THREADS = 4 };

typedef struct exploration {
    long schedules;
    const char *fault; /* of the first schedule that failed, or NULL */
} exploration;

exploration explore(void (*scenario)(void), int preemptions);

/* For scenarios. */

/* Runs `body` as a new thread, and returns its number. The scenario itself is thread 0. */
int explore_start(void (*body)(void));

/* Wait for all the other threads, or for one. */
void explore_join(void);
void explore_join_thread(int index);

/* How many threads have not ended, this one included. */
int explore_running_threads(void);

/* Keep a scenario's set-up and clean-up out of the search. Resume with what the stop returned. */
int explore_stop_preempting(void);
void explore_resume_preempting(int preemptions);

/* Waits until every other thread is blocked, and tries no pre-emption meanwhile. */
void explore_let_others_block(void);

/* Lets one other thread have a turn, if any can run. This is no pre-emption. */
void explore_yield(void);

int explore_thread(void);

_Noreturn void explore_fail(const char *fault);

#define expect(condition) ((condition) ? (void)0 : explore_fail("expected " #condition))

/* For system.c. */

/* Blocks this thread until another calls explore_unblock with the same address. */
void explore_block_on(const volatile void *reason);
void explore_unblock(const volatile void *reason);

#endif
