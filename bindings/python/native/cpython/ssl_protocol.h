/* The private side of asyncio's SSLProtocol, which transport/tls.c moves bytes past. That makes a
 * TLS round trip cost under half as much. wakeful/_cpython.py checks these names at import. */
#ifndef WKPY_SSL_PROTOCOL_H
#define WKPY_SSL_PROTOCOL_H

#include "compat.h"

/* Whether the fast path must leave reading, or writing, to the protocol: 1, 0 or -1. */
static inline int wkpy_ssl_is_obstructed(PyObject *protocol, PyObject *wrapped, bool is_writing) {
    PyObject *first =
        is_writing ? wkpy->names._ssl_writing_paused : wkpy->names._app_reading_paused;
    PyObject *second =
        is_writing ? wkpy->names._app_writing_paused : wkpy->names._app_protocol_is_buffer;
    PyObject *state = PyObject_GetAttr(protocol, wkpy->names._state);
    int result = state == NULL ? -1 : state != wrapped;
    Py_XDECREF(state);
    result = result != 0 ? result : wkpy_truth(PyObject_GetAttr(protocol, first));
    return result != 0 ? result : wkpy_truth(PyObject_GetAttr(protocol, second));
}

/* Passes `data` down to the socket's transport, or up to the application's protocol. Takes `data`,
 * which may be NULL after a failure. */
static inline int wkpy_ssl_pass_on(PyObject *protocol, PyObject *data, bool is_writing) {
    PyObject *attribute = is_writing ? wkpy->names._transport : wkpy->names._app_protocol;
    PyObject *method = is_writing ? wkpy->names.write : wkpy->names.data_received;
    PyObject *target = data == NULL ? NULL : PyObject_GetAttr(protocol, attribute);
    PyObject *result = target == NULL ? NULL : PyObject_CallMethodOneArg(target, method, data);
    Py_XDECREF(target);
    Py_XDECREF(data);
    return wkpy_discard(result);
}

/* Answers the peer's close_notify. */
static inline int wkpy_ssl_shut_down(PyObject *protocol) {
    return wkpy_discard(PyObject_CallMethod(protocol, "_call_eof_received", NULL)) < 0
               ? -1
               : wkpy_discard(PyObject_CallMethod(protocol, "_start_shutdown", NULL));
}

static inline int wkpy_ssl_flush(PyObject *protocol) {
    return wkpy_discard(PyObject_CallMethod(protocol, "_do_write", NULL));
}

/* Has the protocol write `data`, which it takes and which may be NULL after a failure. */
static inline PyObject *wkpy_ssl_write(PyObject *protocol, PyObject *data) {
    return data == NULL ? NULL : PyObject_CallMethod(protocol, "_write_appdata", "([N])", data);
}

#endif
