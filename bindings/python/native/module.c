/* The module wakeful._native. */
#include "support.h"

/* Each part adds its types and functions to the module. They run in this order. `forwarding` stays
 * last: it cannot run twice, and a failed import may be tried again. */
#define WKPY_PARTS(PART)                                                                           \
    PART(gil)                                                                                      \
    PART(errors)                                                                                   \
    PART(asyncio)                                                                                  \
    PART(loop)                                                                                     \
    PART(handle)                                                                                   \
    PART(future)                                                                                   \
    PART(task)                                                                                     \
    PART(coroutine)                                                                                \
    PART(wait)                                                                                     \
    PART(timeout)                                                                                  \
    PART(functions)                                                                                \
    PART(value)                                                                                    \
    PART(awaitable)                                                                                \
    PART(guest)                                                                                    \
    PART(capsule)                                                                                  \
    PART(channel)                                                                                  \
    PART(call)                                                                                     \
    PART(local)                                                                                    \
    PART(pool)                                                                                     \
    PART(runtime)                                                                                  \
    PART(readers)                                                                                  \
    PART(stream)                                                                                   \
    PART(tls)                                                                                      \
    PART(forwarding)                                                                               \
    /* end of the parts */

#define WKPY_DECLARE_PART(name) int wkpy_init_##name(PyObject *module);
WKPY_PARTS(WKPY_DECLARE_PART)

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
