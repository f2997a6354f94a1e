/* An extension module that exposes <wakeful/python.h> to test_extension.py, which builds it. */
#include <wakeful/python.h>

static const wk_python_api *api;

static PyObject *convert(wk_value value) {
    PyObject *object = api->from_value(&value);
    wk_value_drop(&value);
    return object;
}

static PyObject *round_trip(PyObject *Py_UNUSED(module), PyObject *object) {
    wk_value value;
    return api->to_value(object, WK_PYTHON_COPY, &value) < 0 ? NULL : convert(value);
}

/* Gives the status and message of the exception that `function` raises, and the error's object. */
static PyObject *catch_error(PyObject *Py_UNUSED(module), PyObject *function) {
    Py_XDECREF(PyObject_CallNoArgs(function));
    wk_value error = api->take_error();
    PyObject *parts = Py_BuildValue("ssN", wk_status_name(wk_error_status(&error)),
                                    wk_error_message(&error), api->from_value(&error));
    wk_value_drop(&error);
    return parts;
}

static PyObject *fail(PyObject *Py_UNUSED(module), PyObject *status) {
    wk_value error = wk_error_new((wk_status)PyLong_AsLong(status), "from C", wk_nil());
    return api->awaitable(wk_failed(error));
}

static PyObject *sleep_for(PyObject *Py_UNUSED(module), PyObject *milliseconds) {
    wk_handle *handle = api->running_handle();
    uint64_t delay = PyLong_AsUnsignedLongLong(milliseconds) * WK_MILLISECOND;
    return handle ? api->awaitable(wk_sleep(handle, delay)) : NULL;
}

/* Python awaits C, which awaits Python. */
static PyObject *through_c(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *awaitable, *context = NULL;
    return PyArg_ParseTuple(args, "O|O", &awaitable, &context)
               ? api->awaitable(api->future(awaitable, context, WK_PYTHON_COPY))
               : NULL;
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *awaitable) {
    PyObject *result;
    wk_future pending;
    int done = api->start(awaitable, NULL, WK_PYTHON_WRAP, &result, &pending);
    return done < 0 ? NULL
                    : Py_BuildValue("NN", PyBool_FromLong(done),
                                    done ? result : api->awaitable(pending));
}

static void release_nothing(void *Py_UNUSED(object)) {
}

static const wk_host_type token_type = {sizeof token_type, WK_SEND, "token", release_nothing, NULL};

static PyObject *token(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    return api->awaitable(wk_ready(wk_host(&token_type, "token")));
}

static const wk_host_type fault_type = {sizeof fault_type, 0, "fault", release_nothing, NULL};

static PyObject *convert_fault(const wk_value *value) {
    return PyObject_CallFunction(PyExc_LookupError, "s", value->as.host.object);
}

static PyObject *raise_fault(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    wk_value error = wk_error_new(WK_E_FAILED, NULL, wk_host(&fault_type, "registered"));
    api->raise_error(&error);
    wk_value_drop(&error);
    return NULL;
}

/* A future that is not Send. It yields for ever, and calls `on_drop` when it is dropped. */
static wk_poll poll_bound(void *Py_UNUSED(on_drop), wk_context *cx, wk_value *Py_UNUSED(out)) {
    return wk_yield(cx);
}

static void drop_bound(void *on_drop) {
    Py_XDECREF(PyObject_CallNoArgs(on_drop));
    Py_DECREF(on_drop);
}

static PyObject *bound_future(PyObject *Py_UNUSED(module), PyObject *on_drop) {
    static const wk_future_vtable vtable = {sizeof vtable, 0, NULL, poll_bound, drop_bound, NULL};
    return api->awaitable((wk_future){Py_NewRef(on_drop), &vtable});
}

/* A C task, of the set or else of the runtime, that receives once. */
static PyObject *spawn_receiver(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *channel, *local_set = NULL;
    if (!PyArg_ParseTuple(args, "O|O", &channel, &local_set)) {
        return NULL;
    }
    wk_local_set *set = local_set ? api->local_set(local_set) : NULL;
    if (PyErr_Occurred()) {
        return NULL;
    }
    wk_future receive = wk_channel_recv(api->channel(channel));
    return PyLong_FromLong(set ? wk_local_set_spawn(set, receive, NULL, NULL)
                               : wk_spawn(api->running_handle(), receive, NULL));
}

static wk_status wait_without_gil(void *future, wk_value *out) {
    wk_status status = wk_block_on(*(wk_future *)future, out);
    PyMem_RawFree(future);
    return status;
}

/* A thread of the blocking pool polls and drops the awaitable's future, with no GIL. */
static PyObject *await_from_c_thread(PyObject *Py_UNUSED(module), PyObject *awaitable) {
    wk_future *future = PyMem_RawMalloc(sizeof *future);
    if (future == NULL) {
        return PyErr_NoMemory();
    }
    *future = api->future(awaitable, NULL, WK_PYTHON_WRAP);
    return api->awaitable(wk_spawn_blocking(api->running_handle(), wait_without_gil, future, NULL));
}

PyMODINIT_FUNC PyInit_probe(void) {
    static PyMethodDef functions[] = {
        {"round_trip", round_trip, METH_O, NULL},
        {"catch_error", catch_error, METH_O, NULL},
        {"fail", fail, METH_O, NULL},
        {"sleep", sleep_for, METH_O, NULL},
        {"through_c", through_c, METH_VARARGS, NULL},
        {"start", start, METH_O, NULL},
        {"token", token, METH_NOARGS, NULL},
        {"raise_fault", raise_fault, METH_NOARGS, NULL},
        {"bound_future", bound_future, METH_O, NULL},
        {"spawn_receiver", spawn_receiver, METH_VARARGS, NULL},
        {"await_from_c_thread", await_from_c_thread, METH_O, NULL},
        {0},
    };
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "probe", .m_methods = functions};
    api = wk_python_import();
    if (api == NULL || api->register_host_type(&fault_type, convert_fault) < 0) {
        return NULL;
    }
    PyObject *made = PyModule_Create(&module);
#ifdef Py_GIL_DISABLED
    if (made != NULL) {
        PyUnstable_Module_SetGIL(made, Py_MOD_GIL_NOT_USED);
    }
#endif
    return made;
}
