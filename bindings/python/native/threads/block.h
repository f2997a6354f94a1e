/* Waiting for a future on a thread that runs no loop. */
#ifndef WKPY_BLOCK_H
#define WKPY_BLOCK_H

#include "bridge/wait.h"

/* Takes `future` and sleeps until it ends, without the GIL. Returns its result or calls `failed`;
 * or stops it as wk_timeout does after `timeout` (seconds or None), or raises what a signal handler
 * raised. Refused on a thread that runs a loop. */
PyObject *wkpy_block_on(const wkpy_wait_kind *kind, wk_future future, PyObject *timeout);

/* The same with no check and no conversion. Returns WK_PENDING at the limit, or with an exception.
 */
wk_poll wkpy_sleep_on(wk_future future, uint64_t limit, wk_value *outcome);

/* Makes the checks of wkpy_block_on, for a future that starts work as soon as it is made. */
int wkpy_check_may_block(const wkpy_wait_kind *kind, PyObject *timeout, uint64_t *limit);

#endif
