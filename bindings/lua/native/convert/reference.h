/* Values that are not copied: Lua's as references in C, and the host's as opaque values in Lua. */
#ifndef WKL_CONVERT_REFERENCE_H
#define WKL_CONVERT_REFERENCE_H

#include "task/state.h"

/* wk_lua_reference. Needs six free stack slots. */
wk_status wkl_to_reference(wkl_state *state, lua_State *L, int index, wk_value *out);

/* Pushes what `value` refers to, if it is a reference into this state. */
bool wkl_push_referent(const wkl_state *state, lua_State *L, const wk_value *value);

/* Pushes an opaque value that holds nil, and returns the place to fill. */
wk_value *wkl_new_opaque(lua_State *L);
const wk_value *wkl_test_opaque(lua_State *L, int index);

/* wk_lua_push_object for an object that is only borrowed. */
void wkl_push_opaque(lua_State *L, const wk_value *object);

#endif
