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

static const char module_name[] = "wakeful._native";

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
    return 0;
}

/* The parts keep objects in globals, so only one interpreter in the life of the process can have
 * them. Its dict has an entry under the module's name: None, and once it is complete the module. */
static PyObject *claim_interpreter(void) {
    static bool is_claimed;
    PyInterpreterState *interpreter = PyInterpreterState_Get();
    if (interpreter != PyInterpreterState_Main()) {
        PyErr_SetString(PyExc_ImportError, "wakeful runs in the main interpreter only");
        return NULL;
    }
    PyObject *dict = PyInterpreterState_GetDict(interpreter);
    if (dict == NULL) {
        return PyErr_NoMemory();
    }
    if (!is_claimed && PyDict_SetItemString(dict, module_name, Py_None) < 0) {
        return NULL;
    }
    is_claimed = true;
    if (PyDict_GetItemString(dict, module_name) == NULL) {
        PyErr_SetString(PyExc_ImportError,
                        "wakeful cannot be imported again after Py_Finalize; use a new process");
        return NULL;
    }
    return dict;
}

/* With multi-phase initialization CPython calls this for every import, in the interpreter that
 * imports. A single-phase module it would copy into other interpreters without asking. */
static int fill_module(PyObject *module) {
#define LIST_PART(name) wkpy_init_##name,
    static int (*const parts[])(PyObject *) = {WKPY_PARTS(LIST_PART)};

    PyObject *dict = claim_interpreter();
    if (dict == NULL || check_host() < 0) {
        return -1;
    }
    PyObject *first = PyDict_GetItemString(dict, module_name);
    if (first != Py_None) { /* it was taken out of sys.modules, and is imported again */
        return PyDict_Merge(PyModule_GetDict(module), PyModule_GetDict(first), false);
    }
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (parts[i](module) < 0) {
            return -1;
        }
    }
    return PyDict_SetItemString(dict, module_name, module);
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill_module}, {0}};
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT,
        .m_name = module_name,
        .m_doc = "The parts of wakeful that are written in C.",
        .m_slots = slots,
    };
    return PyModuleDef_Init(&definition);
}
