/* Registration, errors and values: what the binding's own parts share beyond binding.h. */
#ifndef WKL_MODULE_H
#define WKL_MODULE_H

#include "state.h"

/* Each part's functions. Those called `primitives` go to the Lua side, not to scripts. */
extern const wkl_function wkl_block_primitives[];
extern const wkl_function wkl_channel_functions[];
extern const wkl_function wkl_clock_functions[];
extern const wkl_function wkl_coroutine_primitives[];
extern const wkl_function wkl_error_primitives[];
extern const wkl_function wkl_inspect_functions[];
extern const wkl_function wkl_report_functions[];
extern const wkl_function wkl_report_primitives[];
extern const wkl_function wkl_run_functions[];
extern const wkl_function wkl_sync_functions[];
extern const wkl_function wkl_sync_primitives[];
extern const wkl_function wkl_task_functions[];
extern const wkl_function wkl_task_primitives[];
extern const wkl_function wkl_time_functions[];
extern const wkl_function wkl_wait_primitives[];

extern const wkl_class wkl_channel_class;
extern const wkl_class wkl_mutex_class;
extern const wkl_class wkl_semaphore_class;

void wkl_open_errors(wkl_state *state, lua_State *L);
void wkl_open_reports(wkl_state *state, lua_State *L);
void wkl_open_waits(wkl_state *state, lua_State *L);

/* The Lua sources, which the build generates. The list ends with a zeroed one. */
typedef struct wkl_source {
    const char *name;
    const unsigned char *text;
    size_t length;
} wkl_source;

extern const wkl_source wkl_sources[];

/* register.c */

/* Pushes a function whose upvalue is its name, for messages. */
void wkl_push_function(wkl_state *state, lua_State *L, const char *prefix,
                       const wkl_function *function);

/* wkl_set_functions, with `prefix` before each name in messages. */
void wkl_set_functions_named(lua_State *L, const char *prefix, const wkl_function *functions);

void wkl_push_metatable(lua_State *L, const wkl_class *type);

/* Raises unless the value can be called. */
void wkl_check_callable(lua_State *L, int index);

/* options.c */

/* Checks that `index` is absent, nil or a table whose string keys are all among `names`, which are
 * separated by spaces. Afterwards it is the top of the stack. */
void wkl_check_options(lua_State *L, int index, const char *names);

/* One option, or the default if it is nil. */
bool wkl_option_flag(lua_State *L, int index, const char *name, bool fallback);
int64_t wkl_option_integer(lua_State *L, int index, const char *name, int64_t most,
                           int64_t fallback);

/* Pushes the option, and says whether it is set. Raises if it is not of `type`. */
bool wkl_option_push(lua_State *L, int index, const char *name, int type);

/* error.c
 *
 * A failure is a table that the binding's protected calls make of an error, to carry its traceback
 * along. Cancellations and memory errors travel bare. */

enum {
    WKL_FAILURE_ERROR = 1,
    WKL_FAILURE_TRACEBACK,
    WKL_FAILURE_TASK,
    WKL_FAILURE_ORIGINAL, /* of a copy: the failure that the error was first raised with */
    WKL_FAILURE_TICKET
};

/* Lua raises this very string when an allocation fails. */
#define WKL_MEMORY_ERROR "not enough memory"

/* Whether the frame, for which lua_getinfo has given "S", runs the binding's own Lua code. */
bool wkl_is_own_frame(const lua_Debug *frame);

/* Finds the innermost frame that runs a script, and fills in its "Sl". */
bool wkl_find_caller(lua_State *L, lua_Debug *frame);

/* luaL_error, but with the position of the script, not of the binding's Lua code. */
int wkl_error(lua_State *L, const char *format, ...);

/* The name of the registered function that is running. */
const char *wkl_function_name(lua_State *L);

/* Raises "bad argument #<index> to <name> (<expected> expected, got <type>)". */
int wkl_type_error(lua_State *L, int index, const char *expected);

/* Pushes an error table for WK_E_CANCELLED, WK_E_TIMEOUT or another status. */
void wkl_push_error_table(const wkl_state *state, lua_State *L, wk_status status,
                          const char *message);

/* Pushes what an error value is in Lua. */
void wkl_push_error(wkl_state *state, lua_State *L, const wk_value *error);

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

/* Makes the error value that wk_lua_call describes. */
void wkl_failure_to_value(wkl_state *state, lua_State *L, int index, wk_value *out);

/* copy_in.c and copy_out.c
 *
 * A part that a value holds twice is copied twice. So that this cannot grow without end, a copy may
 * take the allowance in bytes, and so many times the size of the original. */

enum { WKL_COPY_ALLOWANCE = 64 << 20, WKL_COPY_GROWTH = 8 };

void wkl_push_value(wkl_state *state, lua_State *L, const wk_value *value);

/* The same, but may move out of `value`, which also serves host objects that cannot be cloned. */
void wkl_push_taken(wkl_state *state, lua_State *L, wk_value *value);

/* wk_lua_to_value and wk_lua_reference. They need six free stack slots. */
wk_status wkl_to_value(wkl_state *state, lua_State *L, int index, wk_value *out);
wk_status wkl_to_reference(wkl_state *state, lua_State *L, int index, wk_value *out);

/* Copies the items 1 to `count` of the table at `index` as a list, even if some are nil. */
wk_status wkl_sequence_to_value(wkl_state *state, lua_State *L, int index, size_t count,
                                wk_value *out);

/* reference.c */

/* Pushes what `value` refers to, if it is a reference into this state. */
bool wkl_push_referent(const wkl_state *state, lua_State *L, const wk_value *value);

/* Pushes an opaque value that holds nil, and gives the place to fill. */
wk_value *wkl_new_opaque(lua_State *L);
const wk_value *wkl_test_opaque(lua_State *L, int index);

/* run.c */

/* The private runtime. Raises if the state has the host's. */
wk_runtime *wkl_own_runtime(lua_State *L);

/* channel.c */

void wkl_push_channel(lua_State *L, wk_channel *channel);

/* The channel at `index`, or NULL. From now on it is shared with the host. `copy` copies what a
 * reference refers to. Neither raises. */
wk_channel *wkl_export_channel(lua_State *L, int index, wk_channel_convert copy, void *data);

/* If so, another thread may end the wait. */
bool wkl_waits_on_shared_channel(const wkl_task *task);

#endif
