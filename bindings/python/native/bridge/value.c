/* Python objects as values, and back.
 *
 * A container or long string that is reached twice is converted once and then shared, so the cost
 * follows the number of distinct objects. A cycle needs no check of its own: it runs into the depth
 * limit. */
#include "value.h"

/* Copying a shorter string again costs about as much as remembering it. */
enum { LONG_STRING = 256 };

/* A Send host object that Python knows nothing about. It can be passed on, and dropped. */
typedef struct opaque {
    PyObject_HEAD
    wk_value value;
} opaque;

static PyObject *opaque_drop(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    WKPY_LOCK(self);
    wk_value value = ((opaque *)self)->value;
    ((opaque *)self)->value = wk_nil();
    wk_value_drop(&value);
    Py_RETURN_NONE;
}

static void opaque_dealloc(PyObject *self) {
    wk_value_drop(&((opaque *)self)->value);
    wkpy_free(self);
}

static const char *host_name(const wk_value *value) {
    return value->as.host.type->name ? value->as.host.type->name : "unnamed";
}

static PyObject *opaque_repr(PyObject *self) {
    WKPY_LOCK(self);
    const wk_value *value = &((opaque *)self)->value;
    return PyUnicode_FromFormat("<wakeful.Opaque %s>",
                                value->kind == WK_HOST ? host_name(value) : "(dropped)");
}

static PyMethodDef opaque_methods[] = {
    {"drop", opaque_drop, METH_NOARGS, "drop($self, /)\n--\n\nReleases the object now."},
    {0},
};

static PyType_Slot opaque_slots[] = {
    {Py_tp_doc, "An object of another language, which Python can hold and pass on."},
    {Py_tp_dealloc, opaque_dealloc},
    {Py_tp_repr, opaque_repr},
    {Py_tp_methods, opaque_methods},
    {0},
};

/* Takes `value`. */
static PyObject *opaque_new(wk_value value) {
    opaque *self = PyObject_New(opaque, wkpy->types.opaque);
    if (self == NULL) {
        wk_value_drop(&value);
        return NULL;
    }
    self->value = value;
    return (PyObject *)self;
}

/* What was made of the container at `address`, borrowed; or NULL, maybe with an exception. */
static PyObject *recall(PyObject *memo, const void *address) {
    PyObject *key = memo ? PyLong_FromVoidPtr((void *)address) : NULL;
    PyObject *found = key ? PyDict_GetItemWithError(memo, key) : NULL;
    Py_XDECREF(key);
    return found;
}

static int remember(PyObject **memo, const void *address, PyObject *made) {
    if (made == NULL || (*memo == NULL && (*memo = PyDict_New()) == NULL)) {
        return -1;
    }
    PyObject *key = PyLong_FromVoidPtr((void *)address);
    int result = key ? PyDict_SetItem(*memo, key, made) : -1;
    Py_XDECREF(key);
    return result;
}

static int check(wk_status status) {
    if (status == WK_E_LIMIT) {
        PyErr_Format(PyExc_ValueError, "the data contains itself, or nests more than %d deep",
                     WK_MAX_DEPTH);
        return -1;
    }
    return wkpy_check_status(status);
}

static int clone_host(const wk_value *value, wk_value *out) {
    if (wk_value_clone(value, out) != WK_OK) {
        PyErr_Format(PyExc_TypeError, "a '%s' object has one owner and cannot be copied",
                     host_name(value));
        return -1;
    }
    return 0;
}

static int copy_object(PyObject *object, bool is_shared, int depth, PyObject **memo, wk_value *out);

/* The items of a list or tuple, or the keys and values of a dict in turn. They are held in a tuple,
 * since a finalizer that runs during the copy could change the container. */
static PyObject *snapshot(PyObject *container) {
    if (!PyDict_Check(container)) {
        return PyList_Check(container) ? PyList_AsTuple(container) : Py_NewRef(container);
    }
    WKPY_LOCK(container);
    Py_ssize_t count = 2 * PyDict_GET_SIZE(container);
    PyObject *items = PyTuple_New(count);
    if (items != NULL && count != 2 * PyDict_GET_SIZE(container)) {
        Py_DECREF(items);
        return PyErr_Format(PyExc_RuntimeError, "the dict changed size while it was copied");
    }
    PyObject *key, *item;
    for (Py_ssize_t at = 0, i = 0; items && PyDict_Next(container, &at, &key, &item); i += 2) {
        PyTuple_SET_ITEM(items, i, Py_NewRef(key));
        PyTuple_SET_ITEM(items, i + 1, Py_NewRef(item));
    }
    return items;
}

static int copy_items(PyObject *container, int depth, PyObject **memo, wk_value *out) {
    PyObject *items = snapshot(container);
    if (items == NULL) {
        return -1;
    }
    size_t count = (size_t)PyTuple_GET_SIZE(items), done = 0;
    wk_value *values = PyMem_New(wk_value, count);
    int result = values ? 0 : check(WK_E_NO_MEMORY);
    while (values != NULL && result == 0 && done < count) {
        PyObject *item = PyTuple_GET_ITEM(items, done);
        bool is_shared = Py_REFCNT(item) > (items == container ? 1 : 2);
        result = copy_object(item, is_shared, depth + 1, memo, &values[done]);
        done += result == 0;
    }
    if (result == 0) {
        result = check((PyDict_Check(container) ? wk_map : wk_list)(values, count, out));
        wk_value_set_tag(out, PyTuple_Check(container) ? WK_TAG_TUPLE : WK_TAG_NONE);
    } else {
        while (done > 0) {
            wk_value_drop(&values[--done]);
        }
    }
    PyMem_Free(values);
    Py_DECREF(items);
    return result;
}

static wk_status copy_bytes(PyObject *object, wk_value *out) {
    if (PyBytes_Check(object)) {
        return wk_bytes(PyBytes_AS_STRING(object), (size_t)PyBytes_GET_SIZE(object), out);
    }
    WKPY_LOCK(object);
    return wk_bytes(PyByteArray_AS_STRING(object), (size_t)PyByteArray_GET_SIZE(object), out);
}

/* Copies a container or a string that may be reached again. */
static int copy_shared(PyObject *object, int depth, PyObject **memo, wk_value *out) {
    PyObject *known = recall(*memo, object);
    if (known != NULL) {
        return check(wk_value_clone(&((opaque *)PyTuple_GET_ITEM(known, 1))->value, out));
    }
    if (PyErr_Occurred() || copy_object(object, false, depth, memo, out) < 0) {
        return -1;
    }
    wk_value shared;
    PyObject *entry = check(wk_value_clone(out, &shared)) < 0
                          ? NULL
                          : Py_BuildValue("ON", object, opaque_new(shared));
    int result = remember(memo, object, entry);
    Py_XDECREF(entry);
    if (result < 0) {
        wk_value_drop(out);
    }
    return result;
}

static int copy_object(PyObject *object, bool is_shared, int depth, PyObject **memo,
                       wk_value *out) {
    *out = wk_nil();
    if (object == Py_None) {
        return 0;
    }
    if (PyBool_Check(object)) {
        *out = wk_bool(object == Py_True);
    } else if (PyLong_Check(object)) {
        int overflow;
        long long integer = PyLong_AsLongLongAndOverflow(object, &overflow);
        if (overflow != 0) {
            PyErr_SetString(PyExc_OverflowError,
                            "the int does not fit in 64 bits; pass a float or a str");
            return -1;
        }
        *out = wk_integer(integer);
    } else if (PyUnicode_Check(object)) {
        Py_ssize_t length;
        const char *text = PyUnicode_AsUTF8AndSize(object, &length);
        if (text == NULL) {
            return -1;
        }
        return is_shared && length >= LONG_STRING ? copy_shared(object, depth, memo, out)
                                                  : check(wk_text(text, (size_t)length, out));
    } else if (PyBytes_Check(object) || PyByteArray_Check(object)) {
        int result = is_shared && Py_SIZE(object) >= LONG_STRING
                         ? copy_shared(object, depth, memo, out)
                         : check(copy_bytes(object, out));
        wk_value_set_tag(out, PyBytes_Check(object) ? WK_TAG_NONE : WK_TAG_BUFFER);
        return result;
    } else if (PyList_Check(object) || PyTuple_Check(object) || PyDict_Check(object)) {
        if (depth >= WK_MAX_DEPTH) {
            return check(WK_E_LIMIT);
        }
        return (is_shared ? copy_shared : copy_items)(object, depth, memo, out);
    } else if (PyFloat_Check(object)) {
        *out = wk_float(PyFloat_AS_DOUBLE(object));
    } else if (Py_IS_TYPE(object, wkpy->types.opaque)) {
        WKPY_LOCK(object);
        return clone_host(&((opaque *)object)->value, out);
    } else if (Py_IS_TYPE(object, wkpy->types.channel)) {
        wk_channel *channel = wkpy->share_channel(object);
        if (channel == NULL) {
            return -1;
        }
        *out = wk_channel_to_value(channel);
    } else {
        *out = wkpy_wrap(object);
    }
    return 0;
}

int wkpy_to_value(PyObject *object, uint32_t conversion, wk_value *out) {
    if (conversion == WK_PYTHON_WRAP) {
        *out = wkpy_wrap(object);
        return 0;
    }
    PyObject *memo = NULL;
    int result = copy_object(object, false, 0, &memo, out);
    Py_XDECREF(memo);
    return result;
}

int wkpy_register_host_type(const wk_host_type *type, PyObject *(*convert)(const wk_value *value)) {
    PyObject *bytes = PyBytes_FromStringAndSize((const char *)&convert, sizeof convert);
    wkpy_keep_for_ever(bytes); /* another thread may have borrowed it when it is replaced */
    int result = remember(&wkpy->converters, type, bytes);
    Py_XDECREF(bytes);
    return result;
}

/* Takes the value if `owned` points to it and no other form fits. */
static PyObject *build_host(const wk_value *value, wk_value *owned) {
    if (value->as.host.type == &wkpy_object_type) {
        return Py_NewRef(value->as.host.object);
    }
    PyObject *registered = recall(wkpy->converters, value->as.host.type);
    if (registered != NULL) {
        PyObject *(*convert)(const wk_value *);
        memcpy((void *)&convert, PyBytes_AS_STRING(registered), sizeof convert);
        return convert(value);
    }
    if (PyErr_Occurred()) {
        return NULL;
    }
    if (!wk_value_is_send(value)) {
        return PyErr_Format(PyExc_TypeError,
                            "a '%s' object is bound to its thread and has no Python form",
                            host_name(value));
    }
    if (wk_channel_from_value(value) != NULL) {
        return wkpy->api.from_channel(wk_channel_from_value(value));
    }
    wk_value held = *value;
    if (owned != NULL) {
        *owned = wk_nil();
    } else if (clone_host(value, &held) < 0) {
        return NULL;
    }
    return opaque_new(held);
}

static PyObject *build(const wk_value *value, PyObject **memo);

static PyObject *build_container(const wk_value *value, PyObject **memo) {
    const wk_value *items = value->as.list.items;
    bool is_map = value->kind == WK_MAP;
    PyObject *container = is_map ? PyDict_New() : PyList_New(0);
    for (size_t i = 0; container != NULL && i < value->as.list.count; i++) {
        PyObject *key = is_map ? build(&items[i++], memo) : NULL;
        PyObject *item = is_map && key == NULL ? NULL : build(&items[i], memo);
        if (item == NULL ||
            (is_map ? PyDict_SetItem(container, key, item) : PyList_Append(container, item)) < 0) {
            Py_CLEAR(container);
        }
        Py_XDECREF(key);
        Py_XDECREF(item);
    }
    if (is_map && container != NULL &&
        2 * (size_t)PyDict_GET_SIZE(container) != value->as.list.count) {
        Py_DECREF(container);
        return PyErr_Format(
            PyExc_ValueError,
            "two keys are equal in Python, as 1 and True are, so one would be lost");
    }
    if (!is_map && container != NULL && wk_value_tag(value) == WK_TAG_TUPLE) {
        Py_SETREF(container, PyList_AsTuple(container));
    }
    return container;
}

static PyObject *build_shared(const wk_value *value, PyObject **memo) {
    if (value->as.list.count == 0) {
        return build_container(value, memo);
    }
    PyObject *known = recall(*memo, value->as.list.items);
    if (known != NULL || PyErr_Occurred()) {
        return Py_XNewRef(known);
    }
    PyObject *container = build_container(value, memo);
    if (remember(memo, value->as.list.items, container) < 0) {
        Py_CLEAR(container);
    }
    return container;
}

static PyObject *build(const wk_value *value, PyObject **memo) {
    switch (value->kind) {
    case WK_BOOL:
        return PyBool_FromLong(value->as.boolean);
    case WK_INTEGER:
        return PyLong_FromLongLong(value->as.integer);
    case WK_FLOAT:
        return PyFloat_FromDouble(value->as.number);
    case WK_TEXT:
        return PyUnicode_FromStringAndSize(value->as.string.data,
                                           (Py_ssize_t)value->as.string.length);
    case WK_BYTES:
        return (wk_value_tag(value) == WK_TAG_BUFFER ? PyByteArray_FromStringAndSize
                                                     : PyBytes_FromStringAndSize)(
            value->as.string.data, (Py_ssize_t)value->as.string.length);
    case WK_LIST:
    case WK_MAP:
        return build_shared(value, memo);
    case WK_ERROR:
        return wkpy_exception_from_error(value);
    case WK_HOST:
        return build_host(value, NULL);
    default:
        Py_RETURN_NONE;
    }
}

PyObject *wkpy_from_value(const wk_value *value) {
    PyObject *memo = NULL;
    bool is_container = value->kind == WK_LIST || value->kind == WK_MAP;
    PyObject *object = is_container ? build_container(value, &memo) : build(value, &memo);
    Py_XDECREF(memo);
    return object;
}

PyObject *wkpy_take_value(wk_value *value) {
    PyObject *object = wk_value_take_host(value, &wkpy_object_type);
    if (object == NULL) {
        object = value->kind == WK_HOST ? build_host(value, value) : wkpy_from_value(value);
        wk_value_drop(value);
    }
    return object;
}

wk_value wkpy_take_error(void) {
    PyObject *exception = PyErr_GetRaisedException();
    return exception ? wkpy_error_from_exception(exception) : wk_error(WK_E_FAILED);
}

static PyObject *registered_exception(const wk_value *cause) {
    PyObject *object =
        recall(wkpy->converters, cause->as.host.type) ? build_host(cause, NULL) : NULL;
    if (object != NULL && !PyExceptionInstance_Check(object)) {
        Py_CLEAR(object);
    }
    return object;
}

int wkpy_init_value(void) {
    if ((wkpy->converters = PyDict_New()) == NULL) {
        return -1;
    }
    wkpy->foreign_exception = registered_exception;
    wkpy->types.opaque =
        wkpy_new_type("wakeful._native.Opaque", sizeof(opaque), 0, opaque_slots, NULL);
    return wkpy_export(wkpy->types.opaque);
}
