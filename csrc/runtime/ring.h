/* A runtime's ring: it runs file calls as the blocking pool does, and needs no thread for it.
 *
 * A job is a series of steps, each of which ends by naming a system call. Jobs are queued by the
 * thread that drives the runtime, and each driver poll *pumps* the ring: it runs the steps that are
 * due, gives the kernel all their calls at once, and takes the completions.
 *
 * A job, once queued, ends whether or not the runtime is driven. So when the driving stops or its
 * thread is about to block, a *keeper* on the blocking pool pumps until the jobs of that moment
 * have ended. Only then is the lock ever contended.
 *
 * Invariants:
 * - A job is in `queued`, in `due`, in the kernel, or in a step. It is *active* in the last three,
 *   and at most WK__URING_CAPACITY are. That also bounds the fds which they hold.
 * - No step runs under the lock.
 * - `kernel` is closed only once the runtime has stopped and neither a job nor a keeper is left.
 * - In a forked child the ring's memory is still the parent's, so nothing touches it. */
#ifndef WK_RUNTIME_RING_H
#define WK_RUNTIME_RING_H

#include "base/list.h"
#include "sys/mounts.h"
#include "sys/uring.h"

#include <wakeful/metrics.h>

typedef struct wk__ring_job {
    /* Never blocks. Returns true with the next call in `syscall`; or false once the job has ended
     * or moved elsewhere, and the ring then forgets it. */
    bool (*step)(struct wk__ring_job *job);
    wk__syscall syscall;
    bool is_turned_down; /* `syscall` was not made, and this ring is no place to make it */
    uint64_t serial;
    wk__link link;
} wk__ring_job;

typedef struct wk__ring {
    WK__ATOMIC(uint64_t) jobs;    /* a job's waiter is woken before it falls */
    WK__ATOMIC(bool) has_work;    /* a pump would run a step, with no news from the kernel */
    WK__ATOMIC(uint32_t) backend; /* as in wk_metrics */

    wk__mutex lock;         /* guards the rest, and the writing of `jobs` and `has_work` */
    bool has_tried_to_open; /* the holder's */
    bool is_stopped;
    bool has_keeper;
    wk__uring *kernel;
    wk__link queued;
    wk__link due;
    size_t active;
    uint64_t serial;
    uint64_t kept_serial; /* the keeper stays for the jobs up to this one... */
    uint64_t kept;        /* ...of which so many are left */

    wk__mounts mounts; /* needs no lock */
} wk__ring;

void wk__ring_init(wk__ring *ring);

static inline bool wk__ring_has_jobs(const wk__ring *ring) {
    return wk__unlikely(wk__load(&ring->jobs) > 0);
}

/* Any thread. */

/* Whether this thread may queue a job, which takes driving the runtime. The first such call opens
 * the ring. */
bool wk__ring_is_usable(wk_handle *handle);

/* Starts a keeper, if there are jobs. False if no thread or memory was to be had for it. */
bool wk__ring_keep(wk_handle *handle);

/* The holder. */

void wk__ring_queue(wk_handle *handle, wk__ring_job *job);
void wk__ring_pump(wk_handle *handle);

/* Leaves the jobs to a keeper, and closes the ring after them. */
void wk__ring_stop(wk_handle *handle);

#endif
