/* A Lua task: a coroutine that a task of the state's LocalSet resumes.
 *
 * The runtime owns a wkl_task and frees it. When it ends, is dropped or loses its state, it lets go
 * of everything in Lua and its `state` becomes NULL. */
#ifndef WKL_TASK_TASK_H
#define WKL_TASK_TASK_H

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

struct wkl_task {
    wkl_state *state;
    wk_task *runtime_task;
    wk_context *cx;       /* during a poll */
    lua_State *coroutine; /* NULL until the task first runs, or takes a spare */
    wkl_link in_state;
    wk_value context;    /* see wk_lua_context */
    wkl_anchor rethrown; /* the failure whose error was last raised again: see failure.c */

    /* Each of these belongs to the part whose header declares its type. */
    wkl_life life;
    wkl_wait wait;
    wkl_blocks blocks;
    wkl_outcome outcome;
    wkl_preemption preemption;
    size_t charge;            /* for its copies in flight: see memory.h */
    wkl_unwinding *unwinding; /* NULL unless it has swallowed too many cancellations */
    wkl_scratch *scratch;     /* NULL until a wait needs it */
};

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
    while (!wkl_list_is_empty(&task->outcome.joiners)) {
        wkl_joiner *first = WKL_ITEM(task->outcome.joiners.after, wkl_joiner, link);
        wkl_unlink(&first->link);
        wkl_wake(first->task);
    }
}

/* Whether a wait that is over already may skip its future. It must then call wkl_skip_wait. */
static inline bool wkl_may_skip_wait(const wkl_task *task) {
    return WKL_KNOWS_YIELDABLE && !task->blocks.innermost->is_cancelled && task->cx->budget > 0;
}

static inline void wkl_skip_wait(wkl_task *task) {
    wk_coop_spend(task->cx);
    task->wait.has_acted = true;
}

#endif
