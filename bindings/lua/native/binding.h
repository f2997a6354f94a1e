/* What every part of the binding uses to offer functions, objects and waits to Lua.
 *
 * - Functions are registered with wkl_set_functions or as methods of a class, which names them in
 *   messages and, on some Luas, is what lets them wait.
 * - Any helper may raise, as may any Lua call that allocates. So check arguments first, make the
 *   Lua object before the resource that it will own, and make a future last.
 * - lua_close finalizes objects before it drops the tasks that wait on them. A future therefore
 *   holds its own reference to the resource, or at least does not touch it when dropped. */
#ifndef WKL_BINDING_H
#define WKL_BINDING_H

#include "compat.h"

#include <wakeful/wakeful.h>

/* A list of these ends with a zeroed one. */
typedef struct wkl_function {
    const char *name;
    lua_CFunction call;
    bool waits; /* it may end in wkl_await */
} wkl_function;

/* Adds the functions to the table on top of the stack. */
void wkl_set_functions(lua_State *L, const wkl_function *functions);

/* A kind of userdata. Its address identifies it, and its metatable is made on first use. */
typedef struct wkl_class {
    const char *name; /* such as "wakeful.channel" */
    size_t size;
    const wkl_function *methods; /* one named "close" also serves as __close */

    /* Optional: the finalizer. The object is zeroed afterwards and a script may still reach it, so
     * a zeroed object must be a valid, closed one. */
    void (*release)(void *object);

    const wkl_function *metamethods; /* optional; these override the defaults */
} wkl_class;

/* Pushes a new, zeroed object. Aligned for pointers, integers and doubles. */
void *wkl_new(lua_State *L, const wkl_class *type);

/* The object at `index`. If it is of another type, wkl_test gives NULL and wkl_check raises. */
void *wkl_test(lua_State *L, int index, const wkl_class *type);
void *wkl_check(lua_State *L, int index, const wkl_class *type);

/* Argument checks. Seconds become nanoseconds; NaN is refused. Text has no zero byte. */
uint64_t wkl_check_duration(lua_State *L, int index);
int64_t wkl_check_integer(lua_State *L, int index, int64_t least, int64_t most);
const char *wkl_check_text(lua_State *L, int index);

/* The state's runtime, borrowed. A private one is made on first use. */
wk_handle *wkl_handle(lua_State *L);

/* Ends a wait: pushes the results and gives their number, raises, or ends in another wkl_await. It
 * finds the stack as wkl_await left it. `status` is WK_OK, or that of the error in `result`. The
 * task owns `result` and drops it later, so raising leaks nothing; move out of it to keep it. */
typedef int (*wkl_finish)(lua_State *L, wk_status status, wk_value *result);

/* `return wkl_await(L, future, finish);` waits for `future`, which it takes, and costs no yield if
 * that is ready. Values on the stack stay alive whenever it is polled, so it may borrow strings and
 * objects from there, and its state may lie inside such an object. It is dropped before `finish`
 * runs. If the task is cancelled, the future is cancelled and awaited if it has that slot, and else
 * dropped; then the cancellation is raised in place of `finish`. Outside a task, or where Lua
 * cannot yield, this raises and the future is never polled. */
int wkl_await(lua_State *L, wk_future future, wkl_finish finish);

/* Room in the running task for the state of a future that is given to wkl_await next, which spares
 * an allocation. It keeps its contents until `finish` has returned. Raises as wkl_await does. */
enum { WKL_SCRATCH_SIZE = 96 };
void *wkl_scratch(lua_State *L);

/* Push nil, a message and a code such as "ECONNREFUSED", and give 3. */
int wkl_fail(lua_State *L, const wk_value *error);
int wkl_fail_status(lua_State *L, wk_status status);

/* Raises wk_status_message(status), for misuse and lack of memory. */
int wkl_raise_status(lua_State *L, wk_status status);

/* Finishers that give wkl_fail on failure, and otherwise true, or the result as a Lua value. */
int wkl_finish_true(lua_State *L, wk_status status, wk_value *result);
int wkl_finish_value(lua_State *L, wk_status status, wk_value *result);

/* Pushes the compiled chunk of wakeful/<name>.lua, which the build embeds. */
void wkl_load(lua_State *L, const char *name);

/* Adds the I/O modules to the module table, which is on top of the stack and complete otherwise. */
void wkl_open_io(lua_State *L);

#endif
