/* wakeful.lua._glue: joins the Lua binding's host interface to the Python binding's.
 *
 * - Data crosses as a wk_value, which each binding converts for its own language. So Python is
 *   called only where Lua cannot raise, and a Lua error never unwinds through CPython.
 * - Lua may be running without the GIL. What Lua calls takes it with PyGILState_Ensure, and lets it
 *   go before any Lua call that can raise.
 * - Only the home thread touches the lua_State. Python objects that refer to it may be anywhere. */
#ifndef WKPL_INTERPRETER_H
#define WKPL_INTERPRETER_H

#define PY_SSIZE_T_CLEAN
#include <wakeful/python.h>

#include <wakeful/lua.h>

typedef struct wkpl_slot wkpl_slot;

typedef struct wkpl_interpreter {
    PyObject_HEAD
    lua_State *L;                /* NULL once freed */
    wk_local_set *set;           /* retained; it frees the interpreter as it closes */
    unsigned long home;          /* the thread's identifier */
    PyObject *owner;             /* the State, until freed; it makes references and exceptions */
    PyTypeObject *function_type; /* the subclasses of Reference that stand for its values */
    PyTypeObject *object_type;

    size_t memory_used;
    size_t memory_limit;

    uint32_t depth;          /* nested entries into Lua, during which it cannot be freed */
    uint32_t eager_calls;    /* Python tasks started in place since Lua was last resumed */
    long clock_tick;         /* the coarse time at the end of the last call to Python */
    PyThreadState *released; /* while Lua runs without the GIL */
    wkpl_slot *orphans;      /* of references that died on other threads; guarded by the GIL */
} wkpl_interpreter;

/* Per process, as the table that it points to is. */
extern const wk_python_api *wkpl_python;

static inline wkpl_interpreter *wkpl_interpreter_of(lua_State *L) {
    return *(wkpl_interpreter **)lua_getextraspace(L);
}

/* interpreter.c */

/* Raises in Python, and returns -1, unless the interpreter is open and this is its thread. */
int wkpl_check_usable(wkpl_interpreter *self);

/* errors.c: these need the GIL. */

/* The exception for a failure in Lua, which is borrowed; or NULL with another one set. */
PyObject *wkpl_exception(wkpl_interpreter *self, const wk_value *error);

/* Raise in Python and return NULL: a borrowed error, and what a failed lua_pcall left, which is
 * popped. */
PyObject *wkpl_raise(wkpl_interpreter *self, const wk_value *error);
PyObject *wkpl_raise_pending(wkpl_interpreter *self, int lua_status);

/* references.c: Lua's values in Python. These need the GIL. */

extern PyType_Spec wkpl_reference_spec;

/* An "O&" converter that accepts a direct subclass of Reference. */
int wkpl_to_reference_type(PyObject *type, void *out);

/* A Function or an Object for the value at `index`. Raises only in Python. */
PyObject *wkpl_reference_new(lua_State *L, int index);

/* The Lua reference in `object` if it is one of this interpreter's, borrowed from it; or NULL. */
const wk_value *wkpl_reference_value(wkpl_interpreter *self, PyObject *object);

void wkpl_release_orphans(wkpl_interpreter *self);

/* objects.c: Python's objects in Lua. */

/* Registers their metatable. May raise. */
void wkpl_open_objects(lua_State *L);

/* The hooks of wk_lua_config. */
bool wkpl_push_host(void *data, lua_State *L, const wk_value *value);
bool wkpl_to_host(void *data, lua_State *L, int index, wk_value *out);

/* Pushes copies of `count` values under lua_pcall, and returns its status. */
int wkpl_push_values(lua_State *L, const wk_value *values, size_t count);

/* sandbox.c: replaces the base functions that a safe state has in a narrower form. May raise. */
int wkpl_narrow_base(lua_State *L);

/* calls.c: Lua calls Python. */

/* The function that stands for a Python callable, whose userdata is upvalue 1. */
int wkpl_call_python(lua_State *L);

#endif
