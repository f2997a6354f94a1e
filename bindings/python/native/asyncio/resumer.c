/* The resumer that task_state.h describes. */
#include "task_state.h"

typedef struct resumer {
    PyObject_HEAD
    PyObject *task;
    bool is_used;
} resumer;

PyObject *wkpy_resumer_new(PyObject *task) {
    resumer *self = PyObject_GC_New(resumer, wkpy->types.resumer);
    if (self != NULL) {
        self->task = Py_NewRef(task);
        self->is_used = false;
        PyObject_GC_Track(self);
    }
    return (PyObject *)self;
}

bool wkpy_resumer_wake(PyObject *object) {
    resumer *self = (resumer *)object;
    WKPY_LOCK_FUTURE(self->task);
    if (self->is_used || wkpy_task_state(self->task)->join == NULL) {
        return false;
    }
    self->is_used = true;
    return wkpy_task_wake(self->task) == 0;
}

static PyObject *resumer_call(resumer *self, PyObject *Py_UNUSED(args),
                              PyObject *Py_UNUSED(keywords)) {
    WKPY_LOCK_FUTURE(self->task);
    wkpy_future *future = wkpy_future_state(self->task);
    if (self->is_used || future->phase != WKPY_PENDING || future->loop == NULL) {
        return PyErr_Format(wkpy->errors.invalid_state, "%R was resumed twice", self->task);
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
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->task);
    return 0;
}

static void resumer_dealloc(resumer *self) {
    PyObject_GC_UnTrack(self);
    Py_DECREF(self->task);
    wkpy_free(self);
}

static PyMemberDef members[] = {{"__self__", T_OBJECT, offsetof(resumer, task), READONLY, NULL},
                                {0}};

static PyType_Slot resumer_slots[] = {
    {Py_tp_call, resumer_call},         {Py_tp_repr, resumer_repr},       {Py_tp_members, members},
    {Py_tp_traverse, resumer_traverse}, {Py_tp_dealloc, resumer_dealloc}, {0},
};

int wkpy_init_resumer(void) {
    wkpy->types.resumer =
        wkpy_new_type("wakeful._native.Resumer", sizeof(resumer), 0, resumer_slots, NULL);
    return wkpy->types.resumer != NULL ? 0 : -1;
}
