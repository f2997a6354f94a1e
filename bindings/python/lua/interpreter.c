/* Interpreter: one lua_State, from opening to lua_close. */
#include "interpreter.h"

#include <lualib.h>

const wk_python_api *wkpl_python;

static int refuse(wk_status status, const char *message) {
    wk_value error = wk_error_new(status, message, wk_nil());
    wkpl_python->raise_error(&error);
    wk_value_drop(&error);
    return -1;
}

int wkpl_check_usable(wkpl_interpreter *self) {
    if (!self->L) {
        return refuse(WK_E_CLOSED, "this Lua state is closed");
    }
    if (self->home != PyThread_get_thread_ident()) {
        return refuse(WK_E_WRONG_THREAD, "a Lua state works only on the thread that opened it; "
                                         "bind it to a LocalSet or LocalPool and use Local.call");
    }
    wkpl_release_orphans(self);
    return 0;
}

/* Passing the GIL on and taking it back is a large part of a call to Python, and of no use to a
 * program that has one thread. */
static bool is_only_thread(void) {
    PyThreadState *thread = PyThreadState_Get();
    return PyInterpreterState_ThreadHead(thread->interp) == thread && !PyThreadState_Next(thread);
}

static void enter_lua(void *data) {
    wkpl_interpreter *self = data;
    self->eager_calls = 0;
    if (self->depth++ == 0 && !is_only_thread()) {
        self->released = PyThreadState_Get(); /* first, since other threads read it */
        (void)PyEval_SaveThread();
    }
}

static void leave_lua(void *data) {
    wkpl_interpreter *self = data;
    if (--self->depth == 0 && self->released) {
        PyEval_RestoreThread(self->released);
        self->released = NULL;
    }
    if (self->depth == 0) {
        wkpl_after_lua(self);
    }
}

/* A pool's workers need the GIL to drop the Python objects that they were given. */
static void run_blocking(void *Py_UNUSED(data), void (*wait)(void *), void *argument) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyThreadState *thread = PyEval_SaveThread();
    wait(argument);
    PyEval_RestoreThread(thread);
    PyGILState_Release(gil);
}

void wkpl_report(void *data, const wk_value *error) {
    wkpl_interpreter *self = data;
    if (wk_error_status(error) == WK_E_CANCELLED) {
        return; /* what the task awaited was cancelled, which for asyncio is no failure */
    }
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *exception = wkpl_exception(self, error);
    PyObject *result =
        exception ? PyObject_CallMethod(self->owner, "_report", "N", exception) : NULL;
    if (!result) {
        PyErr_WriteUnraisable((PyObject *)self);
    }
    Py_XDECREF(result);
    PyGILState_Release(gil);
}

static int open_libraries(lua_State *L) {
    luaL_openlibs(L);
    return 0;
}

/* For a function that can fail only for lack of memory. */
static wk_status run_protected(lua_State *L, lua_CFunction function) {
    lua_pushcfunction(L, function);
    return lua_pcall(L, 0, 0, 0) == LUA_OK ? WK_OK : WK_E_NO_MEMORY;
}

static void read_stats(wkpl_interpreter *self, lua_State *L) {
    self->stats.size = sizeof self->stats;
    (void)wk_lua_get_stats(L, &self->stats);
}

static void close_lua(wkpl_interpreter *self) {
    if (self->L) {
        lua_State *L = self->L;
        self->L = NULL; /* finalizers may reach Python, and come back */
        wkpl_release_orphans(self);
        read_stats(self, L);
        self->stats = (wk_lua_stats){.cpu_time = self->stats.cpu_time};
        lua_close(L);
        wkpl_disconnect(self);
    }
    wkpl_free_spares(&self->allocator);
    WKPY_LOCK(self);
    self->is_closed = true;
    wkpl_release_orphans(self);
    Py_CLEAR(self->owner);
}

/* Opens everything, since the binding takes what it needs as it opens. setup.lua comes after. */
static int open_lua(wkpl_interpreter *self, const wk_lua_config *config) {
    wk_status status = WK_E_NO_MEMORY;
    lua_State *L = self->L = lua_newstate(wkpl_allocate, &self->allocator);
    if (L) {
        *(wkpl_interpreter **)lua_getextraspace(L) = self;
        if ((status = run_protected(L, open_libraries)) == WK_OK) {
            status = wk_lua_open(L, config);
        }
        if (status == WK_OK && !(config->flags & WK_LUA_SAFE)) {
            status = run_protected(L, wkpl_allow_c_modules);
        }
        lua_settop(L, 0);
    }
    if (status != WK_OK) {
        wk_value error = wk_error(status);
        wkpl_raise(self, &error);
        return -1;
    }
    return 0;
}

static int to_duration(PyObject *seconds, void *out) {
    double number = PyFloat_AsDouble(seconds);
    if (!PyErr_Occurred() && wk_duration_from_seconds(number, out) != WK_OK) {
        PyErr_SetString(PyExc_ValueError, "a duration cannot be NaN");
    }
    return !PyErr_Occurred();
}

static PyObject *interpreter_new(PyTypeObject *type, PyObject *args,
                                 PyObject *Py_UNUSED(keywords)) {
    wk_lua_config config = {
        .size = sizeof config,
        .on_enter = enter_lua,
        .on_leave = leave_lua,
        .push_host = wkpl_push_host,
        .push_cause = wkpl_push_cause,
        .to_host = wkpl_to_host,
        .on_failure = wkpl_report,
        .prepare_worker = wkpl_allow_c_modules,
        .run_blocking = run_blocking,
    };
    PyObject *owner;
    PyObject *function_type;
    PyObject *object_type;
    PyObject *local_set;
    int is_safe;
    Py_ssize_t memory_limit;
    Py_ssize_t max_tasks;
    if (!PyArg_ParseTuple(args, "OO&O&OzpnnO&O&O&", &owner, wkpl_to_reference_type, &function_type,
                          wkpl_to_reference_type, &object_type, &local_set, &config.name, &is_safe,
                          &memory_limit, &max_tasks, to_duration, &config.time_slice, to_duration,
                          &config.stuck_limit, to_duration, &config.grace) ||
        !(config.set = wkpl_python->local_set(local_set))) {
        return NULL;
    }
    wkpl_interpreter *self = (wkpl_interpreter *)type->tp_alloc(type, 0);
    if (!self) {
        return NULL;
    }
    self->home = PyThread_get_thread_ident();
    self->owner = Py_NewRef(owner);
    self->function_type = (PyTypeObject *)Py_NewRef(function_type);
    self->object_type = (PyTypeObject *)Py_NewRef(object_type);
    self->set = wk_local_set_retain(config.set);
    config.memory_limit = (size_t)memory_limit;
    config.max_tasks = (size_t)max_tasks;
    config.flags =
        WK_LUA_INSTALL | (is_safe ? WK_LUA_NO_IO | WK_LUA_SAFE | WK_LUA_REUSE_COROUTINES : 0);
    config.data = self;
    if (open_lua(self, &config) < 0) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

/* An open interpreter and its State refer to each other, so only one that failed to open is still
 * to be closed here. */
static void interpreter_dealloc(wkpl_interpreter *self) {
    close_lua(self);
    wk_local_set_release(self->set);
    Py_DECREF(self->function_type);
    Py_DECREF(self->object_type);
    PyTypeObject *type = Py_TYPE(self);
    type->tp_free(self);
    Py_DECREF(type);
}

static PyObject *interpreter_load(wkpl_interpreter *self, PyObject *args) {
    const char *source;
    Py_ssize_t length;
    const char *name;
    if (!PyArg_ParseTuple(args, "y#y", &source, &length, &name) || wkpl_check_usable(self) < 0) {
        return NULL;
    }
    self->depth++;
    int status = luaL_loadbufferx(self->L, source, (size_t)length, name, "t");
    PyObject *function;
    if (status == LUA_OK) {
        function = wkpl_reference_new(self->L, -1);
        lua_pop(self->L, 1);
    } else {
        function = wkpl_raise_pending(self, status);
    }
    self->depth--;
    return function;
}

static PyObject *interpreter_free(wkpl_interpreter *self, PyObject *Py_UNUSED(args)) {
    if (!self->L) {
        Py_RETURN_NONE;
    }
    if (wkpl_check_usable(self) < 0) {
        return NULL;
    }
    if (self->depth > 0) {
        return PyErr_Format(PyExc_RuntimeError, "a Lua state cannot be freed while Lua is running");
    }
    close_lua(self);
    Py_RETURN_NONE;
}

static PyObject *interpreter_stats(wkpl_interpreter *self, PyObject *Py_UNUSED(args)) {
    if (self->L) {
        if (wkpl_check_usable(self) < 0) {
            return NULL;
        }
        read_stats(self, self->L);
    }
    const wk_lua_stats *stats = &self->stats;
    return Py_BuildValue("dnnn", (double)stats->cpu_time / WK_SECOND, (Py_ssize_t)stats->memory,
                         (Py_ssize_t)stats->tasks, (Py_ssize_t)stats->calls);
}

/* It fails only if the state is closed meanwhile, which leaves no call either. */
static PyObject *finish_drain(PyObject *Py_UNUSED(owner), const wk_value *Py_UNUSED(outcome),
                              bool Py_UNUSED(failed)) {
    Py_RETURN_NONE;
}

static PyObject *interpreter_drain(wkpl_interpreter *self, PyObject *Py_UNUSED(args)) {
    if (wkpl_check_usable(self) < 0) {
        return NULL;
    }
    /* Behind a join handle it is Send. */
    wk_join *join;
    wk_spawn_options options = {.size = sizeof options, .flags = WK_SPAWN_DAEMON};
    wk_status status = wk_local_set_spawn(self->set, wk_lua_drain(self->L), &options, &join);
    wk_future drained = status == WK_OK ? wk_join_owned(join) : wk_fail(status);
    return wkpl_python->awaitable_with(drained, finish_drain, NULL);
}

static PyMethodDef interpreter_methods[] = {
    {"load", (PyCFunction)interpreter_load, METH_VARARGS, "Compiles text into a Function."},
    {"connect", (PyCFunction)wkpl_connect, METH_VARARGS, "Returns what loops.lua needs of C."},
    {"table", (PyCFunction)wkpl_library_table, METH_O, "Returns the globals or the modules."},
    {"collect", (PyCFunction)wkpl_collect, METH_VARARGS, "Releases what Lua has dropped."},
    {"free", (PyCFunction)interpreter_free, METH_NOARGS, "Closes the lua_State."},
    {"stats", (PyCFunction)interpreter_stats, METH_NOARGS, "The fields of Stats."},
    {"drain", (PyCFunction)interpreter_drain, METH_NOARGS, "Waits until no call is in flight."},
    {0},
};

static PyType_Slot interpreter_slots[] = {
    {Py_tp_new, interpreter_new},
    {Py_tp_dealloc, interpreter_dealloc},
    {Py_tp_methods, interpreter_methods},
    {0},
};

static int add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromModuleAndSpec(module, spec, NULL);
    int status = type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
    Py_XDECREF(type);
    return status;
}

static int fill_module(PyObject *module) {
    static PyType_Spec spec = {
        .name = "wakeful.lua._glue.Interpreter",
        .basicsize = sizeof(wkpl_interpreter),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = interpreter_slots,
    };
    const wk_python_api *api = wk_python_import();
    if (!api) {
        return -1;
    }
    wkpl_python = api;
    return add_type(module, &spec) < 0 ? -1 : add_type(module, &wkpl_reference_spec);
}

PyMODINIT_FUNC PyInit__glue(void) {
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill_module}, WKPY_NEEDS_NO_GIL{0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "wakeful.lua._glue",
                                     .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
