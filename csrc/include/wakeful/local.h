/* LocalSet: tasks that are not Send, polled and dropped only on the thread that made the set.
 *
 * Either attach the set to a runtime, which then drives it, or have any executor poll one of its
 * futures. A set is counted: the owner frees it, and references may outlive that and go anywhere.
 * Functions run on the owner thread unless they say otherwise, and elsewhere fail with
 * WK_E_WRONG_THREAD. If that thread ends, it drops the tasks and the set fails with
 * WK_E_THREAD_ENDED.
 */
#ifndef WAKEFUL_LOCAL_H
#define WAKEFUL_LOCAL_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* A set of tasks that stay on one thread. */
typedef struct wk_local_set wk_local_set;

/* The options of wk_local_set_new. Zero is the default of every field. */
typedef struct wk_local_set_config {
    uint32_t size;
    uint32_t unjoined;               /* WK_UNJOINED_REPORT */
    const wk_task_hooks *task_hooks; /* copied; by default those of the runtime it is attached to */
} wk_local_set_config;

/* Makes a set that belongs to this thread. `config` may be NULL. Any thread. */
WK_API wk_status wk_local_set_new(const wk_local_set_config *config, wk_local_set **out);

/* Drops the tasks, with no grace, and releases the owner's reference. Inside one of the set's own
 * tasks, they are dropped once it returns. Any thread: off the owner's, the owner drops them when
 * it next drives the set, or when it ends. */
WK_API void wk_local_set_free(wk_local_set *set);

/* Add and release a reference to the set, which does not keep it open. Any thread. */
WK_API wk_local_set *wk_local_set_retain(wk_local_set *set);
WK_API void wk_local_set_release(wk_local_set *set);

/* WK_OK on the owner thread of an open set; else WK_E_THREAD_ENDED, WK_E_CLOSED or
 * WK_E_WRONG_THREAD, in that order. Any thread. */
WK_API wk_status wk_local_set_check(wk_local_set *set);

/* Has the runtime drive the set whenever this thread is in its block_on or tick. The set's tasks
 * then share the runtime's queue and order, so poll its futures only under that runtime. A set is
 * attached once, and for good. */
WK_API wk_status wk_local_set_attach(wk_local_set *set, wk_handle *handle);

/* The handle that the set is attached to, borrowed from the set; or NULL. Any thread. */
WK_API wk_handle *wk_local_set_handle(wk_local_set *set);

/* Queues `future` as a task of `set`, as wk_spawn_with does. `options` may be NULL. A Send future
 * may come from any thread. */
WK_API wk_status wk_local_set_spawn(wk_local_set *set, wk_future future,
                                    const wk_spawn_options *options, wk_join **join);

/* Spawns on wk_local_set_current(), or fails with WK_E_NO_LOCAL_SET. */
WK_API wk_status wk_spawn_local(wk_future future, wk_join **join);

/* The innermost set that this thread has entered or is polling, borrowed; or NULL. Any thread. */
WK_API wk_local_set *wk_local_set_current(void);

/* Makes `set` current and returns the one before, borrowed. Pass that to wk_local_set_leave, in
 * reverse order, and keep `set` alive until then. */
WK_API wk_local_set *wk_local_set_enter(wk_local_set *set);
WK_API void wk_local_set_leave(wk_local_set *previous);

/* The futures below drive the set and are not Send. Poll one of them at a time, and not from a task
 * of the same set (WK_E_NESTED). */

/* Resolves to nil once no task is left. */
WK_API wk_future wk_local_set_join(wk_local_set *set);

/* Takes `future`, polls it first with the set entered, and resolves to its outcome. Tasks stay. */
WK_API wk_future wk_local_set_run_until(wk_local_set *set, wk_future future);

/* Cancels every task and drives them until all have ended or `grace` ends; then drops what is left
 * and closes the set. Takes `grace`, typically a wk_sleep; an empty future means no limit. Resolves
 * to nil, or fails with WK_E_TIMEOUT if tasks were cut short. Free the set afterwards. */
WK_API wk_future wk_local_set_close(wk_local_set *set, wk_future grace);

WK_END_DECLS

#endif
