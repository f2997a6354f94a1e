/* The data path of a stream socket's transport. stream_life.c has its start and its end, and the
 * subclass wakeful._transport.SocketTransport the rest, with the methods that are called by name.
 *
 * - The socket object owns the fd and is asked for it before each system call: its user may have
 *   closed it, and the number may be another file's by now.
 * - A write tries the socket at once, unless earlier bytes are still in the outbox.
 * - The loop has a writer for the fd while the outbox is not empty. */
#include "asyncio/future.h"
#include "cpython/stream_reader.h"
#include "stream_state.h"
#include "tls_read.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

/* From this size a copy costs more than asking how much there is to read. */
enum { BULK_SIZE = 32 * 1024 };

typedef wkpy_stream stream;

static const char read_failed[] = "Fatal read error on socket transport";
static const char delivery_failed[] = "Fatal error: protocol.data_received() call failed.";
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

PyObject *wkpy_io_call(PyObject *target, PyObject *name, PyObject *argument) {
    if (argument == NULL) {
        return NULL;
    }
    target = Py_NewRef(target != NULL ? target : Py_None);
    WKPY_UNLOCKED;
    PyObject *result = PyObject_CallMethodOneArg(target, name, argument);
    Py_DECREF(target);
    Py_DECREF(argument);
    return result;
}

PyObject *wkpy_io_get_buffer(PyObject *protocol, Py_ssize_t hint, Py_buffer *view) {
    PyObject *buffer = wkpy_io_call(protocol, wkpy->names.get_buffer, PyLong_FromSsize_t(hint));
    if (buffer != NULL && PyObject_GetBuffer(buffer, view, PyBUF_WRITABLE) < 0) {
        Py_CLEAR(buffer);
    }
    if (buffer != NULL && view->len == 0) {
        PyBuffer_Release(view);
        Py_CLEAR(buffer);
        PyErr_SetString(PyExc_RuntimeError, "get_buffer() returned an empty buffer");
    }
    return buffer;
}

static int call(stream *self, PyObject *name) {
    return wkpy_discard(PyObject_CallMethodNoArgs((PyObject *)self, name));
}

static int fail(stream *self, const char *message) {
    return wkpy_io_fail((PyObject *)self, message);
}

static int current_fd(stream *self) {
    return wkpy_socket_fd(self->fileno);
}

/* Reading */

enum { NOTHING = -1 };

/* Returns a count, 0 at the end, NOTHING, or NOTHING less an errno. It raises nothing, since making
 * an exception may run the collector while the caller has a buffer half filled. */
static Py_ssize_t receive(stream *self, int fd, void *buffer, Py_ssize_t size) {
    ssize_t count = recv(fd, buffer, (size_t)size, MSG_DONTWAIT);
    self->is_bulk = count >= BULK_SIZE;
    if (count >= 0) {
        return count;
    }
    return errno == EAGAIN || errno == EINTR ? NOTHING : NOTHING - errno;
}

static int received_no_data(stream *self, Py_ssize_t count) {
    if (count < NOTHING) {
        errno = (int)(NOTHING - count);
        PyErr_SetFromErrno(PyExc_OSError);
        return fail(self, read_failed);
    }
    return count == 0 ? wkpy_stream_end_reading(self) : 0;
}

/* A small read goes to the loop's buffer, and is copied from there. A large one goes straight to
 * where the protocol gets it. This returns the size of that, up to `most`, or 0 for a small one. */
static Py_ssize_t bulk_size(stream *self, int fd, Py_ssize_t most) {
    int size = 0;
    bool is_large = self->is_bulk && ioctl(fd, FIONREAD, &size) == 0 && size >= BULK_SIZE;
    return is_large ? Py_MIN(size, most) : 0;
}

typedef struct scratch {
    char *data;
    char spare[4096]; /* if no loop is running, or memory is short */
} scratch;

static Py_ssize_t receive_to_scratch(stream *self, int fd, scratch *into, Py_ssize_t most) {
    char *buffer = wkpy_thread_cache != NULL ? wkpy_read_buffer(wkpy_thread_cache) : NULL;
    into->data = buffer != NULL ? buffer : into->spare;
    return receive(self, fd, into->data, buffer != NULL ? most : (Py_ssize_t)sizeof into->spare);
}

static int read_into_reader(stream *self, int fd, wkpy_reader *reader) {
    /* A reader that has let its buffer grow this far is waiting for one large message. */
    Py_ssize_t before = PyByteArray_GET_SIZE(reader->buffer);
    Py_ssize_t size = bulk_size(self, fd, Py_MAX(WKPY_READ_SIZE, 2 * before));
    Py_ssize_t count;
    int status;
    if (size > 0) {
        char *end = wkpy_reader_extend(reader, size);
        count = end == NULL ? NOTHING : receive(self, fd, end, size);
        status = end == NULL ? -1 : PyByteArray_Resize(reader->buffer, before + Py_MAX(count, 0));
    } else {
        scratch small;
        count = receive_to_scratch(self, fd, &small, WKPY_READ_SIZE);
        status = count > 0 ? wkpy_reader_append(reader, small.data, count) : 0;
    }
    if (status == 0 && count <= 0) {
        return received_no_data(self, count);
    }
    status = status < 0 ? -1 : wkpy_reader_announce(reader, wkpy_future_resolve);
    return status < 0 ? fail(self, delivery_failed) : 0;
}

static int read_bytes(stream *self, int fd) {
    __builtin_prefetch(self->protocol); /* it arrives while the kernel works */
    Py_ssize_t size = bulk_size(self, fd, WKPY_READ_SIZE);
    PyObject *data = NULL;
    Py_ssize_t count;
    if (size > 0) {
        if ((data = PyBytes_FromStringAndSize(NULL, size)) == NULL) {
            return fail(self, read_failed);
        }
        count = receive(self, fd, PyBytes_AS_STRING(data), size);
        if (count != size) { /* a socket may stop early, as at urgent data */
            Py_SETREF(data, count > 0 ? PySequence_GetSlice(data, 0, count) : NULL);
        }
    } else {
        scratch small;
        count = receive_to_scratch(self, fd, &small, WKPY_READ_SIZE);
        data = count > 0 ? PyBytes_FromStringAndSize(small.data, count) : NULL;
    }
    if (count <= 0) {
        return received_no_data(self, count);
    }
    PyObject *result = wkpy_io_call(self->protocol, wkpy->names.data_received, data);
    return wkpy_discard(result) < 0 ? fail(self, delivery_failed) : 0;
}

static int read_into_tls(stream *self, int fd) {
    scratch input;
    Py_ssize_t count = receive_to_scratch(self, fd, &input, wkpy_inlet_read_size(self->protocol));
    if (count <= 0) {
        return received_no_data(self, count);
    }
    PyObject *inlet = Py_NewRef(self->protocol);
    WKPY_UNLOCKED;
    int status = wkpy_inlet_receive(inlet, input.data, count);
    Py_DECREF(inlet);
    return status;
}

static int read_unbuffered(stream *self) {
    wkpy_reader reader;
    int has_reader = self->protocol == NULL ? 0 : wkpy_reader_open(self->protocol, &reader);
    if (has_reader < 0) {
        return fail(self, delivery_failed);
    }
    int fd = current_fd(self);
    int status = fd < 0                          ? fail(self, read_failed)
                 : has_reader                    ? read_into_reader(self, fd, &reader)
                 : wkpy_is_inlet(self->protocol) ? read_into_tls(self, fd)
                                                 : read_bytes(self, fd);
    if (has_reader) {
        wkpy_reader_close(&reader);
    }
    return status;
}

static int read_into_buffer(stream *self) {
    Py_buffer view;
    if (wkpy_discard(wkpy_io_get_buffer(self->protocol, -1, &view)) < 0) {
        return fail(self, "Fatal error: protocol.get_buffer() call failed.");
    }
    int fd = current_fd(self);
    Py_ssize_t count = fd < 0 ? 0 : receive(self, fd, view.buf, view.len);
    PyBuffer_Release(&view);
    if (count <= 0) {
        return fd < 0 ? fail(self, read_failed) : received_no_data(self, count);
    }
    PyObject *size = PyLong_FromSsize_t(count);
    if (wkpy_discard(wkpy_io_call(self->protocol, wkpy->names.buffer_updated, size)) < 0) {
        return fail(self, "Fatal error: protocol.buffer_updated() call failed.");
    }
    return 0;
}

static PyObject *stream_read_ready(stream *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    return wkpy_none_unless_failed(self->buffered ? read_into_buffer(self) : read_unbuffered(self));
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
    WKPY_LOCK(self);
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
    Py_ssize_t sent = 0;
    if (!was_waiting) {
        int fd = current_fd(self);
        if (fd < 0 || (sent = wkpy_send_views(fd, views, count)) < 0) {
            return fail(self, write_failed);
        }
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        Py_ssize_t skip = Py_MIN(sent, views[i].len);
        sent -= skip;
        if (wkpy_outbox_add(&self->outbox, PyTuple_GET_ITEM(items, i),
                            (const char *)views[i].buf + skip, views[i].len - skip) < 0) {
            wkpy_outbox_clear(&self->outbox);
            return fail(self, write_failed);
        }
    }
    if (was_waiting) {
        return call(self, wkpy->names._maybe_pause_protocol);
    }
    return self->outbox.size > 0 ? call(self, wkpy->names._start_writing) : 0;
}

/* Every item is checked before any is accepted, so a bad one leaves nothing half written. */
static PyObject *stream_writelines(stream *self, PyObject *const *args, Py_ssize_t count,
                                   PyObject *keywords) {
    WKPY_LOCK(self);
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
    WKPY_LOCK(self);
    return wkpy_none_unless_failed(send_outbox(self));
}

static PyObject *stream_get_write_buffer_size(stream *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    return PyLong_FromSsize_t(self->outbox.size);
}

/* The object */

static PyObject *stream_is_closing(stream *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    return PyBool_FromLong(self->closing);
}

/* wkpy_stream_new has done all, so that no method can meet half a transport. */
static int stream_init(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(args),
                       PyObject *Py_UNUSED(keywords)) {
    return 0;
}

static int stream_traverse(stream *self, visitproc visit, void *arg) {
    for (int i = 0; i < WKPY_TRANSPORT_SLOTS; i++) {
        Py_VISIT(self->base_slots[i]);
    }
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->fileno);
    Py_VISIT(self->protocol);
    Py_VISIT(self->refusal);
    Py_VISIT(self->loop);
    Py_VISIT(self->table);
    Py_VISIT(self->context);
    Py_VISIT(self->socket);
    Py_VISIT(self->server);
    Py_VISIT(self->writable);
    return 0;
}

/* The other references break their own cycles, so the methods can count on them. */
static int stream_clear(stream *self) {
    for (int i = 0; i < WKPY_TRANSPORT_SLOTS; i++) {
        Py_CLEAR(self->base_slots[i]);
    }
    Py_CLEAR(self->protocol);
    Py_CLEAR(self->refusal);
    Py_CLEAR(self->server);
    Py_CLEAR(self->writable);
    return 0;
}

static void stream_dealloc(stream *self) {
    PyObject_GC_UnTrack(self);
    stream_clear(self);
    wkpy_outbox_clear(&self->outbox);
    Py_DECREF(self->fileno);
    Py_DECREF(self->fd);
    Py_DECREF(self->socket);
    Py_DECREF(self->context);
    Py_DECREF(self->table);
    Py_DECREF(self->loop);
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
    {0},
};

static PyMemberDef stream_members[] = {
    {"_protocol", T_OBJECT, offsetof(stream, protocol), 0, NULL},
    {"_refusal", T_OBJECT, offsetof(stream, refusal), 0, NULL},
    {"_buffered", T_BOOL, offsetof(stream, buffered), 0, NULL},
    {"_closing", T_BOOL, offsetof(stream, closing), 0, NULL},
    {"_lost", T_BOOL, offsetof(stream, lost), 0, NULL},
    {"_paused", T_BOOL, offsetof(stream, paused), 0, NULL},
    {"_server", T_OBJECT, offsetof(stream, server), 0, NULL},
    {"_writable", T_OBJECT, offsetof(stream, writable), 0, NULL},
    {"_is_open", T_BOOL, offsetof(stream, is_open), READONLY, NULL},
    {"_context", T_OBJECT, offsetof(stream, context), READONLY, NULL},
    {"_sock", T_OBJECT, offsetof(stream, socket), READONLY, NULL},
    {"_sock_fd", T_OBJECT, offsetof(stream, fd), READONLY, NULL},
    {0},
};

int wkpy_init_stream(void) {
    PyType_Slot slots[] = {
        {Py_tp_doc, "The data path of a socket's transport."},
        {Py_tp_new, wkpy_stream_new},
        {Py_tp_init, stream_init},
        {Py_tp_finalize, wkpy_stream_finalize},
        {Py_tp_dealloc, stream_dealloc},
        {Py_tp_traverse, stream_traverse},
        {Py_tp_clear, stream_clear},
        {Py_tp_methods, stream_methods},
        {Py_tp_members, stream_members},
        {0},
    };
    PyTypeObject *type = wkpy_new_type("wakeful._native.Stream", sizeof(stream),
                                       Py_TPFLAGS_BASETYPE, slots, wkpy->asyncio.transport_class);
    return type == NULL || wkpy_extend_type(type, wkpy_stream_life_methods, NULL) < 0
               ? -1
               : wkpy_export(type);
}
