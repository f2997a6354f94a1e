/* wakeful.abi._bridge: the table of wakeful/python.h, for structs that live in CFFI's memory.
 *
 * CFFI releases the GIL around every call and that table needs it, so these few functions are an
 * ordinary extension. They trust their addresses: wakeful.abi has checked the types. */
#include <free_threading.h>
#include <wakeful/python.h>

static const wk_python_api *api_of(PyObject *module) {
    return *(const wk_python_api **)PyModule_GetState(module);
}

static int to_address(PyObject *number, void *out) {
    void *address = PyLong_AsVoidPtr(number);
    *(void **)out = address;
    return address || !PyErr_Occurred();
}

static PyObject *bridge_awaitable(PyObject *module, PyObject *args) {
    wk_future *source;
    if (!PyArg_ParseTuple(args, "O&", to_address, &source)) {
        return NULL;
    }
    if (!source->vtable) {
        return PyErr_Format(PyExc_ValueError, "this wk_future is empty: it was taken or dropped");
    }
    wk_future future = *source;
    *source = (wk_future){0};
    return api_of(module)->awaitable(future);
}

static PyObject *bridge_future(PyObject *module, PyObject *args) {
    wk_future *out;
    PyObject *awaitable;
    if (!PyArg_ParseTuple(args, "O&O", to_address, &out, &awaitable)) {
        return NULL;
    }
    *out = api_of(module)->future(awaitable, NULL, WK_PYTHON_COPY);
    Py_RETURN_NONE;
}

static PyObject *bridge_handle(PyObject *module, PyObject *Py_UNUSED(args)) {
    wk_handle *handle = api_of(module)->running_handle();
    return handle ? PyLong_FromVoidPtr(handle) : NULL;
}

static PyObject *bridge_to_value(PyObject *module, PyObject *args) {
    wk_value *out;
    PyObject *data;
    if (!PyArg_ParseTuple(args, "O&O", to_address, &out, &data) ||
        api_of(module)->to_value(data, WK_PYTHON_COPY, out) < 0) {
        return NULL;
    }
    Py_RETURN_NONE;
}

static PyObject *bridge_from_value(PyObject *module, PyObject *args) {
    wk_value *value;
    return PyArg_ParseTuple(args, "O&", to_address, &value) ? api_of(module)->from_value(value)
                                                            : NULL;
}

static PyMethodDef functions[] = {
    {"awaitable", bridge_awaitable, METH_VARARGS, NULL},
    {"future", bridge_future, METH_VARARGS, NULL},
    {"handle", bridge_handle, METH_NOARGS, NULL},
    {"to_value", bridge_to_value, METH_VARARGS, NULL},
    {"from_value", bridge_from_value, METH_VARARGS, NULL},
    {0},
};

static int fill_module(PyObject *module) {
    const wk_python_api **api = PyModule_GetState(module);
    return (*api = wk_python_import()) ? PyModule_AddFunctions(module, functions) : -1;
}

PyMODINIT_FUNC PyInit__bridge(void) {
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, fill_module}, WKPY_NEEDS_NO_GIL{0}};
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT,
        .m_name = "wakeful.abi._bridge",
        .m_size = sizeof(const wk_python_api *),
        .m_slots = slots,
    };
    return PyModuleDef_Init(&definition);
}
