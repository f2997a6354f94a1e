/* How a socket's transport hands its input to a TLS transport on top of it. */
#ifndef WKPY_TLS_READ_H
#define WKPY_TLS_READ_H

#include "cpython/compat.h"

static inline bool wkpy_is_inlet(PyObject *protocol) {
    return protocol != NULL && Py_TYPE(protocol)->tp_base == wkpy->types.inlet;
}

/* `protocol.data_received`. It is done with the input before it gives another protocol any data.
 * The caller holds a reference to `protocol`. */
int wkpy_inlet_receive(PyObject *protocol, const char *input, Py_ssize_t size);

/* Returns the most that a carrier should read for this inlet. */
Py_ssize_t wkpy_inlet_read_size(PyObject *protocol);

#endif
