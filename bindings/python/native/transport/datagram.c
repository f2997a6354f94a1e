/* The data path of an IP socket's datagram transport. wakeful._datagram.DatagramTransport has the
 * life cycle, the queue, and the methods that are called from here by name.
 *
 * - The socket object owns the fd and is asked for it before each system call.
 * - A datagram is sent from here only while `is_direct`. All that is unusual goes to `_send`.
 * - One turn delivers several datagrams only while the protocol queues nothing. So a task that a
 *   datagram wakes runs before the next one arrives, as on asyncio's loop. */
#include "address.h"
#include "asyncio/loop.h"

enum {
    MOST_PER_TURN = 32,
    /* A socket that had just one datagram will mostly have just one again, so this many turns pass
     * before the next attempt at a second, which costs a system call. */
    TURNS_WITHOUT_BATCH = 15
};

/* Most datagrams have the peer of the one before. */
typedef struct known_address {
    PyObject *tuple; /* or NULL */
    wkpy_address value;
} known_address;

typedef struct datagram_path {
    PyObject_HEAD
    wkpy_loop *loop;
    PyObject *transport;
    PyObject *socket;
    PyObject *fileno;   /* the socket's method */
    PyObject *remote;   /* the only address that may be sent to, or None */
    PyObject *receiver; /* the protocol; NULL or None while the transport is not reading */
    known_address source, destination;
    int family;
    int turns_until_batch;
    int is_connected;
    char is_direct; /* the transport is open, and no datagram is queued */
} datagram_path;

/* Hands the raised exception to the transport. */
static int pass_error_on(datagram_path *self) {
    PyObject *exception = PyErr_GetRaisedException();
    if (!PyErr_GivenExceptionMatches(exception, PyExc_OSError)) {
        PyErr_SetRaisedException(exception);
        return -1;
    }
    return wkpy_discard(PyObject_CallMethod(self->transport, "_error_arrived", "(N)", exception));
}

/* Reading */

static PyObject *source_tuple(datagram_path *self, const wkpy_address *address) {
    known_address *known = &self->source;
    if (known->tuple == NULL || known->value.length != address->length ||
        memcmp(&known->value.as, &address->as, Py_MIN(address->length, sizeof address->as)) != 0) {
        PyObject *tuple = wkpy_address_to_python(address);
        if (tuple == NULL) {
            return NULL;
        }
        known->value = *address;
        Py_XSETREF(known->tuple, tuple);
    }
    return Py_NewRef(known->tuple);
}

static bool is_reading(const datagram_path *self) {
    return self->receiver != NULL && self->receiver != Py_None;
}

/* Returns 1 if it has delivered a datagram, and 0 if there was none. */
static int deliver_one(datagram_path *self) {
    int fd = wkpy_socket_fd(self->fileno);
    if (fd < 0) {
        return pass_error_on(self);
    }
    if (!is_reading(self)) {
        return 0;
    }
    char *buffer = wkpy_read_buffer(&self->loop->cache);
    if (buffer == NULL) {
        return wkpy_discard(PyErr_NoMemory());
    }
    wkpy_address from = {.length = sizeof from.as};
    ssize_t size = recvfrom(fd, buffer, WKPY_READ_SIZE, MSG_DONTWAIT, &from.as.any, &from.length);
    if (size < 0) {
        if (errno == EAGAIN || errno == EINTR) {
            return 0;
        }
        PyErr_SetFromErrno(PyExc_OSError);
        return pass_error_on(self);
    }
    PyObject *args[] = {Py_NewRef(self->receiver), PyBytes_FromStringAndSize(buffer, size), NULL};
    int status = -1;
    if (args[1] != NULL && (args[2] = source_tuple(self, &from)) != NULL) {
        WKPY_UNLOCKED;
        status = wkpy_discard(PyObject_VectorcallMethod(wkpy->names.datagram_received, args,
                                                        Py_ARRAY_LENGTH(args), NULL));
    }
    Py_DECREF(args[0]);
    Py_XDECREF(args[1]);
    Py_XDECREF(args[2]);
    return status < 0 ? -1 : 1;
}

static uint64_t count_queued(const wkpy_loop *loop) {
    wk_metrics metrics = {.size = sizeof metrics};
    (void)wk_handle_metrics(loop->handle, &metrics);
    return metrics.local_queue_depth + metrics.remote_queue_depth;
}

static int deliver_batch(datagram_path *self) {
    wkpy_loop *loop = self->loop;
    uint64_t queued = count_queued(loop);
    for (int count = 0; count < MOST_PER_TURN; count++) {
        int result = deliver_one(self);
        if (result <= 0 || loop->stopping || count_queued(loop) != queued) {
            self->turns_until_batch = count + result > 1 ? 0 : TURNS_WITHOUT_BATCH;
            return result;
        }
    }
    return 0;
}

static PyObject *path_read_ready(datagram_path *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    if (self->turns_until_batch == 0) {
        return wkpy_none_unless_failed(deliver_batch(self));
    }
    self->turns_until_batch--;
    return wkpy_none_unless_failed(deliver_one(self));
}

/* Writing */

/* Stores what to pass to sendto. False if `address` is not for this path. */
static bool find_destination(datagram_path *self, PyObject *address, wkpy_address *out) {
    if (address == Py_None) {
        address = self->remote;
    } else if (self->remote != Py_None && address != self->remote) {
        return false;
    }
    if (self->is_connected) {
        out->length = 0;
        return true;
    }
    if (address == self->source.tuple || address == self->destination.tuple) {
        *out = address == self->source.tuple ? self->source.value : self->destination.value;
        return out->length > 0;
    }
    if (!wkpy_address_parse(address, out) || out->as.any.sa_family != self->family) {
        return false;
    }
    self->destination.value = *out;
    Py_XSETREF(self->destination.tuple, Py_NewRef(address));
    return true;
}

/* Returns 1 if the datagram has gone or its error was passed on, and 0 if the socket is full. */
static int send_now(datagram_path *self, PyObject *data, PyObject *address,
                    const wkpy_address *to) {
    if (to->length > 0 && PySys_Audit("socket.sendto", "OO", self->socket,
                                      address != Py_None ? address : self->remote) < 0) {
        return pass_error_on(self) < 0 ? -1 : 1;
    }
    Py_buffer view;
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE) < 0) {
        return -1;
    }
    int result = 1;
    int fd = wkpy_socket_fd(self->fileno);
    if (fd < 0) {
        result = -1;
    } else if (sendto(fd, view.buf, (size_t)view.len, MSG_DONTWAIT | MSG_NOSIGNAL,
                      to->length > 0 ? &to->as.any : NULL, to->length) < 0) {
        result =
            errno == EAGAIN || errno == EINTR ? 0 : wkpy_discard(PyErr_SetFromErrno(PyExc_OSError));
    }
    PyBuffer_Release(&view);
    if (result < 0) {
        return pass_error_on(self) < 0 ? -1 : 1;
    }
    return result;
}

static bool is_data(PyObject *data) {
    return PyBytes_Check(data) || PyByteArray_Check(data) || PyMemoryView_Check(data);
}

static PyObject *path_sendto(datagram_path *self, PyObject *const *args, Py_ssize_t count,
                             PyObject *keywords) {
    WKPY_LOCK(self);
    static const wkpy_signature signature = {"sendto", 1, 2, {"data", "addr"}};
    PyObject *given[] = {NULL, Py_None};
    if (wkpy_parse(&signature, args, count, keywords, given) < 0) {
        return NULL;
    }
    wkpy_address to;
    if (self->is_direct && is_data(given[0]) && find_destination(self, given[1], &to)) {
        int result = send_now(self, given[0], given[1], &to);
        if (result != 0) {
            return wkpy_none_unless_failed(result);
        }
    }
    return PyObject_CallMethod(self->transport, "_send", "OO", given[0], given[1]);
}

/* The object */

static PyObject *path_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *loop, *transport, *socket, *remote;
    int family, is_connected;
    if (!PyArg_ParseTuple(args, "O!OOiOp:DatagramPath", wkpy->types.loop, &loop, &transport,
                          &socket, &family, &remote, &is_connected)) {
        return NULL;
    }
    PyObject *fileno = PyObject_GetAttrString(socket, "fileno");
    datagram_path *self = fileno == NULL ? NULL : (datagram_path *)type->tp_alloc(type, 0);
    if (self == NULL) {
        Py_XDECREF(fileno);
        return NULL;
    }
    self->loop = (wkpy_loop *)Py_NewRef(loop);
    self->transport = Py_NewRef(transport);
    self->socket = Py_NewRef(socket);
    self->fileno = fileno;
    self->remote = Py_NewRef(remote);
    self->family = family;
    self->is_connected = is_connected;
    return (PyObject *)self;
}

static int path_traverse(datagram_path *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->loop);
    Py_VISIT(self->transport);
    Py_VISIT(self->socket);
    Py_VISIT(self->fileno);
    Py_VISIT(self->remote);
    Py_VISIT(self->receiver);
    return 0;
}

/* The other references break their own cycles, so the methods can count on them. */
static int path_clear(datagram_path *self) {
    Py_CLEAR(self->receiver);
    return 0;
}

static void path_dealloc(datagram_path *self) {
    PyObject_GC_UnTrack(self);
    path_clear(self);
    Py_DECREF(self->loop);
    Py_DECREF(self->transport);
    Py_DECREF(self->socket);
    Py_DECREF(self->fileno);
    Py_DECREF(self->remote);
    Py_XDECREF(self->source.tuple);
    Py_XDECREF(self->destination.tuple);
    wkpy_free(self);
}

static PyMethodDef path_methods[] = {
    {"sendto", WKPY_METHOD(path_sendto), METH_FASTCALL | METH_KEYWORDS,
     "sendto($self, /, data, addr=None)\n--\n\nSends a datagram, or queues it."},
    {"read_ready", WKPY_METHOD(path_read_ready), METH_NOARGS,
     "read_ready($self, /)\n--\n\nDelivers what has arrived."},
    {0},
};

static PyMemberDef path_members[] = {
    {"receiver", T_OBJECT, offsetof(datagram_path, receiver), 0, NULL},
    {"is_direct", T_BOOL, offsetof(datagram_path, is_direct), 0, NULL},
    {0},
};

static PyType_Slot path_slots[] = {
    {Py_tp_doc, "DatagramPath(loop, transport, sock, family, remote, is_connected, /)\n--\n\n"
                "The data path of a datagram transport."},
    {Py_tp_new, path_new},
    {Py_tp_dealloc, path_dealloc},
    {Py_tp_traverse, path_traverse},
    {Py_tp_clear, path_clear},
    {Py_tp_methods, path_methods},
    {Py_tp_members, path_members},
    {0},
};

int wkpy_init_datagram(void) {
    return wkpy_export(
        wkpy_new_type("wakeful._native.DatagramPath", sizeof(datagram_path), 0, path_slots, NULL));
}
