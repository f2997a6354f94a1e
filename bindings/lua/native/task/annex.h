/* The part of a task that many tasks never need, and that is made when one does.
 *
 * Until then the task points to a blank annex that all share. So read through `task->annex`, which
 * is const, and write through what the functions here return. */
#ifndef WKL_TASK_ANNEX_H
#define WKL_TASK_ANNEX_H

#include "task/types.h"

typedef struct wkl_annex {
    wkl_task *task;        /* NULL in the blank one */
    struct wkl_call *call; /* that waits for the task, or NULL */
    wk_value context;      /* see wk_lua_context */
    wkl_link joiners;
    struct wkl_scope *scope; /* the one that the task is a child of, or NULL */
    wkl_link in_scope;
    struct wkl_unwinding *unwinding; /* NULL unless it has swallowed too many cancellations */
    uint64_t last_cancellation;      /* the state's count of them, after the task's latest */
    lua_State *waiter;               /* the inner coroutine that waits: see wkl_waiter */
    wkl_anchor waiter_anchor;
    wkl_anchor locals;   /* the table of wk.context, once it or an ancestor has asked for one */
    wkl_anchor rethrown; /* the failure whose error was last raised again: see failure.c */
} wkl_annex;

extern const wkl_annex wkl_blank_annex;

/* The task's own annex, which they make if need be. Short of memory, the first returns NULL and the
 * second raises. Neither runs a finalizer. */
wkl_annex *wkl_try_annex(wkl_task *task);
wkl_annex *wkl_need_annex(lua_State *L, wkl_task *task);

/* For a task that has one. The first lets go of its values, in Lua and of the host's. */
void wkl_retire_annex(wkl_task *task);
void wkl_free_annex(wkl_task *task);

#endif
