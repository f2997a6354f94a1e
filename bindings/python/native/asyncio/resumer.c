/* The resumer that task_state.h describes. */
#include "task_state.h"

typedef struct resumer {
    PyObject_HEAD
    PyObject *task;
    bool is_used;
} resumer;

PyObject *wkpy_resumer_new(PyObject *task) {
    resumer *self = PyObject_GC_New(resumer, &wkpy_resumer_type);
    if (self != NULL) {
        self->task = Py_NewRef(task);
        self->is_used = false;
        PyObject_GC_Track(self);
    }
    return (PyObject *)self;
}

bool wkpy_resumer_wake(PyObject *object) {
    resumer *self = (resumer *)object;
    if (self->is_used || wkpy_task_state(self->task)->join == NULL) {
        return false;
    }
    self->is_used = true;
    return wkpy_task_wake(self->task) == 0;
}

static PyObject *resumer_call(resumer *self, PyObject *Py_UNUSED(args),
                              PyObject *Py_UNUSED(keywords)) {
    wkpy_future *future = wkpy_future_state(self->task);
    if (self->is_used || future->phase != WKPY_PENDING || future->loop == NULL) {
        return PyErr_Format(wkpy_asyncio.invalid_state_error, "%R was resumed twice", self->task);
    }
    self->is_used = true;
    int status =
        future->is_native ? wkpy_task_wake(self->task) : wkpy_task_step_on_foreign_loop(self->task);
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *resumer_repr(PyObject *Py_UNUSED(self)) {
    return PyUnicode_FromString("Task.task_wakeup");
}

static int resumer_traverse(resumer *self, visitproc visit, void *arg) {
    Py_VISIT(self->task);
    return 0;
}

static void resumer_dealloc(resumer *self) {
    PyObject_GC_UnTrack(self);
    Py_DECREF(self->task);
    PyObject_GC_Del(self);
}

PyTypeObject wkpy_resumer_type = {
    .ob_base = WKPY_TYPE_HEAD,
    .tp_name = "wakeful._native.Resumer",
    .tp_basicsize = sizeof(resumer),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_call = (ternaryfunc)resumer_call,
    .tp_repr = resumer_repr,
    .tp_members =
        (PyMemberDef[]){{"__self__", T_OBJECT, offsetof(resumer, task), READONLY, NULL}, {0}},
    .tp_traverse = (traverseproc)resumer_traverse,
    .tp_dealloc = (destructor)resumer_dealloc,
};
