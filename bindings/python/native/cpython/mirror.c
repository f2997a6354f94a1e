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

#ifdef Py_GIL_DISABLED
/* After the name come the context, the two pointers of the list's link, and last the thread. */
static int probe_list(PyObject *task) {
    Py_ssize_t word = sizeof(void *);
    wkpy->mirror.link = wkpy->mirror.name + 2 * word;
    wkpy->mirror.thread = wkpy->mirror.link + 2 * word;
    if (wkpy_expect(wkpy->mirror.thread + word == Py_TYPE(task)->tp_basicsize, "Task") < 0 ||
        wkpy_discard(PyObject_CallOneArg(wkpy->tasks.add, task)) < 0) {
        return -1;
    }
    void **link = (void **)((char *)task + wkpy->mirror.link);
    bool was_listed = link[0] != NULL && link[1] != NULL;
    return wkpy_discard(PyObject_CallOneArg(wkpy->tasks.discard, task)) < 0
               ? -1
               : wkpy_expect(was_listed && link[0] == NULL, "list of tasks");
}
#endif

int wkpy_init_mirror(void) {
    if (!WKPY_SINCE(14)) {
        return 0;
    }
    PyTypeObject *type = (PyTypeObject *)wkpy->asyncio.task_class;
    PyObject *task = type->tp_alloc(type, 0);
    PyObject *other = task ? type->tp_alloc(type, 0) : NULL;
    PyObject *name = other ? PyUnicode_FromString("a probe") : NULL;
    int status = name ? probe(task, other, name) : -1;
#ifdef Py_GIL_DISABLED
    status = status < 0 ? -1 : probe_list(task);
#endif
    Py_XDECREF(name);
    Py_XDECREF(other);
    Py_XDECREF(task);
    return status;
}
