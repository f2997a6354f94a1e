/* What a join handle offers inside the library, beyond the public header. */
#ifndef WK_TASK_JOIN_H
#define WK_TASK_JOIN_H

#include <wakeful/task.h>

/* Has `waker` woken when the task ends, or now if it has, and leaves the result where it is. */
void wk__join_wake_at_end(wk_join *join, wk_waker waker);

#endif
