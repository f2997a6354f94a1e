/* The data path of an established TLS connection, in front of asyncio's SSLProtocol.
 *
 * The protocol keeps all state, and does the handshake, the shutdown and flow control. This path
 * only moves bytes through its SSL object while nothing is paused or left over, and hands any other
 * case to it. It calls Python's ssl module, whose OpenSSL may be another copy than ours. */
#include "cpython/ssl_protocol.h"
#include "stream.h"

enum {
    PROTOCOL,
    WRAPPED,       /* the protocol's state between handshake and shutdown */
    AGAIN,         /* the exceptions that mean "more input is needed" */
    BACKLOG,       /* the protocol's deque of plain text that is not yet encrypted */
    DECRYPT,       /* the SSL object's read */
    ENCRYPT,       /* and its write */
    INCOMING,      /* the BIO from the socket */
    FEED,          /* its write */
    OUTGOING,      /* the BIO to the socket */
    TAKE_OUTGOING, /* its read */
    RECORD_SIZE,   /* the most plain text in one TLS record */
    PARTS
};

typedef struct tls_path {
    PyObject_HEAD
    PyObject *parts[PARTS];
} tls_path;

static const char tls_failed[] = "Fatal error on SSL protocol";

static PyObject *finish(tls_path *self, int result) {
    if (result < 0 && (!PyErr_ExceptionMatches(PyExc_Exception) ||
                       wkpy_io_fail(self->parts[PROTOCOL], tls_failed) < 0)) {
        return NULL;
    }
    Py_RETURN_NONE;
}

/* Appends all whole records to `records`. Returns 1 if the peer's close_notify came after them.
 * OpenSSL takes one record at a time from the BIO, so an empty BIO means that nothing is left:
 * stopping there saves the exception that one more read would raise. */
static int decrypt(tls_path *self, PyObject *records) {
    int more = 1;
    while (more > 0) {
        PyObject *record = PyObject_CallOneArg(self->parts[DECRYPT], self->parts[RECORD_SIZE]);
        if (record == NULL) {
            if (!PyErr_ExceptionMatches(self->parts[AGAIN])) {
                return -1;
            }
            PyErr_Clear();
            return 0;
        }
        more = PyObject_IsTrue(record);
        if (more == 0) {
            Py_DECREF(record);
            return 1;
        }
        more = more < 0 || PyList_Append(records, record) < 0
                   ? -1
                   : wkpy_truth(PyObject_GetAttr(self->parts[INCOMING], wkpy->names.pending));
        Py_DECREF(record);
    }
    return more;
}

static PyObject *join(PyObject *pieces) {
    PyObject *nothing = PyBytes_FromStringAndSize(NULL, 0);
    PyObject *joined = nothing == NULL ? NULL : PyObject_CallMethod(nothing, "join", "(O)", pieces);
    Py_XDECREF(nothing);
    return joined;
}

static int deliver(tls_path *self) {
    PyObject *records = PyList_New(0);
    int ended = records == NULL ? -1 : decrypt(self, records);
    if (ended >= 0 && PyList_GET_SIZE(records) > 0) {
        PyObject *data =
            PyList_GET_SIZE(records) == 1 ? Py_NewRef(PyList_GET_ITEM(records, 0)) : join(records);
        if (wkpy_ssl_pass_on(self->parts[PROTOCOL], data, false) < 0) {
            ended = -1;
        }
    }
    Py_XDECREF(records);
    if (ended < 0 || (ended && wkpy_ssl_shut_down(self->parts[PROTOCOL]) < 0)) {
        return -1;
    }
    /* What was read may have asked for an answer, or have let a blocked write go on. */
    int unsent = PyObject_IsTrue(self->parts[BACKLOG]);
    unsent = unsent != 0 ? unsent
                         : wkpy_truth(PyObject_GetAttr(self->parts[OUTGOING], wkpy->names.pending));
    return unsent > 0 ? wkpy_ssl_flush(self->parts[PROTOCOL]) : unsent;
}

static PyObject *tls_data_received(tls_path *self, PyObject *data) {
    if (wkpy_discard(PyObject_CallOneArg(self->parts[FEED], data)) < 0) {
        return NULL;
    }
    int obstructed = wkpy_ssl_is_obstructed(self->parts[PROTOCOL], self->parts[WRAPPED], false);
    if (obstructed > 0) {
        return PyObject_CallMethod(self->parts[PROTOCOL], "buffer_updated", "i", 0);
    }
    return finish(self, obstructed < 0 ? -1 : deliver(self));
}

/* The protocol may keep what it is given, so it gets bytes that the caller cannot change. */
static PyObject *write_slowly(tls_path *self, PyObject *data, Py_ssize_t skip) {
    return wkpy_ssl_write(self->parts[PROTOCOL], PySequence_GetSlice(data, skip, PY_SSIZE_T_MAX));
}

/* Returns how many bytes of `data` have gone to the socket's transport. */
static Py_ssize_t write_plain_text(tls_path *self, PyObject *data) {
    PyObject *count = PyObject_CallOneArg(self->parts[ENCRYPT], data);
    if (count == NULL) {
        if (!PyErr_ExceptionMatches(self->parts[AGAIN])) {
            return -1;
        }
        PyErr_Clear();
        return 0;
    }
    Py_ssize_t written = PyLong_AsSsize_t(count);
    Py_DECREF(count);
    if (written < 0 ||
        wkpy_ssl_pass_on(self->parts[PROTOCOL], PyObject_CallNoArgs(self->parts[TAKE_OUTGOING]),
                         true) < 0) {
        return -1;
    }
    return written;
}

/* Takes `data`, which is a bytes object, or NULL after a failure. */
static PyObject *write_bytes(tls_path *self, PyObject *data) {
    if (data == NULL) {
        return NULL;
    }
    Py_ssize_t written = 0;
    if (PyBytes_GET_SIZE(data) > 0) {
        int obstructed = wkpy_ssl_is_obstructed(self->parts[PROTOCOL], self->parts[WRAPPED], true);
        obstructed = obstructed != 0 ? obstructed : PyObject_IsTrue(self->parts[BACKLOG]);
        if (obstructed <= 0) {
            written = obstructed < 0 ? -1 : write_plain_text(self, data);
        }
    }
    PyObject *result = written >= 0 && written < PyBytes_GET_SIZE(data)
                           ? write_slowly(self, data, written)
                           : finish(self, written < 0 ? -1 : 0);
    Py_DECREF(data);
    return result;
}

static PyObject *tls_write(tls_path *self, PyObject *const *args, Py_ssize_t count,
                           PyObject *keywords) {
    static const wkpy_signature signature = {"write", 1, 1, {"data"}};
    PyObject *data = NULL;
    if (wkpy_parse(&signature, args, count, keywords, &data) < 0 || wkpy_io_check_data(data) < 0) {
        return NULL;
    }
    return write_bytes(self, PyBytes_FromObject(data));
}

/* Joining costs less than a record for each item. */
static PyObject *tls_writelines(tls_path *self, PyObject *const *args, Py_ssize_t count,
                                PyObject *keywords) {
    static const wkpy_signature signature = {"writelines", 1, 1, {"list_of_data"}};
    PyObject *items = NULL;
    if (wkpy_parse(&signature, args, count, keywords, &items) < 0) {
        return NULL;
    }
    return write_bytes(self, join(items));
}

static PyObject *tls_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    if (PyTuple_GET_SIZE(args) != PARTS) {
        return PyErr_Format(PyExc_TypeError, "TlsPath() takes %d arguments", PARTS);
    }
    tls_path *self = (tls_path *)type->tp_alloc(type, 0);
    for (int i = 0; self != NULL && i < PARTS; i++) {
        self->parts[i] = Py_NewRef(PyTuple_GET_ITEM(args, i));
    }
    return (PyObject *)self;
}

/* Like a tuple it never changes, so it needs no tp_clear. */
static int tls_traverse(tls_path *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    for (int i = 0; i < PARTS; i++) {
        Py_VISIT(self->parts[i]);
    }
    return 0;
}

static void tls_dealloc(tls_path *self) {
    PyObject_GC_UnTrack(self);
    for (int i = 0; i < PARTS; i++) {
        Py_DECREF(self->parts[i]);
    }
    wkpy_free(self);
}

static PyMethodDef tls_methods[] = {
    {"data_received", WKPY_METHOD(tls_data_received), METH_O,
     "data_received($self, data, /)\n--\n\nDecrypts what the socket has read."},
    {"write", WKPY_METHOD(tls_write), METH_FASTCALL | METH_KEYWORDS,
     "write($self, /, data)\n--\n\nEncrypts and sends the data."},
    {"writelines", WKPY_METHOD(tls_writelines), METH_FASTCALL | METH_KEYWORDS,
     "writelines($self, /, list_of_data)\n--\n\nEncrypts and sends all items."},
    {0},
};

static PyType_Slot tls_slots[] = {
    {Py_tp_doc, "The data path of a TLS connection."},
    {Py_tp_new, tls_new},
    {Py_tp_dealloc, tls_dealloc},
    {Py_tp_traverse, tls_traverse},
    {Py_tp_methods, tls_methods},
    {0},
};

int wkpy_init_tls(void) {
    return wkpy_export(
        wkpy_new_type("wakeful._native.TlsPath", sizeof(tls_path), 0, tls_slots, NULL));
}
