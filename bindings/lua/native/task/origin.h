/* Where an error began, and how it is shown.
 *
 * A script gets the bare error, which must stay the same value. So the state remembers the
 * traceback of each error that the binding has raised again: of an object for as long as that
 * lives, and of the latest few strings and other plain values. */
#ifndef WKL_TASK_ORIGIN_H
#define WKL_TASK_ORIGIN_H

#include "task/types.h"

void wkl_open_origins(wkl_state *state, lua_State *L);

/* Remembers the traceback of the failure on top of the stack. Short of memory, it does nothing. */
void wkl_remember_origin(wkl_state *state, lua_State *L);

/* Pushes a table with the traceback fields of a failure, for the error at `index`, or nil. */
void wkl_recall_origin(const wkl_state *state, lua_State *L, int index);

/* Pops a traceback of `coroutine` into the failure below it. */
void wkl_set_traceback(lua_State *L, const lua_State *coroutine);

/* Pushes the traceback of the failure at `index`. If that was taken elsewhere, the frames of
 * `coroutine` from `level` on follow it, and the result is true. */
bool wkl_push_continued_traceback(lua_State *L, int index, lua_State *coroutine, int level);

/* Pushes the error at `index` as tostring would, but a plain table by its fields. */
void wkl_push_error_text(lua_State *L, int index);

#endif
