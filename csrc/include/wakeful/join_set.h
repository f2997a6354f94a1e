/* JoinSet: tasks whose outcomes are taken in the order they end.
 *
 * A set has one owner, and is used by one thread and one wait at a time. Its tasks may belong to
 * any runtimes and LocalSets. */
#ifndef WAKEFUL_JOIN_SET_H
#define WAKEFUL_JOIN_SET_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* A set of join handles. */
typedef struct wk_join_set wk_join_set;

/* Makes an empty set. */
WK_API wk_status wk_join_set_new(wk_join_set **out);

/* Aborts the tasks that are left. For cleanup that waits, await wk_join_set_shutdown first. A
 * future of the set may outlive this call, on any thread, and still gets those tasks' outcomes. */
WK_API void wk_join_set_free(wk_join_set *set);

/* Adds a task to the set. Takes `join`. On failure its task is aborted. */
WK_API wk_status wk_join_set_add(wk_join_set *set, wk_join *join);

/* wk_spawn, followed by wk_join_set_add. */
WK_API wk_status wk_join_set_spawn(wk_join_set *set, wk_handle *handle, wk_future future);

/* The same with wk_spawn_local. Owner thread of the current LocalSet. */
WK_API wk_status wk_join_set_spawn_local(wk_join_set *set, wk_future future);

/* Tasks whose outcome has not been taken. */
WK_API size_t wk_join_set_length(const wk_join_set *set);

/* Resolves to the outcome of the next task to end, and stores its wk_task_id in `id` unless that is
 * NULL. With no task left, fails with WK_E_EMPTY and stores 0. Cancelling the wait loses nothing.
 */
WK_API wk_poll wk_join_set_poll(wk_join_set *set, wk_context *cx, uint64_t *id, wk_value *out);

/* The same as a future, which is Send. `id` must last until it ends. */
WK_API wk_future wk_join_set_next(wk_join_set *set, uint64_t *id);

/* Cancels every task, and waits for all to end. Resolves to nil, or the first failure that is not
 * WK_E_CANCELLED. Send. */
WK_API wk_future wk_join_set_shutdown(wk_join_set *set);

/* wk_task_cancel and wk_task_abort for every task. Their outcomes stay in the set. */
WK_API void wk_join_set_cancel_all(wk_join_set *set);
WK_API void wk_join_set_abort_all(wk_join_set *set);

/* Empties the set, and lets the tasks run on. */
WK_API void wk_join_set_detach_all(wk_join_set *set);

WK_END_DECLS

#endif
