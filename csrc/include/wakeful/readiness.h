/* Readiness of a file descriptor: the driver says when, and you make the non-blocking call.
 *
 *     while ((status = wk_io_poll(io, WK_READABLE, cx->waker)) == WK_OK) {
 *         count = recv(fd, buffer, capacity, 0);
 *         if (count >= 0 || errno != EAGAIN) break;
 *         wk_io_clear(io, WK_READABLE);
 *     }
 *
 * Readiness is level-triggered: after a clear it comes back at the next driver poll if the fd is
 * still ready. So clearing after a short read is safe, and saves a system call. An error or a
 * hang-up counts as both readable and writable. Every function here runs on any thread; each
 * direction has one waiter at a time. */
#ifndef WAKEFUL_READINESS_H
#define WAKEFUL_READINESS_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* An fd that is registered with a runtime's driver. It has one owner, who frees it. */
typedef struct wk_io wk_io;

/* The directions of an fd or a stream. */
enum { WK_READABLE = 1, WK_WRITABLE = 2 };

/* Flags of wk_io_new. */
enum {
    /* The source takes the fd, makes it non-blocking and closes it; nobody else may. Without this
     * flag the fd stays the caller's and is left as it is, and closing it early is harmless. */
    WK_IO_OWNED = 1,
    /* For plumbing, such as a signal's pipe. Waiting on it does not hold off on_stall, and a busy
     * runtime with no other source looks at it only in every 32nd round. */
    WK_IO_BACKGROUND = 2,
    /* For the runtime's own work, such as a child. A jumping clock allows for a wait on it. */
    WK_IO_WORK = 4,
    /* A wait to read comes next, so that is asked for with the registration, in one system call. */
    WK_IO_READING = 8
};

/* Registers `fd`, and takes `fd` with WK_IO_OWNED. `ready` names the directions that count as ready
 * until they are cleared. Fails with WK_E_PERM for a regular file, WK_E_EXIST for an fd that is
 * registered already, and WK_E_NOSPC at the system's limit on epoll entries; for an owned fd, such
 * a failure may come from wk_io_poll instead. */
WK_API wk_status wk_io_new(wk_handle *handle, wk_fd fd, uint32_t flags, uint32_t ready,
                           wk_io **out);

/* Unregisters the fd, without a wake. An owned fd is closed at once, unless another thread has the
 * Core: then at its next driver poll. */
WK_API void wk_io_free(wk_io *io);

/* The fd that was registered. */
WK_API wk_fd wk_io_fd(const wk_io *io);

/* For one direction: returns WK_OK if it is ready, WK_E_AGAIN with a clone of `waker` stored if
 * not, and WK_E_CLOSED after shutdown. It ignores the coop budget. */
WK_API wk_status wk_io_poll(wk_io *io, uint32_t direction, wk_waker waker);

/* Marks the directions as not ready. */
WK_API void wk_io_clear(wk_io *io, uint32_t directions);

/* Drops the wakers stored for the directions. Call it when a waiter leaves before its wake. */
WK_API void wk_io_forget(wk_io *io, uint32_t directions);

WK_END_DECLS

#endif
