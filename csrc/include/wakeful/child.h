/* Following a child process that the host starts in its own way, as Python's subprocess does.
 *
 * This needs no runtime and installs no SIGCHLD handler. The calls come in this order: new, then
 * introduce if that was asked for, adopt, and any others. One thread at a time may use a child. */
#ifndef WAKEFUL_CHILD_H
#define WAKEFUL_CHILD_H

#include <wakeful/base.h>

WK_BEGIN_DECLS

/* A child process that is being followed. It has one owner, who frees it. */
typedef struct wk_child wk_child;

/* Flags of wk_child_new. */
enum {
    /* The new process will call wk_child_introduce. A host that ignores SIGCHLD, or reaps in a
     * handler, needs that: a short process may be gone before it is adopted, with its exit code. */
    WK_CHILD_INTRODUCED = 1
};

/* Prepares to follow a process that is yet to be started. The caller owns the result. */
WK_API wk_status wk_child_new(uint32_t flags, wk_child **out);

/* Call it in the new process, between fork and exec. It is async-signal-safe. */
WK_API void wk_child_introduce(const wk_child *child);

/* Follows the process `id`, once that has run its program. From then on it is reaped when it ends,
 * even after wk_child_free. On failure that is left to the host. */
WK_API wk_status wk_child_adopt(wk_child *child, int32_t id);

/* Returns a borrowed fd that is readable once the process has ended, or -1 before it is adopted. */
WK_API wk_fd wk_child_fd(const wk_child *child);

/* Stores the exit code, or minus the number of the signal that ended the process, as often as it is
 * asked. Returns WK_E_AGAIN while the process runs. If the host has reaped it, only Linux from 6.15
 * still knows how it ended: elsewhere this fails with WK_E_CHILD. */
WK_API wk_status wk_child_reap(wk_child *child, int32_t *outcome);

/* Sends a signal. Does nothing once the process has been reaped, since its id may be another's, or
 * in a forked copy of the host. */
WK_API wk_status wk_child_kill(wk_child *child, int32_t number);

/* Frees `child`, and leaves the process running. */
WK_API void wk_child_free(wk_child *child);

WK_END_DECLS

#endif
