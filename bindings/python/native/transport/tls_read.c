/* The reading half of a TLS transport's data path: from the carrier's bytes to the protocol. */
#include "tls_read.h"
#include "asyncio/future.h"
#include "cpython/stream_reader.h"
#include "tls_state.h"

/* What a read leaves to do: one of these, or else a guess at how much more can be read. */
enum { PEER_CLOSED = -2, FAILED = -1, DRAINED = 0 };

/* The native part of the carrier's protocol. To save a copy, it shows the carrier's memory to the
 * incoming BIO as its own buffer. Only a MemoryBIO gets to see that, as it keeps no view. */
typedef struct inlet {
    PyObject_HEAD
    tls *transport;
    const char *input; /* only during the BIO's call */
    Py_ssize_t size;
} inlet;

static Py_ssize_t body_size(const unsigned char *header) {
    return header[HEADER_SIZE - 2] << 8 | header[HEADER_SIZE - 1];
}

/* Most input is one record. Seeing that saves asking the SSL object and BIOs what is left. */
static Py_ssize_t lone_size_of(tls *self, const unsigned char *input, Py_ssize_t size) {
    if (!self->is_drained || size < HEADER_SIZE) {
        return 0;
    }
    Py_ssize_t body = body_size(input);
    return HEADER_SIZE + body == size ? body - self->overhead : 0;
}

/* Gives the incoming BIO the next `size` bytes of the input. */
static int feed(tls *self, Py_ssize_t size) {
    const char *input = (const char *)self->unfed;
    self->lone_size = lone_size_of(self, self->unfed, size);
    self->unfed += size;
    self->unfed_size -= size;
    self->is_drained = false;
    if (!self->has_memory_bio) {
        PyObject *copy = PyBytes_FromStringAndSize(input, size);
        PyObject *count = copy == NULL ? NULL : call_part(self, FEED, copy, NULL);
        Py_XDECREF(copy);
        return wkpy_discard(count);
    }
    inlet *source = (inlet *)Py_NewRef(self->inlet);
    source->input = input;
    source->size = size;
    PyObject *count = call_part(self, FEED, (PyObject *)source, NULL);
    source->input = NULL;
    Py_DECREF(source);
    return wkpy_discard(count);
}

/* Feeds up to the first end of a record after `least` bytes, or else all. A read in the middle of a
 * record costs an exception, so a wrong guess at where one ends costs time and nothing else. */
static int feed_records(tls *self, Py_ssize_t least) {
    Py_ssize_t end = self->is_drained ? 0 : self->missing;
    while (end < least && end + HEADER_SIZE <= self->unfed_size) {
        end += HEADER_SIZE + body_size(self->unfed + end);
    }
    self->missing = Py_MAX(end - self->unfed_size, 0);
    return feed(self, end + HEADER_SIZE <= self->unfed_size ? end : self->unfed_size);
}

static int feed_next(tls *self) {
    return feed_records(self, RECORD_SIZE / 2);
}

/* For when reading stops before the input ends, and the protocol may pause, close or run a loop. */
static int feed_rest(tls *self) {
    if (self->parts == NULL) {
        self->unfed_size = 0;
    }
    return self->unfed_size == 0 ? 0 : feed_records(self, self->unfed_size);
}

/* OpenSSL takes one record at a time from the BIO, so nothing is left once the BIO is empty and the
 * last record was read to its end. Stopping there saves the exception of one more read. */
static Py_ssize_t left_in_bio(tls *self, Py_ssize_t count, Py_ssize_t room) {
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

static Py_ssize_t after_read(tls *self, Py_ssize_t count, Py_ssize_t room) {
    Py_ssize_t left = left_in_bio(self, count, room);
    Py_ssize_t unfed_size = self->unfed_size;
    if (left < 0 || unfed_size == 0) {
        return left;
    }
    return left == DRAINED && feed_next(self) < 0 ? FAILED : left + unfed_size;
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

/* The raised exception's traceback has the view, which would keep its buffer from being resized. */
static void release_view(PyObject *view) {
    PyObject *failure = PyErr_GetRaisedException();
    Py_XDECREF(PyObject_CallMethod(view, "release", NULL));
    PyErr_SetRaisedException(failure);
}

/* Decrypts into `buffer`, which has `size` bytes, from `*filled` on. Returns what is left. */
static Py_ssize_t fill(tls *self, PyObject *buffer, Py_ssize_t size, Py_ssize_t *filled,
                       Py_ssize_t left) {
    while (left > 0 && *filled < size) {
        Py_ssize_t room = Py_MIN(size - *filled, RECORD_SIZE);
        PyObject *most = PyLong_FromSsize_t(room);
        PyObject *rest = most == NULL ? NULL : window(buffer, size, *filled, size);
        Py_ssize_t count = rest ? to_count(call_part(self, DECRYPT, most, rest), room) : -1;
        if (count < 0 && rest != NULL && rest != buffer) {
            release_view(rest);
        }
        Py_XDECREF(rest);
        Py_XDECREF(most);
        *filled += Py_MAX(count, 0);
        left = after_read(self, count, room);
    }
    return left;
}

/* Many records are decrypted in place, into room for them and for one that OpenSSL has begun. */
static Py_ssize_t read_into_reader(tls *self, wkpy_reader *reader, Py_ssize_t left) {
    Py_ssize_t before = PyByteArray_GET_SIZE(reader->buffer);
    Py_ssize_t filled = before;
    PyObject *record = NULL;
    if (self->lone_size > 0 && self->unfed_size == 0) {
        record = read_record(self, &left);
    } else {
        Py_ssize_t room = left + RECORD_SIZE;
        if (wkpy_reader_extend(reader, room) == NULL) {
            return FAILED;
        }
        left = fill(self, reader->buffer, before + room, &filled, left);
    }
    PyObject *failure = left == FAILED ? PyErr_GetRaisedException() : NULL;
    int status = record == NULL
                     ? PyByteArray_Resize(reader->buffer, filled)
                     : wkpy_reader_append(reader, PyBytes_AS_STRING(record), Py_SIZE(record));
    Py_XDECREF(record);
    if (status == 0 && PyByteArray_GET_SIZE(reader->buffer) > before) {
        status = wkpy_reader_announce(reader, wkpy_future_resolve);
    }
    return after_delivery(status, failure, left);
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
    left = fill(self, buffer, view.len, &filled, left);
    PyObject *failure = left == FAILED ? PyErr_GetRaisedException() : NULL;
    PyBuffer_Release(&view); /* the protocol may resize its buffer next */
    Py_DECREF(buffer);
    int status = feed_rest(self);
    if (status == 0 && filled > 0) {
        PyObject *count = PyLong_FromSsize_t(filled);
        status = wkpy_discard(wkpy_io_call(self->protocol, wkpy->names.buffer_updated, count));
    }
    return after_delivery(status, failure, left);
}

/* Gives the protocol all that can be decrypted. `left` is as a read returns it. */
static int deliver(tls *self, Py_ssize_t left) {
    while (left > 0 && self->can_read && !self->paused) {
        left = self->buffered ? read_into_buffer(self, left) : read_bytes(self, left);
    }
    if (left == FAILED || feed_rest(self) < 0) {
        return -1;
    }
    if (self->parts == NULL) {
        return 0;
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

PyObject *wkpy_tls_deliver(tls *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    if (self->parts == NULL) {
        Py_RETURN_NONE;
    }
    Py_ssize_t size = bytes_in(self, INCOMING);
    return finish(self, deliver(self, size == 0 && self->has_remainder ? RECORD_SIZE : size));
}

static int inlet_get_buffer(inlet *self, Py_buffer *view, int flags) {
    if (self->input == NULL) {
        PyErr_SetString(PyExc_BufferError, "no input is being received");
        return -1;
    }
    return PyBuffer_FillInfo(view, (PyObject *)self, (void *)self->input, self->size, true, flags);
}

/* What the protocol does not take at once goes into the BIO, and makes that larger for good. */
Py_ssize_t wkpy_inlet_read_size(PyObject *protocol) {
    enum { FOUR_RECORDS = 68 * 1024 };
    tls *self = ((inlet *)protocol)->transport;
    WKPY_LOCK(self);
    return self->buffered || self->paused || !self->can_read ? FOUR_RECORDS : WKPY_READ_SIZE;
}

int wkpy_inlet_receive(PyObject *protocol, const char *input, Py_ssize_t size) {
    tls *self = ((inlet *)protocol)->transport;
    WKPY_LOCK(self);
    int status = feed_rest(self); /* of a call that this one interrupts */
    if (status == 0) {
        self->inlet = (inlet *)protocol;
        self->unfed = (const unsigned char *)input;
        self->unfed_size = size;
        status = feed_next(self) < 0 ? -1 : deliver(self, size);
    }
    self->unfed_size = 0;
    return wkpy_discard(finish(self, status));
}

static PyObject *inlet_data_received(PyObject *self, PyObject *data) {
    Py_buffer view;
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE) < 0) {
        return NULL;
    }
    int status = view.len == 0 ? 0 : wkpy_inlet_receive(self, view.buf, view.len);
    PyBuffer_Release(&view);
    return wkpy_none_unless_failed(status);
}

static PyObject *inlet_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *transport;
    if (!PyArg_ParseTuple(args, "O!:Inlet", wkpy->types.tls, &transport)) {
        return NULL;
    }
    inlet *self = (inlet *)type->tp_alloc(type, 0);
    if (self != NULL) {
        self->transport = (tls *)Py_NewRef(transport);
    }
    return (PyObject *)self;
}

/* The transport breaks any cycle, so this needs no tp_clear. */
static int inlet_traverse(inlet *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->transport);
    return 0;
}

static void inlet_dealloc(inlet *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->transport);
    wkpy_free(self);
}

int wkpy_init_inlet(void) {
    static PyMethodDef methods[] = {
        {"data_received", inlet_data_received, METH_O,
         "data_received($self, data, /)\n--\n\nDecrypts what the carrier has read."},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_doc, "Inlet(transport, /)\n--\n\nWhere a TLS transport takes its input."},
        {Py_tp_new, inlet_new},
        {Py_tp_dealloc, inlet_dealloc},
        {Py_tp_traverse, inlet_traverse},
        {Py_tp_methods, methods},
        {Py_bf_getbuffer, inlet_get_buffer},
        {0},
    };
    wkpy->types.inlet =
        wkpy_new_type("wakeful._native.Inlet", sizeof(inlet), Py_TPFLAGS_BASETYPE, slots, NULL);
    return wkpy_export(wkpy->types.inlet);
}
