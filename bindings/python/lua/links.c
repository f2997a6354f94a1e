/* Setting up the links between the languages, and the work that follows each stretch of Lua. */
#include "interpreter.h"

static int open_links(lua_State *L) {
    lua_gc(L, LUA_GCGEN, 0, 0); /* see collector.c */
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, -1, "wakeful");
    wkpl_open_keywords(L);
    wkpl_open_loops(L);
    wkpl_open_objects(L);
    lua_setfield(L, -2, "metatable");
    return 1;
}

/* Returns a reference to what `function` returns. */
static PyObject *fetch(wkpl_interpreter *self, lua_CFunction function) {
    if (wkpl_check_usable(self) < 0) {
        return NULL;
    }
    if (!lua_checkstack(self->L, LUA_MINSTACK)) {
        return PyErr_NoMemory();
    }
    int top = lua_gettop(self->L);
    self->depth++;
    lua_pushcfunction(self->L, function);
    int status = lua_pcall(self->L, 0, 1, 0);
    PyObject *result =
        status == LUA_OK ? wkpl_reference_new(self->L, -1) : wkpl_raise_pending(self, status);
    lua_settop(self->L, top);
    self->depth--;
    return result;
}

PyObject *wkpl_connect(wkpl_interpreter *self, PyObject *args) {
    PyObject *table_type, *exposed_type, *fallback, *describe, *collector;
    if (!PyArg_ParseTuple(args, "O&O!OOO", wkpl_to_reference_type, &table_type, &PyType_Type,
                          &exposed_type, &fallback, &describe, &collector) ||
        wkpl_check_usable(self) < 0) {
        return NULL;
    }
    wkpl_links *links = &self->links;
    if (links->table_type) {
        return PyErr_Format(PyExc_RuntimeError, "an interpreter is connected only once");
    }
    links->table_type = (PyTypeObject *)Py_NewRef(table_type);
    links->exposed_type = (PyTypeObject *)Py_NewRef(exposed_type);
    links->fallback = fallback != Py_None ? Py_NewRef(fallback) : NULL;
    links->describe = Py_NewRef(describe);
    links->collector = Py_NewRef(collector);
    return fetch(self, open_links);
}

static int get_globals(lua_State *L) {
    lua_pushglobaltable(L);
    return 1;
}

static int get_modules(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    return 1;
}

PyObject *wkpl_library_table(wkpl_interpreter *self, PyObject *name) {
    bool is_globals = PyUnicode_Check(name) && !PyUnicode_CompareWithASCIIString(name, "globals");
    return fetch(self, is_globals ? get_globals : get_modules);
}

void wkpl_tell_collector(PyObject *collector, const char *method) {
    PyObject *result = PyObject_CallMethod(collector, method, NULL);
    if (!result) {
        PyErr_WriteUnraisable(collector);
    }
    Py_XDECREF(result);
}

/* The task is about to wait, maybe for what an iterator that it has left still holds. */
static void stop_finished_loops(wkpl_interpreter *self) {
    lua_State *L = self->L;
    int top = lua_gettop(L);
    if (lua_checkstack(L, 2)) {
        self->depth++;
        wkpl_push_loop_closer(L);
        lua_pushboolean(L, true);
        (void)lua_pcall(L, 1, 0, 0); /* short of memory, they are closed later */
        lua_settop(L, top);
        self->depth--;
    }
}

static bool needs_collection(const wkpl_links *links) {
    return !links->is_collection_scheduled && links->held > 0;
}

void wkpl_after_lua(wkpl_interpreter *self) {
    wkpl_links *links = &self->links;
    if ((!needs_collection(links) && links->open_loops == 0) || !self->L || !links->collector) {
        return;
    }
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (links->open_loops > 0) {
        stop_finished_loops(self);
    }
    if (needs_collection(links) && links->collector) {
        links->is_collection_scheduled = true;
        wkpl_tell_collector(links->collector, "schedule");
    }
    PyErr_Restore(type, value, traceback);
}

void wkpl_after_release(wkpl_interpreter *self) {
    wkpl_links *links = &self->links;
    if (self->home != PyThread_get_thread_ident() || !needs_collection(links) || !self->L ||
        !links->collector) {
        return;
    }
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    links->is_collection_scheduled = true;
    wkpl_tell_collector(links->collector, "schedule_from_finalizer");
    PyErr_Restore(type, value, traceback);
}

void wkpl_disconnect(wkpl_interpreter *self) {
    wkpl_links *links = &self->links;
    if (links->collector) {
        wkpl_tell_collector(links->collector, "close");
    }
    Py_CLEAR(links->collector);
    Py_CLEAR(links->table_type);
    Py_CLEAR(links->exposed_type);
    Py_CLEAR(links->fallback);
    Py_CLEAR(links->describe);
}
