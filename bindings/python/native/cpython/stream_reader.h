/* Feeds an asyncio.StreamReader without running its Python code, or its protocol's.
 *
 * All state stays in the reader's own attributes, so its methods and this code can take turns at
 * any point. A subclass, or a class or an instance with a replaced method, is left to Python. */
#ifndef WKPY_STREAM_READER_H
#define WKPY_STREAM_READER_H

#include "compat.h"

/* Owns its references. */
typedef struct wkpy_reader {
    PyObject *fields; /* the reader's __dict__ */
    PyObject *buffer; /* a bytearray */
    Py_ssize_t limit;
} wkpy_reader;

/* Returns 1 and fills `reader` if `protocol.data_received` would only feed a reader. Otherwise
 * returns 0, or -1 on failure. */
int wkpy_reader_open(PyObject *protocol, wkpy_reader *reader);

/* Makes the buffer `size` bytes longer, and returns the new part. Runs no Python code. */
char *wkpy_reader_extend(wkpy_reader *reader, Py_ssize_t size);

int wkpy_reader_append(wkpy_reader *reader, const char *data, Py_ssize_t size);

/* Has `resolve` end the future that a read waits on, and pauses the transport if the buffer is over
 * its limit. */
int wkpy_reader_announce(wkpy_reader *reader, int (*resolve)(PyObject *future, PyObject *result));

void wkpy_reader_close(wkpy_reader *reader);

#endif
