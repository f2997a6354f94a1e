/* Holding the Core across calls, for a binding whose own state has to move with it.
 *
 * wk_runtime_block_on and wk_runtime_tick take the Core and put it back by themselves. On a thread
 * that has reserved it they use that reservation, and the Core stays until wk_core_unreserve.
 * Meanwhile other threads wait for it, or fail with WK_E_CORE_HELD, as they do while it is being
 * driven. */
#ifndef WAKEFUL_HANDOFF_H
#define WAKEFUL_HANDOFF_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* Reserves the Core for this thread. Fails with WK_E_CORE_HELD if another thread has it, with
 * WK_E_NESTED if this one does, and with WK_E_CLOSED once shutdown has begun. Any thread. */
WK_API wk_status wk_core_try_reserve(wk_handle *handle);

/* Waits its turn for the Core, among the callers of wk_runtime_block_on, and reserves it in the
 * poll that ends it with nil. It is not Send, and dropping it passes its turn on. Any thread. */
WK_API wk_future wk_core_reserve(wk_handle *handle);

/* Ends this thread's reservation. Does nothing without one, or inside a block_on or a tick.
 * Any thread. */
WK_API void wk_core_unreserve(wk_handle *handle);

/* The number of other threads' LocalSets that are attached to the runtime, and neither closed nor
 * freed. Their tasks cannot run while this thread drives it. Any thread. */
WK_API size_t wk_core_foreign_sets(wk_handle *handle);

WK_END_DECLS

#endif
