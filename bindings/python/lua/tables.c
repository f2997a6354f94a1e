/* The operations of wakeful.lua.Table. Those that are not raw may run a script's metamethods. */
#include "interpreter.h"

static int get(lua_State *L) {
    lua_settop(L, 2);
    lua_gettable(L, 1);
    return 1;
}

static int set(lua_State *L) {
    lua_settop(L, 3);
    lua_settable(L, 1);
    return 0;
}

static int has(lua_State *L) {
    get(L);
    lua_pushboolean(L, !lua_isnil(L, -1));
    return 1;
}

static int keys(lua_State *L) {
    lua_settop(L, 1);
    lua_newtable(L);
    lua_Integer count = 0;
    for (lua_pushnil(L); lua_next(L, 1);) {
        lua_copy(L, -2, -1);
        lua_rawseti(L, 2, ++count);
    }
    return 1;
}

static int raw_get(lua_State *L) {
    lua_settop(L, 2);
    lua_rawget(L, 1);
    return 1;
}

static int raw_set(lua_State *L) {
    lua_settop(L, 3);
    lua_rawset(L, 1);
    return 0;
}

static int raw_has(lua_State *L) {
    raw_get(L);
    lua_pushboolean(L, !lua_isnil(L, -1));
    return 1;
}

static int return_all(lua_State *L, int Py_UNUSED(status), lua_KContext Py_UNUSED(context)) {
    return lua_gettop(L);
}

/* method(table, name, ...) */
static int method(lua_State *L) {
    luaL_checkany(L, 2);
    lua_pushvalue(L, 2);
    if (lua_gettable(L, 1) == LUA_TNIL) {
        return luaL_error(L, "the table has no method '%s'", luaL_tolstring(L, 2, NULL));
    }
    lua_insert(L, 1);
    lua_remove(L, 3);
    lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, return_all);
    return lua_gettop(L);
}

/* A table that cannot be copied, such as one that contains itself, is given as a Table. */
static PyObject *read_value(wkpl_interpreter *self, int index) {
    wk_value error;
    PyObject *value = wkpl_to_python(self->L, index, &error);
    bool has_no_copy = error.kind == WK_ERROR
                           ? wk_error_status(&error) != WK_E_NO_MEMORY
                           : !value && (PyErr_ExceptionMatches(PyExc_TypeError) ||
                                        PyErr_ExceptionMatches(PyExc_ValueError));
    if (has_no_copy) {
        PyErr_Clear();
        value = wkpl_reference_new(self->L, index);
    } else if (error.kind == WK_ERROR) {
        wkpl_raise(self, &error);
    }
    wk_value_drop(&error);
    return value;
}

/* A copy of a table would not find its entry again. */
static PyObject *read_keys(wkpl_interpreter *self, int index) {
    lua_State *L = self->L;
    Py_ssize_t count = (Py_ssize_t)lua_rawlen(L, index);
    PyObject *list = PyList_New(0);
    for (Py_ssize_t position = 1; list && position <= count; position++) {
        PyObject *key = lua_rawgeti(L, index, position) == LUA_TTABLE ? wkpl_reference_new(L, -1)
                                                                      : read_value(self, -1);
        lua_pop(L, 1);
        if (!key || PyList_Append(list, key) < 0) {
            Py_CLEAR(list);
        }
        Py_XDECREF(key);
    }
    return list;
}

PyObject *wkpl_operate(wkpl_request *request, PyObject *number) {
    /* In the order of _values.py. One with no reader runs as a task. */
    static const struct {
        lua_CFunction run;
        wkpl_reader read;
    } operations[] = {{get, read_value},
                      {set, wkpl_read_results},
                      {has, wkpl_read_results},
                      {keys, read_keys},
                      {raw_get, read_value},
                      {raw_set, wkpl_read_results},
                      {raw_has, wkpl_read_results},
                      {method, NULL}};
    size_t index = PyLong_AsSize_t(number);
    if (index >= Py_ARRAY_LENGTH(operations)) {
        return PyErr_Format(PyExc_ValueError, "a table has no such operation");
    }
    request->operation = operations[index].run;
    return operations[index].read ? wkpl_call_in_place(request, operations[index].read)
                                  : wkpl_start_task(request, false);
}
