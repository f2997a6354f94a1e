#include "asyncio.h"

#include "cpython/context.h"

struct wkpy_names wkpy_names;
struct wkpy_asyncio wkpy_asyncio;

static PyObject *enter_task;
static PyObject *leave_task;

static PyObject *call_with_two(PyObject *function, PyObject *first, PyObject *second) {
    PyObject *args[] = {first, second};
    return PyObject_Vectorcall(function, args, 2, NULL);
}

int wkpy_enter_task(PyObject *loop, PyObject *task) {
    return wkpy_discard(call_with_two(enter_task, loop, task));
}

int wkpy_leave_task(PyObject *loop, PyObject *task) {
    return wkpy_discard(call_with_two(leave_task, loop, task));
}

static bool load(PyObject **out, const char *module, const char *name) {
    *out = wkpy_import(module, name);
    return *out != NULL;
}

#if WKPY_SINCE(14)

static PyObject *register_task;
static PyObject *unregister_task;
static PyObject *swap_task;
static PyObject *add_awaited_by;
static PyObject *discard_awaited_by;

int wkpy_register_task(PyObject *task, PyObject **entry) {
    *entry = PyObject_CallOneArg(register_task, task);
    return *entry == NULL ? -1 : 0;
}

void wkpy_unregister_task(PyObject *task, PyObject **entry) {
    if (*entry == NULL) {
        return;
    }
    Py_CLEAR(*entry);
    PyObject *raised = PyErr_GetRaisedException();
    if (wkpy_discard(PyObject_CallOneArg(unregister_task, task)) < 0) {
        PyErr_WriteUnraisable(task);
    }
    PyErr_SetRaisedException(raised);
}

/* The base class takes a task off asyncio's list as it frees it. */
void wkpy_forget_task(PyObject **entry) {
    Py_CLEAR(*entry);
}

int wkpy_enter_native_task(wkpy_loop *loop, PyObject *task) {
    return wkpy_enter_task((PyObject *)loop, task);
}

int wkpy_leave_native_task(wkpy_loop *loop, PyObject *task) {
    return wkpy_leave_task((PyObject *)loop, task);
}

int wkpy_vacate_task_slot(wkpy_loop *Py_UNUSED(loop)) {
    return 0;
}

PyObject *wkpy_task_running_on(PyObject *loop) {
    return PyObject_CallOneArg(wkpy_asyncio.current_task, loop);
}

PyObject *wkpy_swap_task(PyObject *loop, PyObject *task) {
    return call_with_two(swap_task, loop, task);
}

int wkpy_add_awaited_by(PyObject *future, PyObject *task) {
    return wkpy_discard(call_with_two(add_awaited_by, future, task));
}

int wkpy_discard_awaited_by(PyObject *future, PyObject *task) {
    return wkpy_discard(call_with_two(discard_awaited_by, future, task));
}

static bool load_records(void) {
    return load(&register_task, "asyncio", "_register_task") &&
           load(&unregister_task, "asyncio", "_unregister_task") &&
           load(&swap_task, "asyncio.tasks", "_swap_current_task") &&
           load(&add_awaited_by, "asyncio", "future_add_to_awaited_by") &&
           load(&discard_awaited_by, "asyncio", "future_discard_from_awaited_by");
}

#else

/* Up to 3.13 the tasks are in a WeakSet, whose methods are Python code that costs as much as the
 * rest of a task's life. So we add and remove our own weak references in the set behind it. */
static PyObject *task_references;
static PyObject *current_tasks;

int wkpy_register_task(PyObject *task, PyObject **entry) {
    *entry = PyWeakref_NewRef(task, NULL);
    if (*entry == NULL) {
        return -1;
    }
    PyObject_GC_UnTrack(*entry); /* with no callback it holds nothing, and is in no cycle */
    return PySet_Add(task_references, *entry);
}

void wkpy_unregister_task(PyObject *Py_UNUSED(task), PyObject **entry) {
    wkpy_forget_task(entry);
}

void wkpy_forget_task(PyObject **entry) {
    if (*entry != NULL && PySet_Discard(task_references, *entry) < 0) {
        PyErr_Clear(); /* an unhashable task was never added */
    }
    Py_CLEAR(*entry);
}

/* The current tasks are in a dict, where replacing a value costs half of adding or deleting one. */
int wkpy_enter_native_task(wkpy_loop *loop, PyObject *task) {
    loop->has_task_slot = true;
    return PyDict_SetItem(current_tasks, (PyObject *)loop, task);
}

int wkpy_leave_native_task(wkpy_loop *loop, PyObject *Py_UNUSED(task)) {
    return PyDict_SetItem(current_tasks, (PyObject *)loop, Py_None);
}

int wkpy_vacate_task_slot(wkpy_loop *loop) {
    if (!loop->has_task_slot) {
        return 0;
    }
    loop->has_task_slot = false;
    if (PyDict_DelItem(current_tasks, (PyObject *)loop) < 0) {
        if (!PyErr_ExceptionMatches(PyExc_KeyError)) {
            return -1;
        }
        PyErr_Clear(); /* an eager start has deleted it */
    }
    return 0;
}

PyObject *wkpy_task_running_on(PyObject *loop) {
    PyObject *task = PyDict_GetItemWithError(current_tasks, loop);
    return task != NULL || PyErr_Occurred() ? Py_XNewRef(task) : Py_NewRef(Py_None);
}

PyObject *wkpy_swap_task(PyObject *loop, PyObject *task) {
    PyObject *before = Py_XNewRef(PyDict_GetItemWithError(current_tasks, loop));
    if (before == NULL && PyErr_Occurred()) {
        return NULL;
    }
    int status = task != Py_None  ? PyDict_SetItem(current_tasks, loop, task)
                 : before != NULL ? PyDict_DelItem(current_tasks, loop)
                                  : 0;
    if (status < 0) {
        Py_XDECREF(before);
        return NULL;
    }
    return before != NULL ? before : Py_NewRef(Py_None);
}

int wkpy_add_awaited_by(PyObject *Py_UNUSED(future), PyObject *Py_UNUSED(task)) {
    return 0;
}

int wkpy_discard_awaited_by(PyObject *Py_UNUSED(future), PyObject *Py_UNUSED(task)) {
    return 0;
}

static bool load_records(void) {
    PyObject *tasks = wkpy_import("_asyncio", WKPY_SINCE(12) ? "_scheduled_tasks" : "_all_tasks");
    task_references = tasks == NULL ? NULL : PyObject_GetAttrString(tasks, "data");
    Py_XDECREF(tasks);
    return task_references != NULL && load(&current_tasks, "_asyncio", "_current_tasks");
}

#endif

int wkpy_init_asyncio(PyObject *Py_UNUSED(module)) {
#define INTERN(name) wkpy_names.name = PyUnicode_InternFromString(#name);
    WKPY_NAMES(INTERN)
    wkpy_asyncio.context_keyword = Py_BuildValue("(N)", PyUnicode_InternFromString("context"));
    wkpy_asyncio.message_keyword = Py_BuildValue("(N)", PyUnicode_InternFromString("msg"));
    wkpy_asyncio.loop_keyword = Py_BuildValue("(N)", PyUnicode_InternFromString("loop"));
    bool is_loaded = !PyErr_Occurred() && load_records() &&
                     load(&enter_task, "asyncio", "_enter_task") &&
                     load(&leave_task, "asyncio", "_leave_task") &&
                     (!WKPY_SINCE(12) ||
                      load(&wkpy_asyncio.eager_task_factory, "asyncio", "eager_task_factory")) &&
                     load(&wkpy_asyncio.future_class, "_asyncio", "Future") &&
                     load(&wkpy_asyncio.invalid_state_error, "asyncio", "InvalidStateError") &&
                     load(&wkpy_asyncio.current_task, "asyncio", "current_task") &&
                     load(&wkpy_asyncio.extract_stack, "asyncio.format_helpers", "extract_stack") &&
                     load(&wkpy_asyncio.get_event_loop, "asyncio", "get_event_loop") &&
                     load(&wkpy_asyncio.get_running_loop, "asyncio", "get_running_loop") &&
                     load(&wkpy_asyncio.peek_running_loop, "asyncio", "_get_running_loop") &&
                     load(&wkpy_asyncio.future_repr, "asyncio.base_futures", "_future_repr") &&
                     load(&wkpy_asyncio.task_repr, "asyncio.base_tasks", "_task_repr") &&
                     load(&wkpy_asyncio.iscoroutine, "asyncio", "iscoroutine");
    return is_loaded ? 0 : -1;
}
