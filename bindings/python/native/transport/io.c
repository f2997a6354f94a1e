#include "io.h"

struct wkpy_io_names wkpy_io_names;

int wkpy_io_fail(PyObject *owner, const char *message) {
    PyObject *exception = PyErr_GetRaisedException();
    if (wkpy_is_fatal(exception)) {
        PyErr_SetRaisedException(exception);
        return -1;
    }
    return wkpy_discard(PyObject_CallMethod(owner, "_fatal_error", "Ns", exception, message));
}

int wkpy_io_check_data(PyObject *data) {
    if (PyBytes_Check(data) || PyByteArray_Check(data) || PyMemoryView_Check(data)) {
        return 0;
    }
    PyErr_Format(PyExc_TypeError, "data argument must be a bytes-like object, not '%.100s'",
                 Py_TYPE(data)->tp_name);
    return -1;
}

int wkpy_init_io(PyObject *module) {
#define INTERN(name)                                                                               \
    if ((wkpy_io_names.name = PyUnicode_InternFromString(#name)) == NULL) {                        \
        return -1;                                                                                 \
    }
    WKPY_IO_NAMES(INTERN)
    if (wkpy_init_watches(module) < 0 || wkpy_init_stream(module) < 0) {
        return -1;
    }
    return wkpy_init_tls(module);
}
