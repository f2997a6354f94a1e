/* The state of a Stream, which its data path (stream.c) and its life cycle (stream_life.c) share.
 */
#ifndef WKPY_STREAM_STATE_H
#define WKPY_STREAM_STATE_H

#include "address.h"
#include "cpython/asyncio.h"
#include "outbox.h"
#include "stream.h"

typedef struct wkpy_stream {
    PyObject_HEAD
    PyObject *base_slots[WKPY_TRANSPORT_SLOTS];
    PyObject *fileno; /* the socket's method */
    PyObject *protocol;
    PyObject *refusal; /* if set, why writing is an error now */
    wkpy_outbox outbox;
    char buffered; /* the protocol is a BufferedProtocol */
    char closing;
    char lost;
    char paused;
    char is_open; /* it has yet to close the socket */
    bool is_bulk; /* the last read was large */

    /* These, and `fileno`, are never NULL: their cycles are broken elsewhere. */
    wkpy_loop *loop;
    PyObject *table;
    PyObject *context;
    PyObject *socket;
    PyObject *fd; /* the number under which the table knows it */

    PyObject *server;      /* NULL or None if there is none to tell */
    PyObject *writable;    /* what a sendfile waits for; NULL or None */
    wkpy_address names[2]; /* an IP socket's own and its peer's; of length 0 if it has none */
} wkpy_stream;

/* The type's slots and methods that are in stream_life.c. */
PyObject *wkpy_stream_new(PyTypeObject *type, PyObject *args, PyObject *keywords);
void wkpy_stream_finalize(wkpy_stream *self);
extern PyMethodDef wkpy_stream_life_methods[];

/* Tells the protocol that the peer will send no more. */
int wkpy_stream_end_reading(wkpy_stream *self);

#endif
