/* Offering C functions and kinds of userdata to Lua.
 *
 * - Functions are registered with wkl_set_functions or as methods of a class, which names them in
 *   messages and, on some Luas, is what lets them wait.
 * - Any helper may raise, as may any Lua call that allocates. So check arguments first, make the
 *   Lua object before the resource that it will own, and make a future last.
 * - lua_close finalizes objects before it drops the tasks that wait on them. A future therefore
 *   holds its own reference to the resource, or at least does not touch it when dropped. */
#ifndef WKL_BASE_CLASS_H
#define WKL_BASE_CLASS_H

#include "base/error.h"

/* A list of these ends with a zeroed one. */
typedef struct wkl_function {
    const char *name;
    lua_CFunction call;
    bool waits; /* it may end in wkl_await */
} wkl_function;

/* Adds the functions to the table on top of the stack. Messages put `prefix` before each name. */
void wkl_set_functions(lua_State *L, const char *prefix, const wkl_function *functions);

/* The same, but in a new table, which becomes the field `name`. */
void wkl_add_module(lua_State *L, const char *name, const char *prefix,
                    const wkl_function *functions);

/* Replaces the C function on top of the stack by one that can wait. Without continuations that is a
 * wrapper, which passes the results to the function that wkl_set_settle has popped. May raise. */
void wkl_make_waiting(lua_State *L, const char *name);
void wkl_set_settle(lua_State *L);

/* A kind of userdata. Its address identifies it, and its metatable is made on first use. */
typedef struct wkl_class {
    const char *name; /* such as "wakeful.channel" */
    size_t size;
    const wkl_function *methods; /* optional; one named "close" also serves as __close */

    /* Optional: the finalizer. The object is zeroed afterwards and a script may still reach it, so
     * a zeroed object must be a valid, closed one. */
    void (*release)(void *object);

    const wkl_function *metamethods; /* optional; these override the defaults */
} wkl_class;

/* Pushes a new, zeroed object. Aligned for pointers, integers and doubles. */
void *wkl_new(lua_State *L, const wkl_class *type);

/* The object at `index`. If it is of another type, wkl_test returns NULL and wkl_check raises. */
void *wkl_test(lua_State *L, int index, const wkl_class *type);
void *wkl_check(lua_State *L, int index, const wkl_class *type);

/* wkl_check for an object that begins with a pointer. Also raises if it has been finalized. */
void *wkl_check_live(lua_State *L, int index, const wkl_class *type);

/* Pushes the table of the class's methods, which more may be added to. */
void wkl_push_methods(lua_State *L, const wkl_class *type);

/* The sentinel is a userdata in the registry that holds one pointer: NULL until the binding is
 * open, and again once it has closed. lua_close finalizes the newest objects first, so it must be
 * older than all our others. */
void **wkl_new_sentinel(lua_State *L, lua_CFunction finalize);

/* Return that pointer. If it is NULL, the second raises. They need one stack slot. */
void *wkl_read_sentinel(lua_State *L);
void *wkl_check_open(lua_State *L);

#endif
