#include "tasks.h"

#include "mirror.h"

static PyObject *call_with_two(PyObject *function, PyObject *first, PyObject *second) {
    PyObject *args[] = {first, second};
    return PyObject_Vectorcall(function, args, 2, NULL);
}

int wkpy_enter_task(PyObject *loop, PyObject *task) {
    return wkpy_discard(call_with_two(wkpy->tasks.enter, loop, task));
}

int wkpy_leave_task(PyObject *loop, PyObject *task) {
    return wkpy_discard(call_with_two(wkpy->tasks.leave, loop, task));
}

/* Up to 3.13 the current tasks are in a dict, where replacing a value costs half of adding or
 * deleting one. Calling _enter_task and _leave_task would add 15 to 25% to a yield. */
int wkpy_enter_native_task(PyObject *loop, PyObject *task, bool *has_slot) {
    *has_slot = !WKPY_SINCE(14);
    return WKPY_SINCE(14) ? wkpy_enter_task(loop, task)
                          : PyDict_SetItem(wkpy->tasks.current, loop, task);
}

int wkpy_leave_native_task(PyObject *loop, PyObject *task) {
    return WKPY_SINCE(14) ? wkpy_leave_task(loop, task)
                          : PyDict_SetItem(wkpy->tasks.current, loop, Py_None);
}

int wkpy_vacate_task_slot(PyObject *loop, bool *has_slot) {
    if (!*has_slot) {
        return 0;
    }
    *has_slot = false;
    if (PyDict_DelItem(wkpy->tasks.current, loop) < 0) {
        if (!PyErr_ExceptionMatches(PyExc_KeyError)) {
            return -1;
        }
        PyErr_Clear(); /* an eager start has deleted it */
    }
    return 0;
}

int wkpy_add_awaited_by(PyObject *future, PyObject *task) {
    return WKPY_SINCE(14) ? wkpy_discard(call_with_two(wkpy->tasks.add_awaited_by, future, task))
                          : 0;
}

int wkpy_discard_awaited_by(PyObject *future, PyObject *task) {
    return WKPY_SINCE(14)
               ? wkpy_discard(call_with_two(wkpy->tasks.discard_awaited_by, future, task))
               : 0;
}

#if WKPY_SINCE(14)

int wkpy_register_task(PyObject *task, PyObject **entry) {
#ifdef Py_GIL_DISABLED
    PyUnstable_EnableTryIncRef(task); /* or all_tasks on another thread would leave it out */
#endif
    wkpy_mirror_thread(task);
    *entry = PyObject_CallOneArg(wkpy->tasks.add, task);
    return *entry == NULL ? -1 : 0;
}

void wkpy_unregister_task(PyObject *task, PyObject **entry) {
    if (*entry == NULL) {
        return;
    }
    Py_CLEAR(*entry);
    PyObject *raised = PyErr_GetRaisedException();
    if (wkpy_discard(PyObject_CallOneArg(wkpy->tasks.discard, task)) < 0) {
        PyErr_WriteUnraisable(task);
    }
    PyErr_SetRaisedException(raised);
}

/* The base class takes a task off asyncio's list as it frees it. */
void wkpy_forget_task(PyObject **entry) {
    Py_CLEAR(*entry);
}

PyObject *wkpy_task_running_on(PyObject *loop) {
    return PyObject_CallOneArg(wkpy->asyncio.current_task, loop);
}

PyObject *wkpy_swap_task(PyObject *loop, PyObject *task) {
    return call_with_two(wkpy->tasks.swap, loop, task);
}

static bool load_records(void) {
    return wkpy_load(&wkpy->tasks.add, "asyncio", "_register_task") &&
           wkpy_load(&wkpy->tasks.discard, "asyncio", "_unregister_task") &&
           wkpy_load(&wkpy->tasks.swap, "asyncio.tasks", "_swap_current_task") &&
           wkpy_load(&wkpy->tasks.add_awaited_by, "asyncio", "future_add_to_awaited_by") &&
           wkpy_load(&wkpy->tasks.discard_awaited_by, "asyncio", "future_discard_from_awaited_by");
}

#else

/* Up to 3.13 the tasks are in a WeakSet, whose methods are Python code that adds almost half to
 * the cost of a short task. So we add and remove our own weak references in the set behind it. */
int wkpy_register_task(PyObject *task, PyObject **entry) {
    *entry = PyWeakref_NewRef(task, NULL);
    return *entry == NULL ? -1 : PySet_Add(wkpy->tasks.references, *entry);
}

void wkpy_unregister_task(PyObject *Py_UNUSED(task), PyObject **entry) {
    wkpy_forget_task(entry);
}

void wkpy_forget_task(PyObject **entry) {
    if (*entry != NULL && PySet_Discard(wkpy->tasks.references, *entry) < 0) {
        PyErr_Clear(); /* an unhashable task was never added */
    }
    Py_CLEAR(*entry);
}

PyObject *wkpy_task_running_on(PyObject *loop) {
    PyObject *task = PyDict_GetItemWithError(wkpy->tasks.current, loop);
    return task != NULL || PyErr_Occurred() ? Py_XNewRef(task) : Py_NewRef(Py_None);
}

PyObject *wkpy_swap_task(PyObject *loop, PyObject *task) {
    PyObject *before = Py_XNewRef(PyDict_GetItemWithError(wkpy->tasks.current, loop));
    if (before == NULL && PyErr_Occurred()) {
        return NULL;
    }
    int status = task != Py_None  ? PyDict_SetItem(wkpy->tasks.current, loop, task)
                 : before != NULL ? PyDict_DelItem(wkpy->tasks.current, loop)
                                  : 0;
    if (status < 0) {
        Py_XDECREF(before);
        return NULL;
    }
    return before != NULL ? before : Py_NewRef(Py_None);
}

static bool load_records(void) {
    PyObject *tasks = wkpy_import("_asyncio", WKPY_SINCE(12) ? "_scheduled_tasks" : "_all_tasks");
    wkpy->tasks.references = tasks == NULL ? NULL : PyObject_GetAttrString(tasks, "data");
    Py_XDECREF(tasks);
    if (wkpy->tasks.references == NULL ||
        !wkpy_load(&wkpy->tasks.current, "_asyncio", "_current_tasks")) {
        return false;
    }
    bool is_known = PySet_Check(wkpy->tasks.references) && PyDict_Check(wkpy->tasks.current);
    return wkpy_expect(is_known, "records of tasks") == 0;
}

#endif

int wkpy_init_task_records(void) {
    bool is_loaded = load_records() && wkpy_load(&wkpy->tasks.enter, "asyncio", "_enter_task") &&
                     wkpy_load(&wkpy->tasks.leave, "asyncio", "_leave_task");
    return is_loaded ? 0 : -1;
}
