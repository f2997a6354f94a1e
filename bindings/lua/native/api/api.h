/* What module.c registers, and what this folder's files share. The lists called `primitives` go to
 * the Lua side, not to scripts. */
#ifndef WKL_API_API_H
#define WKL_API_API_H

#include "task/outcome.h"
#include "task/state.h"

#include <wakeful/inspect.h>

extern const wkl_function wkl_block_primitives[];
extern const wkl_function wkl_channel_primitives[];
extern const wkl_function wkl_block_functions[];
extern const wkl_function wkl_channel_functions[];
extern const wkl_function wkl_clock_functions[];
extern const wkl_function wkl_coroutine_primitives[];
extern const wkl_function wkl_error_functions[];
extern const wkl_function wkl_error_primitives[];
extern const wkl_function wkl_inspect_functions[];
extern const wkl_function wkl_monitor_primitives[];
extern const wkl_function wkl_pool_functions[];
extern const wkl_function wkl_pool_primitives[];
extern const wkl_function wkl_run_functions[];
extern const wkl_function wkl_sync_functions[];
extern const wkl_function wkl_sync_primitives[];
extern const wkl_function wkl_time_primitives[];
extern const wkl_function wkl_task_functions[];
extern const wkl_function wkl_time_functions[];

extern const wkl_class wkl_channel_class;
extern const wkl_class wkl_mutex_class;
extern const wkl_class wkl_semaphore_class;

/* Two of the state's upcalls. */
int wkl_continue_relay(lua_State *L);
void wkl_note_stall(void *data);

/* Makes a task of the function at `index` and the values above it, and leaves its handle in their
 * place. `name` may be NULL. May raise. */
wkl_task *wkl_spawn(lua_State *L, int index, const char *name);

/* The same, but under the rules of wkl_task_new. `flags` are WK_SPAWN_ ones. */
wk_status wkl_try_spawn(wkl_state *state, lua_State *L, int index, const char *name, uint32_t flags,
                        wkl_task **out);

/* Pushes the results of the ended task at `index` and returns their number, or raises its error. */
int wkl_push_outcome(wkl_state *state, lua_State *L, int index);

/* If so, another thread may end the task's wait. */
bool wkl_waits_on_shared_channel(const wkl_task *task);

/* Pushes the dump of the state's tasks, as text. May raise. */
void wkl_push_dump(wkl_state *state, lua_State *L);

/* Adds the tasks of the workers of the state's pools. */
void wkl_dump_pools(const wkl_state *state, wk_dump *dump);

/* Stops the state's pools, and blocks until their workers have ended. */
void wkl_close_pools(wkl_state *state);

/* Has a future of wk_lua_call that was not polled yet make its error with `export_failure`. */
void wkl_set_failure_export(wk_future call, wkl_failure_export export_failure);

/* Counts a future of wk_lua_call as gone. */
void wkl_uncount_call(wkl_state *state);

/* Drops the tasks and the private runtime. lua_close does this by itself. */
void wkl_state_close(wkl_state *state);

/* Whether the outcome of wk_handle_drain says that bytes may be lost. */
bool wkl_is_loss(const wk_value *outcome);

#endif
