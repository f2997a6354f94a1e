/* The arguments of a call from Lua to Python: keywords, and strings as the callee annotates them.
 *
 * The callee's signature is a tuple from _signatures.py, or None if it asks for nothing special. It
 * is fetched when the first argument comes for which it could matter. */
#include "interpreter.h"

#define KEYWORDS_TYPE "wakeful.keywords"

/* The items of a signature. A wish is bytes, str, or None for any type. */
enum {
    WISHES,
    OTHER_WISH,
    KEYWORD_WISHES,
    OTHER_KEYWORD_WISH,
    HAS_ROOM_FOR_OPTIONS,
    SIGNATURE_SIZE
};

/* keywords(table), whose upvalue is wk.object: a table of options may hold functions. */
static int keywords(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_newuserdatauv(L, 0, 1);
    luaL_setmetatable(L, KEYWORDS_TYPE);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

void wkpl_open_keywords(lua_State *L) {
    luaL_newmetatable(L, KEYWORDS_TYPE);
    lua_rawsetp(L, LUA_REGISTRYINDEX, (void *)keywords);
    lua_getfield(L, -1, "object");
    lua_pushcclosure(L, keywords, 1);
    lua_setfield(L, -2, "keywords");
}

/* As luaL_testudata, which could raise. */
static bool is_keywords(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) {
        return false;
    }
    lua_rawgetp(L, LUA_REGISTRYINDEX, (void *)keywords);
    bool matches = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    return matches;
}

/* Borrowed from the holder; or NULL with an exception. */
static PyObject *signature_of(const wkpl_links *links, wkpl_holder *callee) {
    if (callee->signature.kind == WK_NIL) {
        PyObject *found =
            links->describe
                ? PyObject_CallOneArg(links->describe, wkpl_python->unwrap(&callee->object))
                : Py_NewRef(Py_None);
        if (!found) {
            return NULL;
        }
        wk_value_drop(&callee->signature); /* `describe` may have led back here */
        callee->signature = wk_host(wkpl_python->object_type, found);
    }
    return wkpl_python->unwrap(&callee->signature);
}

/* Bytes that are not UTF-8 become lone surrogates, as in a file name, so nothing is lost. */
static bool grant(PyObject *wish, PyObject **argument) {
    if (wish == (PyObject *)&PyBytes_Type && PyUnicode_CheckExact(*argument)) {
        Py_SETREF(*argument, PyUnicode_AsUTF8String(*argument));
    } else if (wish == (PyObject *)&PyUnicode_Type && PyBytes_CheckExact(*argument)) {
        Py_SETREF(*argument, PyUnicode_FromEncodedObject(*argument, "utf-8", "surrogateescape"));
    }
    return *argument != NULL;
}

static bool grant_keywords(PyObject *signature, PyObject *keywords) {
    PyObject *name, *value;
    for (Py_ssize_t at = 0; PyDict_Next(keywords, &at, &name, &value);) {
        PyObject *wish = PyDict_GetItem(PyTuple_GET_ITEM(signature, KEYWORD_WISHES), name);
        Py_INCREF(value);
        bool is_granted =
            grant(wish ? wish : PyTuple_GET_ITEM(signature, OTHER_KEYWORD_WISH), &value) &&
            PyDict_SetItem(keywords, name, value) == 0;
        Py_XDECREF(value);
        if (!is_granted) {
            return false;
        }
    }
    return true;
}

/* A table that has no parameter left to go to can only be meant as keywords. */
static bool take_options(const wkpl_links *links, wkpl_arguments *out) {
    PyObject *last = out->items[out->count - 1];
    bool is_empty = PyList_CheckExact(last) && PyList_GET_SIZE(last) == 0;
    if (!is_empty && !PyDict_CheckExact(last) && !Py_IS_TYPE(last, links->table_type)) {
        return true;
    }
    out->count--;
    bool is_taken =
        (out->keywords = PyDict_New()) && (is_empty || PyDict_Update(out->keywords, last) == 0);
    Py_DECREF(last);
    return is_taken;
}

static bool fit_signature(const wkpl_links *links, wkpl_holder *callee, wkpl_arguments *out) {
    PyObject *signature = signature_of(links, callee);
    if (!signature || !PyTuple_Check(signature) || PyTuple_GET_SIZE(signature) != SIGNATURE_SIZE) {
        return signature != NULL;
    }
    PyObject *wishes = PyTuple_GET_ITEM(signature, WISHES);
    size_t named = (size_t)PyTuple_GET_SIZE(wishes);
    if (!out->keywords && out->count == named + 1 &&
        PyTuple_GET_ITEM(signature, HAS_ROOM_FOR_OPTIONS) == Py_True && !take_options(links, out)) {
        return false;
    }
    for (size_t index = 0; index < out->count; index++) {
        if (!grant(index < named ? PyTuple_GET_ITEM(wishes, index)
                                 : PyTuple_GET_ITEM(signature, OTHER_WISH),
                   &out->items[index])) {
            return false;
        }
    }
    return !out->keywords || grant_keywords(signature, out->keywords);
}

/* `object:method()` passes the object, which a bound method has already. */
static bool is_method_call(lua_State *L, const wkpl_holder *callee) {
    const wkpl_holder *first = lua_type(L, 1) == LUA_TUSERDATA ? wkpl_to_holder(L, 1) : NULL;
    return first && first->names.kind != WK_NIL &&
           wkpl_python->unwrap(&first->object) ==
               wkpl_self_of(wkpl_python->unwrap(&callee->object));
}

static bool take_keywords(lua_State *L, int index, bool is_last, wkpl_arguments *out,
                          wk_value *error) {
    if (is_last) {
        lua_getiuservalue(L, index, 1);
        out->keywords = wkpl_to_argument(L, -1, error);
        lua_pop(L, 1);
    }
    if (!is_last || (out->keywords && !PyDict_CheckExact(out->keywords))) {
        PyErr_SetString(PyExc_TypeError,
                        "wk.keywords takes a table of names, as the last argument");
        return false;
    }
    return out->keywords != NULL;
}

bool wkpl_take_arguments(lua_State *L, int count, wkpl_holder *callee, wkpl_arguments *out,
                         wk_value *error) {
    bool needs_signature = false;
    for (int index = count > 0 && is_method_call(L, callee) ? 2 : 1; index <= count; index++) {
        bool is_plain = lua_type(L, index) < LUA_TSTRING;
        needs_signature |= !is_plain;
        if (!is_plain && is_keywords(L, index)) {
            if (!take_keywords(L, index, index == count, out, error)) {
                return false;
            }
        } else if ((out->items[out->count] = wkpl_to_argument(L, index, error))) {
            out->count++;
        } else {
            return false;
        }
    }
    return !needs_signature || fit_signature(&wkpl_interpreter_of(L)->links, callee, out);
}

void wkpl_release_arguments(wkpl_arguments *arguments) {
    while (arguments->count > 0) {
        Py_XDECREF(arguments->items[--arguments->count]);
    }
    Py_CLEAR(arguments->keywords);
}
