/* wakeful.lua._glue: joins the Lua binding's host interface to the Python binding's.
 *
 * - Data crosses as a wk_value, which each binding converts for its own language. So Python is
 *   called only where Lua cannot raise, and a Lua error never unwinds through CPython.
 * - Lua may be running without the GIL. What Lua calls takes it with PyGILState_Ensure, and lets it
 *   go before any Lua call that can raise.
 * - Only the home thread touches the lua_State, apart from heap.c. Python objects that refer to it
 *   may be anywhere. */
#ifndef WKPL_INTERPRETER_H
#define WKPL_INTERPRETER_H

#define PY_SSIZE_T_CLEAN
#include <wakeful/python.h>

#include <free_threading.h>

#include <wakeful/lua.h>

#include "allocator.h"

#include "links.h"

struct wkpl_interpreter {
    PyObject_HEAD
    lua_State *WKPY_ATOMIC L;    /* NULL once freed */
    wk_local_set *set;           /* retained; it frees the interpreter as it closes */
    unsigned long home;          /* the thread's identifier */
    PyObject *owner;             /* the State, until freed; it makes references and exceptions */
    PyTypeObject *function_type; /* the subclasses of Reference that stand for its values */
    PyTypeObject *object_type;
    wkpl_allocator allocator;
    wk_lua_stats stats; /* as last read */

    uint32_t depth;          /* nested entries into Lua, during which it cannot be freed */
    uint32_t eager_calls;    /* Python tasks started in place since Lua was last resumed */
    long clock_tick;         /* the coarse time at the end of the last call to Python */
    PyThreadState *released; /* while Lua runs without the GIL; changes only with it */

    /* Other threads use these and `owner`, under the interpreter's lock. */
    wkpl_slot *WKPY_ATOMIC orphans; /* of references that died there */
    bool is_closed;                 /* lua_close has returned */

    wkpl_links links;
};

/* Per process, as the table that it points to is. */
extern const wk_python_api *wkpl_python;

static inline wkpl_interpreter *wkpl_interpreter_of(lua_State *L) {
    return *(wkpl_interpreter **)lua_getextraspace(L);
}

/* interpreter.c */

/* Raises in Python, and returns -1, unless the interpreter is open and this is its thread. */
int wkpl_check_usable(wkpl_interpreter *self);

/* modules.c: has `require` and package.loadlib work for C modules. Needs no GIL. May raise. */
int wkpl_allow_c_modules(lua_State *L);

/* errors.c: these need the GIL. */

/* The exception for a failure in Lua, which is borrowed; or NULL with another one set. */
PyObject *wkpl_exception(wkpl_interpreter *self, const wk_value *error);

/* Raise in Python and return NULL: a borrowed error, and what a failed lua_pcall left, which is
 * popped. */
PyObject *wkpl_raise(wkpl_interpreter *self, const wk_value *error);
PyObject *wkpl_raise_pending(wkpl_interpreter *self, int lua_status);

/* Hands a failure that nobody will see to the loop. It is `on_failure`, and takes the GIL. */
void wkpl_report(void *data, const wk_value *error);

#endif
