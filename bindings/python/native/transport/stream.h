/* What the data paths of plain and TLS connections share. */
#ifndef WKPY_STREAM_H
#define WKPY_STREAM_H

#include "asyncio/loop.h"

/* Hands the raised exception to `owner._fatal_error(exception, message)`, and clears it. A
 * KeyboardInterrupt or SystemExit stays raised, and returns -1. */
int wkpy_io_fail(PyObject *owner, const char *message);

/* Fails with TypeError unless `data` is what a transport's `write` accepts. */
int wkpy_io_check_data(PyObject *data);

/* Calls a method of `target`, for which NULL stands for None. Takes `argument`, which may be NULL
 * after a failure. */
PyObject *wkpy_io_call(PyObject *target, PyObject *name, PyObject *argument);

/* Returns a BufferedProtocol's buffer, and fills `view`, which the caller releases. */
PyObject *wkpy_io_get_buffer(PyObject *protocol, Py_ssize_t hint, Py_buffer *view);

#endif
