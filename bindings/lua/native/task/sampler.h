/* Has a busy script store its line, for the watchdog.
 *
 * Lua keeps the place of a running function in a register, and stores it only at a call. So a loop
 * that calls nothing would be shown at an earlier line. A hook makes Lua store it, and only a
 * signal handler on the script's thread may set one. The signal comes from a timer on that thread's
 * CPU time, so a call that blocks is never interrupted. */
#ifndef WKL_TASK_SAMPLER_H
#define WKL_TASK_SAMPLER_H

#include "task/types.h"

typedef struct wkl_sampler wkl_sampler;

/* On the state's thread. NULL where the system has no such timer, or the host uses the signal. */
wkl_sampler *wkl_sampler_new(wkl_state *state);
void wkl_sampler_free(wkl_sampler *sampler);

/* Takes a wkl_sampler, and returns within a few milliseconds. On any other thread. */
void wkl_sample(void *sampler);

/* The hook, which only removes itself. */
void wkl_sample_hook(lua_State *L, lua_Debug *event);

#endif
