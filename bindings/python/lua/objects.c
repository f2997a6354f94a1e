/* Python's objects in Lua. One that is not data is a userdata that holds it wrapped, and a callable
 * is a function with that userdata as its upvalue. Both leave Lua as the object that they were. */
#include "interpreter.h"

/* The metatable's key in the registry, where setup.lua finds it, and the name in Lua's messages. */
#define OBJECT_TYPE "Python object"

/* The wrapped object in the userdata at `index`, borrowed from it; or NULL. */
static const wk_value *to_object(lua_State *L, int index) {
    const wk_value *object = luaL_testudata(L, index, OBJECT_TYPE);
    return object && object->kind == WK_HOST ? object : NULL;
}

static int object_release(lua_State *L) {
    wk_value_drop(luaL_checkudata(L, 1, OBJECT_TYPE));
    return 0;
}

static int object_equal(lua_State *L) {
    const wk_value *first = to_object(L, 1);
    const wk_value *second = to_object(L, 2);
    lua_pushboolean(L,
                    first && second && wkpl_python->unwrap(first) == wkpl_python->unwrap(second));
    return 1;
}

void wkpl_open_objects(lua_State *L) {
    static const luaL_Reg metamethods[] = {{"__gc", object_release}, {"__eq", object_equal}, {0}};
    luaL_newmetatable(L, OBJECT_TYPE);
    luaL_setfuncs(L, metamethods, 0);
    lua_pop(L, 1);
}

static int push_each(lua_State *L) {
    const wk_value *values = lua_touserdata(L, 1);
    lua_Integer count = lua_tointeger(L, 2);
    for (lua_Integer index = 0; index < count; index++) {
        luaL_checkstack(L, LUA_MINSTACK, "too many values");
        wk_lua_push(L, &values[index]);
    }
    return (int)count;
}

int wkpl_push_values(lua_State *L, const wk_value *values, size_t count) {
    lua_pushcfunction(L, push_each);
    lua_pushlightuserdata(L, (void *)values);
    lua_pushinteger(L, (lua_Integer)count);
    return lua_pcall(L, 2, LUA_MULTRET, 0);
}

static void push_object(lua_State *L, const wk_value *value) {
    wk_value *object = lua_newuserdatauv(L, sizeof *object, 0);
    *object = wk_nil();
    luaL_setmetatable(L, OBJECT_TYPE);
    wk_value_clone(value, object); /* cannot fail: wrapped objects are counted */
}

/* Data arrives wrapped when it was sent on a channel, and is copied now. */
bool wkpl_push_host(void *data, lua_State *L, const wk_value *value) {
    PyObject *object = wkpl_python->unwrap(value);
    if (!object) {
        return false;
    }
    luaL_checkstack(L, 4, NULL);
    wk_value copy = {0};
    PyGILState_STATE gil = PyGILState_Ensure();
    const wk_value *reference = wkpl_reference_value(data, object);
    bool is_callable = PyCallable_Check(object);
    bool failed = !reference && wkpl_python->to_value(object, WK_PYTHON_COPY, &copy) < 0;
    if (failed) {
        copy = wkpl_python->take_error();
    }
    PyGILState_Release(gil);

    if (failed) {
        wk_lua_raise(L, copy);
    } else if (reference) {
        wk_lua_push(L, reference);
    } else if (wkpl_python->unwrap(&copy)) {
        wk_value_drop(&copy);
        push_object(L, value);
        if (is_callable) {
            lua_pushcclosure(L, wkpl_call_python, 1);
        }
    } else {
        int status = wkpl_push_values(L, &copy, 1);
        wk_value_drop(&copy);
        if (status != LUA_OK) {
            lua_error(L);
        }
    }
    return true;
}

/* Everything that is not data leaves Lua as a wrapped Python object, which is Send. */
bool wkpl_to_host(void *Py_UNUSED(data), lua_State *L, int index, wk_value *out) {
    if (!lua_checkstack(L, 3)) {
        return false;
    }
    const wk_value *original = to_object(L, index);
    if (lua_tocfunction(L, index) == wkpl_call_python) {
        lua_getupvalue(L, index, 1);
        original = to_object(L, -1);
        lua_pop(L, 1);
    }
    if (original) {
        return wk_value_clone(original, out) == WK_OK;
    }

    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *reference = wkpl_reference_new(L, index);
    bool is_made = reference && wkpl_python->to_value(reference, WK_PYTHON_WRAP, out) == 0;
    Py_XDECREF(reference);
    PyErr_Clear(); /* memory is short, as the binding finds next and reports */
    PyGILState_Release(gil);
    return is_made;
}
