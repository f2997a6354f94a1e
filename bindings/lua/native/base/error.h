/* Errors that a function raises for misuse, or returns as nil, a message and a code. */
#ifndef WKL_BASE_ERROR_H
#define WKL_BASE_ERROR_H

#include "base/compat.h"

#include <wakeful/wakeful.h>

/* Lua raises this very string when an allocation fails. Ours for the memory limit begins with it.
 */
#define WKL_MEMORY_ERROR "not enough memory"

/* How the chunk names of the binding's own Lua code begin. */
#define WKL_OWN_SOURCE "=wakeful/"

/* Whether the frame, for which lua_getinfo has filled in "S", runs the binding's own Lua code. */
bool wkl_is_own_frame(const lua_Debug *frame);

/* Finds the innermost frame from `level` on that runs a script, and fills in its "Sl". */
bool wkl_find_script(lua_State *L, int level, lua_Debug *frame);

static inline bool wkl_find_caller(lua_State *L, lua_Debug *frame) {
    return wkl_find_script(L, 1, frame);
}

/* luaL_error, but with the position of the script, not of the binding's Lua code. */
int wkl_error(lua_State *L, const char *format, ...);

/* The name of the registered function that is running. */
const char *wkl_function_name(lua_State *L);

/* Raises "bad argument #<index> to <name> (<expected> expected, got <type>)". */
int wkl_type_error(lua_State *L, int index, const char *expected);

/* Raises wk_status_message(status), for misuse and lack of memory. */
int wkl_raise_status(lua_State *L, wk_status status);

/* Push nil, a message and a code such as "ECONNREFUSED", and return 3. */
int wkl_fail_with(lua_State *L, wk_status status, const char *message);
int wkl_fail(lua_State *L, const wk_value *error);
int wkl_fail_status(lua_State *L, wk_status status);

#endif
