#include "cache.h"
#include "state.h"

wkpy_state *wkpy;
_Thread_local wkpy_cache *wkpy_thread_cache;

void wkpy_cache_clear(wkpy_cache *cache) {
    Py_CLEAR(cache->context);
    for (size_t i = 0; i < WKPY_CACHED_SITES; i++) {
        Py_CLEAR(cache->sites[i]);
    }
    PyMem_Free(cache->read_buffer);
    cache->read_buffer = NULL;
    for (size_t list = 0; list < WKPY_FREE_LISTS; list++) {
        while (cache->counts[list] > 0) {
            PyObject_GC_Del(cache->objects[list][--cache->counts[list]]);
        }
    }
}

PyObject *wkpy_import(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    if (imported == NULL) {
        return NULL;
    }
    PyObject *attribute = PyObject_GetAttrString(imported, name);
    Py_DECREF(imported);
    return attribute;
}

static bool has_slot(const PyType_Slot *slots, int id) {
    while (slots->slot != 0 && slots->slot != id) {
        slots++;
    }
    return slots->slot == id;
}

PyTypeObject *wkpy_new_type(const char *name, size_t size, unsigned flags, PyType_Slot *slots,
                            PyObject *base) {
    flags |= has_slot(slots, Py_tp_traverse) ? Py_TPFLAGS_HAVE_GC : 0;
    flags |= base != NULL || has_slot(slots, Py_tp_new) ? 0 : Py_TPFLAGS_DISALLOW_INSTANTIATION;
    /* CPython refuses an immutable class with a mutable base. */
    bool is_immutable = !base || PyType_HasFeature((PyTypeObject *)base, Py_TPFLAGS_IMMUTABLETYPE);
    flags |= Py_TPFLAGS_DEFAULT | (is_immutable ? Py_TPFLAGS_IMMUTABLETYPE : 0);
    PyType_Spec spec = {.name = name, .basicsize = (int)size, .flags = flags, .slots = slots};
    PyObject *type = PyType_FromModuleAndSpec(wkpy->module, &spec, base);
    wkpy_keep_for_ever(type);
    return (PyTypeObject *)type;
}

int wkpy_export(PyTypeObject *type) {
    return type == NULL ? -1 : PyModule_AddType(wkpy->module, type);
}

/* Takes `descriptor`, which may be NULL after a failure. */
static int add_descriptor(PyTypeObject *type, const char *name, PyObject *descriptor) {
    int status = descriptor == NULL ? -1
                 : PyDict_GetItemString(type->tp_dict, name)
                     ? 0
                     : PyDict_SetItemString(type->tp_dict, name, descriptor);
    Py_XDECREF(descriptor);
    return status;
}

int wkpy_extend_type(PyTypeObject *type, PyMethodDef *methods, PyGetSetDef *properties) {
    int status = 0;
    for (PyMethodDef *each = methods; status == 0 && each->ml_name; each++) {
        status = add_descriptor(type, each->ml_name, PyDescr_NewMethod(type, each));
    }
    for (PyGetSetDef *each = properties; status == 0 && each && each->name; each++) {
        status = add_descriptor(type, each->name, PyDescr_NewGetSet(type, each));
    }
    PyType_Modified(type);
    return status;
}

static int index_of(const wkpy_signature *signature, PyObject *keyword) {
    const char *text = PyUnicode_IS_ASCII(keyword) ? PyUnicode_DATA(keyword) : "";
    for (int index = 0; signature->names[index] != NULL; index++) {
        if (text[0] == signature->names[index][0] && strcmp(text, signature->names[index]) == 0) {
            return index;
        }
    }
    return -1;
}

int wkpy_parse_slowly(const wkpy_signature *signature, PyObject *const *args, Py_ssize_t count,
                      PyObject *keywords, PyObject **out) {
    if (count > signature->positional) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional arguments (%zd given)",
                     signature->function, signature->positional, count);
        return -1;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        out[i] = args[i];
    }
    for (Py_ssize_t i = 0; keywords != NULL && i < PyTuple_GET_SIZE(keywords); i++) {
        PyObject *keyword = PyTuple_GET_ITEM(keywords, i);
        int index = index_of(signature, keyword);
        if (index < count) {
            PyErr_Format(PyExc_TypeError, "%s() got %s argument %R", signature->function,
                         index < 0 ? "an unexpected keyword" : "multiple values for", keyword);
            return -1;
        }
        out[index] = args[count + i];
    }
    for (Py_ssize_t i = count; i < signature->required; i++) {
        if (out[i] == NULL) {
            PyErr_Format(PyExc_TypeError, "%s() missing required argument '%s'",
                         signature->function, signature->names[i]);
            return -1;
        }
    }
    return 0;
}

int wkpy_nanoseconds(double seconds, uint64_t *out) {
    if (wk_duration_from_seconds(seconds, out) != WK_OK) {
        PyErr_SetString(PyExc_ValueError, "a time must be a number of seconds, not NaN");
        return -1;
    }
    return 0;
}

int wkpy_duration(PyObject *seconds, uint64_t *out) {
    double number = PyFloat_AsDouble(seconds);
    return number == -1.0 && PyErr_Occurred() ? -1 : wkpy_nanoseconds(number, out);
}

PyObject *wkpy_call(const char *module, const char *function, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *callable = args == NULL ? NULL : wkpy_import(module, function);
    PyObject *result = callable == NULL ? NULL : PyObject_Call(callable, args, NULL);
    Py_XDECREF(callable);
    Py_XDECREF(args);
    return result;
}

PyObject *wkpy_seconds_or_none(uint64_t time) {
    return time == WK_FOREVER ? Py_NewRef(Py_None)
                              : PyFloat_FromDouble((double)time / (double)WK_SECOND);
}
