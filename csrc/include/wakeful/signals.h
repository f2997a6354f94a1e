/* Signals as futures.
 *
 * A handler is installed only while a signal is watched: when its last watch is closed, the host's
 * own handler is back. Every watch of a signal, on any runtime, sees each delivery, but deliveries
 * that come before it is polled count as one. In a forked child, the parent's watches see nothing
 * and the host's handler runs. For SIGCHLD it always runs too. Every function here runs on any
 * thread. */
#ifndef WAKEFUL_SIGNALS_H
#define WAKEFUL_SIGNALS_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* A watch on one signal. */
typedef struct wk_signal wk_signal;

/* Flags of wk_signal_watch. */
enum {
    /* Waiting on it does not hold off on_stall. */
    WK_SIGNAL_BACKGROUND = 1,
    /* A last resort: sees only the first delivery that no ordinary watch sees. The next such one
     * goes to the host's handler or takes its default action, so a second Ctrl-C stops even a task
     * that never yields. Deliveries after the first make a blocked system call fail with EINTR. */
    WK_SIGNAL_ONCE = 2
};

/* Watches from now on. Fails with WK_E_INVALID for a signal that cannot be caught, and for one that
 * reports a fault, such as SIGSEGV. */
WK_API wk_status wk_signal_watch(wk_handle *handle, int32_t number, uint32_t flags,
                                 wk_signal **out);

/* For reaching a thread that is too busy to poll: `notice` runs inside the signal handler, on any
 * thread, before the watch is told of each delivery, so it must be async-signal-safe. A
 * WK_SIGNAL_ONCE watch sees the next delivery too while it returns true. It is not running after
 * the watch's last release. Call this at most once. */
WK_API void wk_signal_on_delivery(wk_signal *watch, bool (*notice)(void *data), void *data);

/* Returns a number that names the calling thread for as long as that runs. Async-signal-safe. */
WK_API uint64_t wk_thread_self(void);

/* For reaching a busy thread on Windows, where no signal interrupts one: stops another `thread`,
 * runs `action` on this one and lets it go on. `action` must be async-signal-safe, since the thread
 * may hold any lock. WK_E_SRCH if the thread has ended. Elsewhere this fails with WK_E_UNSUPPORTED:
 * send the thread a signal. */
WK_API wk_status wk_thread_pause(uint64_t thread, void (*action)(void *data), void *data);

/* Resolves to the signal's number once it has come since the last such future ended. Send. It holds
 * a reference to the watch, and dropping it loses no delivery. */
WK_API wk_future wk_signal_next(wk_signal *watch);

/* Stops watching: waiting and later futures fail with WK_E_CLOSED. Release it still. */
WK_API void wk_signal_close(wk_signal *watch);

/* The last release closes the watch. */
WK_API void wk_signal_release(wk_signal *watch);

/* Convert between this platform's numbers and names such as "SIGTERM", in which "SIG" may be left
 * out. They return 0 and NULL for what they do not know. A name is static. */
WK_API int32_t wk_signal_number(const char *name);
WK_API const char *wk_signal_name(int32_t number);

WK_END_DECLS

#endif
