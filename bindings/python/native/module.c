/* The module wakeful._native. */
#include "cpython/compat.h"

/* Each part makes its types and functions. They run in this order. `forwarding` stays last: it
 * cannot run twice, and a failed import may be tried again. */
/* clang-format off */
#define WKPY_PARTS(X)                                                                              \
    X(gil) X(asyncio) X(task_records) X(stream_reader) X(frames) X(mirror)                         \
    X(errors) X(loop) X(loop_calls) X(handle) X(future) X(task) X(resumer) X(coroutine)            \
    X(timeout)                                                                                     \
    X(wait) X(functions) X(value) X(awaitable) X(guest) X(capsule)                                 \
    X(channel) X(call) X(local) X(pool) X(runtime) X(dump) X(monitors) X(file)                     \
    X(readers) X(stream) X(tls) X(inlet)                                                           \
    X(address) X(connection) X(datagram) X(child)                                                  \
    X(forwarding)
/* clang-format on */

#define WKPY_DECLARE_PART(name) int wkpy_init_##name(void);
WKPY_PARTS(WKPY_DECLARE_PART)

#define VERSION_TEXT                                                                               \
    Py_STRINGIFY(WK_VERSION_MAJOR) "." Py_STRINGIFY(WK_VERSION_MINOR) "." Py_STRINGIFY(            \
        WK_VERSION_PATCH)

#ifdef Py_GIL_DISABLED
#define IS_FREE_THREADED Py_True
#else
#define IS_FREE_THREADED Py_False
#endif

static const char module_name[] = "wakeful._native";

static int check_library(void) {
    uint32_t version = wk_version();
    if (version >> 16 != WK_VERSION_MAJOR || version < WK_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "wakeful needs libwakeful %d.%d, but this process has loaded %u.%u",
                     WK_VERSION_MAJOR, WK_VERSION_MINOR, version >> 16, version >> 8 & 0xff);
        return -1;
    }
    return 0;
}

/* Only one interpreter in the life of the process can have the state. Its dict has an entry under
 * the module's name: None, and once it is complete the module. */
static PyObject *claim_interpreter(void) {
    static bool is_claimed; /* per process, as it must outlast Py_Finalize */
    PyInterpreterState *interpreter = PyInterpreterState_Get();
    if (interpreter != PyInterpreterState_Main()) {
        return PyErr_Format(PyExc_ImportError, "wakeful runs in the main interpreter only");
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

static PyObject *register_callbacks(PyObject *Py_UNUSED(module), PyObject *callbacks) {
#define STORE(name)                                                                                \
    value = PyMapping_GetItemString(callbacks, #name);                                             \
    if (value == NULL) {                                                                           \
        return NULL;                                                                               \
    }                                                                                              \
    Py_SETREF(wkpy->package.name, value);
    PyObject *value;
    WKPY_CALLBACKS(STORE)
    Py_RETURN_NONE;
}

static int start_state(PyObject *module) {
    static PyMethodDef functions[] = {
        {"register", register_callbacks, METH_O,
         "register(callbacks, /)\n--\n\nTakes the package's functions, by their names."},
        {0},
    };
    wkpy = PyModule_GetState(module);
    wkpy->module = Py_NewRef(module);
#define INTERN(name) wkpy->names.name = PyUnicode_InternFromString(#name);
#define SET_NONE(name) wkpy->package.name = Py_NewRef(Py_None);
    WKPY_NAMES(INTERN)
    WKPY_CALLBACKS(SET_NONE)
    wkpy->keywords.context = Py_BuildValue("(N)", PyUnicode_InternFromString("context"));
    wkpy->keywords.message = Py_BuildValue("(N)", PyUnicode_InternFromString("msg"));
    wkpy->keywords.loop = Py_BuildValue("(N)", PyUnicode_InternFromString("loop"));
    if (PyErr_Occurred() || PyModule_AddStringConstant(module, "VERSION", VERSION_TEXT) < 0 ||
        PyModule_AddObjectRef(module, "IS_FREE_THREADED", IS_FREE_THREADED) < 0) {
        return -1;
    }
    return PyModule_AddFunctions(module, functions);
}

/* With multi-phase initialization CPython calls this for every import, in the interpreter that
 * imports. A single-phase module it would copy into other interpreters without asking. */
static int fill_module(PyObject *module) {
    PyObject *dict = claim_interpreter();
    if (dict == NULL || check_library() < 0) {
        return -1;
    }
    PyObject *first = PyDict_GetItemString(dict, module_name);
    if (first != Py_None) { /* it was taken out of sys.modules, and is imported again */
        return PyDict_Merge(PyModule_GetDict(module), PyModule_GetDict(first), false);
    }
#define OR_FAILS(name) || wkpy_init_##name() < 0
    if (start_state(module) < 0 WKPY_PARTS(OR_FAILS)) {
        return -1;
    }
    return PyDict_SetItemString(dict, module_name, module);
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill_module}, WKPY_NEEDS_NO_GIL{0}};
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT,
        .m_name = module_name,
        .m_doc = "The parts of wakeful that are written in C.",
        .m_size = sizeof(wkpy_state),
        .m_slots = slots,
    };
    return PyModuleDef_Init(&definition);
}
