/* wakeful.spawn, sleep and yield_now. */
#include "asyncio/coroutine.h"
#include "asyncio/task.h"
#include "wait.h"

static PyObject *spawn(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                       PyObject *keywords) {
    static const wkpy_signature signature = {"spawn", 1, 2, {"awaitable", "name"}};
    PyObject *given[] = {NULL, Py_None};
    if (wkpy_parse(&signature, args, count, keywords, given) < 0) {
        return NULL;
    }
    wkpy_loop *loop = wkpy_current_task_loop();
    if (loop != NULL && PyCoro_CheckExact(given[0])) {
        return wkpy_create_task(loop, given[0], given[1], NULL);
    }
    return PyObject_CallFunction(wkpy->package.spawn_anywhere, "(OO)", given[0], given[1]);
}

static PyObject *yield_now(PyObject *Py_UNUSED(module), PyObject *const *Py_UNUSED(args),
                           Py_ssize_t count) {
    /* METH_FASTCALL, since the interpreter has a quick way to call such a function. */
    if (count != 0) {
        return PyErr_Format(PyExc_TypeError, "yield_now() takes no arguments");
    }
    return wkpy_yield_once(Py_None);
}

static int start_sleep(wkpy_wait *wait, wk_handle *handle) {
    wait->future = wk_sleep(handle, wait->number);
    return 0;
}

static PyObject *end_sleep(wkpy_wait *wait, wk_value *Py_UNUSED(nil)) {
    return Py_NewRef(wait->argument);
}

static int runs_on_foreign_loop(void) {
    if (wkpy_current_task() != NULL) {
        return 0;
    }
    PyObject *loop = PyObject_CallNoArgs(wkpy->asyncio.peek_running_loop);
    int is_foreign = loop == NULL ? -1 : loop != Py_None && !wkpy_is_loop(loop);
    Py_XDECREF(loop);
    return is_foreign;
}

static PyObject *sleep_for(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                           PyObject *keywords) {
    static const wkpy_signature signature = {"sleep", 1, 2, {"delay", "result"}};
    static const wkpy_wait_kind kind = {
        .name = "sleep", .is_lazy = true, .start = start_sleep, .ready = end_sleep};
    PyObject *given[] = {NULL, Py_None};
    uint64_t delay;
    if (wkpy_parse(&signature, args, count, keywords, given) < 0 ||
        wkpy_duration(given[0], &delay) < 0) {
        return NULL;
    }
    if (delay == 0) {
        return wkpy_yield_once(given[1]);
    }
    int is_foreign = runs_on_foreign_loop();
    if (is_foreign != 0) {
        return is_foreign < 0 ? NULL : wkpy_call("asyncio", "sleep", "(OO)", given[0], given[1]);
    }
    PyObject *wait = wkpy_wait_new(&kind, (wk_future){0}, NULL, given[1]);
    if (wait != NULL) {
        ((wkpy_wait *)wait)->number = delay;
    }
    return wait;
}

int wkpy_init_functions(void) {
    static PyMethodDef functions[] = {
        {"spawn", WKPY_METHOD(spawn), METH_FASTCALL | METH_KEYWORDS,
         "spawn($module, /, awaitable, name=None)\n--\n\n"
         "Run any awaitable as a task of the running loop, and return the task."},
        {"sleep", WKPY_METHOD(sleep_for), METH_FASTCALL | METH_KEYWORDS,
         "sleep($module, /, delay, result=None)\n--\n\n"
         "Wait for at least `delay` seconds, and then return `result`."},
        {"yield_now", WKPY_METHOD(yield_now), METH_FASTCALL,
         "yield_now($module, /)\n--\n\nLet everything else that is ready run for one turn."},
        {0},
    };
    return PyModule_AddFunctions(wkpy->module, functions);
}
