/* Lua calls Python. A result that is awaitable becomes a task, and the Lua task waits for it.
 *
 * On Wakeful's loop that task starts in place, so one that never waits costs Lua no yield. */
#include "interpreter.h"

#include <time.h>

/* Ticks every few milliseconds, and costs next to nothing to read. */
#ifndef CLOCK_MONOTONIC_COARSE
#define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
#endif

enum { INLINE_ARGUMENTS = 8 };

/* What is left to do in Lua once the GIL has been let go. */
typedef struct outcome {
    enum { PUSH_ONE, PUSH_ALL, RAISE, AWAIT } action;
    wk_value value;
    wk_future future;
} outcome;

static void fail(outcome *out) {
    out->action = RAISE;
    out->value = wkpl_python->take_error();
}

/* Borrows `result`. A str may hold the escaped bytes that a parameter of that type was given. */
static void succeed_with_one(outcome *out, PyObject *result) {
    out->action = PUSH_ONE;
    if (wkpl_python->to_value(result, WK_PYTHON_COPY, &out->value) == 0) {
        return;
    }
    PyObject *bytes = NULL;
    if (PyUnicode_Check(result) && PyErr_ExceptionMatches(PyExc_UnicodeEncodeError)) {
        PyErr_Clear();
        bytes = PyUnicode_AsEncodedString(result, "utf-8", "surrogateescape");
    }
    if (!bytes || wkpl_python->to_value(bytes, WK_PYTHON_COPY, &out->value) < 0) {
        fail(out);
    }
    Py_XDECREF(bytes);
}

/* A tuple is several results. Borrows `result`. */
static void succeed(outcome *out, PyObject *result) {
    succeed_with_one(out, result);
    if (out->action == PUSH_ONE && PyTuple_CheckExact(result)) {
        out->action = PUSH_ALL;
    }
}

static int finish_wait(lua_State *L, const wk_value *result);

static int carry_out(lua_State *L, outcome *out) {
    if (out->action == AWAIT) {
        return wk_lua_await(L, out->future, finish_wait);
    }
    if (out->action == RAISE) {
        return wk_lua_raise(L, out->value);
    }
    if (out->value.kind <= WK_FLOAT) { /* owns nothing that an error could leak */
        wk_lua_push(L, &out->value);
        return 1;
    }
    bool is_several = out->action == PUSH_ALL;
    size_t count = is_several ? out->value.as.list.count : 1;
    int status = wkpl_push_values(L, is_several ? out->value.as.list.items : &out->value, count);
    wk_value_drop(&out->value);
    return status == LUA_OK ? (int)count : lua_error(L);
}

static int finish_wait(lua_State *L, const wk_value *result) {
    outcome out;
    PyGILState_STATE gil = PyGILState_Ensure();
    succeed(&out, wkpl_python->unwrap(result));
    PyGILState_Release(gil);
    return carry_out(L, &out);
}

static bool is_awaitable(PyObject *object) {
    PyAsyncMethods *methods = Py_TYPE(object)->tp_as_async;
    return methods && methods->am_await;
}

static void await_result(lua_State *L, PyObject *awaitable, PyObject *context, outcome *out) {
    out->action = AWAIT;
    wk_status status = wk_lua_can_wait(L);
    if (status == WK_E_CANCELLED) {
        /* wk_lua_await cancels it, and waits for any work that the call has begun. */
        out->future = wkpl_python->future(awaitable, context, WK_PYTHON_WRAP);
        return;
    }
    if (status != WK_OK) {
        /* wk_lua_await raises the reason. The coroutine never starts, and must not warn of that. */
        out->future = (wk_future){0};
        if (PyCoro_CheckExact(awaitable)) {
            Py_XDECREF(PyObject_CallMethod(awaitable, "close", NULL));
            PyErr_Clear();
        }
        return;
    }
    if (++wkpl_interpreter_of(L)->eager_calls > WK_COOP_BUDGET) {
        /* Through the queue, so that calls that never wait do not starve the other tasks. */
        out->future = wkpl_python->future(awaitable, context, WK_PYTHON_WRAP);
        return;
    }
    PyObject *result;
    int started = wkpl_python->start(awaitable, context, WK_PYTHON_WRAP, &result, &out->future);
    if (started < 0) {
        fail(out);
    } else if (started > 0) {
        succeed(out, result);
        Py_DECREF(result);
    }
}

/* True if calling it only makes a coroutine, which needs no context yet. */
static bool is_async_def(PyObject *callable) {
    if (PyMethod_Check(callable)) {
        callable = PyMethod_GET_FUNCTION(callable);
    }
    return PyFunction_Check(callable) &&
           ((PyCodeObject *)PyFunction_GET_CODE(callable))->co_flags & CO_COROUTINE;
}

static PyObject *context_of(lua_State *L) {
    const wk_value *wrapped = wk_lua_context(L);
    return wrapped ? wkpl_python->unwrap(wrapped) : NULL;
}

/* Enters a copy of `context`, unless that is NULL, and leaves it in `copy`. */
static bool enter_copy(PyObject *context, PyObject **copy) {
    *copy = context ? PyContext_Copy(context) : NULL;
    if (*copy && PyContext_Enter(*copy) < 0) {
        Py_CLEAR(*copy);
    }
    return !context || *copy;
}

/* Passes on the result of what ran inside. */
static PyObject *leave_copy(PyObject *copy, PyObject *result) {
    if (copy && PyContext_Exit(copy) < 0) {
        Py_CLEAR(result);
    }
    Py_XDECREF(copy);
    return result;
}

static PyObject *call_in(PyObject *context, PyObject *callable, const wkpl_arguments *arguments) {
    PyObject *copy;
    if (!enter_copy(is_async_def(callable) ? NULL : context, &copy)) {
        return NULL;
    }
    return leave_copy(copy, PyObject_VectorcallDict(callable, arguments->items, arguments->count,
                                                    arguments->keywords));
}

/* Ctrl-C lands in whatever Python code is running, and a script's pcall must not swallow it. So it
 * ends the loop's run, as it would in a callback, and what Lua sees is a cancellation. */
static void divert_interrupt(wkpl_interpreter *interpreter) {
    if (!interpreter->owner || !PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        return;
    }
    wk_value error = wkpl_python->take_error();
    PyObject *interrupt = wkpl_python->from_value(&error);
    if (interrupt) { /* this always raises */
        Py_XDECREF(PyObject_CallMethod(interpreter->owner, "_interrupt", "N", interrupt));
    }
    wk_value_drop(&error);
}

static void call(lua_State *L, wkpl_holder *callee, PyObject **room, int count, outcome *out) {
    wkpl_arguments arguments = {.items = room};
    PyObject *context = context_of(L);
    out->value = (wk_value){0};
    PyObject *result = wkpl_take_arguments(L, count, callee, &arguments, &out->value)
                           ? call_in(context, wkpl_python->unwrap(&callee->object), &arguments)
                           : NULL;
    if (out->value.kind == WK_ERROR) {
        out->action = RAISE;
    } else if (!result) {
        divert_interrupt(wkpl_interpreter_of(L));
        fail(out);
    } else if (is_awaitable(result)) {
        await_result(L, result, context, out);
    } else {
        succeed(out, result);
    }
    Py_XDECREF(result);
    wkpl_release_arguments(&arguments);
}

/* The time slice counts instructions, and a call of any length is only one. */
static void account_for_time(lua_State *L) {
    wkpl_interpreter *interpreter = wkpl_interpreter_of(L);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec != interpreter->clock_tick) {
        interpreter->clock_tick = now.tv_nsec;
        wk_lua_check_slice(L);
    }
}

static int call_python(lua_State *L, int Py_UNUSED(status), lua_KContext Py_UNUSED(context)) {
    wkpl_holder *callee = wkpl_to_holder(L, lua_upvalueindex(1));
    if (!callee) {
        return luaL_error(L, "this Python function has been collected");
    }
    int count = lua_gettop(L);
    PyObject *few[INLINE_ARGUMENTS];
    PyObject **room =
        count > INLINE_ARGUMENTS ? lua_newuserdatauv(L, (size_t)count * sizeof(void *), 0) : few;

    outcome out;
    PyGILState_STATE gil = PyGILState_Ensure();
    call(L, callee, room, count, &out);
    PyGILState_Release(gil);
    if (out.action != AWAIT || !out.future.vtable) {
        wk_lua_discharge(L); /* the arguments are gone */
    }
    account_for_time(L);
    return carry_out(L, &out);
}

/* Python must never see an iterator open whose loop Lua has left: see loops.lua. */
static int close_loops_then(lua_State *L, lua_KFunction next, lua_KContext context) {
    if (wkpl_interpreter_of(L)->links.open_loops > 0) {
        wkpl_push_loop_closer(L);
        lua_callk(L, 0, 0, context, next);
    }
    return next(L, LUA_OK, context);
}

int wkpl_call_python(lua_State *L) {
    return close_loops_then(L, call_python, 0);
}

static int apply(lua_State *L, int Py_UNUSED(status), lua_KContext context) {
    wkpl_operation operation = (wkpl_operation)context; /* NOLINT(performance-no-int-to-ptr) */
    const wkpl_holder *holder = wkpl_to_holder(L, 1);
    if (!holder) {
        return luaL_error(L, "this Python object has been collected");
    }
    outcome out;
    PyObject *copy;
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *result =
        enter_copy(context_of(L), &copy) ? leave_copy(copy, operation(L, holder)) : NULL;
    if (result) {
        succeed_with_one(&out, result);
        Py_DECREF(result);
    } else {
        divert_interrupt(wkpl_interpreter_of(L));
        fail(&out);
    }
    PyGILState_Release(gil);
    account_for_time(L);
    return carry_out(L, &out);
}

int wkpl_apply(lua_State *L, wkpl_operation operation) {
    return close_loops_then(L, apply, (lua_KContext)operation);
}
