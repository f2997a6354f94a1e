/* Also the native half of wakeful._streams, whose class a reader gets when it is first fed. */
#include "stream_reader.h"

/* An instance with any other attribute may have had a method replaced. */
enum { FIELD_COUNT = 8 };

/* Borrowed. NULL, with no exception, if it was deleted. */
static PyObject *field(const wkpy_reader *reader, PyObject *name) {
    return PyDict_GetItemWithError(reader->fields, name);
}

/* -1 for anything but a size. */
static Py_ssize_t size_of(PyObject *number) {
    int overflow = 0;
    long long size = number != NULL && PyLong_CheckExact(number)
                         ? PyLong_AsLongLongAndOverflow(number, &overflow)
                         : -1;
    return overflow > 0 || size > PY_SSIZE_T_MAX ? PY_SSIZE_T_MAX : (Py_ssize_t)Py_MAX(size, -1);
}

/* What the class itself defines, borrowed; or NULL. */
static PyObject *defined(PyTypeObject *type, PyObject *name) {
    return PyDict_GetItemWithError(type->tp_dict, name);
}

/* Whether the quick class has `function` as this method, or a shortcut for it. */
static bool inherits(PyObject *name, PyObject *function) {
    PyTypeObject *quick_class = (PyTypeObject *)wkpy->streams.quick_class;
    PyObject *own = defined(quick_class, name);
    return (own == NULL || Py_IS_TYPE(own, wkpy->types.shortcut)) &&
           defined(quick_class->tp_base, name) == function;
}

void wkpy_reader_close(wkpy_reader *reader) {
    Py_CLEAR(reader->buffer);
    Py_CLEAR(reader->fields);
}

/* Returns as wkpy_reader_open does. */
static int open_fields(PyObject *object, wkpy_reader *reader) {
    *reader = (wkpy_reader){PyObject_GenericGetDict(object, NULL), NULL, 0};
    if (reader->fields == NULL) {
        return -1;
    }
    reader->buffer = Py_XNewRef(field(reader, wkpy->names._buffer));
    if (PyDict_GET_SIZE(reader->fields) == FIELD_COUNT && reader->buffer != NULL &&
        PyByteArray_CheckExact(reader->buffer)) {
        return 1;
    }
    wkpy_reader_close(reader);
    return 0;
}

/* Feeding */

/* None if the protocol has no reader, or does more than feed it. */
static PyObject *reader_of(PyObject *protocol) {
    PyObject *method = PyObject_GetAttr(protocol, wkpy->names.data_received);
    if (method == NULL) {
        return NULL;
    }
    bool is_stock = PyMethod_Check(method) && PyMethod_GET_SELF(method) == protocol &&
                    PyMethod_GET_FUNCTION(method) == wkpy->streams.data_received;
    Py_DECREF(method);
    if (!is_stock ||
        defined(Py_TYPE(protocol), wkpy->names._stream_reader) != wkpy->streams.get_reader) {
        Py_RETURN_NONE;
    }
    PyObject *reference = PyObject_GetAttr(protocol, wkpy->names._stream_reader_wr);
    if (reference != NULL && reference != Py_None) {
        Py_SETREF(reference, PyObject_CallNoArgs(reference));
    }
    return reference;
}

static int open_for_feeding(PyObject *object, wkpy_reader *reader) {
    PyObject *quick_class = wkpy->streams.quick_class;
    if (Py_IS_TYPE(object, ((PyTypeObject *)quick_class)->tp_base) &&
        PyObject_SetAttrString(object, "__class__", quick_class) < 0) {
        return -1;
    }
    if ((PyObject *)Py_TYPE(object) != quick_class ||
        !inherits(wkpy->names.feed_data, wkpy->streams.feed_data) ||
        !inherits(wkpy->names._wakeup_waiter, wkpy->streams.wake_waiter)) {
        return 0;
    }
    int is_open = open_fields(object, reader);
    if (is_open > 0 && (field(reader, wkpy->names._eof) != Py_False ||
                        (reader->limit = size_of(field(reader, wkpy->names._limit))) < 0)) {
        wkpy_reader_close(reader);
        return 0;
    }
    return is_open;
}

int wkpy_reader_open(PyObject *protocol, wkpy_reader *reader) {
    if ((PyObject *)Py_TYPE(protocol) != wkpy->streams.protocol_class) {
        return 0;
    }
    Py_INCREF(protocol);
    PyObject *object = reader_of(protocol);
    int is_open = object == NULL ? -1 : open_for_feeding(object, reader);
    Py_XDECREF(object);
    Py_DECREF(protocol);
    return is_open;
}

char *wkpy_reader_extend(wkpy_reader *reader, Py_ssize_t size) {
    Py_ssize_t before = PyByteArray_GET_SIZE(reader->buffer);
    return PyByteArray_Resize(reader->buffer, before + size) < 0
               ? NULL
               : PyByteArray_AS_STRING(reader->buffer) + before;
}

int wkpy_reader_append(wkpy_reader *reader, const char *data, Py_ssize_t size) {
    char *end = wkpy_reader_extend(reader, size);
    if (end == NULL) {
        return -1;
    }
    memcpy(end, data, (size_t)size);
    return 0;
}

static int wake_waiter(wkpy_reader *reader, int (*resolve)(PyObject *, PyObject *)) {
    PyObject *waiter = field(reader, wkpy->names._waiter);
    if (waiter == NULL || waiter == Py_None) {
        return 0;
    }
    Py_INCREF(waiter);
    int status = PyDict_SetItem(reader->fields, wkpy->names._waiter, Py_None);
    status = status < 0 ? -1 : resolve(waiter, Py_None);
    Py_DECREF(waiter);
    return status;
}

static int pause_transport(wkpy_reader *reader) {
    PyObject *transport = field(reader, wkpy->names._transport);
    if (transport == NULL || transport == Py_None ||
        field(reader, wkpy->names._paused) != Py_False) {
        return 0;
    }
    Py_INCREF(transport);
    int status = wkpy_discard(PyObject_CallMethodNoArgs(transport, wkpy->names.pause_reading));
    Py_DECREF(transport);
    if (status == 0) {
        return PyDict_SetItem(reader->fields, wkpy->names._paused, Py_True);
    }
    if (!PyErr_ExceptionMatches(PyExc_NotImplementedError)) {
        return -1;
    }
    PyErr_Clear(); /* a reader forgets a transport that cannot pause */
    return PyDict_SetItem(reader->fields, wkpy->names._transport, Py_None);
}

int wkpy_reader_announce(wkpy_reader *reader, int (*resolve)(PyObject *future, PyObject *result)) {
    if (wake_waiter(reader, resolve) < 0) {
        return -1;
    }
    bool is_full = PyByteArray_GET_SIZE(reader->buffer) - reader->limit > reader->limit;
    return is_full ? pause_transport(reader) : 0;
}

/* Reading */

/* Each returns how many bytes the read takes, 0 if it needs more, or -1 to leave it to asyncio. */
typedef Py_ssize_t measure(const wkpy_reader *reader, PyObject *wanted);

static Py_ssize_t measure_some(const wkpy_reader *reader, PyObject *most) {
    Py_ssize_t size = size_of(most);
    return size <= 0 ? -1 : Py_MIN(size, PyByteArray_GET_SIZE(reader->buffer));
}

static Py_ssize_t measure_exactly(const wkpy_reader *reader, PyObject *count) {
    Py_ssize_t size = size_of(count);
    return size <= 0 ? -1 : size <= PyByteArray_GET_SIZE(reader->buffer) ? size : 0;
}

static Py_ssize_t measure_until(const wkpy_reader *reader, PyObject *separator) {
    if (!PyBytes_CheckExact(separator) || PyBytes_GET_SIZE(separator) == 0) {
        return -1;
    }
    const char *start = PyByteArray_AS_STRING(reader->buffer);
    const char *found = memmem(start, (size_t)PyByteArray_GET_SIZE(reader->buffer),
                               PyBytes_AS_STRING(separator), (size_t)PyBytes_GET_SIZE(separator));
    if (found == NULL) {
        return 0;
    }
    bool is_too_long = found - start > size_of(field(reader, wkpy->names._limit));
    return is_too_long ? -1 : found - start + PyBytes_GET_SIZE(separator);
}

/* Gives the reader a waiter and returns it; or returns None, if waiting takes more than that. */
static PyObject *begin_wait(wkpy_reader *reader) {
    PyObject *loop = field(reader, wkpy->names._loop);
    if (loop == NULL || field(reader, wkpy->names._eof) != Py_False ||
        field(reader, wkpy->names._paused) != Py_False ||
        field(reader, wkpy->names._waiter) != Py_None) {
        Py_RETURN_NONE;
    }
    Py_INCREF(loop);
    PyObject *waiter = PyObject_CallMethodNoArgs(loop, wkpy->names.create_future);
    Py_DECREF(loop);
    if (waiter != NULL && PyDict_SetItem(reader->fields, wkpy->names._waiter, waiter) < 0) {
        Py_CLEAR(waiter);
    }
    return waiter;
}

static PyObject *cut(PyObject *object, wkpy_reader *reader, Py_ssize_t size) {
    PyObject *data = PyBytes_FromStringAndSize(PyByteArray_AS_STRING(reader->buffer), size);
    int status = data == NULL ? -1
                 : size == PyByteArray_GET_SIZE(reader->buffer)
                     ? PyByteArray_Resize(reader->buffer, 0)
                     : PySequence_DelSlice(reader->buffer, 0, size);
    if (status == 0 && field(reader, wkpy->names._paused) != Py_False) {
        status =
            wkpy_discard(PyObject_CallMethodNoArgs(object, wkpy->names._maybe_resume_transport));
    }
    if (status < 0) {
        Py_CLEAR(data);
    }
    return data;
}

/* The arguments are the reader, what is wanted, and whether this read has waited. Returns the data,
 * a future to wait on if the buffer is empty, or None for a case that is left to asyncio. */
static inline PyObject *take(PyObject *const *args, Py_ssize_t count, measure *how_much) {
    if (count != 3) {
        return PyErr_Format(PyExc_TypeError, "expected a reader, what is wanted and a flag");
    }
    wkpy_reader reader;
    int is_open = open_fields(args[0], &reader);
    if (is_open <= 0) {
        return wkpy_none_unless_failed(is_open);
    }
    /* As in asyncio, a read that data has woken gets that data, even if an error came next. */
    bool has_waited = args[2] == Py_True;
    bool may_read = has_waited || field(&reader, wkpy->names._exception) == Py_None;
    Py_ssize_t size = may_read ? how_much(&reader, args[1]) : -1;
    bool must_wait = size == 0 && !has_waited && PyByteArray_GET_SIZE(reader.buffer) == 0;
    PyObject *data = size > 0    ? cut(args[0], &reader, size)
                     : must_wait ? begin_wait(&reader)
                                 : Py_NewRef(Py_None);
    wkpy_reader_close(&reader);
    return data;
}

static PyObject *take_some(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    return take(args, count, measure_some);
}

static PyObject *take_exactly(PyObject *Py_UNUSED(module), PyObject *const *args,
                              Py_ssize_t count) {
    return take(args, count, measure_exactly);
}

static PyObject *take_until(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    return take(args, count, measure_until);
}

/* A method of the quick class. It gives way to the inherited attribute as soon as anyone replaces
 * that, or a method which that would call. */
typedef struct shortcut {
    PyObject_HEAD
    PyObject *function;
    PyObject *stock; /* a dict of asyncio's functions by name; the first is the one overridden */
} shortcut;

static PyObject *shortcut_get(shortcut *self, PyObject *object, PyObject *Py_UNUSED(type)) {
    PyTypeObject *quick_class = (PyTypeObject *)wkpy->streams.quick_class;
    Py_ssize_t position = 0;
    PyObject *own_name, *name, *function;
    if (quick_class == NULL || !PyDict_Next(self->stock, &position, &own_name, &function)) {
        return PyErr_Format(PyExc_AttributeError, "this shortcut belongs to no class");
    }
    if (object == NULL || object == Py_None) {
        return PyObject_GetAttr((PyObject *)quick_class->tp_base, own_name);
    }
    bool is_stock =
        Py_IS_TYPE(object, quick_class) && defined(quick_class->tp_base, own_name) == function;
    while (is_stock && PyDict_Next(self->stock, &position, &name, &function)) {
        is_stock = inherits(name, function);
    }
    if (is_stock) { /* the function itself leaves an instance with replaced methods to asyncio */
        return PyMethod_New(self->function, object);
    }
    PyObject *inherited =
        PyObject_CallFunction((PyObject *)&PySuper_Type, "OO", quick_class, object);
    PyObject *attribute = inherited == NULL ? NULL : PyObject_GetAttr(inherited, own_name);
    Py_XDECREF(inherited);
    return attribute;
}

static PyObject *shortcut_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *function, *stock;
    if (!PyArg_ParseTuple(args, "OO!:Shortcut", &function, &PyDict_Type, &stock)) {
        return NULL;
    }
    shortcut *self = (shortcut *)type->tp_alloc(type, 0);
    if (self != NULL) {
        self->function = Py_NewRef(function);
        if ((self->stock = PyDict_Copy(stock)) == NULL) {
            Py_CLEAR(self);
        }
    }
    return (PyObject *)self;
}

/* It takes no part in collection: the quick class lasts as long as the process. */
static void shortcut_dealloc(shortcut *self) {
    Py_DECREF(self->function);
    Py_XDECREF(self->stock);
    wkpy_free(self);
}

static PyObject *adopt_readers(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *given[6];
    if (!PyArg_ParseTuple(args, "O!O!OOOO:adopt_readers", &PyType_Type, &given[0], &PyType_Type,
                          &given[1], &given[2], &given[3], &given[4], &given[5])) {
        return NULL;
    }
    PyTypeObject *base = ((PyTypeObject *)given[0])->tp_base;
    if (base == NULL || !PyType_HasFeature(base, Py_TPFLAGS_HEAPTYPE)) {
        return PyErr_Format(PyExc_TypeError, "expected a subclass of asyncio.StreamReader");
    }
    /* The first call counts, since readers may have its class by the time of a second import. */
    if (wkpy->streams.quick_class == NULL) {
        wkpy->streams.quick_class = Py_NewRef(given[0]);
        wkpy->streams.protocol_class = Py_NewRef(given[1]);
        wkpy->streams.data_received = Py_NewRef(given[2]);
        wkpy->streams.get_reader = Py_NewRef(given[3]);
        wkpy->streams.feed_data = Py_NewRef(given[4]);
        wkpy->streams.wake_waiter = Py_NewRef(given[5]);
    }
    Py_RETURN_NONE;
}

int wkpy_init_stream_reader(void) {
    static PyMethodDef functions[] = {
        {"adopt_readers", adopt_readers, METH_VARARGS,
         "Takes the quick class, the protocol's class, and the methods that feeding stands for."},
        {"take_some", WKPY_METHOD(take_some), METH_FASTCALL, "Takes what `read` would."},
        {"take_exactly", WKPY_METHOD(take_exactly), METH_FASTCALL,
         "Takes what `readexactly` would."},
        {"take_until", WKPY_METHOD(take_until), METH_FASTCALL, "Takes what `readuntil` would."},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_doc, "A quicker method, for as long as those that it stands for are asyncio's own."},
        {Py_tp_new, shortcut_new},
        {Py_tp_dealloc, shortcut_dealloc},
        {Py_tp_descr_get, shortcut_get},
        {0},
    };
    if (PyModule_AddFunctions(wkpy->module, functions) < 0) {
        return -1;
    }
    wkpy->types.shortcut =
        wkpy_new_type("wakeful._native.Shortcut", sizeof(shortcut), 0, slots, NULL);
    return wkpy_export(wkpy->types.shortcut);
}
