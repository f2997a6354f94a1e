/* The queues and the task list that a runtime and a LocalSet have in common.
 *
 * One thread at a time is the holder: the one with the Core, or the set's owner. It uses the local
 * half without a lock. Every other thread goes through the remote half, which the holder takes over
 * in one swap. A scheduler counts references for the runtime or set that it is part of. */
#ifndef WK_TASK_SCHEDULER_H
#define WK_TASK_SCHEDULER_H

#include "base/assert.h"
#include "base/queue.h"
#include "base/thread.h"

enum { WK__EVENT_INTERVAL = 61, WK__GLOBAL_QUEUE_INTERVAL = 31 };

typedef struct wk__scheduler wk__scheduler;

typedef struct wk__scheduler_ops {
    void (*notify)(wk__scheduler *scheduler);  /* any thread: there is something to look at */
    void (*on_idle)(wk__scheduler *scheduler); /* the holder: the last task has ended */
    void (*close)(wk__scheduler *scheduler);   /* a set's owner: carry out `wants_close` */
    void (*destroy)(wk__scheduler *scheduler);
} wk__scheduler_ops;

struct wk__scheduler {
    WK__ATOMIC(uint64_t) holder;
    WK__ATOMIC(wk__scheduler *) host; /* the runtime that a set is attached to; retained */
    struct wk_local_set *set;         /* NULL in a runtime */
    const wk__scheduler_ops *ops;
    WK__ATOMIC(bool) has_remote;
    WK__ATOMIC(bool) is_closed;   /* written by the holder, under the lock */
    WK__ATOMIC(bool) wants_close; /* by an unjoined failure, or a free that had to wait */

    /* The holder's. */
    bool has_one_queue; /* remote work joins the tail of `ready`, and `injected` stays empty */
    _Alignas(2) bool is_asleep; /* nobody is running `ready`, so a push must notify */
    bool is_monitored; /* see monitor.h; beside `is_asleep`, so that one test covers both */
    uint32_t running;  /* polls of a set's tasks that are in progress */
    uint32_t remote_interval;
    uint32_t until_remote;
    size_t unmonitored_jobs; /* how many of this batch may run with no look at `is_monitored` */
    uint64_t holder_refs;    /* may wrap below zero */
    wk__queue ready;
    wk__queue injected; /* taken over from `remote` */
    wk__link owned;     /* tasks that have not ended */
    wk__link results;   /* tasks whose result is not Send and not yet taken */
    WK__ATOMIC(uint64_t) live_tasks;
    WK__ATOMIC(uint64_t) spawned_tasks;
    WK__ATOMIC(uint64_t) polls;
    WK__ATOMIC(uint64_t) forced_yields;

    uint32_t unjoined;
    uint32_t fork_generation;
    WK__ATOMIC(bool) has_jumping_clock;
    WK__ATOMIC(int64_t) awaited_work; /* waits for a child process, or for a task elsewhere */
    WK__ATOMIC(const wk_task_hooks *) hooks; /* its own, or its host's */
    wk_task_hooks own_hooks;
    WK__ATOMIC(struct wk__monitor *) monitor; /* of a runtime, or NULL */
    WK__ATOMIC(uint64_t) refs;

    /* Under the lock. */
    wk__mutex lock;
    wk__queue remote;
    wk__link arrivals; /* tasks spawned from another thread, on their way to `owned` */
    uint64_t arriving_tasks;
    uint64_t remote_schedules;
};

/* The caller owns one reference, but only a closed scheduler is ever destroyed. Fails if
 * `unjoined` or `hooks` is malformed. */
wk_status wk__scheduler_init(wk__scheduler *scheduler, const wk__scheduler_ops *ops,
                             uint32_t unjoined, const wk_task_hooks *hooks);

static inline bool wk__scheduler_is_here(const wk__scheduler *scheduler) {
    return wk__load(&scheduler->holder) == wk__this_thread.id;
}

/* In a forked child the lock may be held by a thread that is gone. */
static inline bool wk__scheduler_is_forked(const wk__scheduler *scheduler) {
    return scheduler->fork_generation != wk__fork_generation;
}

/* This thread has the Core, or owns the set. A child that was forked inside a task is a new thread,
 * but returns through its parent's frames. Relaxed is enough: only we write our own id there. */
#define wk__assert_holder(scheduler)                                                               \
    wk__assert(wk__stat_get(&(scheduler)->holder) == wk__this_thread.id ||                         \
               wk__scheduler_is_forked(scheduler))

static inline bool wk__scheduler_is_open_here(const wk__scheduler *scheduler) {
    return wk__likely(wk__scheduler_is_here(scheduler) && !scheduler->is_closed);
}

/* An open scheduler is never freed, so its holder counts references with no atomic operation. The
 * close adds them in. Until then `refs` has a surplus, which no releases elsewhere can use up. */
static inline void wk__scheduler_retain(wk__scheduler *scheduler) {
    if (wk__scheduler_is_open_here(scheduler)) {
        scheduler->holder_refs++;
    } else {
        wk__fetch_add(&scheduler->refs, 1);
    }
}

static inline void wk__scheduler_release(wk__scheduler *scheduler) {
    if (wk__scheduler_is_open_here(scheduler)) {
        scheduler->holder_refs--;
    } else if (wk__fetch_sub(&scheduler->refs, 1) == 1) {
        scheduler->ops->destroy(scheduler);
    }
}

/* Queues `job` from another thread, and notifies. With `arrival`, the job is a new task and that is
 * its link. False if the scheduler is closed or forked. */
bool wk__scheduler_push_remote(wk__scheduler *scheduler, wk_job *job, wk__link *arrival,
                               bool is_counted);

/* The holder takes over the remote half. */
void wk__scheduler_take_remote(wk__scheduler *scheduler);

static inline void wk__scheduler_collect(wk__scheduler *scheduler) {
    wk__assert_holder(scheduler);
    if (wk__unlikely(wk__load(&scheduler->has_remote))) {
        wk__scheduler_take_remote(scheduler);
    }
}

/* Any thread. False if the scheduler is closed. */
bool wk__scheduler_push(wk__scheduler *scheduler, wk_job *job);

/* The same where it is no more than a push. Otherwise it does nothing, and returns false. */
static inline bool wk__scheduler_try_push(wk__scheduler *scheduler, wk_job *job) {
    bool is_plain = wk__scheduler_is_open_here(scheduler) && !scheduler->is_asleep &&
                    !scheduler->is_monitored &&
                    !(scheduler->has_one_queue && wk__load(&scheduler->has_remote));
    if (wk__likely(is_plain)) {
        wk__queue_push(&scheduler->ready, job);
    }
    return is_plain;
}

/* The rest is for the holder. */

static inline bool wk__scheduler_has_work(const wk__scheduler *scheduler) {
    return !wk__queue_is_empty(&scheduler->ready) || !wk__queue_is_empty(&scheduler->injected) ||
           wk__load(&scheduler->has_remote);
}

static inline bool wk__scheduler_has_tasks(wk__scheduler *scheduler) {
    wk__scheduler_collect(scheduler);
    return wk__stat_get(&scheduler->live_tasks) > 0;
}

static inline size_t wk__scheduler_backlog(wk__scheduler *scheduler) {
    wk__scheduler_collect(scheduler);
    return wk__queue_length(&scheduler->ready) + wk__queue_length(&scheduler->injected);
}

/* Moves the queued jobs of `set`, which has the same holder, to the queues of `host`. */
void wk__scheduler_adopt(wk__scheduler *host, wk__scheduler *set);

wk_job *wk__scheduler_next_remote_first(wk__scheduler *scheduler);

/* The next job to run, or NULL. */
static inline wk_job *wk__scheduler_next(wk__scheduler *scheduler) {
    wk__assert_holder(scheduler);
    bool local_first = scheduler->until_remote > 1 && !wk__queue_is_empty(&scheduler->ready);
    if (wk__unlikely(!local_first)) {
        return wk__scheduler_next_remote_first(scheduler);
    }
    scheduler->until_remote--;
    return wk__queue_pop(&scheduler->ready);
}

void wk__scheduler_run_monitored(wk__scheduler *scheduler, wk_job *job);

static inline void wk__scheduler_run(wk__scheduler *scheduler, wk_job *job) {
    wk__stat_add(&scheduler->polls, 1);
    if (wk__unlikely(scheduler->is_monitored)) {
        wk__scheduler_run_monitored(scheduler, job);
    } else {
        job->run(job, WK_OK);
    }
}

/* The two phases of closing: ask every task to stop; then refuse work and drop what is left. */
void wk__scheduler_cancel_all(wk__scheduler *scheduler);
void wk__scheduler_close(wk__scheduler *scheduler);

void wk__scheduler_visit(wk__scheduler *scheduler, wk_task_visitor visit, void *data);

#endif
