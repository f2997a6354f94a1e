/* Driving a runtime from a host's own main loop.
 *
 * Tick, then sleep until the runtime's fd is readable or the reported timeout has passed. */
#ifndef WAKEFUL_EMBED_H
#define WAKEFUL_EMBED_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* What wk_runtime_tick says about the tick that it has run. */
typedef struct wk_tick_report {
    uint32_t size;
    uint32_t polls;   /* tasks and jobs that ran */
    uint64_t timeout; /* until the next tick is due: 0 if work remains, WK_FOREVER with no timer */
    uint64_t overrun; /* how far past the budget the tick went, or 0 */
    uint64_t overrun_id;   /* the task that was running when the budget ran out, or 0 */
    char overrun_name[64]; /* its name, else its site, else its future's name; cut to fit */
} wk_tick_report;

/* Polls the driver and runs ready work until none is left or `budget` of real time is spent. Runs
 * at least one ready task, cannot stop one halfway, and never blocks. A budget of WK_FOREVER runs
 * one pass over what is ready now. `report` may be NULL. Any thread; fails with WK_E_CORE_HELD if
 * another thread has the Core, and with WK_E_NESTED inside one of this runtime's tasks. After
 * WK_E_CORE_HELD, the fd and the wake callback signal once the Core is free. */
WK_API wk_status wk_runtime_tick(wk_runtime *runtime, uint64_t budget, wk_tick_report *report);

/* An fd that is readable when a socket is ready or work was queued between ticks. Timers do not
 * signal it. It stays the runtime's: only poll it. -1 after shutdown, and if the first call finds
 * the system out of fds or epoll entries. Any thread. */
WK_API wk_fd wk_runtime_fd(wk_runtime *runtime);

/* What wk_tick_report's `timeout` would be now; 0 if another thread has the Core. Any thread. */
WK_API uint64_t wk_runtime_next_timeout(wk_runtime *runtime);

/* For a host that cannot poll an fd: `wake` is called, on any thread, when work is queued between
 * ticks. It must only arrange a tick. It does not see sockets or timers. NULL removes it. Once this
 * call or shutdown returns, the old callback is not running. Any thread, but not inside `wake`. */
WK_API void wk_runtime_set_wake(wk_runtime *runtime, void (*wake)(void *data), void *data);

WK_END_DECLS

#endif
