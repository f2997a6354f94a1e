/* Parks one thread until its waker is woken. A wake that comes first is kept. */
#ifndef WK_FUTURE_PARKER_H
#define WK_FUTURE_PARKER_H

#include <wakeful/future.h>

/* A parker is its waker: drop that to release it. Empty if there is no memory. */
wk_waker wk__parker_new(void);

void wk__parker_park(wk_waker waker);

#endif
