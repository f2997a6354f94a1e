/* Statuses and error values as exceptions, and back. */
#ifndef WKPY_ERRORS_H
#define WKPY_ERRORS_H

#include "cpython/compat.h"

/* Any Python object as a value: wk_host(&wkpy_object_type, Py_NewRef(object)). It is Send: retain
 * and release take the GIL if they have to. */
extern const wk_host_type wkpy_object_type;

/* Raises the exception that fits `status`, and returns NULL. */
PyObject *wkpy_raise_status(wk_status status);

/* Returns 0 for WK_OK. Raises any other status, and returns -1. */
static inline int wkpy_check_status(wk_status status) {
    return status == WK_OK ? 0 : wkpy_discard(wkpy_raise_status(status));
}

/* Takes `error`, raises it and returns NULL. One made by wkpy_error_from_exception comes back as
 * the exception that it was, also as the cause of other errors. */
PyObject *wkpy_raise_error(wk_value *error);

/* The exception that wkpy_raise_error would raise. Borrows `error`. */
PyObject *wkpy_exception_from_error(const wk_value *error);

/* Takes `exception`. CancelledError is WK_E_CANCELLED, TimeoutError is WK_E_TIMEOUT, an OSError has
 * its errno's status, and the rest is WK_E_FAILED. The message is "Type: text". */
wk_value wkpy_error_from_exception(PyObject *exception);

/* Report a C task's failure that nobody joins as asyncio reports a Python task's. */
extern const wk_task_hooks wkpy_task_hooks;

/* True if `exception` is a KeyboardInterrupt or a SystemExit, which end the loop's run. */
bool wkpy_is_fatal(PyObject *exception);

#endif
