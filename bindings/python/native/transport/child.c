/* Child: a wk_child for wakeful._subprocess. The GIL, or its lock, keeps its calls from
 * overlapping. */
#include "asyncio/errors.h"

typedef struct child {
    PyObject_HEAD
    wk_child *core; /* NULL once closed */
} child;

static PyObject *child_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    int is_introduced;
    if (!PyArg_ParseTuple(args, "p:Child", &is_introduced)) {
        return NULL;
    }
    child *self = (child *)type->tp_alloc(type, 0);
    uint32_t flags = is_introduced ? WK_CHILD_INTRODUCED : 0;
    if (self != NULL && wkpy_check_status(wk_child_new(flags, &self->core)) < 0) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static PyObject *child_introduce(child *self, PyObject *Py_UNUSED(unused)) {
    wk_child_introduce(self->core);
    Py_RETURN_NONE;
}

static PyObject *child_adopt(child *self, PyObject *argument) {
    WKPY_LOCK(self);
    int id;
    if (!PyArg_Parse(argument, "i:adopt", &id)) {
        return NULL;
    }
    return wkpy_none_unless_failed(wkpy_check_status(wk_child_adopt(self->core, id)));
}

static PyObject *child_fileno(child *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    return PyLong_FromLong(wk_child_fd(self->core));
}

static PyObject *child_reap(child *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    int32_t outcome = 0;
    wk_status status = wk_child_reap(self->core, &outcome);
    if (status == WK_E_AGAIN) {
        Py_RETURN_NONE;
    }
    return status == WK_OK ? PyLong_FromLong(outcome) : wkpy_raise_status(status);
}

static PyObject *child_kill(child *self, PyObject *argument) {
    WKPY_LOCK(self);
    int number;
    if (!PyArg_Parse(argument, "i:kill", &number)) {
        return NULL;
    }
    wk_status status = self->core != NULL ? wk_child_kill(self->core, number) : WK_OK;
    return wkpy_none_unless_failed(wkpy_check_status(status));
}

static PyObject *child_close(child *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    wk_child_free(self->core);
    self->core = NULL;
    Py_RETURN_NONE;
}

static void child_dealloc(child *self) {
    wk_child_free(self->core);
    wkpy_free(self);
}

static PyMethodDef child_methods[] = {
    {"introduce", WKPY_METHOD(child_introduce), METH_NOARGS,
     "introduce($self, /)\n--\n\nTo be called in the new process, before it runs its program."},
    {"adopt", WKPY_METHOD(child_adopt), METH_O,
     "adopt($self, pid, /)\n--\n\nFollows the process, and sees that it is reaped."},
    {"fileno", WKPY_METHOD(child_fileno), METH_NOARGS,
     "fileno($self, /)\n--\n\nAn fd that is readable once the process has ended."},
    {"reap", WKPY_METHOD(child_reap), METH_NOARGS,
     "reap($self, /)\n--\n\n"
     "The return code, or None while it runs. Raises ChildProcessError if the code is lost."},
    {"kill", WKPY_METHOD(child_kill), METH_O,
     "kill($self, signal, /)\n--\n\nSends the signal, unless the process has been reaped."},
    {"close", WKPY_METHOD(child_close), METH_NOARGS,
     "close($self, /)\n--\n\nCloses the fd, and leaves the process running."},
    {0},
};

static PyType_Slot child_slots[] = {
    {Py_tp_doc, "Child(is_introduced, /)\n--\n\nA process that is yet to be started."},
    {Py_tp_new, child_new},
    {Py_tp_dealloc, child_dealloc},
    {Py_tp_methods, child_methods},
    {0},
};

int wkpy_init_child(void) {
    return wkpy_export(wkpy_new_type("wakeful._native.Child", sizeof(child), 0, child_slots, NULL));
}
