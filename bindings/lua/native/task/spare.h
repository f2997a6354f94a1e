/* What a task that has returned leaves for the next one, which spares Lua's collector the work.
 *
 * Nothing may tell a spare from a new value. So a task leaves only what no script has seen:
 * - its handle, if it was a call from C and never asked for wk.current;
 * - its coroutine, if the state has WK_LUA_REUSE_COROUTINES and nothing has pinned it. */
#ifndef WKL_TASK_SPARE_H
#define WKL_TASK_SPARE_H

#include "task/types.h"

/* A state's. Each pointer is NULL if there is no such spare. */
typedef struct wkl_spares {
    lua_State *coroutine;
    struct wkl_task_object *object;
    wkl_anchor coroutine_anchor;
    wkl_anchor object_anchor;
} wkl_spares;

/* Keeps the running task's coroutine, if there is one, from serving another task. */
void wkl_pin_coroutine(const wkl_state *state);

/* Takes the anchors of what can be used again from a task that has just ended. */
void wkl_keep_spares(wkl_task *task);

/* Makes a spare for a task that is about to be spawned, where that pays. Coroutines that are made
 * in a row lie together, so malloc joins them again once they are collected. Made at their first
 * resume, they are kept apart by the small blocks of their frames, and a task costs half as much
 * again. The task's values then need no anchors either. May raise. */
void wkl_make_spare_coroutine(wkl_state *state, lua_State *L);

/* Give a task the spare, which must exist. */
void wkl_take_spare_coroutine(wkl_task *task);
void wkl_take_spare_handle(wkl_task *task);

#endif
