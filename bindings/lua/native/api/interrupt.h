/* Ctrl-C during wk.run. */
#ifndef WKL_API_INTERRUPT_H
#define WKL_API_INTERRUPT_H

#include "task/state.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

#if defined(_POSIX_TIMERS) && _POSIX_TIMERS > 0 && defined(SIGALRM)
#define WKL_HAS_TIMERS 1
#else
#define WKL_HAS_TIMERS 0
#endif

/* How many signals wk.run takes for itself. */
enum { WKL_PRESSES = 2 };

typedef struct wkl_interrupts {
    wkl_state *state;
    uint64_t thread;
    wk_signal *watch;
    wk_future next;
    volatile sig_atomic_t count;
#if WKL_HAS_TIMERS
    pid_t process;
    int timer_count;
    timer_t timers[WKL_PRESSES]; /* each sends one signal again */
#endif
} wkl_interrupts;

/* Counts the first two signals, and leaves later ones to the host. The second also stops a task
 * that never waits. If that fails, because the task is in a C function that does not return, the
 * host gets the two signals after all. `self` is zeroed, and must not move until it is unwatched.
 */
void wkl_watch_interrupts(wkl_interrupts *self, wkl_state *state);
void wkl_unwatch_interrupts(wkl_interrupts *self);

/* Returns the count, and arranges a wake for the next signal. */
int wkl_poll_interrupts(wkl_interrupts *self, wk_context *cx);

/* Has the coroutine raise at every instruction while the observer `is_interrupted`. */
void wkl_stop_coroutine(lua_State *coroutine);

#endif
