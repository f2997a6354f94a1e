/* The time slice: suspending a busy script, and stopping one that is cancelled or stuck.
 *
 * - A cancelled script first gets one cancellation, like that of a wait, and can unwind in its own
 *   way. If it stays busy for another slice, or past the grace, every instruction raises until the
 *   cancelled block is left, which no pcall loop survives. The binding's own Lua code is spared, so
 *   blocks are always left in good order.
 * - A script is stuck if it has used up the stuck limit where it cannot be suspended. Every
 *   instruction then raises a timeout, until it is where it can be.
 * - All Lua code that the binding runs is in a poll of a task or under a guard. */
#ifndef WKL_TASK_SLICE_H
#define WKL_TASK_SLICE_H

#include "task/types.h"

/* A state's. */
typedef struct wkl_slice {
    lua_State *coroutine; /* the innermost one that is known to be running, or NULL */
    uint32_t guards;
    int instructions;  /* between two checks */
    bool is_raising;   /* the error on its way is this part's, or that of unwind.c */
    int checked_frame; /* the values in the frame of the library call that last checked the slice */

    /* A streak is a run of polls of one task, each of which but the last ends in a pre-emption. */
    wkl_task *preempted; /* while there is one, no other task may run */
    uint64_t streak_began_at;
    uint64_t streak_time;
    uint64_t cancelled_time; /* the part of that since a cancellation was due */
    uint32_t streak_polls;
    bool is_long; /* so long that cancelled calls no longer wait for its end */
    bool was_cancelled;
    bool owes_cancellation;
    bool abandons; /* the coroutine is too deep to unwind, and must be replaced */

    wkl_link held; /* see hold.h */
    wkl_link held_cancelled;
} wkl_slice;

/* A task's. */
typedef struct wkl_preemption {
    wkl_link in_held;
    uint32_t origin;            /* the same for all tasks that descend from one call */
    uint32_t busy_microseconds; /* of CPU time, since it last waited for something */
    bool is_ahead;              /* it is in `held_cancelled` */
    bool is_released;           /* it is held, and has been woken to run */
    bool has_lost_grace;        /* some of it, behind a busy task */
    bool has_renewed_grace;
} wkl_preemption;

/* For a task that has left its cancelled blocks. */
static inline void wkl_forget_cancellation(wkl_slice *slice) {
    slice->was_cancelled = false;
    slice->cancelled_time = 0;
}

/* Surround each poll of a task whose state is metered. If the first returns false, the task has to
 * wait, and its wake is arranged. */
bool wkl_slice_enter(wkl_task *task);
void wkl_slice_leave(wkl_task *task);

/* Surround Lua code in `L` that is no task's own, so that only the stuck limit can stop it. Pass
 * what the first returns to the second. */
lua_State *wkl_guard_begin(wkl_state *state, lua_State *L);
void wkl_guard_end(wkl_state *state, lua_State *outer);

/* Calls `function` with the top `arguments` values and then the state, and ignores its failure. It
 * runs under a guard, and with hooks even inside a finalizer. Needs three free stack slots. */
void wkl_call_guarded(wkl_state *state, lua_State *L, lua_CFunction function, int arguments);

/* The check that the hook makes between two instructions. May raise or yield. */
void wkl_slice_check(wkl_state *state, lua_State *L, lua_Debug *event);

/* The check for a C function that runs long. May raise. If it returns true, which it does only if
 * `can_pause`, the function must yield no values at once, and check again when it goes on. */
bool wkl_slice_check_in_call(lua_State *L, bool can_pause);

#endif
