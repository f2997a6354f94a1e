#include "cancellation.h"

PyObject *wkpy_cancellation_debts;

static PyObject *module;

static int import_once(void) {
    if (module == NULL) {
        module = PyImport_ImportModule("wakeful._cancellation");
    }
    if (module != NULL && wkpy_cancellation_debts == NULL) {
        wkpy_cancellation_debts = PyObject_GetAttrString(module, "debts");
    }
    return wkpy_cancellation_debts != NULL ? 0 : -1;
}

PyObject *wkpy_cancellation_call(const char *name, PyObject *first, PyObject *second) {
    PyObject *function = import_once() < 0 ? NULL : PyObject_GetAttrString(module, name);
    PyObject *result =
        function != NULL ? PyObject_CallFunctionObjArgs(function, first, second, NULL) : NULL;
    Py_XDECREF(function);
    return result;
}
