/* The time slice: a count hook that suspends a busy script, and stops one that is cancelled.
 *
 * A cancelled script first gets one cancellation, like that of a wait, and can unwind in its own
 * way. If it stays busy for another slice, or past the grace, every instruction raises until the
 * cancelled block is left, which no pcall loop survives. The binding's own Lua code is spared, so
 * blocks are always left in good order. */
#ifndef WKL_TASK_SLICE_H
#define WKL_TASK_SLICE_H

#include "task/types.h"

/* A state's. */
typedef struct wkl_slice {
    wkl_task *preempted;    /* while there is one, no other task may run */
    wkl_link held;          /* the tasks that were woken meanwhile */
    uint64_t began_at;      /* when the running task was resumed */
    bool owes_cancellation; /* it was cancelled while pre-empted, and has yet to raise that */
} wkl_slice;

/* A task's. */
typedef struct wkl_preemption {
    wkl_link in_held;
    uint8_t busy_slices;  /* in a row, while cancelled */
    bool is_hook_raising; /* this part's hook, or that of unwind.c */
} wkl_preemption;

/* Puts the coroutine under the time slice, if the state has one. */
void wkl_set_slice_hook(const wkl_state *state, lua_State *coroutine);

/* Comes before each resume of a task in a state that has a time slice. */
void wkl_slice_begin(wkl_task *task);

/* Keep a task back while another is pre-empted, and wake all such tasks if none is any more. */
void wkl_hold(wkl_task *task);
void wkl_release_held(wkl_state *state);

/* For a task that has ended: wakes those that it has kept back. */
void wkl_retire_preemption(wkl_task *task);

#endif
