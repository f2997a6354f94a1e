/* A failure in Lua becomes a Python exception. The State chooses its type and adds the frames. */
#include "interpreter.h"

/* What was raised, as a Python object; None if it has no such form. */
static PyObject *raised_object(wkpl_interpreter *self, const wk_value *cause) {
    wk_value copy = {0};
    if (wk_lua_reference_type(cause) != LUA_TNONE) {
        if (self->L) {
            int top = lua_gettop(self->L);
            self->depth++;
            if (wkpl_push_values(self->L, cause, 1) == LUA_OK &&
                wk_lua_to_value(self->L, -1, &copy) != WK_OK) {
                wk_value_drop(&copy);
            }
            lua_settop(self->L, top);
            self->depth--;
        }
        cause = &copy;
    }
    PyObject *object = wkpl_python->from_value(cause);
    wk_value_drop(&copy);
    if (!object) {
        PyErr_Clear();
        Py_RETURN_NONE;
    }
    return object;
}

static PyObject *hold_owner(wkpl_interpreter *self) {
    WKPY_LOCK(self);
    return Py_XNewRef(self->owner);
}

PyObject *wkpl_exception(wkpl_interpreter *self, const wk_value *error) {
    PyObject *raised = raised_object(self, wk_error_cause(error));
    PyObject *owner = hold_owner(self);
    if (!owner) {
        /* The call ended just before its state was freed. */
        Py_DECREF(raised);
        wk_value closed =
            wk_error_new(WK_E_CLOSED, "the Lua state was closed during the call", wk_nil());
        PyObject *exception =
            wkpl_python->from_value(wk_error_status(error) == WK_E_CANCELLED ? &closed : error);
        wk_value_drop(&closed);
        return exception;
    }
    PyObject *exception =
        PyObject_CallMethod(owner, "_exception", "syN", wk_status_name(wk_error_status(error)),
                            wk_error_message(error), raised);
    Py_DECREF(owner);
    return exception;
}

PyObject *wkpl_raise(wkpl_interpreter *self, const wk_value *error) {
    PyObject *exception = wkpl_exception(self, error);
    if (exception) {
        PyErr_Restore(Py_NewRef(Py_TYPE(exception)), exception,
                      PyException_GetTraceback(exception));
    }
    return NULL;
}

static int copy_error(lua_State *L) {
    wk_value *error = lua_touserdata(L, 2);
    wk_value cause;
    if (lua_getfield(L, 1, "cause") == LUA_TUSERDATA && wkpl_to_host(NULL, L, 3, &cause)) {
        wk_value_drop(error);
        *error = wk_error_new(WK_E_FAILED, NULL, cause);
    } else {
        lua_getfield(L, 1, "origin");
        wk_value_drop(error);
        (void)wk_lua_to_value(L, -1, error);
    }
    return 0;
}

PyObject *wkpl_raise_pending(wkpl_interpreter *self, int lua_status) {
    lua_State *L = self->L;
    int top = lua_gettop(L);
    const char *message = lua_type(L, top) == LUA_TSTRING ? lua_tostring(L, top) : NULL;
    wk_status status = lua_status == LUA_ERRMEM ? WK_E_NO_MEMORY : WK_E_FAILED;
    wk_value error = wk_error_new(status, message, wk_nil());
    /* A table is an exception from Python, such as that of `default`. */
    if (lua_istable(L, top) && lua_checkstack(L, 3)) {
        lua_pushcfunction(L, copy_error);
        lua_pushvalue(L, top);
        lua_pushlightuserdata(L, &error);
        (void)lua_pcall(L, 2, 0, 0);
    }
    lua_settop(L, top - 1);
    wkpl_raise(self, &error);
    wk_value_drop(&error);
    return NULL;
}
