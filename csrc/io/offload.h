#ifndef WK_IO_OFFLOAD_H
#define WK_IO_OFFLOAD_H

#include <wakeful/blocking.h>

/* wk_spawn_blocking, but the work is queued only at the first poll. So a future that is dropped
 * unpolled, as in a task that has been cancelled already, has no effect. `drop` is required. */
wk_future wk__offload(wk_handle *handle, wk_blocking_work work, void *data,
                      void (*drop)(void *data));

#endif
