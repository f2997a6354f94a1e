/* The future as a Python module: `await primes.count_below(100)`. */
#include <wakeful/python.h>

#include "primes.h"

static const wk_python_api *api;

static PyObject *count_below(PyObject *Py_UNUSED(module), PyObject *args) {
    long long limit;
    return PyArg_ParseTuple(args, "L", &limit) ? api->awaitable(primes_count_below(limit)) : NULL;
}

static PyMethodDef functions[] = {
    {"count_below", count_below, METH_VARARGS, "Counts the primes below a limit."},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "primes",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit_primes(void) {
    api = wk_python_import();
    PyObject *module = api ? PyModule_Create(&definition) : NULL;
#ifdef Py_GIL_DISABLED
    if (module) { /* or a free-threaded Python would turn its GIL on */
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
    }
#endif
    return module;
}
