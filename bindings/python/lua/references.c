/* Reference: a Lua value that Python holds, and the base of Function, Table and Object. Python
 * calls Lua through it. */
#include "interpreter.h"

typedef struct reference {
    PyObject_HEAD
    wkpl_interpreter *interpreter;
    wkpl_slot *slot;
    const void *identity;
} reference;

static void release_slot(wkpl_slot *slot) {
    if (slot->value.kind != WK_NIL) {
        wk_value_drop(&slot->value);
    }
    wk_future_drop(&slot->call);
    PyMem_Free(slot);
}

void wkpl_release_at_home(wkpl_slot *slot) {
    wkpl_interpreter *interpreter = slot->interpreter;
    WKPY_LOCK(interpreter);
    if (!interpreter->is_closed && interpreter->home != PyThread_get_thread_ident()) {
        slot->next = interpreter->orphans;
        interpreter->orphans = slot;
    } else {
        release_slot(slot);
    }
}

void wkpl_release_orphans(wkpl_interpreter *self) {
    while (self->orphans) {
        WKPY_LOCK(self);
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
    slot->interpreter = interpreter;
    wk_status status = wk_lua_reference(L, index, &slot->value);
    if (status != WK_OK) {
        release_slot(slot);
        wk_value error = wk_error(status);
        return wkpl_raise(interpreter, &error);
    }
    bool is_table = lua_istable(L, index) && interpreter->links.table_type;
    PyTypeObject *type = is_table                   ? interpreter->links.table_type
                         : lua_isfunction(L, index) ? interpreter->function_type
                                                    : interpreter->object_type;
    reference *self = (reference *)type->tp_alloc(type, 0);
    if (!self) {
        release_slot(slot);
        return NULL;
    }
    wkpy_disown(self);
    self->interpreter = (wkpl_interpreter *)Py_NewRef(interpreter);
    interpreter->links.references++;
    self->slot = slot;
    self->identity = lua_topointer(L, index);
    return (PyObject *)self;
}

static void reference_dealloc(reference *self);

static bool is_reference_type(const PyTypeObject *type) {
    while (type && type->tp_dealloc != (destructor)reference_dealloc) {
        type = type->tp_base;
    }
    return type != NULL;
}

bool wkpl_is_reference(PyObject *object) {
    return is_reference_type(Py_TYPE(object));
}

wkpl_interpreter *wkpl_reference_interpreter(PyObject *object) {
    return wkpl_is_reference(object) ? ((reference *)object)->interpreter : NULL;
}

const wk_value *wkpl_reference_value(wkpl_interpreter *self, PyObject *object) {
    reference *held = (reference *)object;
    return wkpl_is_reference(object) && held->interpreter == self ? &held->slot->value : NULL;
}

static void reference_dealloc(reference *self) {
    wkpl_interpreter *interpreter = self->interpreter;
    wkpl_release_at_home(self->slot);
    interpreter->links.references--;
    wkpl_after_release(interpreter);
    Py_DECREF(interpreter);
    PyTypeObject *type = Py_TYPE(self);
    type->tp_free(self);
    Py_DECREF(type);
}

int wkpl_to_reference_type(PyObject *type, void *out) {
    if (!PyType_Check(type) || !is_reference_type((PyTypeObject *)type)) {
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

static PyObject *start(reference *self, PyObject *arguments, bool is_queued) {
    if (!PyTuple_Check(arguments)) {
        return PyErr_Format(PyExc_TypeError, "the arguments must be a tuple");
    }
    wkpl_request request = {self->interpreter, NULL, &self->slot->value,
                            &PyTuple_GET_ITEM(arguments, 0), PyTuple_GET_SIZE(arguments)};
    return wkpl_start_task(&request, is_queued);
}

static PyObject *reference_start(reference *self, PyObject *arguments) {
    return start(self, arguments, true);
}

static PyObject *reference_start_in_place(reference *self, PyObject *arguments) {
    return start(self, arguments, false);
}

static PyObject *reference_call_now(reference *self, PyObject *const *arguments, Py_ssize_t count,
                                    PyObject *names) {
    wkpl_request request = {self->interpreter, NULL, &self->slot->value, arguments, count};
    if (!names || PyTuple_GET_SIZE(names) == 0) {
        return wkpl_call_in_place(&request, wkpl_read_results);
    }
    PyObject *all = PyTuple_New(count + 1);
    PyObject *keywords = all ? PyDict_New() : NULL;
    bool is_built = keywords != NULL;
    for (Py_ssize_t index = 0; all && index <= count; index++) {
        PyTuple_SET_ITEM(all, index, index < count ? Py_NewRef(arguments[index]) : keywords);
    }
    for (Py_ssize_t index = 0; is_built && index < PyTuple_GET_SIZE(names); index++) {
        is_built =
            PyDict_SetItem(keywords, PyTuple_GET_ITEM(names, index), arguments[count + index]) == 0;
    }
    PyObject *result =
        is_built ? reference_call_now(self, &PyTuple_GET_ITEM(all, 0), count + 1, NULL) : NULL;
    Py_XDECREF(all);
    return result;
}

static PyObject *reference_operate(reference *self, PyObject *const *arguments, Py_ssize_t count) {
    if (count == 0 || wk_lua_reference_type(&self->slot->value) != LUA_TTABLE) {
        return PyErr_Format(PyExc_TypeError, "expected a table and an operation");
    }
    wkpl_request request = {self->interpreter, NULL, &self->slot->value, arguments + 1, count - 1};
    return wkpl_operate(&request, arguments[0]);
}

static PyMethodDef reference_methods[] = {
    {"_start", (PyCFunction)reference_start, METH_O, "Returns a coroutine for a call, as a task."},
    {"_start_in_place", (PyCFunction)reference_start_in_place, METH_O,
     "The same, but the task may begin as the coroutine does."},
    {"_call_now", (PyCFunction)(void (*)(void))reference_call_now, METH_FASTCALL | METH_KEYWORDS,
     "_call_now($self, /, *arguments, **keywords)\n--\n\n"
     "Calls the function in place, with no task. Raises LuaError if it would wait."},
    {"_operate", (PyCFunction)(void (*)(void))reference_operate, METH_FASTCALL,
     "Carries out an operation on a table."},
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
