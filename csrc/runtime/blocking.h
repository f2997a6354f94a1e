/* The blocking pool, as the handle that owns it sees it. Any thread. */
#ifndef WK_RUNTIME_BLOCKING_H
#define WK_RUNTIME_BLOCKING_H

#include "base/list.h"
#include "sys/atomic.h"

#include <wakeful/blocking.h>

/* Each of its threads retains the handle. */
typedef struct wk__blocking {
    uint32_t max_threads;
    uint64_t keep_alive;
    WK__ATOMIC(uint64_t) jobs;    /* queued or running; a job's waiter is woken before it falls */
    WK__ATOMIC(uint32_t) threads; /* changes under the lock */

    wk__mutex lock;
    bool is_closed;
    wk__link queue;
    wk__link workers;
    wk__link idle; /* the last is called first, so that spare threads get to end */
    bool has_ended;
    pthread_t last_ended;
} wk__blocking;

/* Starts no thread. */
void wk__blocking_init(wk__blocking *pool, uint32_t max_threads, uint64_t keep_alive);

/* Queues the rest of work that has begun elsewhere. It runs even if the pool has closed, and nobody
 * gets its outcome. Fails, with nothing called, if there is no thread or memory for it. */
wk_status wk__blocking_continue(wk_handle *handle, wk_blocking_work work, void *data);

/* Refuses new work, fails the queued jobs and tells the threads to end. Does not wait. */
void wk__blocking_close(wk__blocking *pool);

/* After the close: waits for the threads to end, and returns false if `limit` passed first. Runs no
 * waker or destructor. */
bool wk__blocking_wait(wk__blocking *pool, uint64_t limit);

/* For the last reference to the handle, when no thread uses the pool any more. */
void wk__blocking_destroy(wk__blocking *pool);

#endif
