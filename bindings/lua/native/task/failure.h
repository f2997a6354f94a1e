/* Error tables, and failures.
 *
 * A failure is a table that the binding's protected calls make of an error, to carry its traceback
 * along. Cancellations and memory errors travel bare. */
#ifndef WKL_TASK_FAILURE_H
#define WKL_TASK_FAILURE_H

#include "task/state.h"

enum {
    WKL_FAILURE_ERROR = 1,
    WKL_FAILURE_TRACEBACK,
    WKL_FAILURE_COROUTINE, /* the address of the one whose frames end the traceback */
    WKL_FAILURE_TASK,
    WKL_FAILURE_ORIGINAL, /* of a copy: the failure that the error was first raised with */
    WKL_FAILURE_TICKET
};

void wkl_open_failures(wkl_state *state, lua_State *L);

/* Pushes an error table for WK_E_CANCELLED, WK_E_TIMEOUT or another status. */
void wkl_push_error_table(const wkl_state *state, lua_State *L, wk_status status,
                          const char *message);

/* Pushes the `origin` of an error table, or nil for any other value. */
void wkl_push_origin(const wkl_state *state, lua_State *L, int index);

/* The status that describes an error which has no origin. */
wk_status wkl_status_of(const wkl_state *state, lua_State *L, int index);

bool wkl_is_cancellation(const wkl_state *state, lua_State *L, int index);

/* Makes the value on top of the stack a failure, unless it is one. */
void wkl_to_failure(const wkl_state *state, lua_State *L);

/* Replaces the failure on top of the stack by a new one with its error and traceback. */
void wkl_copy_failure(const wkl_state *state, lua_State *L);

/* Whether the failures at two indexes stem from one error. */
bool wkl_is_same_failure(lua_State *L, int first, int second);

/* Raises the error of the failure, or the bare error, on top of the stack. */
int wkl_rethrow(wkl_state *state, lua_State *L);

/* Pushes the failure's error as text, followed by its traceback. */
void wkl_push_failure_text(lua_State *L, int index);

/* note_error(error, [coroutine that it ended]): the message handler of every protected call. */
int wkl_note_error(lua_State *L);

#endif
