/* The bytes that a transport has accepted and not yet sent.
 *
 * Each chunk lies inside a bytes object, so it cannot change, and dropping it runs no Python code.
 * No chunk is empty. A zeroed outbox is empty. */
#ifndef WKPY_OUTBOX_H
#define WKPY_OUTBOX_H

#include "cpython/compat.h"

typedef struct wkpy_outbox {
    struct wkpy_chunk *chunks;
    Py_ssize_t first;
    Py_ssize_t end;
    Py_ssize_t capacity;
    Py_ssize_t size; /* in bytes */
} wkpy_outbox;

/* Adds `size` bytes at `data`, which lie in `source`'s buffer. They are copied unless `source` is a
 * bytes object or a view of one. Runs no Python code. */
int wkpy_outbox_add(wkpy_outbox *outbox, PyObject *source, const char *data, Py_ssize_t size);

/* Sends what the socket takes without blocking. */
int wkpy_outbox_send(wkpy_outbox *outbox, int fd);

void wkpy_outbox_clear(wkpy_outbox *outbox);

/* Sends without blocking, and returns the count, which is 0 if the socket is full. */
Py_ssize_t wkpy_send(int fd, const char *data, Py_ssize_t size);

/* The same for the contents of `count` buffers, in order. */
Py_ssize_t wkpy_send_views(int fd, const Py_buffer *views, Py_ssize_t count);

#endif
