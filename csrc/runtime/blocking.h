/* The blocking pool, as the handle that owns it sees it. Any thread. */
#ifndef WK_RUNTIME_BLOCKING_H
#define WK_RUNTIME_BLOCKING_H

#include <wakeful/base.h>

typedef struct wk__blocking wk__blocking;

/* Starts no thread. */
wk_status wk__blocking_new(uint32_t max_threads, uint64_t keep_alive, wk__blocking **out);

/* Refuses new work, fails the queued jobs and tells the threads to end. Does not wait. */
void wk__blocking_close(wk__blocking *pool);

/* After the close: waits for the threads to end, and returns false if `limit` passed first. Runs no
 * waker or destructor. */
bool wk__blocking_wait(wk__blocking *pool, uint64_t limit);

/* Releases the handle's reference. Threads that still run have their own. */
void wk__blocking_release(wk__blocking *pool);

/* Jobs that are queued or running. A job's waiter is woken before this count falls. */
uint64_t wk__blocking_jobs(wk__blocking *pool);
uint64_t wk__blocking_threads(wk__blocking *pool);

#endif
