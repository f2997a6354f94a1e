/* Parks one thread until its waker is woken. A wake that comes first is kept. */
#ifndef WK_FUTURE_PARKER_H
#define WK_FUTURE_PARKER_H

#include <wakeful/future.h>

/* A parker is its waker: drop that to release it. Empty if there is no memory. */
wk_waker wk__parker_new(void);

/* Returns at `deadline`, in wk__monotonic time, if no wake has come by then. False, with no sleep,
 * if a build without threads would never return. */
bool wk__parker_park_until(wk_waker waker, uint64_t deadline);

static inline void wk__parker_park(wk_waker waker) {
    wk__parker_park_until(waker, WK_FOREVER);
}

#endif
