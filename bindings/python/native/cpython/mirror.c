/* Finds the fields of mirror.h, by filling a blank task of asyncio's through its own functions. */
#include "mirror.h"

static Py_ssize_t find_field(PyObject *task, const PyObject *value) {
    for (Py_ssize_t offset = sizeof(PyObject); offset < Py_TYPE(task)->tp_basicsize;
         offset += sizeof(PyObject *)) {
        if (*(PyObject **)((char *)task + offset) == value) {
            return offset;
        }
    }
    return 0;
}

/* The coroutine lies just before the name. Who awaits the task lies just before its state, an enum,
 * and the flag that it is a task comes next. */
static int probe(PyObject *task, PyObject *other, PyObject *name) {
    if (wkpy_discard(PyObject_CallMethod(task, "set_name", "O", name)) < 0 ||
        wkpy_discard(PyObject_CallFunctionObjArgs(wkpy->tasks.add_awaited_by, task, other, NULL)) <
            0) {
        return -1;
    }
    Py_ssize_t awaited_by = find_field(task, other);
    wkpy->mirror.name = find_field(task, name);
    wkpy->mirror.coroutine = wkpy->mirror.name - (Py_ssize_t)sizeof(PyObject *);
    wkpy->mirror.is_task = awaited_by + (Py_ssize_t)(sizeof(PyObject *) + sizeof(int));
    if (wkpy_expect(awaited_by > 0 && wkpy->mirror.coroutine > wkpy->mirror.is_task, "Task") < 0) {
        return -1;
    }
    wkpy_mirror_set(task, wkpy->mirror.coroutine, Py_NewRef(other));
    PyObject *coroutine = PyObject_CallMethod(task, "get_coro", NULL);
    Py_XDECREF(coroutine);
    return coroutine == NULL ? -1 : wkpy_expect(coroutine == other, "Task");
}

int wkpy_init_mirror(void) {
    if (!WKPY_SINCE(14)) {
        return 0;
    }
    PyTypeObject *type = (PyTypeObject *)wkpy->asyncio.task_class;
    PyObject *task = type->tp_alloc(type, 0);
    PyObject *other = task ? type->tp_alloc(type, 0) : NULL;
    PyObject *name = other ? PyUnicode_FromString("a probe") : NULL;
    int status = name ? probe(task, other, name) : -1;
    Py_XDECREF(name);
    Py_XDECREF(other);
    Py_XDECREF(task);
    return status;
}
