/* Tokio order and turn order. Only this file knows which of them a runtime has.
 *
 *                        Tokio order                      Turn order (asyncio's)
 * A round                a batch, then the driver         the driver, then a batch
 * A batch                up to `event_interval` jobs      all that is queued by then
 * Other threads' work    a queue of its own               keeps its place in the one queue
 * A yield                returns after the driver poll    goes to the tail
 * Timers due together    fire by millisecond              fire by deadline
 *
 * The last three are settings of the layers below. */
#include "runtime/core.h"

wk_status wk__order_configure(wk_handle *handle, uint32_t order) {
    bool is_turn_order = order == WK_ORDER_TURN;
    handle->order = order;
    handle->scheduler.has_one_queue = is_turn_order;
    handle->core.defers_yields = !is_turn_order;
    handle->driver.sorts_timers = is_turn_order;
    return order <= WK_ORDER_TURN ? WK_OK : WK_E_INVALID;
}

size_t wk__order_batch_size(const wk_handle *handle, wk__scheduler *scheduler) {
    if (!handle) {
        return WK__EVENT_INTERVAL;
    }
    return handle->order == WK_ORDER_TURN ? wk__scheduler_backlog(scheduler)
                                          : handle->event_interval;
}

void wk__core_turn(wk_handle *handle, uint64_t limit) {
    if (handle->order == WK_ORDER_TURN) {
        wk__core_poll_or_park(handle, limit);
        wk__core_run_batch(handle);
    } else {
        wk__core_run_batch(handle);
        wk__core_poll_or_park(handle, limit);
    }
    handle->core.is_interrupted = false;
}
