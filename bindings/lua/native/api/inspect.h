/* wk.dump and wk.metrics. */
#ifndef WKL_API_INSPECT_H
#define WKL_API_INSPECT_H

#include "task/state.h"

/* Pushes the name, wait and stack of every task, as text. May raise. */
void wkl_push_dump(wkl_state *state, lua_State *L);

#endif
