/* A task: one allocation, with one atomic state word.
 *
 * Four things keep its memory: ACTIVE, OWNED, JOINED, and the references counted above the flags
 * (wakers and wk_task_retain). Whoever removes the last of them frees it. By then the future and
 * the result are gone, so freeing runs nobody's destructor.
 *
 * Who may touch what:
 * - `job`: whoever set ACTIVE, or has taken the task from a queue.
 * - `link` and `future`: the scheduler's holder.
 * - `since`: whoever has ACTIVE. It is only a statistic, so a dump reads it at any time.
 * - `holder_refs`: the holder. Until COMPLETE, OWNED keeps the task whatever the count. So it
 *   counts its retains and releases here, with no atomic operation, and adds them in at the end.
 * - `result`: the holder until COMPLETE; then the join handle, or the holder if there is none.
 *   A result that is not Send stays the holder's, and the task stays OWNED until it is gone.
 * - `scheduler`: valid until the task completes, because closing completes every task. A task that
 *   may need it after that retains it. */
#ifndef WK_TASK_TASK_H
#define WK_TASK_TASK_H

#include "task/scheduler.h"

#include <wakeful/inline.h>

enum {
    WK__ACTIVE = 1 << 0,    /* it is in one queue, on its way to one, or running */
    WK__WOKEN = 1 << 1,     /* woken while ACTIVE: the poll in progress may have missed the cause */
    WK__CANCEL = 1 << 2,    /* a request, cleared when it is carried out */
    WK__ABORT = 1 << 3,     /* a request */
    WK__COMPLETE = 1 << 4,  /* the future is dropped, and `result` is set */
    WK__OWNED = 1 << 5,     /* it is in one of its scheduler's lists */
    WK__JOINED = 1 << 6,    /* its join handle exists */
    WK__AWAITED = 1 << 7,   /* that handle has registered `joiner` */
    WK__UNSTARTED = 1 << 8, /* spawned idle remotely: its first turn is no poll, unless WOKEN */
    WK__GIVEN_UP = 1 << 9,  /* its wk_join_future is cancelled, and waits no longer */
    WK__ONE_REF = 1 << 10
};

/* A task starts OWNED, with JOINED if it has a join handle, and ACTIVE unless its holder spawned it
 * idle. After that its flags change only as in the table below, which Debug builds check. */
typedef enum wk__transition {
    WK__WAKE,    /* any thread; it sets WOKEN if the task is ACTIVE already */
    WK__BEGIN,   /* the holder, before a poll, takes the requests */
    WK__GO_IDLE, /* the holder, after a poll */
    WK__FINISH,  /* the holder, on the task's turn */
    WK__KILL,    /* the holder at its close, or the spawner after REJECT */
    WK__REJECT,  /* the spawner, if the scheduler is closed */
    WK__AWAIT,   /* the join handle begins to wait, or gives up */
    WK__DETACH,  /* the join handle, before the end */
    WK__RETURN,  /* the join handle queues a result that is not Send, for the holder to drop */
    WK__UNQUEUE, /* whoever has ACTIVE, if the task has ended or its scheduler is closed */
    WK__LET_GO   /* the holder or the join handle, after the end */
} wk__transition;

static inline bool wk__transition_allows(wk__transition transition, uint64_t from, uint64_t to) {
    enum { ACTIVE = WK__ACTIVE, WOKEN = WK__WOKEN, CANCEL = WK__CANCEL, ABORT = WK__ABORT };
    enum { COMPLETE = WK__COMPLETE, OWNED = WK__OWNED, JOINED = WK__JOINED };
    enum { AWAITED = WK__AWAITED, UNSTARTED = WK__UNSTARTED, GIVEN_UP = WK__GIVEN_UP };
    static const struct rule {
        uint64_t needs, forbids, may_set, may_clear;
    } table[] = {
        /* clang-format off */
        /*               needs           forbids           may set     may clear */
        [WK__WAKE]    = {0,              COMPLETE,         ACTIVE | WOKEN | CANCEL | ABORT, 0},
        [WK__BEGIN]   = {ACTIVE | OWNED, COMPLETE,         0,          WOKEN | CANCEL | UNSTARTED},
        [WK__GO_IDLE] = {ACTIVE | OWNED, COMPLETE | WOKEN, 0,          ACTIVE},
        [WK__FINISH]  = {ACTIVE | OWNED, COMPLETE,         COMPLETE,   ACTIVE | OWNED},
        [WK__KILL]    = {OWNED,          COMPLETE,         COMPLETE,   OWNED},
        [WK__REJECT]  = {OWNED,          COMPLETE,         0,          ACTIVE},
        [WK__AWAIT]   = {0,              0,                AWAITED | GIVEN_UP, 0},
        [WK__DETACH]  = {OWNED,          COMPLETE,         0,          JOINED},
        [WK__RETURN]  = {COMPLETE,       0,                ACTIVE,     0},
        [WK__UNQUEUE] = {ACTIVE,         0,                0,          ACTIVE},
        [WK__LET_GO]  = {COMPLETE,       0,                0,          OWNED | JOINED},
        /* clang-format on */
    };
    struct rule rule = table[transition];
    uint64_t changed = (from ^ to) % WK__ONE_REF;
    return (from & (rule.needs | rule.forbids)) == rule.needs && !(changed & to & ~rule.may_set) &&
           !(changed & from & ~rule.may_clear);
}

struct wk_task {
    wk_job job;
    uint64_t id;
    WK__ATOMIC(uint64_t) state;
    wk__scheduler *scheduler;
    union {
        struct {
            wk_future future;
            const char *waiting_on;
        };
        wk_value result;
    };
    uint8_t outcome; /* WK_READY or WK_FAILED while `result` is there to take; else WK_PENDING */
    bool is_daemon;
    bool has_local_result;
    bool retains_scheduler;
    int32_t holder_refs;
    wk__link link;
    wk_atomic_waker joiner;
    union {
        const char *site;
        const char *shared_name; /* if `name_offset` is WK__NAME_IS_SHARED */
    };
    WK__ATOMIC(uint64_t) since; /* when its wait began, or a wake: see monitor.h; 0 if unknown */
    uint32_t bytes;
    uint32_t name_offset;     /* 0 if it has no name */
    unsigned char trailing[]; /* the future's state if it is inline, aligned; then the name */
};

enum { WK__NAME_IS_SHARED = 1 };

_Static_assert(offsetof(wk_task, id) == WK__TASK_ID_OFFSET, "base/thread.h reads the id");

static inline wk_task *wk__task_of(wk__link *link) {
    return wk__container_of(link, wk_task, link);
}

static inline wk_task *wk__task_of_job(wk_job *job) {
    return wk__container_of(job, wk_task, job);
}

/* The name of the task at `address`, of which `task` may be a copy. */
static inline const char *wk__task_name_at(const wk_task *task, const wk_task *address) {
    if (task->name_offset == WK__NAME_IS_SHARED) {
        return task->shared_name;
    }
    return task->name_offset ? (const char *)address + task->name_offset : NULL;
}

/* wk__cas, wk__fetch_or and wk__fetch_and on the state word, as one of the transitions. */

static WK__INLINE bool wk__task_cas(wk_task *task, wk__transition transition, uint64_t *state,
                                    uint64_t next) {
    bool is_done = wk__cas(&task->state, state, next);
    wk__assert(!is_done || wk__transition_allows(transition, *state, next));
    return is_done;
}

static WK__INLINE uint64_t wk__task_set(wk_task *task, wk__transition transition, uint64_t flags) {
    uint64_t state = wk__fetch_or(&task->state, flags);
    wk__assert(wk__transition_allows(transition, state, state | flags));
    return state;
}

static WK__INLINE uint64_t wk__task_clear(wk_task *task, wk__transition transition,
                                          uint64_t flags) {
    uint64_t state = wk__fetch_and(&task->state, ~flags);
    wk__assert(wk__transition_allows(transition, state, state & ~flags));
    return state;
}

static inline bool wk__task_has_failed(const wk_task *task) {
    return task->outcome == WK_FAILED && wk_error_status(&task->result) != WK_E_CANCELLED;
}

/* Whether running its job on this thread would poll its future. The caller has ACTIVE. */
static inline bool wk__task_is_pollable_here(const wk_task *task) {
    return wk__scheduler_is_here(task->scheduler) && !wk_task_is_done(task) &&
           !task->scheduler->is_closed;
}

extern const wk_waker_vtable wk__task_waker_vtable;

/* As wk_spawn_with, on any scheduler. The caller has checked that the future may go there. */
wk_status wk__task_spawn(wk__scheduler *scheduler, wk_future future,
                         const wk_spawn_options *options, wk_join **join);

/* Ends a spawn that was refused: drops the future and returns `status`. */
wk_status wk__task_refuse(wk_status status, wk_future future, wk_join **join);

/* Hands an ACTIVE task to the right queue. Any thread. */
void wk__task_schedule(wk_task *task);

/* The `run` of every task's job. */
void wk__task_run(wk_job *job, wk_status status);

/* The holder runs up to `most` of its jobs, and returns their number. */
size_t wk__task_run_batch(wk__scheduler *scheduler, size_t most, const bool *is_interrupted);

/* The holder drops a task's future, as its scheduler closes. */
void wk__task_kill(wk_task *task);

/* The spawner does the same to a new task that a closed scheduler has refused. */
void wk__task_reject(wk_task *task);

/* Drops a result that nobody took, and reports it if it is a failure. */
void wk__task_drop_result(wk_task *task);

/* The holder does that for a result that is not Send, and lets go of the task. */
void wk__task_drop_local_result(wk_task *task);

/* Reports the failure of a future that is no task, as if it were one called `name`. `scheduler` may
 * be NULL. */
void wk__report_future(wk__scheduler *scheduler, const char *name, const wk_value *error);

/* Has `waker` woken when the task ends, or now if it has, and leaves the result where it is. */
void wk__join_wake_at_end(wk_join *join, wk_waker waker);

/* Returns a clone of `waker` that counts in the runtime's `awaited_work` until it is dropped. */
wk_waker wk__count_as_awaited_work(wk__scheduler *runtime, wk_waker waker);

static inline bool wk__task_is_unused(uint64_t state) {
    return state < WK__ONE_REF && !(state & (WK__ACTIVE | WK__OWNED | WK__JOINED));
}

/* Clears `flags`, all of which are the caller's, and frees the task if nothing else keeps it. */
void wk__task_let_go(wk_task *task, uint64_t flags);
void wk__task_free(wk_task *task);

#endif
