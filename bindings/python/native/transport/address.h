/* IP addresses, as the tuples of the socket module and as the system has them. */
#ifndef WKPY_ADDRESS_H
#define WKPY_ADDRESS_H

#include "cpython/compat.h"

#include <netinet/in.h>
#include <sys/socket.h>

typedef struct wkpy_address {
    socklen_t length;
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } as;
} wkpy_address;

/* True for a plain tuple with a numeric host and valid numbers, which can never change. All else is
 * for the socket module to resolve or refuse. Never raises, and runs no Python code. */
bool wkpy_address_parse(PyObject *object, wkpy_address *out);

/* Returns the tuple, or None for another family. */
PyObject *wkpy_address_to_python(const wkpy_address *address);

/* Calls a socket's `fileno` method. Fails with EBADF if the socket is closed. */
int wkpy_socket_fd(PyObject *fileno);

#endif
