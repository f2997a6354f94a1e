/* The data path of a stream socket's transport. wakeful._transport.SocketTransport subclasses it,
 * and has the life cycle and the methods that are called from here by name.
 *
 * - The socket object owns the fd and is asked for it before each system call: its user may have
 *   closed it, and the number may be another file's by now.
 * - A write tries the socket at once, unless earlier bytes are still in the outbox.
 * - The loop has a writer for the fd while the outbox is not empty. */
#include "stream.h"
#include "cpython/asyncio.h"
#include "outbox.h"

#include <sys/socket.h>

enum { READ_SIZE = 256 * 1024 };

typedef struct stream {
    PyObject_HEAD
    PyObject *base_slots[WKPY_TRANSPORT_SLOTS];
    PyObject *fileno;   /* the socket's method */
    PyObject *receiver; /* the protocol, or what reads for it */
    PyObject *refusal;  /* if set, why writing is an error now */
    wkpy_outbox outbox;
    char buffered; /* the receiver is a BufferedProtocol */
    char closing;
    char lost;
} stream;

static const char read_failed[] = "Fatal read error on socket transport";
static const char write_failed[] = "Fatal write error on socket transport";

int wkpy_io_fail(PyObject *owner, const char *message) {
    PyObject *exception = PyErr_GetRaisedException();
    if (wkpy_is_fatal(exception)) {
        PyErr_SetRaisedException(exception);
        return -1;
    }
    return wkpy_discard(PyObject_CallMethod(owner, "_fatal_error", "Ns", exception, message));
}

int wkpy_io_check_data(PyObject *data) {
    if (PyBytes_Check(data) || PyByteArray_Check(data) || PyMemoryView_Check(data)) {
        return 0;
    }
    PyErr_Format(PyExc_TypeError, "data argument must be a bytes-like object, not '%.100s'",
                 Py_TYPE(data)->tp_name);
    return -1;
}

static int call(stream *self, PyObject *name) {
    return wkpy_discard(PyObject_CallMethodNoArgs((PyObject *)self, name));
}

static int fail(stream *self, const char *message) {
    return wkpy_io_fail((PyObject *)self, message);
}

static int current_fd(stream *self) {
    PyObject *number = PyObject_CallNoArgs(self->fileno);
    if (number == NULL) {
        return -1;
    }
    long fd = PyLong_AsLong(number);
    Py_DECREF(number);
    if (fd >= 0 && fd <= INT_MAX) {
        return (int)fd;
    }
    if (!PyErr_Occurred()) {
        errno = EBADF;
        PyErr_SetFromErrno(PyExc_OSError);
    }
    return -1;
}

/* Reading */

enum { NOTHING = -2 };

/* Returns a count, 0 at the end, NOTHING, or -1. */
static Py_ssize_t receive(stream *self, void *buffer, Py_ssize_t size) {
    int fd = current_fd(self);
    if (fd < 0) {
        return -1;
    }
    ssize_t count = recv(fd, buffer, (size_t)size, MSG_DONTWAIT);
    if (count >= 0) {
        return count;
    }
    if (errno == EAGAIN || errno == EINTR) {
        return NOTHING;
    }
    PyErr_SetFromErrno(PyExc_OSError);
    return -1;
}

static int received_no_data(stream *self, Py_ssize_t count) {
    if (count == NOTHING) {
        return 0;
    }
    return count == 0 ? call(self, wkpy->names._eof_arrived) : fail(self, read_failed);
}

/* Calls the method with `argument`, which it takes and which may be NULL after a failure. */
static PyObject *call_receiver(stream *self, PyObject *name, PyObject *argument) {
    if (argument == NULL) {
        return NULL;
    }
    PyObject *receiver = Py_NewRef(self->receiver != NULL ? self->receiver : Py_None);
    PyObject *result = PyObject_CallMethodOneArg(receiver, name, argument);
    Py_DECREF(receiver);
    Py_DECREF(argument);
    return result;
}

static int read_bytes(stream *self) {
    char small[4096]; /* if no loop is running, or memory is short */
    wkpy_cache *cache = wkpy_thread_cache;
    if (cache != NULL && cache->read_buffer == NULL) {
        cache->read_buffer = PyMem_Malloc(READ_SIZE);
    }
    char *buffer = cache != NULL && cache->read_buffer != NULL ? cache->read_buffer : small;
    __builtin_prefetch(self->receiver); /* it arrives while the kernel works */
    Py_ssize_t count = receive(self, buffer, buffer == small ? sizeof small : READ_SIZE);
    if (count <= 0) {
        return received_no_data(self, count);
    }
    PyObject *data = PyBytes_FromStringAndSize(buffer, count);
    if (wkpy_discard(call_receiver(self, wkpy->names.data_received, data)) < 0) {
        return fail(self, "Fatal error: protocol.data_received() call failed.");
    }
    return 0;
}

static int borrow_buffer(stream *self, Py_buffer *view) {
    PyObject *buffer = call_receiver(self, wkpy->names.get_buffer, PyLong_FromLong(-1));
    if (buffer == NULL) {
        return -1;
    }
    int result = PyObject_GetBuffer(buffer, view, PyBUF_WRITABLE);
    Py_DECREF(buffer);
    if (result == 0 && view->len == 0) {
        PyBuffer_Release(view);
        PyErr_SetString(PyExc_RuntimeError, "get_buffer() returned an empty buffer");
        return -1;
    }
    return result;
}

static int read_into_buffer(stream *self) {
    Py_buffer view;
    if (borrow_buffer(self, &view) < 0) {
        return fail(self, "Fatal error: protocol.get_buffer() call failed.");
    }
    Py_ssize_t count = receive(self, view.buf, view.len);
    PyBuffer_Release(&view);
    if (count <= 0) {
        return received_no_data(self, count);
    }
    PyObject *size = PyLong_FromSsize_t(count);
    if (wkpy_discard(call_receiver(self, wkpy->names.buffer_updated, size)) < 0) {
        return fail(self, "Fatal error: protocol.buffer_updated() call failed.");
    }
    return 0;
}

static PyObject *stream_read_ready(stream *self, PyObject *Py_UNUSED(unused)) {
    return wkpy_none_unless_failed(self->buffered ? read_into_buffer(self) : read_bytes(self));
}

/* Writing */

static int send_outbox(stream *self) {
    int fd = current_fd(self);
    if (fd < 0 || wkpy_outbox_send(&self->outbox, fd) < 0) {
        wkpy_outbox_clear(&self->outbox);
        return fail(self, write_failed);
    }
    return 0;
}

/* Returns 1 if the write goes ahead, and 0 if it is dropped. */
static int begin_write(stream *self, const char *method, bool is_empty) {
    if (self->refusal != NULL && self->refusal != Py_None) {
        PyErr_Format(PyExc_RuntimeError, "Cannot call %s() %S", method, self->refusal);
        return -1;
    }
    if (is_empty) {
        return 0;
    }
    return self->lost ? call(self, wkpy->names._write_after_loss) : 1;
}

static int write_data(stream *self, PyObject *source, const char *data, Py_ssize_t size) {
    int proceed = begin_write(self, "write", size == 0);
    if (proceed <= 0) {
        return proceed;
    }
    if (self->outbox.size > 0) {
        return wkpy_outbox_add(&self->outbox, source, data, size) < 0
                   ? -1
                   : call(self, wkpy->names._maybe_pause_protocol);
    }
    int fd = current_fd(self);
    Py_ssize_t sent = fd < 0 ? -1 : wkpy_send(fd, data, size);
    if (sent == size) {
        return 0;
    }
    if (sent < 0 || wkpy_outbox_add(&self->outbox, source, data + sent, size - sent) < 0) {
        return fail(self, write_failed);
    }
    return call(self, wkpy->names._start_writing);
}

static PyObject *stream_write(stream *self, PyObject *const *args, Py_ssize_t count,
                              PyObject *keywords) {
    static const wkpy_signature signature = {"write", 1, 1, {"data"}};
    PyObject *data = NULL;
    if (wkpy_parse(&signature, args, count, keywords, &data) < 0) {
        return NULL;
    }
    if (PyBytes_CheckExact(data)) {
        return wkpy_none_unless_failed(
            write_data(self, data, PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data)));
    }
    Py_buffer view;
    if (wkpy_io_check_data(data) < 0 || PyObject_GetBuffer(data, &view, PyBUF_SIMPLE) < 0) {
        return NULL;
    }
    int result = write_data(self, data, view.buf, view.len);
    PyBuffer_Release(&view);
    return wkpy_none_unless_failed(result);
}

static int write_views(stream *self, PyObject *items, const Py_buffer *views) {
    Py_ssize_t count = PyTuple_GET_SIZE(items);
    int proceed = begin_write(self, "writelines", count == 0);
    if (proceed <= 0) {
        return proceed;
    }
    bool was_waiting = self->outbox.size > 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GET_ITEM(items, i);
        if (wkpy_outbox_add(&self->outbox, item, views[i].buf, views[i].len) < 0) {
            wkpy_outbox_clear(&self->outbox);
            return fail(self, write_failed);
        }
    }
    if (was_waiting) {
        return call(self, wkpy->names._maybe_pause_protocol);
    }
    if (send_outbox(self) < 0) {
        return -1;
    }
    return self->outbox.size > 0 ? call(self, wkpy->names._start_writing) : 0;
}

/* Every item is checked before any is accepted, so a bad one leaves nothing half written. */
static PyObject *stream_writelines(stream *self, PyObject *const *args, Py_ssize_t count,
                                   PyObject *keywords) {
    static const wkpy_signature signature = {"writelines", 1, 1, {"list_of_data"}};
    PyObject *iterable = NULL;
    if (wkpy_parse(&signature, args, count, keywords, &iterable) < 0) {
        return NULL;
    }
    PyObject *items = PySequence_Tuple(iterable);
    if (items == NULL) {
        return NULL;
    }
    Py_buffer *views = PyMem_Calloc((size_t)PyTuple_GET_SIZE(items), sizeof *views);
    if (views == NULL) {
        Py_DECREF(items);
        return PyErr_NoMemory();
    }
    Py_ssize_t taken = 0;
    while (taken < PyTuple_GET_SIZE(items) &&
           PyObject_GetBuffer(PyTuple_GET_ITEM(items, taken), &views[taken], PyBUF_SIMPLE) == 0) {
        taken++;
    }
    int result = taken == PyTuple_GET_SIZE(items) ? write_views(self, items, views) : -1;
    while (taken > 0) {
        PyBuffer_Release(&views[--taken]);
    }
    PyMem_Free(views);
    Py_DECREF(items);
    return wkpy_none_unless_failed(result);
}

static PyObject *stream_send_waiting(stream *self, PyObject *Py_UNUSED(unused)) {
    return wkpy_none_unless_failed(send_outbox(self));
}

static PyObject *stream_drop_outbox(stream *self, PyObject *Py_UNUSED(unused)) {
    wkpy_outbox_clear(&self->outbox);
    Py_RETURN_NONE;
}

static PyObject *stream_get_write_buffer_size(stream *self, PyObject *Py_UNUSED(unused)) {
    return PyLong_FromSsize_t(self->outbox.size);
}

/* The object */

static PyObject *stream_is_closing(stream *self, PyObject *Py_UNUSED(unused)) {
    return PyBool_FromLong(self->closing);
}

static PyObject *stream_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    if (PyTuple_GET_SIZE(args) < 2) {
        return PyErr_Format(PyExc_TypeError, "a transport needs a loop and a socket");
    }
    stream *self = (stream *)type->tp_alloc(type, 0);
    if (self != NULL &&
        (self->fileno = PyObject_GetAttrString(PyTuple_GET_ITEM(args, 1), "fileno")) == NULL) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static int stream_traverse(stream *self, visitproc visit, void *arg) {
    for (int i = 0; i < WKPY_TRANSPORT_SLOTS; i++) {
        Py_VISIT(self->base_slots[i]);
    }
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->fileno);
    Py_VISIT(self->receiver);
    Py_VISIT(self->refusal);
    return 0;
}

/* The other references break their own cycles, so the methods can count on them. */
static int stream_clear(stream *self) {
    for (int i = 0; i < WKPY_TRANSPORT_SLOTS; i++) {
        Py_CLEAR(self->base_slots[i]);
    }
    Py_CLEAR(self->receiver);
    Py_CLEAR(self->refusal);
    return 0;
}

static void stream_dealloc(stream *self) {
    PyObject_GC_UnTrack(self);
    stream_clear(self);
    wkpy_outbox_clear(&self->outbox);
    Py_XDECREF(self->fileno);
    wkpy_free(self);
}

static PyMethodDef stream_methods[] = {
    {"write", WKPY_METHOD(stream_write), METH_FASTCALL | METH_KEYWORDS,
     "write($self, /, data)\n--\n\nSends the data, and buffers what the socket does not take."},
    {"writelines", WKPY_METHOD(stream_writelines), METH_FASTCALL | METH_KEYWORDS,
     "writelines($self, /, list_of_data)\n--\n\nWrites all items without joining them."},
    {"get_write_buffer_size", WKPY_METHOD(stream_get_write_buffer_size), METH_NOARGS,
     "Returns the number of bytes that wait for the socket."},
    {"is_closing", WKPY_METHOD(stream_is_closing), METH_NOARGS,
     "True if the transport is closing or closed."},
    {"_read_ready", WKPY_METHOD(stream_read_ready), METH_NOARGS, NULL},
    {"_send_waiting", WKPY_METHOD(stream_send_waiting), METH_NOARGS, NULL},
    {"_drop_outbox", WKPY_METHOD(stream_drop_outbox), METH_NOARGS, NULL},
    {0},
};

static PyMemberDef stream_members[] = {
    {"_receiver", T_OBJECT, offsetof(stream, receiver), 0, NULL},
    {"_refusal", T_OBJECT, offsetof(stream, refusal), 0, NULL},
    {"_buffered", T_BOOL, offsetof(stream, buffered), 0, NULL},
    {"_closing", T_BOOL, offsetof(stream, closing), 0, NULL},
    {"_lost", T_BOOL, offsetof(stream, lost), 0, NULL},
    {0},
};

int wkpy_init_stream(void) {
    PyType_Slot slots[] = {
        {Py_tp_doc, "The data path of a socket's transport."},
        {Py_tp_new, stream_new},
        {Py_tp_dealloc, stream_dealloc},
        {Py_tp_traverse, stream_traverse},
        {Py_tp_clear, stream_clear},
        {Py_tp_methods, stream_methods},
        {Py_tp_members, stream_members},
        {0},
    };
    return wkpy_export(wkpy_new_type("wakeful._native.Stream", sizeof(stream), Py_TPFLAGS_BASETYPE,
                                     slots, wkpy->asyncio.transport_class));
}
