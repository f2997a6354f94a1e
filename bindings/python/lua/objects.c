/* Python's objects in Lua. One that is not data is a holder, and a callable is a function with its
 * holder as the upvalue. Each object has one such value at a time, which leaves Lua as the object.
 */
#include "interpreter.h"

/* The metatables' keys in the registry, and the names in Lua's messages. */
#define OBJECT_TYPE "Python object"
#define EXPOSED_TYPE "exposed Python object"

/* Each result of `default` is pushed by a call of its own, and may nest as deep as any value. */
enum { MOST_FALLBACK_DEPTH = 150, MOST_FALLBACK_STACK = 512 << 10 };

static const char holder_mark = 0;

static wkpl_holder *test_holder(lua_State *L, int index) {
    wkpl_holder *holder = lua_touserdata(L, index);
    bool fits = holder && lua_rawlen(L, index) == sizeof *holder && holder->mark == &holder_mark;
    return fits && holder->link ? holder : NULL;
}

wkpl_holder *wkpl_to_holder(lua_State *L, int index) {
    if (lua_tocfunction(L, index) != wkpl_call_python) {
        return test_holder(L, index);
    }
    lua_getupvalue(L, index, 1);
    wkpl_holder *holder = test_holder(L, -1);
    lua_pop(L, 1);
    return holder;
}

static int release_holder(lua_State *L) {
    wkpl_holder *holder = test_holder(L, 1);
    bool is_closing = wkpl_interpreter_of(L)->L == NULL;
    if (holder && !is_closing && wk_lua_has_postponed_reports(L)) {
        lua_getmetatable(L, 1);
        lua_setmetatable(L, 1); /* a later collection finalizes it again */
    } else if (holder) {
        *holder->link = holder->next;
        if (holder->next) {
            holder->next->link = holder->link;
        }
        holder->link = NULL;
        wkpl_interpreter_of(L)->links.held--;
        wk_value_drop(&holder->signature);
        wk_value_drop(&holder->names);
        wk_value_drop(&holder->object);
    }
    return 0;
}

static PyObject *to_text(lua_State *Py_UNUSED(L), const wkpl_holder *holder) {
    PyObject *text = PyObject_Str(wkpl_python->unwrap(&holder->object));
    if (text) {
        Py_SETREF(text, PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace"));
    }
    return text;
}

static int object_to_string(lua_State *L) {
    return wkpl_apply(L, to_text);
}

/* All functions share one metatable. */
static int function_to_string(lua_State *L) {
    if (wkpl_to_holder(L, 1)) {
        return wkpl_apply(L, to_text);
    }
    lua_pushfstring(L, "%s: %p", luaL_typename(L, 1), lua_topointer(L, 1));
    return 1;
}

static PyObject *get_attribute(lua_State *L, const wkpl_holder *holder) {
    PyObject *names = wkpl_python->unwrap(&holder->names);
    if (!names || lua_type(L, 2) != LUA_TSTRING) {
        Py_RETURN_NONE;
    }
    size_t length;
    const char *text = lua_tolstring(L, 2, &length);
    PyObject *name = PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "surrogateescape");
    int is_visible = name ? PySet_Contains(names, name) : -1;
    PyObject *value = is_visible > 0 ? PyObject_GetAttr(wkpl_python->unwrap(&holder->object), name)
                      : is_visible == 0 ? Py_NewRef(Py_None)
                                        : NULL;
    Py_XDECREF(name);
    return value;
}

static int exposed_index(lua_State *L) {
    return wkpl_apply(L, get_attribute);
}

static int exposed_newindex(lua_State *L) {
    return luaL_error(L, "cannot set '%s': the attributes of a Python object are read-only in Lua",
                      luaL_tolstring(L, 2, NULL));
}

void wkpl_open_objects(lua_State *L) {
    static const luaL_Reg common[] = {
        {"__gc", release_holder}, {"__tostring", object_to_string}, {0}};
    static const luaL_Reg exposed[] = {
        {"__index", exposed_index}, {"__newindex", exposed_newindex}, {0}};
    static const luaL_Reg functions[] = {{"__tostring", function_to_string}, {0}};
    lua_pushcfunction(L, function_to_string);
    luaL_newlib(L, functions);
    lua_setmetatable(L, -2);
    luaL_newmetatable(L, EXPOSED_TYPE);
    luaL_setfuncs(L, common, 0);
    luaL_setfuncs(L, exposed, 0);
    lua_pop(L, 2);
    luaL_newmetatable(L, OBJECT_TYPE);
    luaL_setfuncs(L, common, 0);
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

/* What an object is to be in Lua. That is decided with the GIL, and carried out without. */
typedef struct form {
    enum { REFERENCE, COPY, FALLBACK_COPY, FAILURE, OBJECT, FUNCTION } kind;
    const wk_value *reference;
    wk_value copy;    /* or the error */
    PyObject *object; /* borrowed, as `names` is */
    PyObject *names;
    const void *identity[2];
} form;

PyObject *wkpl_self_of(PyObject *callable) {
    return PyMethod_Check(callable)      ? PyMethod_GET_SELF(callable)
           : PyCFunction_Check(callable) ? PyCFunction_GET_SELF(callable)
                                         : NULL;
}

/* Python makes a bound method anew each time that it is read. */
static void plan_function(form *out) {
    PyObject *callable = out->object;
    out->kind = FUNCTION;
    if (wkpl_self_of(callable)) {
        out->identity[0] = PyMethod_Check(callable) ? (void *)PyMethod_GET_FUNCTION(callable)
                                                    : ((PyCFunctionObject *)callable)->m_ml;
        out->identity[1] = wkpl_self_of(callable);
    }
}

static int plan_exposed(PyObject *exposed, form *out) {
    PyObject *target = PyObject_GetAttrString(exposed, "target");
    PyObject *names = target ? PyObject_GetAttrString(exposed, "names") : NULL;
    out->identity[0] = out->names = names;
    out->identity[1] = out->object = target;
    Py_XDECREF(target); /* `exposed` is frozen, and keeps both */
    Py_XDECREF(names);
    return names ? 0 : -1;
}

static bool is_stream(PyObject *object) {
    PyAsyncMethods *methods = Py_TYPE(object)->tp_as_async;
    return PyIter_Check(object) || (methods && methods->am_aiter);
}

static int plan_fallback(wkpl_links *links, form *out) {
    const char *frame = __builtin_frame_address(0);
    if (links->fallback_depth == 0) {
        links->fallback_frame = frame;
    }
    if (links->fallback_depth >= MOST_FALLBACK_DEPTH ||
        labs((long)((intptr_t)links->fallback_frame - (intptr_t)frame)) > MOST_FALLBACK_STACK) {
        PyErr_Format(PyExc_ValueError,
                     "the data that `default` gives for a %s contains itself, or nests too deeply",
                     Py_TYPE(out->object)->tp_name);
        return -1;
    }
    PyObject *data = PyObject_CallOneArg(links->fallback, out->object);
    int result = data ? 0 : -1;
    if (data && data != out->object) {
        out->kind = FALLBACK_COPY;
        result = wkpl_python->to_value(data, WK_PYTHON_COPY, &out->copy);
    }
    Py_XDECREF(data);
    return result;
}

static int plan(wkpl_interpreter *self, PyObject *object, form *out) {
    *out = (form){.kind = REFERENCE, .object = object, .identity = {&holder_mark, object}};
    if ((out->reference = wkpl_reference_value(self, object))) {
        return 0;
    }
    /* Data arrives wrapped when it was sent on a channel, and is copied now. */
    out->kind = COPY;
    if (wkpl_python->to_value(object, WK_PYTHON_COPY, &out->copy) < 0) {
        return -1;
    }
    if (!wkpl_python->unwrap(&out->copy)) {
        return 0;
    }
    wk_value_drop(&out->copy);
    out->kind = OBJECT;
    if (Py_IS_TYPE(object, self->links.exposed_type)) {
        return plan_exposed(object, out);
    }
    if (PyCallable_Check(object)) {
        plan_function(out);
        return 0;
    }
    bool is_offered = self->links.fallback && !is_stream(object) && !wkpl_is_reference(object);
    return is_offered ? plan_fallback(&self->links, out) : 0;
}

static void hold(PyObject *object, wk_value *out) {
    wk_value borrowed = wk_host(wkpl_python->object_type, object);
    (void)wk_value_clone(&borrowed, out); /* cannot fail: wrapped objects are counted */
}

static void push_holder(wkpl_links *links, lua_State *L, const form *plan) {
    if (wk_lua_recall(L, plan->identity[0], plan->identity[1])) {
        return;
    }
    wkpl_expect_object(L);
    wkpl_holder *holder = lua_newuserdatauv(L, sizeof *holder, 1);
    *holder =
        (wkpl_holder){.mark = &holder_mark, .identity = {plan->identity[0], plan->identity[1]}};
    luaL_setmetatable(L, plan->names ? EXPOSED_TYPE : OBJECT_TYPE);
    hold(plan->object, &holder->object);
    if (plan->names) {
        hold(plan->names, &holder->names);
    }
    if ((holder->next = links->holders)) {
        holder->next->link = &holder->next;
    }
    *(holder->link = &links->holders) = holder;
    links->held++;
    if (plan->kind == FUNCTION) {
        lua_pushcclosure(L, wkpl_call_python, 1);
    }
    /* A finalizer may have pushed the same object meanwhile. */
    if (wk_lua_recall(L, plan->identity[0], plan->identity[1])) {
        lua_remove(L, -2);
    } else {
        wk_lua_remember(L, plan->identity[0], plan->identity[1]);
    }
}

bool wkpl_push_host(void *data, lua_State *L, const wk_value *value) {
    wkpl_interpreter *self = data;
    PyObject *object = wkpl_python->unwrap(value);
    if (!object) {
        return false;
    }
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    form result;
    PyGILState_STATE gil = PyGILState_Ensure();
    if (plan(self, object, &result) < 0) {
        result = (form){.kind = FAILURE, .copy = wkpl_python->take_error()};
    }
    PyGILState_Release(gil);

    if (result.kind == FAILURE) {
        wk_lua_raise(L, result.copy);
    } else if (result.kind == REFERENCE) {
        wk_lua_push(L, result.reference);
    } else if (result.kind == OBJECT || result.kind == FUNCTION) {
        push_holder(&self->links, L, &result);
    } else {
        self->links.fallback_depth += result.kind == FALLBACK_COPY;
        int status = wkpl_push_values(L, &result.copy, 1);
        self->links.fallback_depth -= result.kind == FALLBACK_COPY;
        wk_value_drop(&result.copy);
        if (status != LUA_OK) {
            lua_error(L);
        }
    }
    return true;
}

/* An exception is neither called nor offered to `default`. */
bool wkpl_push_cause(void *data, lua_State *L, const wk_value *value) {
    static const char cause_mark = 0;
    PyObject *object = wkpl_python->unwrap(value);
    if (object) {
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        form plan = {.kind = OBJECT, .object = object, .identity = {&cause_mark, object}};
        push_holder(&((wkpl_interpreter *)data)->links, L, &plan);
    }
    return object != NULL;
}

/* Everything that is not data leaves Lua as a wrapped Python object, which is Send. */
bool wkpl_to_host(void *Py_UNUSED(data), lua_State *L, int index, wk_value *out) {
    if (!lua_checkstack(L, 3)) {
        return false;
    }
    const wkpl_holder *holder = wkpl_to_holder(L, index);
    if (holder) {
        return wk_value_clone(&holder->object, out) == WK_OK;
    }

    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *reference = wkpl_reference_new(L, index);
    bool is_made = reference && wkpl_python->to_value(reference, WK_PYTHON_WRAP, out) == 0;
    Py_XDECREF(reference);
    PyErr_Clear(); /* memory is short, as the binding finds next and reports */
    PyGILState_Release(gil);
    return is_made;
}
