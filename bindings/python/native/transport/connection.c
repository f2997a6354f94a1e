/* Making the socket of a TCP connection, at either end. Each is a bare socket.SocketType, and is
 * non-blocking from the start. A system that cannot do that gets neither function. */
#include "address.h"

#include <poll.h>

#ifdef SOCK_NONBLOCK

/* `fd` may be -1 for a new one. */
static PyObject *new_socket(int family, PyObject *protocol, int fd) {
    PyObject *args[] = {PyLong_FromLong(family), PyLong_FromLong(SOCK_STREAM | SOCK_NONBLOCK),
                        protocol, PyLong_FromLong(fd)};
    PyObject *socket = args[0] != NULL && args[1] != NULL && args[3] != NULL
                           ? PyObject_Vectorcall(wkpy->socket_class, args, fd < 0 ? 3 : 4, NULL)
                           : NULL;
    Py_XDECREF(args[0]);
    Py_XDECREF(args[1]);
    Py_XDECREF(args[3]);
    return socket;
}

static PyObject *accept_tcp(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    static const wkpy_signature signature = {
        "accept_tcp", 3, 3, {"fileno", "protocol", "is_ready"}};
    PyObject *given[] = {NULL, NULL, NULL};
    int listener =
        wkpy_parse(&signature, args, count, NULL, given) < 0 ? -1 : wkpy_socket_fd(given[0]);
    if (listener < 0) {
        return NULL;
    }
    /* Linux builds the new socket before it looks at the queue, so asking costs less than failing.
     */
    if (given[2] != Py_True && poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) == 0) {
        Py_RETURN_NONE;
    }
    wkpy_address peer = {.length = sizeof peer.as};
    int fd = accept4(listener, &peer.as.any, &peer.length, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        return errno == EAGAIN || errno == EINTR ? Py_NewRef(Py_None)
                                                 : PyErr_SetFromErrno(PyExc_OSError);
    }
    PyObject *socket = new_socket(peer.as.any.sa_family, given[1], fd);
    if (socket == NULL) {
        close(fd);
        return NULL;
    }
    PyObject *address = wkpy_address_to_python(&peer);
    PyObject *result = address != NULL ? PyTuple_Pack(2, socket, address) : NULL;
    Py_XDECREF(address);
    Py_DECREF(socket);
    return result;
}

/* Returns 1 if the socket is connected already, and 0 if that is under way. */
static int start_connecting(PyObject *socket, PyObject *tuple, const wkpy_address *address) {
    int fd = PySys_Audit("socket.connect", "OO", socket, tuple) < 0
                 ? -1
                 : PyObject_AsFileDescriptor(socket);
    if (fd < 0) {
        return -1;
    }
    if (connect(fd, &address->as.any, address->length) != 0 && errno != EINPROGRESS &&
        errno != EINTR) {
        return wkpy_discard(PyErr_SetFromErrno(PyExc_OSError));
    }
    wkpy_address peer = {.length = sizeof peer.as};
    return getpeername(fd, &peer.as.any, &peer.length) == 0;
}

static PyObject *connect_tcp(PyObject *Py_UNUSED(module), PyObject *tuple) {
    wkpy_address address;
    if (!wkpy_address_parse(tuple, &address)) {
        Py_RETURN_NONE;
    }
    PyObject *protocol = PyLong_FromLong(IPPROTO_TCP);
    PyObject *socket = protocol ? new_socket(address.as.any.sa_family, protocol, -1) : NULL;
    Py_XDECREF(protocol);
    if (socket == NULL) {
        return NULL;
    }
    int is_connected = start_connecting(socket, tuple, &address);
    PyObject *result =
        is_connected < 0 ? NULL : PyTuple_Pack(2, socket, is_connected ? Py_True : Py_False);
    if (result == NULL) { /* or its finalizer would warn */
        PyObject *raised = PyErr_GetRaisedException();
        (void)wkpy_discard(PyObject_CallMethodNoArgs(socket, wkpy->names.close));
        PyErr_SetRaisedException(raised);
    }
    Py_DECREF(socket);
    return result;
}

#endif

int wkpy_init_connection(void) {
    static PyMethodDef functions[] = {
#ifdef SOCK_NONBLOCK
        {"accept_tcp", WKPY_METHOD(accept_tcp), METH_FASTCALL,
         "accept_tcp(fileno, protocol, is_ready, /)\n--\n\n"
         "Given a listener's `fileno` method and protocol, returns a connection and its peer's\n"
         "address, or None if none is waiting. `is_ready` says that one is likely to be."},
        {"connect_tcp", connect_tcp, METH_O,
         "connect_tcp(address, /)\n--\n\n"
         "Starts a connection, and returns its socket and whether it is complete already. Returns\n"
         "None for an address that is not numeric."},
#endif
        {0},
    };
    return wkpy_load(&wkpy->socket_class, "socket", "SocketType")
               ? PyModule_AddFunctions(wkpy->module, functions)
               : -1;
}
