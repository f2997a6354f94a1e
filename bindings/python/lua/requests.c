/* Python calls Lua: as a task, or in place. */
#include "interpreter.h"

/* Numbers and text are most arguments, and need no wk_value on their way. */
typedef enum argument_kind { SCALAR, TEXT, OTHER } argument_kind;

static argument_kind kind_of(PyObject *object) {
    int overflow = 0;
    if (PyLong_CheckExact(object)) {
        (void)PyLong_AsLongLongAndOverflow(object, &overflow);
        return overflow == 0 ? SCALAR : OTHER;
    }
    if (object == Py_None || PyBool_Check(object) || PyFloat_CheckExact(object)) {
        return SCALAR;
    }
    return PyUnicode_CheckExact(object) && PyUnicode_IS_COMPACT_ASCII(object) ? TEXT : OTHER;
}

/* Raises only for text, and none of its calls to Python can fail. */
static void push_simple(lua_State *L, const wkpl_request *request) {
    for (Py_ssize_t index = 0; index < request->count; index++) {
        PyObject *object = request->arguments[index];
        if (PyLong_CheckExact(object)) {
            lua_pushinteger(L, PyLong_AsLongLong(object));
        } else if (PyFloat_CheckExact(object)) {
            lua_pushnumber(L, PyFloat_AS_DOUBLE(object));
        } else if (PyUnicode_CheckExact(object)) {
            lua_pushlstring(L, PyUnicode_DATA(object), (size_t)PyUnicode_GET_LENGTH(object));
        } else if (object == Py_None) {
            lua_pushnil(L);
        } else {
            lua_pushboolean(L, object == Py_True);
        }
    }
}

static int push_with_text(lua_State *L) {
    const wkpl_request *request = lua_touserdata(L, 1);
    luaL_checkstack(L, (int)request->count, "too many values");
    push_simple(L, request);
    return (int)request->count;
}

/* Returns Lua's status, or -1 with an exception. */
static int push_copies(lua_State *L, const wkpl_request *request) {
    PyObject *all = PyTuple_New(request->count);
    for (Py_ssize_t index = 0; all && index < request->count; index++) {
        PyTuple_SET_ITEM(all, index, Py_NewRef(request->arguments[index]));
    }
    wk_value list;
    int status = all ? wkpl_python->to_value(all, WK_PYTHON_COPY, &list) : -1;
    Py_XDECREF(all);
    if (status == 0) {
        status = wkpl_push_values(L, list.as.list.items, list.as.list.count);
        wk_value_drop(&list);
    }
    return status;
}

/* Leaves the function and its arguments on the main thread's stack. */
static bool push_call(const wkpl_request *request) {
    lua_State *L = request->interpreter->L;
    if (request->count > INT_MAX / 2 ||
        !lua_checkstack(L, (int)request->count + 2 * LUA_MINSTACK)) {
        wk_value error = request->count > LUA_MINSTACK
                             ? wk_error_new(WK_E_FAILED, "too many arguments for Lua", wk_nil())
                             : wk_error(WK_E_NO_MEMORY);
        wkpl_raise(request->interpreter, &error);
        wk_value_drop(&error);
        return false;
    }
    if (request->operation) {
        lua_pushcfunction(L, request->operation);
    }
    wk_lua_push(L, request->subject); /* a reference, which needs only room */

    argument_kind hardest = SCALAR;
    for (Py_ssize_t index = 0; index < request->count && hardest != OTHER; index++) {
        argument_kind kind = kind_of(request->arguments[index]);
        hardest = kind > hardest ? kind : hardest;
    }
    int status = LUA_OK;
    if (hardest == SCALAR) {
        push_simple(L, request);
    } else if (hardest == TEXT) {
        lua_pushcfunction(L, push_with_text);
        lua_pushlightuserdata(L, (void *)request);
        status = lua_pcall(L, 1, LUA_MULTRET, 0);
    } else {
        status = push_copies(L, request);
    }
    if (status > LUA_OK) {
        wkpl_raise_pending(request->interpreter, status);
    }
    return status == LUA_OK;
}

static PyObject *to_python(lua_State *L, int index, bool is_charged, wk_value *error) {
    *error = (wk_value){0};
    if (lua_isinteger(L, index)) {
        return PyLong_FromLongLong(lua_tointeger(L, index));
    }
    switch (lua_type(L, index)) {
    case LUA_TNIL:
        Py_RETURN_NONE;
    case LUA_TBOOLEAN:
        return PyBool_FromLong(lua_toboolean(L, index));
    case LUA_TNUMBER:
        return PyFloat_FromDouble(lua_tonumber(L, index));
    default:
        break;
    }
    wk_value copy;
    if (wk_lua_to_value(L, index, &copy) != WK_OK) {
        *error = copy;
        return NULL;
    }
    bool fits = !is_charged || wk_lua_charge(L, &copy, error) == WK_OK;
    PyObject *object = fits ? wkpl_python->from_value(&copy) : NULL;
    wk_value_drop(&copy);
    return object;
}

PyObject *wkpl_to_python(lua_State *L, int index, wk_value *error) {
    return to_python(L, index, false, error);
}

PyObject *wkpl_to_argument(lua_State *L, int index, wk_value *error) {
    return to_python(L, index, true, error);
}

static PyObject *read_result(wkpl_interpreter *self, int index) {
    wk_value error;
    PyObject *result = wkpl_to_python(self->L, index, &error);
    if (error.kind == WK_ERROR) {
        wkpl_raise(self, &error);
        wk_value_drop(&error);
    }
    return result;
}

/* No result is None, one is itself, and several are a tuple; here and in finish_call. */
PyObject *wkpl_read_results(wkpl_interpreter *self, int first) {
    int count = lua_gettop(self->L) - first + 1;
    if (count <= 1) {
        return count == 0 ? Py_NewRef(Py_None) : read_result(self, first);
    }
    PyObject *results = PyTuple_New(count);
    for (int index = 0; results && index < count; index++) {
        PyObject *result = read_result(self, first + index);
        PyTuple_SET_ITEM(results, index, result);
        if (!result) {
            Py_CLEAR(results);
        }
    }
    return results;
}

static PyObject *finish_call(PyObject *interpreter, const wk_value *outcome, bool failed) {
    if (failed) {
        return wkpl_raise((wkpl_interpreter *)interpreter, outcome);
    }
    if (outcome->as.list.count == 0) {
        Py_RETURN_NONE;
    }
    if (outcome->as.list.count == 1) {
        return wkpl_python->from_value(outcome->as.list.items);
    }
    PyObject *results = wkpl_python->from_value(outcome);
    if (results) {
        Py_SETREF(results, PyList_AsTuple(results));
    }
    return results;
}

/* A call as a future that is Send, since the collector may drop its coroutine on any thread. */

static bool is_at_home(const wkpl_slot *slot) {
    return slot->interpreter->home == PyThread_get_thread_ident();
}

static wk_poll poll_call(void *data, wk_context *cx, wk_value *out) {
    const wkpl_slot *slot = data;
    return is_at_home(slot) ? wk_future_poll(slot->call, cx, out)
                            : wk_poll_fail(out, WK_E_WRONG_THREAD);
}

static void cancel_call(void *data) {
    const wkpl_slot *slot = data;
    if (is_at_home(slot)) {
        (void)wk_future_cancel(slot->call);
    }
}

static void drop_call(void *data) {
    wkpl_interpreter *interpreter = ((wkpl_slot *)data)->interpreter;
    wkpl_release_at_home(data);
    Py_DECREF(interpreter);
}

static void describe_call(void *data, wk_description *out) {
    wk_describe_future(out, ((const wkpl_slot *)data)->call);
}

static const wk_future_vtable call_vtable = {.size = sizeof call_vtable,
                                             .flags = WK_SEND,
                                             .name = "Lua call",
                                             .poll = poll_call,
                                             .drop = drop_call,
                                             .cancel = cancel_call,
                                             .describe = describe_call};

static PyObject *start_task(wkpl_interpreter *interpreter, int arguments, bool is_queued) {
    wk_handle *handle = wkpl_python->running_handle();
    if (handle != wk_local_set_handle(interpreter->set)) {
        return handle ? PyErr_Format(PyExc_RuntimeError, "this Lua state belongs to another loop")
                      : NULL;
    }
    PyObject *variables = PyContext_CopyCurrent();
    wkpl_slot *slot = variables ? PyMem_Malloc(sizeof *slot) : NULL;
    if (!slot) {
        Py_XDECREF(variables);
        return PyErr_NoMemory();
    }
    wk_value context = wk_host(wkpl_python->object_type, variables); /* borrows the reference */
    wk_lua_call_options options = {.size = sizeof options,
                                   .context = &context,
                                   .starts_in_place = !is_queued && interpreter->depth == 1};
    *slot = (wkpl_slot){.interpreter = (wkpl_interpreter *)Py_NewRef(interpreter)};
    slot->call = wk_lua_call(interpreter->L, arguments, &options);
    Py_DECREF(variables);
    return wkpl_python->awaitable_in_place((wk_future){slot, &call_vtable}, finish_call,
                                           (PyObject *)interpreter);
}

PyObject *wkpl_start_task(const wkpl_request *request, bool is_queued) {
    wkpl_interpreter *self = request->interpreter;
    if (wkpl_check_usable(self) < 0) {
        return NULL;
    }
    int top = lua_gettop(self->L);
    self->depth++;
    PyObject *result =
        push_call(request) ? start_task(self, lua_gettop(self->L) - top - 1, is_queued) : NULL;
    lua_settop(self->L, top);
    self->depth--;
    return result;
}

/* The call has no block at whose end its loops would be closed. Its own error comes first. */
static wk_status close_loops(lua_State *L, wk_status status, wk_value *error) {
    wk_value later;
    wkpl_push_loop_closer(L);
    if (wk_lua_call_now(L, 0, &later) == WK_OK) {
        return status;
    }
    if (status == WK_OK) {
        *error = later;
    } else {
        wkpl_report(wkpl_interpreter_of(L), &later);
        wk_value_drop(&later);
    }
    return wk_error_status(error);
}

PyObject *wkpl_call_in_place(const wkpl_request *request, wkpl_reader read) {
    wkpl_interpreter *self = request->interpreter;
    if (wkpl_check_usable(self) < 0) {
        return NULL;
    }
    lua_State *L = self->L;
    int top = lua_gettop(L);
    PyObject *result = NULL;
    self->depth++;
    if (push_call(request)) {
        wk_value error;
        wk_status status = wk_lua_call_now(L, lua_gettop(L) - top - 1, &error);
        if (self->links.open_loops > 0 && lua_checkstack(L, 1)) {
            status = close_loops(L, status, &error);
        }
        if (status == WK_OK) {
            result = read(self, top + 1);
        } else {
            wkpl_raise(self, &error);
            wk_value_drop(&error);
        }
    }
    lua_settop(L, top);
    if (--self->depth == 0) {
        wkpl_after_lua(self);
    }
    return result;
}
