/* Closing a state: wk_lua_close, lua_close, and the end of the program. */
#ifndef WKL_API_CLOSE_H
#define WKL_API_CLOSE_H

#include "task/state.h"

/* Drops the tasks and the private runtime. lua_close does this by itself. */
void wkl_state_close(wkl_state *state);

/* Whether the outcome of wk_handle_drain says that bytes may be lost. */
bool wkl_is_loss(const wk_value *outcome);

#endif
