/* Ctrl-C during wk.run. */
#ifndef WKL_INTERRUPT_H
#define WKL_INTERRUPT_H

#include "state.h"

#include <pthread.h>
#include <signal.h>

typedef struct wkl_interrupts {
    wkl_state *state;
    pthread_t thread;
    wk_signal *watch;
    wk_future next;
    volatile sig_atomic_t count;
} wkl_interrupts;

/* Counts the first two signals, and leaves later ones to the host. The second also stops a task
 * that never waits. `self` is zeroed, and must not move until it is unwatched. */
void wkl_watch_interrupts(wkl_interrupts *self, wkl_state *state);
void wkl_unwatch_interrupts(wkl_interrupts *self);

/* Gives the count, and arranges a wake for the next signal. */
int wkl_poll_interrupts(wkl_interrupts *self, wk_context *cx);

/* Has the coroutine raise at every instruction while the state `is_interrupted`. */
void wkl_stop_coroutine(lua_State *coroutine);

#endif
