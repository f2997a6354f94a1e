/* A waker that only counts. Zero it to begin. It may go out of scope at any time: another thread
 * can still hold a clone after a future has ended, so the counts last as long as the process. */
#ifndef TEST_COUNTING_WAKER_H
#define TEST_COUNTING_WAKER_H

#include <wakeful/future.h>

typedef struct counting_waker {
    struct waker_counts *counts;
} counting_waker;

/* Borrowed: do not drop it. */
wk_waker counting_waker_borrow(counting_waker *counter);

int wakes_of(const counting_waker *counter);

/* Those that are alive. */
int clones_of(const counting_waker *counter);

/* Polls `future` once, with this waker and a full budget. */
wk_poll poll_once(wk_future future, counting_waker *counter, wk_value *out);

#endif
