/* The kernel's side of a ring: io_uring, where the build has liburing. One thread at a time. */
#ifndef WK_SYS_URING_H
#define WK_SYS_URING_H

#include "sys/file_syscall.h"
#include "sys/poller.h"

/* The most calls that may be between wk__uring_add and wk__uring_take. */
enum { WK__URING_CAPACITY = 128 };

typedef struct wk__uring wk__uring;

/* Returns a ring whose completions end the waits of `poller`, or NULL if there is none to be had.
 * For the poller's holder. */
wk__uring *wk__uring_open(wk__poller *poller);

/* No call is left in it. */
void wk__uring_close(wk__uring *ring);

/* `call`, and all that it points to, is the kernel's until it is taken. */
void wk__uring_add(wk__uring *ring, wk__syscall *call);

/* Gives the kernel all that was added, in one system call. False once the kernel has refused that:
 * from then on, every call is turned down. */
bool wk__uring_submit(wk__uring *ring);

/* Returns a call that has ended, or NULL. If it is not `*has_result`, the ring turned it down and
 * it had no effect: make it in another way. */
wk__syscall *wk__uring_take(wk__uring *ring, bool *has_result);

/* Sleeps until a call may have ended. It alone may run beside the others. */
void wk__uring_wait(wk__uring *ring, int milliseconds);

#endif
