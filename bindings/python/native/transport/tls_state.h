/* The state that the two halves of a TLS transport's data path share: see tls.c. */
#ifndef WKPY_TLS_STATE_H
#define WKPY_TLS_STATE_H

#include "cpython/asyncio.h"
#include "stream.h"

enum {
    HEADER_SIZE = 5,             /* of a record; it ends with the size of the body */
    RECORD_SIZE = 16 * 1024,     /* the most plain text in one record */
    BATCH_SIZE = 7 * RECORD_SIZE /* the most plain text for one call of the carrier */
};

enum {
    DECRYPT,       /* the SSL object's read */
    ENCRYPT,       /* its write */
    DECRYPTED,     /* its pending: what is left of a record that was read in part */
    INCOMING,      /* the BIO from the carrier */
    FEED,          /* its write */
    OUTGOING,      /* the BIO to the carrier */
    TAKE_OUTGOING, /* its read */
    SEND,          /* the carrier's write */
    SEND_MANY,     /* its writelines */
    IS_CLOSING,    /* and its is_closing */
    AGAIN,         /* the exceptions that mean "more input is needed" */
    PARTS
};

typedef struct tls {
    PyObject_HEAD
    PyObject *base_slots[WKPY_TRANSPORT_SLOTS];
    PyObject *parts; /* a tuple, or NULL */
    PyObject *protocol;
    char buffered;  /* the protocol is a BufferedProtocol */
    char can_read;  /* from the handshake until the close */
    char can_write; /* likewise, but not while earlier plain text waits */
    char closing;
    char paused;            /* the protocol has paused reading */
    char is_congested;      /* the carrier holds more than the low-water mark */
    char needs_attention;   /* `_after_reading` has something to do */
    unsigned char overhead; /* the least that a record's body has besides its plain text */
    bool has_memory_bio;    /* the incoming one is no stand-in */
    bool has_remainder;     /* a record was read in part */
    bool is_drained;        /* all input was read, and it ended with a record */
    bool may_owe_answer;    /* a read may have put something in the outgoing BIO */
    Py_ssize_t lone_size;   /* if the input is one whole record, the most plain text in it; or 0 */

    /* Input that the incoming BIO has yet to get. There is none outside wkpy_inlet_receive. */
    struct inlet *inlet; /* borrowed */
    const unsigned char *unfed;
    Py_ssize_t unfed_size;
    Py_ssize_t missing; /* a guess at how much of the last record has not been fed */
} tls;

static inline PyObject *finish(tls *self, int status) {
    status = status < 0 ? wkpy_io_fail((PyObject *)self, "Fatal error on SSL protocol") : 0;
    return wkpy_none_unless_failed(status);
}

static inline int call(tls *self, PyObject *name) {
    return wkpy_discard(PyObject_CallMethodNoArgs((PyObject *)self, name));
}

/* Any call may end in the transport letting go of its parts, so each takes its own reference. */
static inline PyObject *get_part(tls *self, int part) {
    if (self->parts == NULL) {
        return PyErr_Format(PyExc_RuntimeError, "the TLS transport is closed");
    }
    return Py_NewRef(PyTuple_GET_ITEM(self->parts, part));
}

/* The arguments end at the first NULL. */
static inline PyObject *call_part(tls *self, int part, PyObject *first, PyObject *second) {
    PyObject *function = get_part(self, part);
    PyObject *args[] = {NULL, first, second};
    size_t count = (first == NULL ? 0 : second == NULL ? 1 : 2) | PY_VECTORCALL_ARGUMENTS_OFFSET;
    PyObject *result = function ? PyObject_Vectorcall(function, args + 1, count, NULL) : NULL;
    Py_XDECREF(function);
    return result;
}

/* Releases what a call returned, and returns it as a count of at most `most`; or -1. */
static inline Py_ssize_t to_count(PyObject *result, Py_ssize_t most) {
    Py_ssize_t count = result == NULL ? -1 : PyLong_AsSsize_t(result);
    Py_XDECREF(result);
    if ((count < 0 || count > most) && !PyErr_Occurred()) {
        PyErr_Format(PyExc_ValueError, "the SSL object returned a count of %zd", count);
        return -1;
    }
    return count;
}

static inline Py_ssize_t bytes_in(tls *self, int bio) {
    PyObject *object = get_part(self, bio);
    PyObject *size = object == NULL ? NULL : PyObject_GetAttr(object, wkpy->names.pending);
    Py_XDECREF(object);
    return to_count(size, PY_SSIZE_T_MAX);
}

/* Clears the raised exception if it only asks for more input. */
static inline bool must_wait(tls *self) {
    if (self->parts == NULL || !PyErr_ExceptionMatches(PyTuple_GET_ITEM(self->parts, AGAIN))) {
        return false;
    }
    PyErr_Clear();
    return true;
}

/* `object[start:end]`, counted in bytes and not copied. `size` is that of the whole. */
static inline PyObject *window(PyObject *object, Py_ssize_t size, Py_ssize_t start,
                               Py_ssize_t end) {
    if (start == 0 && end == size) {
        return Py_NewRef(object);
    }
    PyObject *view = PyMemoryView_FromObject(object);
    if (view != NULL && (PyMemoryView_GET_BUFFER(view)->itemsize != 1 ||
                         PyMemoryView_GET_BUFFER(view)->ndim != 1)) {
        Py_SETREF(view, PyObject_CallMethod(view, "cast", "s", "B"));
    }
    PyObject *part = view == NULL ? NULL : PySequence_GetSlice(view, start, end);
    Py_XDECREF(view);
    return part;
}

/* Takes `pieces`, a list or a tuple which may be NULL after a failure. */
static inline PyObject *join(PyObject *pieces) {
    PyObject *nothing = pieces == NULL ? NULL : PyBytes_FromStringAndSize(NULL, 0);
    PyObject *joined =
        nothing ? PyObject_CallMethodOneArg(nothing, wkpy->names.join, pieces) : NULL;
    Py_XDECREF(nothing);
    Py_XDECREF(pieces);
    return joined;
}

static inline int send_records(tls *self) {
    PyObject *records = call_part(self, TAKE_OUTGOING, NULL, NULL);
    int status = records == NULL ? -1 : wkpy_discard(call_part(self, SEND, records, NULL));
    Py_XDECREF(records);
    return status;
}

/* The method `_deliver`, which gives the protocol what has been kept for it. */
PyObject *wkpy_tls_deliver(tls *self, PyObject *unused);

#endif
