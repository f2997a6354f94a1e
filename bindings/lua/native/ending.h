/* Waiting, for a bounded time, for what was written: at the end of wk.run, and of the program. */
#ifndef WKL_ENDING_H
#define WKL_ENDING_H

#include "state.h"

/* Set `state`, and zero the rest. */
typedef struct wkl_ending {
    wkl_state *state;
    wk_future file_call_limit;
    wk_future drain;
    bool is_hurried; /* Ctrl-C has ended the wait for closed streams */
    bool is_stuck;
    wk_value drained; /* the drain's outcome */
} wkl_ending;

/* While tasks outlast the main one. True once one has waited too long for a file call that began
 * before it was cancelled, as on a stalled disk. */
bool wkl_ending_is_stuck(wkl_ending *self, wk_context *cx);

/* Once no task is left. True when the wait for closed streams is over. */
bool wkl_ending_drain(wkl_ending *self, wk_context *cx);

/* `count` is that of Ctrl-C so far. The second ends the wait, and so does one that comes during it.
 */
void wkl_ending_interrupt(wkl_ending *self, int count);

/* Reports what was given up as an unhandled error, and releases all. */
void wkl_ending_report(wkl_ending *self);

/* Whether the outcome of wk_handle_drain says that bytes may be lost. */
bool wkl_is_loss(const wk_value *outcome);

/* Blocks for the closed streams of the state's private runtime. Runs no task and no Lua. */
void wkl_drain_before_exit(wkl_state *state);

#endif
