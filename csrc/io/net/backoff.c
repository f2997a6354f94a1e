#include "io/net/backoff.h"

#define SHORTEST_PAUSE (5 * WK_MILLISECOND)
#define LONGEST_PAUSE WK_SECOND

wk_status wk__backoff_begin(wk__backoff *backoff, wk_handle *handle) {
    uint64_t delay = backoff->delay ? 2 * backoff->delay : SHORTEST_PAUSE;
    backoff->delay = delay < LONGEST_PAUSE ? delay : LONGEST_PAUSE;
    return wk_timer_new(handle, wk_deadline(handle, backoff->delay), &backoff->timer);
}

wk_status wk__backoff_poll(wk__backoff *backoff, wk_waker waker) {
    wk_status status = backoff->timer ? wk_timer_poll(backoff->timer, waker) : WK_OK;
    if (status == WK_OK) {
        wk_timer_free(backoff->timer);
        backoff->timer = NULL;
    }
    return status;
}
