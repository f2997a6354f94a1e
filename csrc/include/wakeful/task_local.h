/* Task-local values, after Tokio's `task_local!`: a value that goes with a future, such as the id
 * of a request, and that any code which the future runs can look up.
 *
 * A key is any address that is yours, such as a static variable's. A future made here is Send if
 * its future and its values are, and has a `cancel` if its future has. These functions run on any
 * thread on which their arguments may be used. */
#ifndef WAKEFUL_TASK_LOCAL_H
#define WAKEFUL_TASK_LOCAL_H

#include <wakeful/future.h>

WK_BEGIN_DECLS

/* Resolves as `future` does. While that is polled, cancelled or dropped, `key` has `value`. Takes
 * both. */
WK_API wk_future wk_with_task_local(const void *key, wk_value value, wk_future future);

/* The same with a clone of every value that is set here. A spawned task starts with none, so wrap
 * its future in this to pass them on. Takes `future`. */
WK_API wk_future wk_inherit_task_locals(wk_future future);

/* The innermost value of `key` in this task, borrowed from the future that set it; or NULL. */
WK_API const wk_value *wk_task_local(const void *key);

WK_END_DECLS

#endif
