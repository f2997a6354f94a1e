/* The module wakeful._native, and the helpers of module.h. */
#include "module.h"

#include "asyncio.h"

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

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "wakeful._native",
    .m_doc = "The parts of wakeful that are written in C.",
    .m_size = -1,
};

static int check_host(void) {
    uint32_t version = wk_version();
    if (version >> 16 != WK_VERSION_MAJOR || version < WK_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "wakeful needs libwakeful %d.%d, but this process has loaded %u.%u",
                     WK_VERSION_MAJOR, WK_VERSION_MINOR, version >> 16, version >> 8 & 0xff);
        return -1;
    }
#ifdef Py_GIL_DISABLED
    /* CPython turns the GIL on while it loads this module, unless it was told not to. */
    int has_gil = wkpy_truth(wkpy_call("sys", "_is_gil_enabled", "()"));
    if (has_gil == 0) {
        PyErr_SetString(PyExc_ImportError,
                        "wakeful needs the GIL; remove PYTHON_GIL=0 or -X gil=0");
    }
    if (has_gil <= 0) {
        return -1;
    }
#endif
    if (PyInterpreterState_Get() != PyInterpreterState_Main()) {
        PyErr_SetString(PyExc_ImportError, "wakeful runs in the main interpreter only");
        return -1;
    }
    return 0;
}

PyMODINIT_FUNC PyInit__native(void) {
#define LIST_PART(name) wkpy_init_##name,
    static int (*const parts[])(PyObject *) = {WKPY_PARTS(LIST_PART)};

    PyObject *module = check_host() < 0 ? NULL : PyModule_Create(&definition);
    for (size_t i = 0; module != NULL && i < sizeof parts / sizeof *parts; i++) {
        if (parts[i](module) < 0) {
            Py_CLEAR(module);
        }
    }
    return module;
}
