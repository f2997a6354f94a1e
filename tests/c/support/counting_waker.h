/* A waker that only counts. Zero it to begin, and keep it until every clone is dropped. */
#ifndef TEST_COUNTING_WAKER_H
#define TEST_COUNTING_WAKER_H

#include <wakeful/future.h>

#include "gate.h"

typedef struct counting_waker {
    gate wakes;
    atomic_int clones; /* that are alive */
} counting_waker;

/* Borrowed: do not drop it. */
wk_waker counting_waker_borrow(counting_waker *counter);

/* Polls `future` once, with this waker and a full budget. */
wk_poll poll_once(wk_future future, counting_waker *counter, wk_value *out);

#endif
