/* The operating system as the explored library sees it: threads, the clock, and waits for fds.
 *
 * The linker sends the library's calls to system.c, and a scenario's too. Fds are real, but a wait
 * for one blocks only a coroutine. The clock starts anew in each schedule, and moves a nanosecond
 * each time it is read, so that a schedule can be repeated. */
#ifndef TEST_SYSTEM_H
#define TEST_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>

void system_reset(void);

/* Fails the schedule if a thread from pthread_create was neither joined nor detached. */
void system_check_all_reaped(void);

/* Waits for explore_unblock(reason), and returns false if the time ran out. A short limit runs out
 * once another thread has had a turn. A long one never does, or it would hide a lost wakeup. */
bool system_sleep(const volatile void *reason, uint64_t limit);

#endif
