/* The blocking pool: threads for calls that would stall the runtime.
 *
 * Its threads start on demand and end when idle. They block all signals, and hold up no exit. */
#ifndef WAKEFUL_BLOCKING_H
#define WAKEFUL_BLOCKING_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* Returns WK_OK with a Send result in `out`, which arrives nil; or a failure, with an error value
 * in `out` or, if it is left nil, wk_error of the status. */
typedef wk_status (*wk_blocking_work)(void *data, wk_value *out);

/* Queues `work` at once, and returns a Send future of its outcome. It runs with the handle entered.
 * Takes `data`: `drop`, which may be NULL, is called once, on any thread, after `work` or in place
 * of it. Dropping the future cancels work that has not started; work that has runs on, and its
 * outcome is discarded. Work that is still queued at shutdown fails with WK_E_CLOSED. Any thread.
 */
WK_API wk_future wk_spawn_blocking(wk_handle *handle, wk_blocking_work work, void *data,
                                   void (*drop)(void *data));

WK_END_DECLS

#endif
