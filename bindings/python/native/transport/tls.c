/* The data path of a TLS transport. wakeful._tls.TlsTransport subclasses it, and has the handshake,
 * the shutdown and the methods that are called from here by name.
 *
 * It calls an ssl.SSLObject and its two MemoryBIOs, whose OpenSSL may be another copy than ours.
 * - Plain text is encrypted as it is written, and the carrier, which is the transport below,
 * buffers the records. The outgoing BIO is empty between calls.
 * - The protocol is called only between whole operations, so it may do anything to the transport.
 */
#include "asyncio/future.h"
#include "cpython/asyncio.h"
#include "cpython/stream_reader.h"
#include "stream.h"

enum {
    HEADER_SIZE = 5,             /* of a record; it ends with the size of the body */
    RECORD_SIZE = 16 * 1024,     /* the most plain text in one record */
    SLICE_SIZE = 7 * RECORD_SIZE /* the most to encrypt at once: a BIO never shrinks */
};

enum {
    DECRYPT,       /* the SSL object's read */
    ENCRYPT,       /* its write */
    DECRYPTED,     /* its pending: what is left of a record that was read in part */
    INCOMING,      /* the BIO from the carrier */
    FEED,          /* its write */
    OUTGOING,      /* the BIO to the carrier */
    TAKE_OUTGOING, /* its read */
    SEND,          /* the carrier's write */
    IS_CLOSING,    /* and its is_closing */
    AGAIN,         /* the exceptions that mean "more input is needed" */
    PARTS
};

typedef struct tls {
    PyObject_HEAD
    PyObject *base_slots[WKPY_TRANSPORT_SLOTS];
    PyObject *parts; /* a tuple, or NULL */
    PyObject *protocol;
    char buffered;  /* the protocol is a BufferedProtocol */
    char can_read;  /* from the handshake until the close */
    char can_write; /* likewise, but not while earlier plain text waits */
    char closing;
    char paused;            /* the protocol has paused reading */
    char is_congested;      /* the carrier holds more than the low-water mark */
    char needs_attention;   /* `_after_reading` has something to do */
    unsigned char overhead; /* the least that a record's body has besides its plain text */
    bool has_remainder;     /* a record was read in part */
    bool is_drained;        /* all input was read, and it ended with a record */
    bool may_owe_answer;    /* a read may have put something in the outgoing BIO */
    Py_ssize_t lone_size;   /* if the input is one whole record, the most plain text in it; or 0 */
} tls;

static const char tls_failed[] = "Fatal error on SSL protocol";

static PyObject *finish(tls *self, int status) {
    return wkpy_none_unless_failed(status < 0 ? wkpy_io_fail((PyObject *)self, tls_failed) : 0);
}

static int call(tls *self, PyObject *name) {
    return wkpy_discard(PyObject_CallMethodNoArgs((PyObject *)self, name));
}

/* Any call may end in the transport letting go of its parts, so each takes its own reference. */
static PyObject *get_part(tls *self, int part) {
    if (self->parts == NULL) {
        return PyErr_Format(PyExc_RuntimeError, "the TLS transport is closed");
    }
    return Py_NewRef(PyTuple_GET_ITEM(self->parts, part));
}

/* The arguments end at the first NULL. */
static PyObject *call_part(tls *self, int part, PyObject *first, PyObject *second) {
    PyObject *function = get_part(self, part);
    PyObject *args[] = {NULL, first, second};
    size_t count = (first == NULL ? 0 : second == NULL ? 1 : 2) | PY_VECTORCALL_ARGUMENTS_OFFSET;
    PyObject *result = function ? PyObject_Vectorcall(function, args + 1, count, NULL) : NULL;
    Py_XDECREF(function);
    return result;
}

/* Releases what a call returned, and returns it as a count of at most `most`; or -1. */
static Py_ssize_t to_count(PyObject *result, Py_ssize_t most) {
    Py_ssize_t count = result == NULL ? -1 : PyLong_AsSsize_t(result);
    Py_XDECREF(result);
    if ((count < 0 || count > most) && !PyErr_Occurred()) {
        PyErr_Format(PyExc_ValueError, "the SSL object returned a count of %zd", count);
        return -1;
    }
    return count;
}

static Py_ssize_t bytes_in(tls *self, int bio) {
    PyObject *object = get_part(self, bio);
    PyObject *size = object == NULL ? NULL : PyObject_GetAttr(object, wkpy->names.pending);
    Py_XDECREF(object);
    return to_count(size, PY_SSIZE_T_MAX);
}

/* Clears the raised exception if it only asks for more input. */
static bool must_wait(tls *self) {
    if (self->parts == NULL || !PyErr_ExceptionMatches(PyTuple_GET_ITEM(self->parts, AGAIN))) {
        return false;
    }
    PyErr_Clear();
    return true;
}

/* `object[start:end]`, counted in bytes and not copied. `size` is that of the whole. */
static PyObject *window(PyObject *object, Py_ssize_t size, Py_ssize_t start, Py_ssize_t end) {
    if (start == 0 && end == size) {
        return Py_NewRef(object);
    }
    PyObject *view = PyMemoryView_FromObject(object);
    if (view != NULL && (PyMemoryView_GET_BUFFER(view)->itemsize != 1 ||
                         PyMemoryView_GET_BUFFER(view)->ndim != 1)) {
        Py_SETREF(view, PyObject_CallMethod(view, "cast", "s", "B"));
    }
    PyObject *part = view == NULL ? NULL : PySequence_GetSlice(view, start, end);
    Py_XDECREF(view);
    return part;
}

/* Takes `pieces`, a list or a tuple which may be NULL after a failure. */
static PyObject *join(PyObject *pieces) {
    PyObject *nothing = pieces == NULL ? NULL : PyBytes_FromStringAndSize(NULL, 0);
    PyObject *joined =
        nothing ? PyObject_CallMethodOneArg(nothing, wkpy->names.join, pieces) : NULL;
    Py_XDECREF(nothing);
    Py_XDECREF(pieces);
    return joined;
}

/* Writing */

static int send_records(tls *self) {
    PyObject *records = call_part(self, TAKE_OUTGOING, NULL, NULL);
    int status = records == NULL ? -1 : wkpy_discard(call_part(self, SEND, records, NULL));
    Py_XDECREF(records);
    return status;
}

/* Returns how much of `data` was sent. The rest must wait for the peer, which is renegotiating. */
static Py_ssize_t encrypt(tls *self, PyObject *data, Py_ssize_t size) {
    Py_ssize_t done = 0;
    while (done < size) {
        Py_ssize_t end = Py_MIN(size, done + SLICE_SIZE);
        PyObject *slice = window(data, size, done, end);
        Py_ssize_t count = slice ? to_count(call_part(self, ENCRYPT, slice, NULL), end - done) : -1;
        Py_XDECREF(slice);
        if ((count < 0 && !must_wait(self)) || send_records(self) < 0) {
            return -1;
        }
        if (count <= 0) {
            break;
        }
        done += count;
    }
    return done;
}

static int write_data(tls *self, PyObject *data, Py_ssize_t size) {
    Py_ssize_t done = self->can_write ? encrypt(self, data, size) : 0;
    if (done < 0 || done == size) {
        return done < 0 ? -1 : 0;
    }
    return wkpy_discard(
        wkpy_io_call((PyObject *)self, wkpy->names._write_later, window(data, size, done, size)));
}

static PyObject *end_write(tls *self, int status) {
    if (status == 0 && !self->closing && (self->is_congested || !self->can_write)) {
        status = call(self, wkpy->names._maybe_pause_protocol);
    }
    return finish(self, status);
}

static Py_ssize_t size_in_bytes(PyObject *data, int flags) {
    Py_buffer view;
    if (PyObject_GetBuffer(data, &view, flags) < 0) {
        return -1;
    }
    Py_ssize_t size = view.len;
    PyBuffer_Release(&view);
    return size;
}

static PyObject *tls_write(tls *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    static const wkpy_signature signature = {"write", 1, 1, {"data"}};
    PyObject *data = NULL;
    if (wkpy_parse(&signature, args, count, keywords, &data) < 0 || wkpy_io_check_data(data) < 0) {
        return NULL;
    }
    Py_ssize_t size =
        PyBytes_CheckExact(data) ? PyBytes_GET_SIZE(data) : size_in_bytes(data, PyBUF_SIMPLE);
    return size < 0 ? NULL : end_write(self, write_data(self, data, size));
}

/* Small items are joined, which costs less than a record for each. A large one goes by itself. */
static int write_items(tls *self, PyObject *items) {
    Py_ssize_t count = PyTuple_GET_SIZE(items);
    int status = 0;
    for (Py_ssize_t start = 0, end = 0; status == 0 && start < count; start = end) {
        Py_ssize_t total = 0;
        for (; end < count; end++) {
            Py_ssize_t size = size_in_bytes(PyTuple_GET_ITEM(items, end), PyBUF_SIMPLE);
            if (size < 0) {
                return -1;
            }
            if (end > start && total + size > SLICE_SIZE) {
                break;
            }
            total += size;
        }
        PyObject *data = end == start + 1 ? Py_NewRef(PyTuple_GET_ITEM(items, start))
                                          : join(PyTuple_GetSlice(items, start, end));
        status = data == NULL ? -1 : write_data(self, data, total);
        Py_XDECREF(data);
    }
    return status;
}

/* Every item is checked before any is accepted, so a bad one leaves nothing half written. */
static PyObject *tls_writelines(tls *self, PyObject *const *args, Py_ssize_t count,
                                PyObject *keywords) {
    static const wkpy_signature signature = {"writelines", 1, 1, {"list_of_data"}};
    PyObject *iterable = NULL;
    if (wkpy_parse(&signature, args, count, keywords, &iterable) < 0) {
        return NULL;
    }
    PyObject *items = PySequence_Tuple(iterable);
    for (Py_ssize_t i = 0; items != NULL && i < PyTuple_GET_SIZE(items); i++) {
        if (size_in_bytes(PyTuple_GET_ITEM(items, i), PyBUF_SIMPLE) < 0) {
            Py_CLEAR(items);
        }
    }
    PyObject *result = items == NULL ? NULL : end_write(self, write_items(self, items));
    Py_XDECREF(items);
    return result;
}

static PyObject *tls_encrypt(tls *self, PyObject *data) {
    Py_ssize_t size = size_in_bytes(data, PyBUF_SIMPLE);
    Py_ssize_t done = size < 0 ? -1 : encrypt(self, data, size);
    return done < 0 ? NULL : PyLong_FromSsize_t(done);
}

/* Reading */

/* What a read leaves to do: one of these, or else a guess at how much more can be read. */
enum { PEER_CLOSED = -2, FAILED = -1, DRAINED = 0 };

/* OpenSSL takes one record at a time from the BIO, so nothing is left once the BIO is empty and the
 * last record was read to its end. Stopping there saves the exception of one more read. */
static Py_ssize_t after_read(tls *self, Py_ssize_t count, Py_ssize_t room) {
    Py_ssize_t lone_size = self->lone_size;
    self->lone_size = 0;
    self->has_remainder = false;
    if (count > 0 && lone_size > 0 && (count < room || count == lone_size)) {
        self->is_drained = true;
        return DRAINED;
    }
    self->may_owe_answer = true;
    if (count <= 0) {
        return count == 0 ? PEER_CLOSED : must_wait(self) ? DRAINED : FAILED;
    }
    Py_ssize_t remainder = count == room && room < RECORD_SIZE
                               ? to_count(call_part(self, DECRYPTED, NULL, NULL), RECORD_SIZE)
                               : 0;
    Py_ssize_t waiting = remainder < 0 ? -1 : bytes_in(self, INCOMING);
    self->has_remainder = remainder > 0;
    self->is_drained = remainder == 0 && waiting == 0;
    return waiting < 0 ? FAILED : waiting + remainder;
}

/* What came before a damaged record is delivered first. Takes that record's `failure`, or NULL. */
static Py_ssize_t after_delivery(int status, PyObject *failure, Py_ssize_t left) {
    if (status < 0) {
        Py_XDECREF(failure);
        return FAILED;
    }
    if (failure != NULL) {
        PyErr_SetRaisedException(failure);
    }
    return left;
}

/* Returns a record's plain text or NULL, and updates `left`. */
static PyObject *read_record(tls *self, Py_ssize_t *left) {
    Py_ssize_t room = Py_MIN(*left, RECORD_SIZE); /* a small allocation is the cheaper one */
    PyObject *size = PyLong_FromSsize_t(room);
    PyObject *record = size == NULL ? NULL : call_part(self, DECRYPT, size, NULL);
    Py_XDECREF(size);
    Py_ssize_t count = record == NULL ? -1 : PyBytes_Size(record);
    if (count <= 0) {
        Py_CLEAR(record);
    }
    *left = after_read(self, count, room);
    return record;
}

static Py_ssize_t read_into_reader(tls *self, wkpy_reader *reader, Py_ssize_t left) {
    bool has_grown = false;
    while (left > 0) {
        PyObject *record = read_record(self, &left);
        if (record != NULL && left != FAILED &&
            wkpy_reader_append(reader, PyBytes_AS_STRING(record), PyBytes_GET_SIZE(record)) < 0) {
            left = FAILED;
        }
        has_grown |= record != NULL;
        Py_XDECREF(record);
    }
    PyObject *failure = left == FAILED ? PyErr_GetRaisedException() : NULL;
    return after_delivery(has_grown ? wkpy_reader_announce(reader, wkpy_future_resolve) : 0,
                          failure, left);
}

/* Returns `first` joined with the records after it, or NULL. Takes `first`. */
static PyObject *read_rest(tls *self, PyObject *first, Py_ssize_t *left, PyObject **failure) {
    PyObject *records = Py_BuildValue("[N]", first);
    while (records != NULL && *left > 0) {
        PyObject *record = read_record(self, left);
        if (*left == FAILED) {
            *failure = PyErr_GetRaisedException();
        }
        if (record != NULL && PyList_Append(records, record) < 0) {
            Py_CLEAR(records);
        }
        Py_XDECREF(record);
    }
    return join(records);
}

static Py_ssize_t read_bytes(tls *self, Py_ssize_t left) {
    wkpy_reader reader;
    int has_reader = self->protocol == NULL ? 0 : wkpy_reader_open(self->protocol, &reader);
    if (has_reader != 0) {
        left = has_reader < 0 ? FAILED : read_into_reader(self, &reader, left);
        if (has_reader > 0) {
            wkpy_reader_close(&reader);
        }
        return left;
    }
    PyObject *data = read_record(self, &left);
    if (data == NULL || left == FAILED) {
        Py_XDECREF(data);
        return left;
    }
    PyObject *failure = NULL;
    if (left > 0) {
        data = read_rest(self, data, &left, &failure);
    }
    int status = wkpy_discard(wkpy_io_call(self->protocol, wkpy->names.data_received, data));
    return after_delivery(status, failure, left);
}

static Py_ssize_t read_into_buffer(tls *self, Py_ssize_t left) {
    Py_buffer view;
    PyObject *buffer = wkpy_io_get_buffer(self->protocol, left, &view);
    if (buffer == NULL) {
        return FAILED;
    }
    Py_ssize_t filled = 0;
    while (left > 0 && filled < view.len) {
        Py_ssize_t room = Py_MIN(view.len - filled, RECORD_SIZE);
        PyObject *size = PyLong_FromSsize_t(room);
        PyObject *rest = size == NULL ? NULL : window(buffer, view.len, filled, view.len);
        Py_ssize_t count = rest ? to_count(call_part(self, DECRYPT, size, rest), room) : -1;
        Py_XDECREF(rest);
        Py_XDECREF(size);
        filled += Py_MAX(count, 0);
        left = after_read(self, count, room);
    }
    PyObject *failure = left == FAILED ? PyErr_GetRaisedException() : NULL;
    PyBuffer_Release(&view); /* the protocol may resize its buffer next */
    Py_DECREF(buffer);
    int status = filled == 0 ? 0
                             : wkpy_discard(wkpy_io_call(self->protocol, wkpy->names.buffer_updated,
                                                         PyLong_FromSsize_t(filled)));
    return after_delivery(status, failure, left);
}

/* Gives the protocol all that can be decrypted. `left` is as a read returns it. */
static int deliver(tls *self, Py_ssize_t left) {
    while (left > 0 && self->can_read && !self->paused) {
        left = self->buffered ? read_into_buffer(self, left) : read_bytes(self, left);
    }
    if (left == FAILED || self->parts == NULL) {
        return left == FAILED ? -1 : 0;
    }
    Py_ssize_t answer = self->may_owe_answer ? bytes_in(self, OUTGOING) : 0;
    self->may_owe_answer = false;
    if (answer < 0 || (answer > 0 && send_records(self) < 0)) {
        return -1;
    }
    if (left == PEER_CLOSED) {
        return wkpy_discard(PyObject_CallMethod((PyObject *)self, "_close_notify_arrived", NULL));
    }
    bool is_usual = self->can_read && !self->paused && !self->needs_attention;
    return is_usual ? 0 : call(self, wkpy->names._after_reading);
}

/* Most messages are one record. Seeing that saves asking the SSL object and both BIOs what is left.
 */
static Py_ssize_t lone_size_of(tls *self, PyObject *data) {
    if (!self->is_drained || !PyBytes_CheckExact(data) || PyBytes_GET_SIZE(data) < HEADER_SIZE) {
        return 0;
    }
    const unsigned char *header = (const unsigned char *)PyBytes_AS_STRING(data);
    Py_ssize_t body = header[HEADER_SIZE - 2] << 8 | header[HEADER_SIZE - 1];
    return HEADER_SIZE + body == PyBytes_GET_SIZE(data) ? body - self->overhead : 0;
}

static PyObject *tls_data_received(tls *self, PyObject *data) {
    self->lone_size = lone_size_of(self, data);
    self->is_drained = false;
    Py_ssize_t size = to_count(call_part(self, FEED, data, NULL), PY_SSIZE_T_MAX);
    return finish(self, deliver(self, size));
}

static PyObject *tls_deliver(tls *self, PyObject *Py_UNUSED(unused)) {
    if (self->parts == NULL) {
        Py_RETURN_NONE;
    }
    Py_ssize_t size = bytes_in(self, INCOMING);
    return finish(self, deliver(self, size == 0 && self->has_remainder ? RECORD_SIZE : size));
}

/* The object */

static PyObject *tls_is_closing(tls *self, PyObject *Py_UNUSED(unused)) {
    return self->closing || self->parts == NULL ? PyBool_FromLong(self->closing)
                                                : call_part(self, IS_CLOSING, NULL, NULL);
}

static PyObject *tls_set_parts(tls *self, PyObject *parts) {
    if (PyTuple_GET_SIZE(parts) != 0 && PyTuple_GET_SIZE(parts) != PARTS) {
        return PyErr_Format(PyExc_TypeError, "expected %d parts, or none", PARTS);
    }
    Py_XSETREF(self->parts, PyTuple_GET_SIZE(parts) == 0 ? NULL : Py_NewRef(parts));
    Py_RETURN_NONE;
}

static int tls_traverse(tls *self, visitproc visit, void *arg) {
    for (int i = 0; i < WKPY_TRANSPORT_SLOTS; i++) {
        Py_VISIT(self->base_slots[i]);
    }
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->parts);
    Py_VISIT(self->protocol);
    return 0;
}

static int tls_clear(tls *self) {
    for (int i = 0; i < WKPY_TRANSPORT_SLOTS; i++) {
        Py_CLEAR(self->base_slots[i]);
    }
    Py_CLEAR(self->parts);
    Py_CLEAR(self->protocol);
    return 0;
}

static void tls_dealloc(tls *self) {
    PyObject_GC_UnTrack(self);
    tls_clear(self);
    wkpy_free(self);
}

static PyMethodDef tls_methods[] = {
    {"write", WKPY_METHOD(tls_write), METH_FASTCALL | METH_KEYWORDS,
     "write($self, /, data)\n--\n\nEncrypts and sends the data."},
    {"writelines", WKPY_METHOD(tls_writelines), METH_FASTCALL | METH_KEYWORDS,
     "writelines($self, /, list_of_data)\n--\n\nEncrypts and sends all items."},
    {"is_closing", WKPY_METHOD(tls_is_closing), METH_NOARGS,
     "True if the transport, or the one below it, is closing or closed."},
    {"_data_received", WKPY_METHOD(tls_data_received), METH_O, NULL},
    {"_deliver", WKPY_METHOD(tls_deliver), METH_NOARGS, NULL},
    {"_encrypt", WKPY_METHOD(tls_encrypt), METH_O, NULL},
    {"_set_parts", WKPY_METHOD(tls_set_parts), METH_VARARGS, NULL},
    {0},
};

static PyMemberDef tls_members[] = {
    {"_protocol", T_OBJECT, offsetof(tls, protocol), 0, NULL},
    {"_buffered", T_BOOL, offsetof(tls, buffered), 0, NULL},
    {"_can_read", T_BOOL, offsetof(tls, can_read), 0, NULL},
    {"_can_write", T_BOOL, offsetof(tls, can_write), 0, NULL},
    {"_overhead", T_UBYTE, offsetof(tls, overhead), 0, NULL},
    {"_closing", T_BOOL, offsetof(tls, closing), 0, NULL},
    {"_paused", T_BOOL, offsetof(tls, paused), 0, NULL},
    {"_is_congested", T_BOOL, offsetof(tls, is_congested), 0, NULL},
    {"_needs_attention", T_BOOL, offsetof(tls, needs_attention), 0, NULL},
    {0},
};

int wkpy_init_tls(void) {
    PyType_Slot slots[] = {
        {Py_tp_doc, "The data path of a TLS transport."},
        {Py_tp_new, PyType_GenericNew},
        {Py_tp_dealloc, tls_dealloc},
        {Py_tp_traverse, tls_traverse},
        {Py_tp_clear, tls_clear},
        {Py_tp_methods, tls_methods},
        {Py_tp_members, tls_members},
        {0},
    };
    return wkpy_export(wkpy_new_type("wakeful._native.Tls", sizeof(tls), Py_TPFLAGS_BASETYPE, slots,
                                     wkpy->asyncio.transport_class));
}
