/* Reference: a Lua value that Python holds, and the base of Function and Object. Python calls Lua
 * through it. */
#include "interpreter.h"

/* Apart from its Reference, so that it can wait for the home thread once that is gone. */
struct wkpl_slot {
    wk_value value;
    wkpl_slot *next;
};

typedef struct reference {
    PyObject_HEAD
    wkpl_interpreter *interpreter;
    wkpl_slot *slot;
    const void *identity;
} reference;

static void release_slot(wkpl_slot *slot) {
    wk_value_drop(&slot->value);
    PyMem_Free(slot);
}

void wkpl_release_orphans(wkpl_interpreter *self) {
    while (self->orphans) {
        wkpl_slot *slot = self->orphans;
        self->orphans = slot->next;
        release_slot(slot);
    }
}

PyObject *wkpl_reference_new(lua_State *L, int index) {
    wkpl_interpreter *interpreter = wkpl_interpreter_of(L);
    wkpl_slot *slot = PyMem_Calloc(1, sizeof *slot);
    if (!slot) {
        return PyErr_NoMemory();
    }
    wk_status status = wk_lua_reference(L, index, &slot->value);
    if (status != WK_OK) {
        release_slot(slot);
        wk_value error = wk_error(status);
        return wkpl_raise(interpreter, &error);
    }
    PyTypeObject *type =
        lua_isfunction(L, index) ? interpreter->function_type : interpreter->object_type;
    reference *self = (reference *)type->tp_alloc(type, 0);
    if (!self) {
        release_slot(slot);
        return NULL;
    }
    self->interpreter = (wkpl_interpreter *)Py_NewRef(interpreter);
    self->slot = slot;
    self->identity = lua_topointer(L, index);
    return (PyObject *)self;
}

const wk_value *wkpl_reference_value(wkpl_interpreter *self, PyObject *object) {
    reference *held = (reference *)object;
    bool is_reference =
        Py_IS_TYPE(object, self->function_type) || Py_IS_TYPE(object, self->object_type);
    bool is_ours = is_reference && held->interpreter == self;
    return is_ours ? &held->slot->value : NULL;
}

static void reference_dealloc(reference *self) {
    wkpl_interpreter *interpreter = self->interpreter;
    if (interpreter->L && interpreter->home != PyThread_get_thread_ident()) {
        self->slot->next = interpreter->orphans;
        interpreter->orphans = self->slot;
    } else {
        release_slot(self->slot);
    }
    Py_DECREF(interpreter);
    PyTypeObject *type = Py_TYPE(self);
    type->tp_free(self);
    Py_DECREF(type);
}

int wkpl_to_reference_type(PyObject *type, void *out) {
    PyTypeObject *base = PyType_Check(type) ? ((PyTypeObject *)type)->tp_base : NULL;
    if (!base || base->tp_dealloc != (destructor)reference_dealloc) {
        PyErr_SetString(PyExc_TypeError, "expected a subclass of Reference");
        return 0;
    }
    *(PyObject **)out = type;
    return 1;
}

static PyObject *reference_compare(reference *self, PyObject *other, int operation) {
    if ((operation != Py_EQ && operation != Py_NE) ||
        !wkpl_reference_value(self->interpreter, other)) {
        Py_RETURN_NOTIMPLEMENTED;
    }
    Py_RETURN_RICHCOMPARE(self->identity, ((reference *)other)->identity, operation);
}

static Py_hash_t reference_hash(reference *self) {
    return (Py_hash_t)((uintptr_t)self->identity >> 4); /* the low bits are alignment */
}

/* Leaves the function and its arguments on the main thread's stack. */
static int push_call(reference *self, PyObject *arguments) {
    wkpl_interpreter *interpreter = self->interpreter;
    wk_value list;
    if (!PyTuple_Check(arguments)) {
        PyErr_SetString(PyExc_TypeError, "the arguments must be a tuple");
        return -1;
    }
    if (wkpl_python->to_value(arguments, WK_PYTHON_COPY, &list) < 0) {
        return -1;
    }
    int status = wkpl_push_values(interpreter->L, &self->slot->value, 1);
    if (status == LUA_OK) {
        status = wkpl_push_values(interpreter->L, list.as.list.items, list.as.list.count);
    }
    wk_value_drop(&list);
    if (status != LUA_OK) {
        wkpl_raise_pending(interpreter, status);
        return -1;
    }
    return 0;
}

/* No result is None, one is itself, and several are a tuple. */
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

static PyObject *start_task(wkpl_interpreter *interpreter, int arguments) {
    wk_handle *handle = wkpl_python->running_handle();
    if (handle != wk_local_set_handle(interpreter->set)) {
        return handle ? PyErr_Format(PyExc_RuntimeError, "this Lua state belongs to another loop")
                      : NULL;
    }
    PyObject *variables = PyContext_CopyCurrent();
    wk_value context;
    int wrapped = variables ? wkpl_python->to_value(variables, WK_PYTHON_WRAP, &context) : -1;
    Py_XDECREF(variables);
    if (wrapped < 0) {
        return NULL;
    }
    wk_lua_call_options options = {.size = sizeof options, .context = &context};
    wk_future call = wk_lua_call(interpreter->L, arguments, &options);
    wk_value_drop(&context);

    /* Behind a join handle the call is Send, so the collector may drop it on any thread. */
    wk_join *join;
    wk_status status = wk_local_set_spawn(interpreter->set, call, NULL, &join);
    wk_future result = status == WK_OK ? wk_join_owned(join) : wk_fail(status);
    return wkpl_python->awaitable_with(result, finish_call, (PyObject *)interpreter);
}

/* A result that cannot be copied, such as _G, is given as an Object. */
static PyObject *call_in_place(wkpl_interpreter *interpreter, int arguments) {
    int status = lua_pcall(interpreter->L, arguments, 1, 0);
    if (status != LUA_OK) {
        return wkpl_raise_pending(interpreter, status);
    }
    wk_value outcome;
    bool failed = wk_lua_to_value(interpreter->L, -1, &outcome) != WK_OK;
    PyObject *result = failed ? NULL : wkpl_python->from_value(&outcome);
    bool has_no_copy = failed ? wk_error_status(&outcome) != WK_E_NO_MEMORY
                              : !result && (PyErr_ExceptionMatches(PyExc_TypeError) ||
                                            PyErr_ExceptionMatches(PyExc_ValueError));
    if (has_no_copy) {
        PyErr_Clear();
        result = wkpl_reference_new(interpreter->L, -1);
    } else if (failed) {
        wkpl_raise(interpreter, &outcome);
    }
    wk_value_drop(&outcome);
    return result;
}

static PyObject *call_with(reference *self, PyObject *arguments,
                           PyObject *(*call)(wkpl_interpreter *, int)) {
    wkpl_interpreter *interpreter = self->interpreter;
    if (wkpl_check_usable(interpreter) < 0) {
        return NULL;
    }
    int top = lua_gettop(interpreter->L);
    interpreter->depth++;
    PyObject *result =
        push_call(self, arguments) < 0 ? NULL : call(interpreter, (int)PyTuple_GET_SIZE(arguments));
    lua_settop(interpreter->L, top);
    interpreter->depth--;
    return result;
}

static PyObject *reference_start(reference *self, PyObject *arguments) {
    return call_with(self, arguments, start_task);
}

static PyObject *reference_call_now(reference *self, PyObject *arguments) {
    return call_with(self, arguments, call_in_place);
}

static PyMethodDef reference_methods[] = {
    {"_start", (PyCFunction)reference_start, METH_O, "Returns a coroutine for a call, as a task."},
    {"_call_now", (PyCFunction)reference_call_now, METH_O,
     "Calls outside any task and time slice, for one result. Not for a script's functions."},
    {0},
};

static PyType_Slot reference_slots[] = {
    {Py_tp_dealloc, reference_dealloc},
    {Py_tp_richcompare, reference_compare},
    {Py_tp_hash, reference_hash},
    {Py_tp_methods, reference_methods},
    {0},
};

PyType_Spec wkpl_reference_spec = {
    .name = "wakeful.lua._glue.Reference",
    .basicsize = sizeof(reference),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION |
             Py_TPFLAGS_IMMUTABLETYPE,
    .slots = reference_slots,
};
