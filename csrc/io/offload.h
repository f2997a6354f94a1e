/* Calls on the blocking pool or the ring that have no effect after they were reported as cancelled.
 *
 * Unlike wk_spawn_blocking, these queue their work only at the first poll, and their futures have a
 * `cancel`. A call *commits* before its first effect. A cancel that comes earlier ends the future
 * at once with WK_E_CANCELLED, and the commit then fails. After a later one, the future ends with
 * the call's own outcome.
 *
 * A future that is dropped cannot be polled on. So the drop of a committed call blocks until the
 * call has ended, unless it has been running for more than a second. */
#ifndef WK_IO_OFFLOAD_H
#define WK_IO_OFFLOAD_H

#include "sys/file_syscall.h"

#include <poll.h>
#include <wakeful/blocking.h>

typedef struct wk__call wk__call;
typedef wk_status (*wk__work)(wk__call *call, void *data, wk_value *out);

/* What a dump shows of a call. `kind` is a constant. `subject` is copied, and may be NULL. */
typedef struct wk__title {
    const char *kind;
    const char *subject;
} wk__title;

/* The work commits by itself, or never if it has no effect. Once it has committed, it may wait
 * without bound only in wk__call_wait. `drop` is required. */
wk_future wk__offload(wk_handle *handle, wk__title title, wk__work work, void *data,
                      void (*drop)(void *data));

/* The same for work in steps, which starts on the ring if its first poll can use that, and else on
 * the pool. It is the same work on both. A step that has asked for one of the next two returns
 * WK_OK, and `work` is then called again. */
wk_future wk__offload_steps(wk_handle *handle, wk__title title, wk__work work, void *data,
                            void (*drop)(void *data));

/* The rest is for the work. */

/* Has `syscall` made before the next step. What it points to must last until `drop`. */
void wk__call_request(wk__call *call, wk__syscall syscall);

/* True on the pool. Otherwise the step may not block, and this has it run again where it may. */
bool wk__call_may_block(wk__call *call);

/* The last system call that was requested, with its result. */
const wk__syscall *wk__call_reply(const wk__call *call);

/* Each of these fails with WK_E_CANCELLED after a cancel or a drop of the future. */

wk_status wk__call_check(wk__call *call);
wk_status wk__call_commit(wk__call *call);

/* As poll() on one fd, which may be -1 in order only to pause. */
wk_status wk__call_wait(wk__call *call, struct pollfd *awaited, int milliseconds);

#endif
