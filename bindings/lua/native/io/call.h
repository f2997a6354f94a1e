/* A call on an I/O object, under the timeout that its set_timeout has given it.
 *
 *     wkl_io_call call = wkl_begin_call(L, object, WK_READABLE);
 *     return wkl_end_call(L, &call, future, finish);
 *
 * With a timeout of zero the call does not wait, and so also works outside a task. Begin it after
 * the arguments are checked, since it may push a value. */
#ifndef WKL_IO_CALL_H
#define WKL_IO_CALL_H

#include "io/resource.h"

typedef struct wkl_io_call {
    uint64_t timeout;
    uint8_t wait_flags;
    bool never_yields; /* even if the task's budget is spent */

    /* With a timeout of zero. */
    wk_value *result;
    int borrowed_buffer; /* its place on the stack, or 0 */
} wkl_io_call;

uint64_t wkl_timeout_of(const wkl_io_object *object, uint32_t direction);

wkl_io_call wkl_begin_call(lua_State *L, const wkl_io_object *object, uint32_t direction);
wkl_io_call wkl_begin_call_within(lua_State *L, uint64_t timeout);

/* For `readable` and `writable`, whose timeout is argument 2. */
wkl_io_call wkl_begin_readiness(lua_State *L);

/* WKL_READ_BUFFER_SIZE bytes for the future to fill and the finisher to empty. May push a value. */
char *wkl_call_buffer(lua_State *L, wkl_io_call *call);

/* As wkl_await. A call that runs out of time finishes with WK_E_TIMEOUT. */
int wkl_end_call(lua_State *L, const wkl_io_call *call, wk_future future, wkl_finish finish);

/* The method set_timeout, given its object. */
int wkl_set_timeout(lua_State *L, wkl_io_object *object);

#endif
