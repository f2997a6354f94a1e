/* Stopping a cancelled task that swallows its cancellations, as `while true do pcall(step) end`
 * does.
 *
 * Past a limit, a hook raises the cancellation again in the function that goes on after catching
 * it. So the stack unwinds as for any error: cleanup runs and may wait, and the code after a
 * timeout carries on. If the task keeps swallowing, or keeps running without a wait, the loop lies
 * further out, and each later round reaches one more function.
 *
 * The hook spares the binding's own Lua code, and the functions that Lua calls as it unwinds:
 * message handlers and `__close`. It removes itself wherever it finds the task outside the
 * cancelled block or in a shield. Whatever leads back in calls wkl_keep_unwinding. */
#ifndef WKL_TASK_UNWIND_H
#define WKL_TASK_UNWIND_H

#include "task/types.h"

typedef struct wkl_unwinding wkl_unwinding;

void wkl_unwind_hook(lua_State *L, lua_Debug *event);

/* Comes before a wait in a cancelled block raises, so that a loop that swallows that is stopped. */
void wkl_count_cancellation(wkl_task *task, lua_State *L);

/* If the task is being stopped for that, has the script in `L` raise as soon as it goes on. `ended`
 * is a coroutine that has just returned to it, or NULL. */
void wkl_keep_unwinding(wkl_task *task, lua_State *L, const lua_State *ended);
void wkl_end_unwinding(wkl_task *task);

#endif
