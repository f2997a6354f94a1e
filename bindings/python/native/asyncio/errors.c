#include "errors.h"

#include "cpython/gil.h"

#include <stdatomic.h>

/* Set if a reference could not be counted at exit. From then on, none may be given up. Per
 * process, as it is read without an interpreter. */
static atomic_bool counts_are_short;

static void retain_object(void *object) {
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        atomic_store(&counts_are_short, true);
        return;
    }
    Py_INCREF(object);
    wkpy_gil_release(&gil);
}

static void release_object(void *object) {
    wkpy_gil gil;
    if (!atomic_load(&counts_are_short) && wkpy_gil_take(&gil)) {
        Py_DECREF(object);
        wkpy_gil_release(&gil);
    }
}

const wk_host_type wkpy_object_type = {
    .size = sizeof(wk_host_type),
    .flags = WK_SEND,
    .name = "Python object",
    .release = release_object,
    .retain = retain_object,
};

static PyObject *class_of(wk_status status) {
    switch (status) {
    case WK_E_CANCELLED:
        return wkpy->errors.cancelled;
    case WK_E_TIMEOUT:
        return PyExc_TimeoutError;
    case WK_E_CLOSED:
        return wkpy->errors.closed;
    case WK_E_NO_MEMORY:
        return PyExc_MemoryError;
    case WK_E_INVALID:
    case WK_E_LIMIT:
        return PyExc_ValueError;
    case WK_E_UNSUPPORTED:
        return PyExc_NotImplementedError;
    case WK_E_NOT_SEND:
    case WK_E_WRONG_THREAD:
    case WK_E_THREAD_ENDED:
        return wkpy->errors.wrong_thread;
    case WK_E_EOF:
        return PyExc_EOFError;
    case WK_E_DNS:
    case WK_E_TLS:
        return PyExc_OSError;
    default:
        return status <= WK_E_SYSTEM ? PyExc_OSError : PyExc_RuntimeError;
    }
}

static PyObject *exception_new(wk_status status, const char *message) {
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    if (text == NULL) {
        return NULL;
    }
    PyObject *class = class_of(status);
    int32_t number = class == PyExc_OSError ? wk_status_to_errno(status) : 0;
    PyObject *exception = number != 0 ? PyObject_CallFunction(class, "iO", number, text)
                                      : PyObject_CallOneArg(class, text);
    Py_DECREF(text);
    return exception;
}

PyObject *wkpy_raise_status(wk_status status) {
    PyObject *exception = exception_new(status, wk_status_message(status));
    if (exception != NULL) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
    return NULL;
}

PyObject *wkpy_exception_from_error(const wk_value *error) {
    const wk_value *cause = error;
    while (cause->kind == WK_ERROR) {
        cause = wk_error_cause(cause);
    }
    if (cause->kind == WK_HOST && cause->as.host.type != &wkpy_object_type) {
        PyObject *exception = wkpy->foreign_exception(cause);
        if (exception != NULL || PyErr_Occurred()) {
            return exception;
        }
    } else if (cause->kind == WK_HOST && PyExceptionInstance_Check(cause->as.host.object)) {
        return Py_NewRef(cause->as.host.object);
    }
    return exception_new(wk_error_status(error), wk_error_message(error));
}

PyObject *wkpy_raise_error(wk_value *error) {
    PyObject *exception = wkpy_exception_from_error(error);
    if (exception == NULL) {
        exception = PyErr_GetRaisedException();
    }
    wk_value_drop(error);
    PyErr_SetRaisedException(exception);
    return NULL;
}

static wk_status status_of(PyObject *exception) {
    if (PyErr_GivenExceptionMatches(exception, wkpy->errors.cancelled)) {
        return WK_E_CANCELLED;
    }
    if (PyErr_GivenExceptionMatches(exception, PyExc_OSError)) {
        PyObject *number = PyObject_GetAttrString(exception, "errno");
        int overflow = 0;
        long code =
            number && PyLong_Check(number) ? PyLong_AsLongAndOverflow(number, &overflow) : 0;
        Py_XDECREF(number);
        PyErr_Clear();
        if (code > 0 && code <= INT32_MAX) {
            return wk_status_from_errno((int32_t)code);
        }
    }
    return PyErr_GivenExceptionMatches(exception, PyExc_TimeoutError) ? WK_E_TIMEOUT : WK_E_FAILED;
}

/* Raised from an `await`, a StopIteration would pass for its result. Takes `exception`. */
static PyObject *without_stop_iteration(PyObject *exception) {
    if (!PyErr_GivenExceptionMatches(exception, PyExc_StopIteration)) {
        return exception;
    }
    PyErr_SetString(PyExc_RuntimeError, "the call raised StopIteration");
    PyObject *replacement = PyErr_GetRaisedException();
    PyException_SetCause(replacement, exception);
    return replacement;
}

wk_value wkpy_error_from_exception(PyObject *exception) {
    exception = without_stop_iteration(exception);
    const char *name = Py_TYPE(exception)->tp_name;
    PyObject *text = PyObject_Str(exception);
    PyObject *line = NULL;
    if (text != NULL && PyUnicode_GET_LENGTH(text) > 0) {
        Py_SETREF(text, PyUnicode_FromFormat("%s: %U", name, text));
        line = text ? PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : NULL;
    }
    PyErr_Clear(); /* a failing __str__ leaves the type's name as the message */
    wk_value error = wk_error_new(status_of(exception), line ? PyBytes_AS_STRING(line) : name,
                                  wk_host(&wkpy_object_type, exception));
    Py_XDECREF(text);
    Py_XDECREF(line);
    return error;
}

static void report_failure(void *Py_UNUSED(data), wk_task *task, const wk_value *error) {
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        return;
    }
    PyObject *raised = PyErr_GetRaisedException();
    if (wkpy_discard(PyObject_CallFunction(wkpy->package.report_failure, "(Ny)",
                                           wkpy_exception_from_error(error), wk_task_name(task))) <
        0) {
        PyErr_WriteUnraisable(NULL);
    }
    PyErr_SetRaisedException(raised);
    wkpy_gil_release(&gil);
}

const wk_task_hooks wkpy_task_hooks = {.size = sizeof(wk_task_hooks), .on_failure = report_failure};

bool wkpy_is_fatal(PyObject *exception) {
    return PyErr_GivenExceptionMatches(exception, PyExc_KeyboardInterrupt) ||
           PyErr_GivenExceptionMatches(exception, PyExc_SystemExit);
}

int wkpy_init_errors(void) {
    wkpy->errors.closed = PyErr_NewExceptionWithDoc(
        "wakeful.ClosedError", "Something was used after it was closed, or closed while in use.",
        PyExc_RuntimeError, NULL);
    if (PyModule_AddObjectRef(wkpy->module, "ClosedError", wkpy->errors.closed) < 0) {
        return -1;
    }
    wkpy->errors.wrong_thread = PyErr_NewExceptionWithDoc(
        "wakeful.WrongThreadError", "Something that is bound to a thread was used on another.",
        PyExc_RuntimeError, NULL);
    return PyModule_AddObjectRef(wkpy->module, "WrongThreadError", wkpy->errors.wrong_thread);
}
