#include "dump.h"
#include "bridge/guest.h"
#include "bridge/value.h"
#include "bridge/wait.h"

typedef struct dump {
    PyObject_HEAD
    wk_dump *inner;      /* NULL while a call uses it without the GIL */
    wk_description *out; /* of the task that is being described, or NULL */
} dump;

PyObject *wkpy_dump_wrap(wk_dump *inner) {
    dump *self = (dump *)PyType_GenericAlloc(wkpy->types.dump, 0);
    if (self == NULL) {
        wk_dump_free(inner);
    } else {
        self->inner = inner;
    }
    return (PyObject *)self;
}

static PyObject *dump_new(PyTypeObject *Py_UNUSED(type), PyObject *Py_UNUSED(args),
                          PyObject *Py_UNUSED(keywords)) {
    wk_dump *inner;
    return wkpy_check_status(wk_dump_new(&inner)) < 0 ? NULL : wkpy_dump_wrap(inner);
}

static void dump_dealloc(dump *self) {
    wk_dump_free(self->inner);
    wkpy_free(self);
}

static bool is_usable(const void *part) {
    if (part == NULL) {
        PyErr_SetString(PyExc_RuntimeError, "the dump is in use, or no task has been begun");
    }
    return part != NULL;
}

/* An "O&" converter to a buffer of TEXT_SIZE bytes. A lone surrogate is shown as an escape. */
enum { TEXT_SIZE = 1024 };

static int to_text(PyObject *object, void *text) {
    PyObject *bytes = PyUnicode_AsEncodedString(object, NULL, "backslashreplace");
    if (bytes != NULL) {
        PyOS_snprintf(text, TEXT_SIZE, "%s", PyBytes_AS_STRING(bytes));
        Py_DECREF(bytes);
    }
    return bytes != NULL;
}

static int to_key(PyObject *task, void *key) {
    *(uint64_t *)key = PyLong_CheckExact(task) ? PyLong_AsUnsignedLongLong(task)
                       : task == Py_None       ? 0
                                               : WK_OBJECT_KEY(task);
    return !PyErr_Occurred();
}

static PyObject *add_runtime(dump *self, PyObject *args) {
    wk_handle *handle;
    int only_running;
    if (!PyArg_ParseTuple(args, "O&p", wkpy_to_handle, &handle, &only_running) ||
        !is_usable(self->inner)) {
        return NULL;
    }
    wk_dump *inner = self->inner;
    self->inner = NULL;
    self->out = NULL;
    /* A snapshot takes a while, in which the loop may as well go on. */
    PyThreadState *thread = wk_handle_holds_core(handle) ? NULL : PyEval_SaveThread();
    wk_status status =
        only_running ? wk_dump_add_running(inner, handle) : wk_dump_add_runtime(inner, handle, 0);
    if (thread != NULL) {
        PyEval_RestoreThread(thread);
    }
    self->inner = inner;
    return wkpy_none_unless_failed(wkpy_check_status(status));
}

static PyObject *running(dump *self, PyObject *Py_UNUSED(unused)) {
    return is_usable(self->inner) ? PyLong_FromUnsignedLongLong(wk_dump_running(self->inner))
                                  : NULL;
}

static PyObject *set_thread(dump *self, PyObject *name) {
    char text[TEXT_SIZE];
    if (!to_text(name, text) || !is_usable(self->inner)) {
        return NULL;
    }
    self->out = NULL;
    wk_dump_set_thread(self->inner, text);
    Py_RETURN_NONE;
}

static PyObject *begin(dump *self, PyObject *args) {
    uint64_t key;
    uint32_t state;
    if (!PyArg_ParseTuple(args, "O&I", to_key, &key, &state) || !is_usable(self->inner)) {
        return NULL;
    }
    self->out = wk_dump_describe(self->inner, key, state);
    Py_RETURN_NONE;
}

static PyObject *alias(dump *self, PyObject *task) {
    if (!is_usable(self->out)) {
        return NULL;
    }
    wk_describe_alias(self->out, WK_OBJECT_KEY(task));
    Py_RETURN_NONE;
}

static PyObject *label(dump *self, PyObject *args) {
    uint32_t which;
    char text[TEXT_SIZE];
    if (!PyArg_ParseTuple(args, "IO&", &which, to_text, text) || !is_usable(self->out)) {
        return NULL;
    }
    wk_describe_label(self->out, which, text);
    Py_RETURN_NONE;
}

static PyObject *frame(dump *self, PyObject *args) {
    char file[TEXT_SIZE];
    char function[TEXT_SIZE];
    int line;
    if (!PyArg_ParseTuple(args, "O&iO&", to_text, file, &line, to_text, function) ||
        !is_usable(self->out)) {
        return NULL;
    }
    wk_describe_frame(self->out, file, line, function);
    Py_RETURN_NONE;
}

static PyObject *add_wait(dump *self, PyObject *args) {
    char kind[TEXT_SIZE];
    char detail[TEXT_SIZE] = "";
    if (!PyArg_ParseTuple(args, "O&|O&", to_text, kind, to_text, detail) || !is_usable(self->out)) {
        return NULL;
    }
    wk_describe_wait(self->out, kind, "%s", detail);
    Py_RETURN_NONE;
}

static PyObject *add_deadline(dump *self, PyObject *args) {
    char kind[TEXT_SIZE];
    PyObject *seconds;
    uint64_t remaining;
    if (!PyArg_ParseTuple(args, "O&O", to_text, kind, &seconds) ||
        wkpy_duration(seconds, &remaining) < 0 || !is_usable(self->out)) {
        return NULL;
    }
    wk_describe_deadline(self->out, kind, remaining);
    Py_RETURN_NONE;
}

static PyObject *add_fd(dump *self, PyObject *args) {
    char kind[TEXT_SIZE];
    int fd;
    if (!PyArg_ParseTuple(args, "O&i", to_text, kind, &fd) || !is_usable(self->out)) {
        return NULL;
    }
    wk_describe_fd(self->out, kind, fd);
    Py_RETURN_NONE;
}

static PyObject *add_lock(dump *self, PyObject *args) {
    char kind[TEXT_SIZE];
    uint64_t holder;
    if (!PyArg_ParseTuple(args, "O&O&", to_text, kind, to_key, &holder) || !is_usable(self->out)) {
        return NULL;
    }
    wk_describe_lock(self->out, kind, holder);
    Py_RETURN_NONE;
}

static PyObject *add_task(dump *self, PyObject *task) {
    uint64_t key;
    if (!to_key(task, &key) || !is_usable(self->out)) {
        return NULL;
    }
    wk_describe_task(self->out, key);
    Py_RETURN_NONE;
}

static PyObject *add_native(dump *self, PyObject *awaitable) {
    if (!is_usable(self->out)) {
        return NULL;
    }
    const wkpy_wait *wait = (wkpy_wait *)awaitable;
    if (!Py_IS_TYPE(awaitable, wkpy->types.wait)) {
        Py_RETURN_FALSE;
    }
    WKPY_LOCK(awaitable);
    bool is_native = wait->is_polling || wait->future.vtable != NULL;
    /* One that is being polled may have let go of the GIL. */
    if (is_native && !wait->is_polling) {
        wk_describe_future(self->out, wait->future);
    }
    return PyBool_FromLong(is_native);
}

static PyObject *render(dump *self, wk_status (*make)(const wk_dump *, wk_value *)) {
    wk_value value;
    self->out = NULL;
    if (!is_usable(self->inner) || wkpy_check_status(make(self->inner, &value)) < 0) {
        return NULL;
    }
    return wkpy_take_value(&value);
}

static PyObject *text(dump *self, PyObject *Py_UNUSED(unused)) {
    return render(self, wk_dump_text);
}

static PyObject *tasks(dump *self, PyObject *Py_UNUSED(unused)) {
    return render(self, wk_dump_tasks);
}

static PyMethodDef methods[] = {
    {"add_runtime", WKPY_METHOD(add_runtime), METH_VARARGS, NULL},
    {"running", WKPY_METHOD(running), METH_NOARGS, NULL},
    {"set_thread", WKPY_METHOD(set_thread), METH_O, NULL},
    {"begin", WKPY_METHOD(begin), METH_VARARGS, NULL},
    {"alias", WKPY_METHOD(alias), METH_O, NULL},
    {"label", WKPY_METHOD(label), METH_VARARGS, NULL},
    {"frame", WKPY_METHOD(frame), METH_VARARGS, NULL},
    {"wait", WKPY_METHOD(add_wait), METH_VARARGS, NULL},
    {"deadline", WKPY_METHOD(add_deadline), METH_VARARGS, NULL},
    {"fd", WKPY_METHOD(add_fd), METH_VARARGS, NULL},
    {"lock", WKPY_METHOD(add_lock), METH_VARARGS, NULL},
    {"task", WKPY_METHOD(add_task), METH_O, NULL},
    {"native", WKPY_METHOD(add_native), METH_O, NULL},
    {"text", WKPY_METHOD(text), METH_NOARGS, NULL},
    {"tasks", WKPY_METHOD(tasks), METH_NOARGS, NULL},
    {0},
};

int wkpy_init_dump(void) {
    static PyType_Slot slots[] = {
        {Py_tp_new, dump_new}, {Py_tp_dealloc, dump_dealloc}, {Py_tp_methods, methods}, {0}};
    wkpy->types.dump = wkpy_new_type("wakeful._native.Dump", sizeof(dump), 0, slots, NULL);
    return wkpy_export(wkpy->types.dump);
}
