/* Spawning, and the handle through which scripts see a task. */
#ifndef WKL_API_SPAWN_H
#define WKL_API_SPAWN_H

#include "task/state.h"

/* Makes a task of the function at `index` and the values above it, and leaves its handle in their
 * place. `name` may be NULL, and `flags` are WK_SPAWN_ ones. May raise. */
wkl_task *wkl_spawn(lua_State *L, int index, const char *name, uint32_t flags);

/* Pushes the results of the ended task at `index` and returns their number, or raises its error. */
int wkl_push_outcome(wkl_state *state, lua_State *L, int index);

#endif
