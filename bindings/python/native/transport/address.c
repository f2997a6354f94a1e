#include "address.h"

#include <arpa/inet.h>

enum { HOST, PORT, FLOW, SCOPE, MOST_ITEMS };
enum { LARGEST_FLOW = 0xfffff };

/* An item that is left out is 0. */
static bool parse_number(PyObject *tuple, Py_ssize_t index, uint32_t largest, uint32_t *out) {
    *out = 0;
    if (index >= PyTuple_GET_SIZE(tuple)) {
        return true;
    }
    PyObject *item = PyTuple_GET_ITEM(tuple, index);
    int overflow;
    long long number = PyLong_CheckExact(item) ? PyLong_AsLongLongAndOverflow(item, &overflow) : -1;
    *out = (uint32_t)number;
    return number >= 0 && number <= largest;
}

static const char *parse_host(PyObject *host) {
    if (!PyUnicode_CheckExact(host) || !PyUnicode_IS_ASCII(host)) {
        return NULL;
    }
    const char *text = PyUnicode_DATA(host);
    return strlen(text) == (size_t)PyUnicode_GET_LENGTH(host) ? text : NULL;
}

bool wkpy_address_parse(PyObject *object, wkpy_address *out) {
    Py_ssize_t count = PyTuple_CheckExact(object) ? PyTuple_GET_SIZE(object) : 0;
    const char *host = count > PORT ? parse_host(PyTuple_GET_ITEM(object, HOST)) : NULL;
    uint32_t port, flow, scope;
    if (host == NULL || count > MOST_ITEMS || !parse_number(object, PORT, UINT16_MAX, &port) ||
        !parse_number(object, FLOW, LARGEST_FLOW, &flow) ||
        !parse_number(object, SCOPE, UINT32_MAX, &scope)) {
        return false;
    }
    out->length = sizeof out->as.v4;
    out->as.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    if (inet_pton(AF_INET, host, &out->as.v4.sin_addr) == 1) {
        return count == PORT + 1;
    }
    out->length = sizeof out->as.v6;
    out->as.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                       .sin6_port = htons((uint16_t)port),
                                       .sin6_flowinfo = htonl(flow),
                                       .sin6_scope_id = scope};
    return inet_pton(AF_INET6, host, &out->as.v6.sin6_addr) == 1;
}

/* inet_ntop would go through printf, for each connection and each new sender. */
static PyObject *v4_to_python(const struct sockaddr_in *address) {
    enum { BASE = 10 };
    const uint8_t *bytes = (const uint8_t *)&address->sin_addr;
    char text[INET_ADDRSTRLEN];
    char *start = text + sizeof text;
    for (size_t index = sizeof address->sin_addr; index-- > 0;) {
        unsigned rest = bytes[index];
        do {
            *--start = (char)('0' + rest % BASE);
        } while ((rest /= BASE) > 0);
        *--start = '.';
    }
    start++;
    return Py_BuildValue("(s#i)", start, text + sizeof text - start, ntohs(address->sin_port));
}

PyObject *wkpy_address_to_python(const wkpy_address *address) {
    if (address->length == sizeof address->as.v4 && address->as.any.sa_family == AF_INET) {
        return v4_to_python(&address->as.v4);
    }
    if (address->length == sizeof address->as.v6 && address->as.any.sa_family == AF_INET6) {
        char host[INET6_ADDRSTRLEN];
        const struct sockaddr_in6 *v6 = &address->as.v6;
        inet_ntop(AF_INET6, &v6->sin6_addr, host, sizeof host);
        return Py_BuildValue("(siII)", host, ntohs(v6->sin6_port), ntohl(v6->sin6_flowinfo),
                             v6->sin6_scope_id);
    }
    Py_RETURN_NONE;
}

int wkpy_socket_fd(PyObject *fileno) {
    PyObject *number = PyObject_CallNoArgs(fileno);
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

static PyObject *ip_family(PyObject *Py_UNUSED(module), PyObject *object) {
    wkpy_address address;
    return PyLong_FromLong(wkpy_address_parse(object, &address) ? address.as.any.sa_family
                                                                : AF_UNSPEC);
}

int wkpy_init_address(void) {
    static PyMethodDef functions[] = {
        {"ip_family", ip_family, METH_O,
         "ip_family(address, /)\n--\n\n"
         "The family of an IP address that needs no look-up, or else AF_UNSPEC."},
        {0},
    };
    return PyModule_AddFunctions(wkpy->module, functions);
}
