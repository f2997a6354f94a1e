/* The steps that every stream transport takes: its start, the peer's end, and its close.
 *
 * - It is open, then closing, then lost. Only the change to lost queues `connection_lost`.
 * - The socket is closed once, after `connection_lost`, or by the finalizer.
 * - Whatever is queued runs in the transport's own context. */
#include "asyncio/future.h"
#include "asyncio/handle.h"
#include "readers.h"
#include "stream_state.h"

#include <netinet/tcp.h>

enum { HIGH_WATER = 64 * 1024, LOW_WATER = HIGH_WATER / 4 };
enum { OWN, PEER };

static bool is_set(const PyObject *object) {
    return object != NULL && object != Py_None;
}

/* Ends what Python would write as `finally`. Takes `raised`, which is what the steps before it
 * raised, or NULL; `status` is that of the steps since. */
static int after(PyObject *raised, int status) {
    if (raised == NULL) {
        return status;
    }
    PyObject *later = PyErr_GetRaisedException();
    if (later != NULL && later != raised) {
        PyException_SetContext(later, raised);
        raised = later;
    } else {
        Py_XDECREF(later);
    }
    PyErr_SetRaisedException(raised);
    return -1;
}

/* Queues the transport's own method. `second` may be NULL. */
static int call_soon(wkpy_stream *self, PyObject *name, PyObject *first, PyObject *second) {
    WKPY_LOCK(self->loop);
    if (self->loop->debug &&
        wkpy_discard(PyObject_CallMethod((PyObject *)self->loop, "_check_thread", NULL)) < 0) {
        return -1;
    }
    PyObject *method = PyObject_GetAttr((PyObject *)self, name);
    if (method == NULL) {
        return -1;
    }
    PyObject *args[] = {first, second};
    int status = wkpy_discard(wkpy_call_soon(wkpy->types.handle, self->loop, method, args,
                                             second != NULL ? 2 : 1, self->context));
    Py_DECREF(method);
    return status;
}

/* From 3.13 a server lists its transports. Before, it only counts them. */
static int tell_server(wkpy_stream *self, PyObject *server, PyObject *name) {
    PyObject *args[] = {server, (PyObject *)self};
    return wkpy_discard(PyObject_VectorcallMethod(name, args, WKPY_SINCE(13) ? 2 : 1, NULL));
}

/* The start */

/* Takes `value`, which may be NULL after a failure. */
static bool set(wkpy_stream *self, PyObject *name, PyObject *value) {
    bool is_done = value != NULL && PyObject_SetAttr((PyObject *)self, name, value) == 0;
    Py_XDECREF(value);
    return is_done;
}

/* The names are asked for now, as a socket that was reset or closed no longer has them. */
static int set_up_socket(wkpy_stream *self, int fd, bool knows_peer) {
    wkpy_address *own = &self->names[OWN], *peer = &self->names[PEER];
    own->length = sizeof own->as;
    if (getsockname(fd, &own->as.any, &own->length) != 0 ||
        (own->as.any.sa_family != AF_INET && own->as.any.sa_family != AF_INET6)) {
        own->length = 0;
        return wkpy_discard(PyObject_CallMethod((PyObject *)self, "_learn_names", NULL));
    }
    peer->length = sizeof peer->as;
    if (knows_peer || getpeername(fd, &peer->as.any, &peer->length) != 0) {
        peer->length = 0;
    }
    /* A protocol other than TCP refuses the option. */
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return 0;
}

static int note_as_user_of_fd(wkpy_stream *self) {
    PyObject *users = PyObject_GetAttr((PyObject *)self->loop, wkpy->names._fd_users);
    PyObject *reference = users != NULL ? PyWeakref_NewRef((PyObject *)self, NULL) : NULL;
    int status = reference != NULL ? PyObject_SetItem(users, self->fd, reference) : -1;
    Py_XDECREF(reference);
    Py_XDECREF(users);
    return status;
}

static int open_stream(wkpy_stream *self, int fd, PyObject *waiter, PyObject *extra,
                       PyObject *server) {
    int is_buffered = PyObject_IsInstance(self->protocol, wkpy->asyncio.buffered_protocol_class);
    int knows_peer = is_buffered < 0    ? -1
                     : extra == Py_None ? 0
                                        : PyDict_Contains(extra, wkpy->names.peername);
    if (knows_peer < 0 || !set(self, wkpy->names._loop, Py_NewRef(self->loop)) ||
        !set(self, wkpy->names._extra, extra == Py_None ? PyDict_New() : PyDict_Copy(extra)) ||
        !set(self, wkpy->names._protocol_paused, Py_NewRef(Py_False)) ||
        !set(self, wkpy->names._low_water, PyLong_FromLong(LOW_WATER)) ||
        !set(self, wkpy->names._high_water, PyLong_FromLong(HIGH_WATER)) ||
        set_up_socket(self, fd, knows_peer) < 0 || note_as_user_of_fd(self) < 0 ||
        (server != Py_None && tell_server(self, server, wkpy->names._attach) < 0)) {
        return -1;
    }
    self->buffered = (char)is_buffered;
    self->server = Py_NewRef(server);
    self->is_open = true;
    PyObject *protocol = Py_NewRef(self->protocol != NULL ? self->protocol : Py_None);
    int status = call_soon(self, wkpy->names._begin, protocol, waiter);
    Py_DECREF(protocol);
    return status;
}

static PyObject *table_of(PyObject *loop) {
    PyObject *table = PyObject_GetAttr(loop, wkpy->names._fd_table);
    if (table != NULL && !Py_IS_TYPE(table, wkpy->types.fd_table)) {
        Py_CLEAR(table);
        PyErr_SetString(PyExc_TypeError, "the loop's _fd_table has been replaced");
    }
    return table;
}

PyObject *wkpy_stream_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"loop",  "sock",   "protocol", "waiter",
                            "extra", "server", "context",  NULL};
    PyObject *loop, *socket, *protocol;
    PyObject *waiter = Py_None, *extra = Py_None, *server = Py_None, *context = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!OO|OOOO:Stream", names, wkpy->types.loop,
                                     &loop, &socket, &protocol, &waiter, &extra, &server,
                                     &context)) {
        return NULL;
    }
    if (extra != Py_None && !PyDict_Check(extra)) {
        return PyErr_Format(PyExc_TypeError, "extra must be a dict or None");
    }
    PyObject *fileno = PyObject_GetAttr(socket, wkpy->names.fileno);
    int fd = fileno != NULL ? wkpy_socket_fd(fileno) : -1;
    PyObject *number = fd >= 0 ? PyLong_FromLong(fd) : NULL;
    PyObject *table = number != NULL ? table_of(loop) : NULL;
    context = table == NULL        ? NULL
              : context == Py_None ? PyContext_CopyCurrent()
                                   : Py_NewRef(context);
    wkpy_stream *self = context != NULL ? (wkpy_stream *)type->tp_alloc(type, 0) : NULL;
    if (self == NULL) {
        Py_XDECREF(context);
        Py_XDECREF(table);
        Py_XDECREF(number);
        Py_XDECREF(fileno);
        return NULL;
    }
    self->loop = (wkpy_loop *)Py_NewRef(loop);
    self->table = table;
    self->context = context;
    self->socket = Py_NewRef(socket);
    self->fileno = fileno;
    self->fd = number;
    self->protocol = Py_NewRef(protocol);
    if (open_stream(self, fd, waiter, extra, server) < 0) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static int start_reading(wkpy_stream *self) {
    if (self->closing || self->paused) {
        return 0;
    }
    PyObject *read = PyObject_GetAttr((PyObject *)self, wkpy->names._read_ready);
    PyObject *args = read != NULL ? PyTuple_New(0) : NULL;
    int status = args == NULL ? -1
                              : wkpy_discard(wkpy_table_add(self->table, self->fd, false, read,
                                                            args, self->context, 0));
    Py_XDECREF(args);
    Py_XDECREF(read);
    /* Such as at the system's limit on watches. */
    if (status < 0 &&
        (PyErr_ExceptionMatches(PyExc_OSError) || PyErr_ExceptionMatches(PyExc_MemoryError))) {
        return wkpy_io_fail((PyObject *)self, "Fatal read error on socket transport");
    }
    return status;
}

static PyObject *stream_begin(wkpy_stream *self, PyObject *args) {
    WKPY_LOCK(self);
    PyObject *protocol, *waiter;
    if (!PyArg_UnpackTuple(args, "_begin", 2, 2, &protocol, &waiter)) {
        return NULL;
    }
    (void)wkpy_discard(wkpy_io_call(protocol, wkpy->names.connection_made, Py_NewRef(self)));
    PyObject *raised = PyErr_GetRaisedException();
    int status = start_reading(self);
    if (status == 0 && waiter != Py_None) {
        status = wkpy_future_resolve(waiter, Py_None);
    }
    return wkpy_none_unless_failed(after(raised, status));
}

static PyObject *stream_start_reading(wkpy_stream *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    return wkpy_none_unless_failed(start_reading(self));
}

static PyObject *stream_ip_name(wkpy_stream *self, PyObject *is_peers) {
    return wkpy_address_to_python(&self->names[is_peers == Py_True ? PEER : OWN]);
}

static PyObject *stream_use_socket(wkpy_stream *self, PyObject *socket) {
    WKPY_LOCK(self);
    PyObject *fileno = PyObject_GetAttr(socket, wkpy->names.fileno);
    if (fileno == NULL) {
        return NULL;
    }
    Py_SETREF(self->fileno, fileno);
    Py_SETREF(self->socket, Py_NewRef(socket));
    Py_RETURN_NONE;
}

/* The end */

static int stop_reading(wkpy_stream *self) {
    return wkpy_table_remove(self->table, self->fd, false) < 0 ? -1 : 0;
}

static int force_close(wkpy_stream *self, PyObject *error) {
    if (self->lost) {
        return 0;
    }
    self->closing = self->lost = true;
    wkpy_outbox_clear(&self->outbox);
    if (stop_reading(self) < 0 || wkpy_table_remove(self->table, self->fd, true) < 0) {
        return -1;
    }
    return call_soon(self, wkpy->names._call_connection_lost, error, NULL);
}

static int close_stream(wkpy_stream *self) {
    if (self->closing) {
        return 0;
    }
    if (self->outbox.size == 0) {
        return force_close(self, Py_None);
    }
    self->closing = true;
    return stop_reading(self);
}

int wkpy_stream_end_reading(wkpy_stream *self) {
    if (self->loop->debug &&
        wkpy_discard(PyObject_CallMethod((PyObject *)self, "_log", "s", "%r received EOF")) < 0) {
        return -1;
    }
    PyObject *protocol = Py_NewRef(self->protocol != NULL ? self->protocol : Py_None);
    int stays_open;
    {
        WKPY_UNLOCKED;
        stays_open = wkpy_truth(PyObject_CallMethodNoArgs(protocol, wkpy->names.eof_received));
    }
    Py_DECREF(protocol);
    if (stays_open < 0) {
        return wkpy_io_fail((PyObject *)self, "Fatal error: protocol.eof_received() call failed.");
    }
    return stays_open ? stop_reading(self) : close_stream(self);
}

static int release(wkpy_stream *self) {
    if (!self->is_open) {
        return 0;
    }
    PyObject *server = self->server, *socket = Py_NewRef(self->socket);
    self->server = NULL;
    self->is_open = false;
    self->closing = self->lost = true;
    Py_CLEAR(self->protocol);
    (void)wkpy_discard(PyObject_CallMethodNoArgs(socket, wkpy->names.close));
    PyObject *raised = PyErr_GetRaisedException();
    int status = is_set(server) ? tell_server(self, server, wkpy->names._detach) : 0;
    Py_XDECREF(server);
    Py_DECREF(socket);
    return after(raised, status);
}

static PyObject *stream_call_connection_lost(wkpy_stream *self, PyObject *error) {
    WKPY_LOCK(self);
    (void)wkpy_discard(wkpy_io_call(self->protocol, wkpy->names.connection_lost, Py_NewRef(error)));
    PyObject *raised = PyErr_GetRaisedException();
    int status = release(self);
    if (status == 0 && is_set(self->writable)) {
        status = wkpy_discard(PyObject_CallMethod((PyObject *)self, "_end_sendfile", "(O)", error));
    }
    return wkpy_none_unless_failed(after(raised, status));
}

void wkpy_stream_finalize(wkpy_stream *self) {
    if (self->is_open) {
        PyObject *raised = PyErr_GetRaisedException();
        if (wkpy_discard(PyObject_CallMethod((PyObject *)self, "_abandon", NULL)) < 0) {
            PyErr_WriteUnraisable((PyObject *)self);
        }
        PyErr_SetRaisedException(raised);
    }
}

static PyObject *stream_close(wkpy_stream *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    return wkpy_none_unless_failed(close_stream(self));
}

static PyObject *stream_force_close(wkpy_stream *self, PyObject *error) {
    WKPY_LOCK(self);
    return wkpy_none_unless_failed(force_close(self, error));
}

static PyObject *stream_release(wkpy_stream *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    return wkpy_none_unless_failed(release(self));
}

PyMethodDef wkpy_stream_life_methods[] = {
    {"close", WKPY_METHOD(stream_close), METH_NOARGS,
     "close($self, /)\n--\n\nStops reading, sends what is buffered, and then closes the socket."},
    {"_begin", WKPY_METHOD(stream_begin), METH_VARARGS, NULL},
    {"_start_reading", WKPY_METHOD(stream_start_reading), METH_NOARGS, NULL},
    {"_ip_name", WKPY_METHOD(stream_ip_name), METH_O, NULL},
    {"_use_socket", WKPY_METHOD(stream_use_socket), METH_O, NULL},
    {"_force_close", WKPY_METHOD(stream_force_close), METH_O, NULL},
    {"_call_connection_lost", WKPY_METHOD(stream_call_connection_lost), METH_O, NULL},
    {"_release", WKPY_METHOD(stream_release), METH_NOARGS, NULL},
    {0},
};
