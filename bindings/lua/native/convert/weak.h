/* The weak tables in which conversion remembers things about values, out of a script's sight.
 *
 * Lua never shrinks a table that the collector has emptied, so these are made anew after a burst.
 * That happens in a finalizer: hold neither table across a call that may collect. */
#ifndef WKL_CONVERT_WEAK_H
#define WKL_CONVERT_WEAK_H

#include "task/state.h"

/* May raise. */
void wkl_open_weak_tables(wkl_state *state, lua_State *L);

/* `which` is WKL_KEPT_SHAPES, whose keys are weak, or WKL_KEPT_IDENTITIES, whose values are.
 * A shape that is not found may have moved to WKL_KEPT_OLD_SHAPES. */

/* Replaces the key on top of the stack by its value. */
static inline void wkl_weak_get(const wkl_state *state, lua_State *L, wkl_kept which) {
    wkl_push_kept(state, L, which);
    lua_insert(L, -2);
    lua_rawget(L, -2);
    lua_remove(L, -2);
}

/* Pops a key and a value into the table. May raise. */
void wkl_weak_set(wkl_state *state, lua_State *L, wkl_kept which);

#endif
