/* A Lua task: a coroutine that a task of the state's LocalSet resumes.
 *
 * The runtime owns a wkl_task and frees it. When it ends, is dropped or loses its state, it lets go
 * of everything in Lua and its `state` becomes NULL. */
#ifndef WKL_TASK_TASK_H
#define WKL_TASK_TASK_H

#include "task/annex.h"
#include "task/block.h"
#include "task/life.h"
#include "task/outcome.h"
#include "task/state.h"

/* Room for the state of the future that a task waits for next, which spares each wait an
 * allocation. It keeps its contents until the wait's `finish` has returned. */
typedef struct wkl_scratch {
    char bytes[WKL_SCRATCH_SIZE];
    wkl_task *task;
} wkl_scratch;

/* What a task needs only while it is polled. */
typedef struct wkl_poll {
    wk_context *cx;
    wk_value result; /* of the wait that has ended, for its `finish` */
    wk_status status;
} wkl_poll;

/* What only the tasks of a metered state have. */
typedef struct wkl_metered {
    wkl_preemption preemption;
    size_t charge; /* for its copies in flight: see memory.h */
    wkl_poll poll; /* not on the stack, since a wait may end while its task is held */
} wkl_metered;

/* A program may have a million of these, so whatever most of them do without is elsewhere. */
struct wkl_task {
    wkl_state *state;
    wk_task *runtime_task;
    wkl_poll *poll;       /* during one */
    lua_State *coroutine; /* NULL until the task first runs, or takes a spare */
    wkl_link in_state;
    const wkl_annex *annex;
    wkl_scratch *scratch;  /* NULL until a wait needs it */
    uint32_t block_timers; /* how many of its blocks have one */

    /* Each of these belongs to the part whose header declares its type. */
    wkl_life life;
    wkl_wait wait;
    wkl_blocks blocks;
    wkl_outcome outcome;

    wkl_metered metered[]; /* one if `life.is_metered`, and else none */
};

static inline bool wkl_has_annex(const wkl_task *task) {
    return task->annex != &wkl_blank_annex;
}

/* For a task that has one, as any field of it that is set shows. */
static inline wkl_annex *wkl_own_annex(wkl_task *task) {
    return (wkl_annex *)task->annex;
}

/* The task that a link among the children of a scope belongs to. */
static inline wkl_task *wkl_child_of(wkl_link *link) {
    return WKL_ITEM(link, wkl_annex, in_scope)->task;
}

/* The future that the task waits for, which has no vtable if there is none. */
static inline wk_future wkl_awaited(const wkl_task *task) {
    return task->coroutine != NULL ? task->wait.future : (wk_future){0};
}

/* The coroutine that is suspended for the task's wait, or NULL. */
static inline lua_State *wkl_waiter(const wkl_task *task) {
    if (wkl_likely(task->wait.waiter == WKL_WAITER_OWN)) {
        return task->coroutine;
    }
    return task->wait.waiter == WKL_WAITER_INNER ? task->annex->waiter : NULL;
}

/* The bytes of the task's scratch space. If memory is short, drops `future` and raises. */
static inline void *wkl_scratch_for(lua_State *L, wkl_task *task, wk_future future) {
    if (wkl_unlikely(task->scratch == NULL)) {
        wkl_make_scratch(L, task, future);
    }
    return task->scratch->bytes;
}

static inline void *wkl_scratch_of(lua_State *L, wkl_task *task) {
    return wkl_scratch_for(L, task, (wk_future){0});
}

/* The task that those bytes belong to. */
static inline wkl_task *wkl_task_of_scratch(void *bytes) {
    return ((wkl_scratch *)bytes)->task;
}

static inline void wkl_wake(wkl_task *task) {
    wk_waker_wake(wk_task_waker(task->runtime_task));
}

static inline void wkl_wake_joiners(wkl_task *task) {
    while (!wkl_list_is_empty(&task->annex->joiners)) {
        wkl_joiner *first = WKL_ITEM(task->annex->joiners.after, wkl_joiner, link);
        wkl_unlink(&first->link);
        wkl_wake(first->task);
    }
}

/* Whether a wait that is over already may skip its future. It must then call wkl_skip_wait. */
static inline bool wkl_may_skip_wait(const wkl_task *task) {
    return WKL_KNOWS_YIELDABLE && !task->blocks.innermost->is_cancelled &&
           task->poll->cx->budget > 0;
}

static inline void wkl_skip_wait(wkl_task *task) {
    wk_coop_spend(task->poll->cx);
    task->wait.has_acted = true;
}

#endif
