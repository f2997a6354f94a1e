#include "support.h"

PyObject *wkpy_import(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    if (imported == NULL) {
        return NULL;
    }
    PyObject *attribute = PyObject_GetAttrString(imported, name);
    Py_DECREF(imported);
    return attribute;
}

PyTypeObject *wkpy_add_subclass(PyObject *module, PyType_Spec *spec, const char *home,
                                const char *base) {
    PyObject *parent = wkpy_import(home, base);
    PyTypeObject *type = parent ? (PyTypeObject *)PyType_FromSpecWithBases(spec, parent) : NULL;
    Py_XDECREF(parent);
    if (type != NULL && PyModule_AddType(module, type) < 0) {
        Py_CLEAR(type);
    }
    return type;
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

int wkpy_duration(PyObject *seconds, uint64_t *out) {
    double number = PyFloat_AsDouble(seconds);
    if (number == -1.0 && PyErr_Occurred()) {
        return -1;
    }
    if (wk_duration_from_seconds(number, out) != WK_OK) {
        PyErr_SetString(PyExc_ValueError, "a time must be a number of seconds, not NaN");
        return -1;
    }
    return 0;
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
