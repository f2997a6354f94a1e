/* The data path of a TLS transport. wakeful._tls.SSLTransport subclasses it, and has the handshake,
 * the shutdown and the methods that are called from here by name. Reading is in tls_read.c.
 *
 * It calls an ssl.SSLObject and its two MemoryBIOs, whose OpenSSL may be another copy than ours.
 * - Plain text is encrypted as it is written, and the carrier, which is the transport below,
 *   buffers the records. The outgoing BIO is empty between calls.
 * - A BIO never shrinks, and clears memory before each write. So each gets about a record at a
 *   time, which keeps it small and in the cache.
 * - The protocol is called only between whole operations, so it may do anything to the transport.
 */
#include "tls_state.h"

/* Writing */

/* Encrypts one record of `data` from `start` on. Returns how much that took, or 0 if it must wait
 * for the peer, which is renegotiating. */
static Py_ssize_t encrypt_record(tls *self, PyObject *data, Py_ssize_t size, Py_ssize_t start) {
    Py_ssize_t end = Py_MIN(size, start + RECORD_SIZE);
    PyObject *slice = window(data, size, start, end);
    Py_ssize_t count = slice ? to_count(call_part(self, ENCRYPT, slice, NULL), end - start) : -1;
    Py_XDECREF(slice);
    return count < 0 && must_wait(self) ? 0 : count;
}

/* Sends several records in one call, and advances `done`. Returns as encrypt_record last did. */
static Py_ssize_t send_batch(tls *self, PyObject *data, Py_ssize_t size, Py_ssize_t *done) {
    PyObject *records = PyList_New(0);
    Py_ssize_t count = records == NULL ? -1 : 1;
    for (Py_ssize_t end = Py_MIN(size, *done + BATCH_SIZE); count > 0 && *done < end;) {
        count = encrypt_record(self, data, size, *done);
        PyObject *record = count < 0 ? NULL : call_part(self, TAKE_OUTGOING, NULL, NULL);
        count = record == NULL || PyList_Append(records, record) < 0 ? -1 : count;
        Py_XDECREF(record);
        *done += Py_MAX(count, 0);
    }
    PyObject *failure = count < 0 ? PyErr_GetRaisedException() : NULL;
    /* The peer can read an alert only if it has the records before it. */
    if (records != NULL && wkpy_discard(call_part(self, SEND_MANY, records, NULL)) < 0) {
        count = -1;
    }
    Py_XDECREF(records);
    if (failure != NULL) {
        PyErr_SetRaisedException(failure);
    }
    return count;
}

/* Returns how much of `data` was sent. The rest must wait for the peer. */
static Py_ssize_t encrypt_data(tls *self, PyObject *data, Py_ssize_t size) {
    Py_ssize_t done = 0;
    Py_ssize_t count = 1;
    while (count > 0 && size - done > RECORD_SIZE) {
        count = send_batch(self, data, size, &done);
    }
    while (count > 0 && done < size) {
        count = encrypt_record(self, data, size, done);
        count = count < 0 || send_records(self) < 0 ? -1 : count;
        done += count;
    }
    return count < 0 ? -1 : done;
}

static int write_data(tls *self, PyObject *data, Py_ssize_t size) {
    Py_ssize_t done = self->can_write ? encrypt_data(self, data, size) : 0;
    if (done < 0 || done == size) {
        return done < 0 ? -1 : 0;
    }
    return wkpy_discard(
        wkpy_io_call((PyObject *)self, wkpy->names._write_later, window(data, size, done, size)));
}

static PyObject *end_write(tls *self, int status) {
    if (status == 0 && !self->closing && (self->is_congested || !self->can_write)) {
        status = call(self, wkpy->names._maybe_pause_protocol);
    }
    return finish(self, status);
}

static Py_ssize_t size_in_bytes(PyObject *data, int flags) {
    Py_buffer view;
    if (PyObject_GetBuffer(data, &view, flags) < 0) {
        return -1;
    }
    Py_ssize_t size = view.len;
    PyBuffer_Release(&view);
    return size;
}

static PyObject *tls_write(tls *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    WKPY_LOCK(self);
    static const wkpy_signature signature = {"write", 1, 1, {"data"}};
    PyObject *data = NULL;
    if (wkpy_parse(&signature, args, count, keywords, &data) < 0 || wkpy_io_check_data(data) < 0) {
        return NULL;
    }
    Py_ssize_t size =
        PyBytes_CheckExact(data) ? PyBytes_GET_SIZE(data) : size_in_bytes(data, PyBUF_SIMPLE);
    return size < 0 ? NULL : end_write(self, write_data(self, data, size));
}

/* Small items are joined, which costs less than a record for each. A large one goes by itself. */
static int write_items(tls *self, PyObject *items) {
    Py_ssize_t count = PyTuple_GET_SIZE(items);
    int status = 0;
    for (Py_ssize_t start = 0, end = 0; status == 0 && start < count; start = end) {
        Py_ssize_t total = 0;
        for (; end < count; end++) {
            Py_ssize_t size = size_in_bytes(PyTuple_GET_ITEM(items, end), PyBUF_SIMPLE);
            if (size < 0) {
                return -1;
            }
            if (end > start && total + size > BATCH_SIZE) {
                break;
            }
            total += size;
        }
        PyObject *data = end == start + 1 ? Py_NewRef(PyTuple_GET_ITEM(items, start))
                                          : join(PyTuple_GetSlice(items, start, end));
        status = data == NULL ? -1 : write_data(self, data, total);
        Py_XDECREF(data);
    }
    return status;
}

/* Every item is checked before any is accepted, so a bad one leaves nothing half written. */
static PyObject *tls_writelines(tls *self, PyObject *const *args, Py_ssize_t count,
                                PyObject *keywords) {
    WKPY_LOCK(self);
    static const wkpy_signature signature = {"writelines", 1, 1, {"list_of_data"}};
    PyObject *iterable = NULL;
    if (wkpy_parse(&signature, args, count, keywords, &iterable) < 0) {
        return NULL;
    }
    PyObject *items = PySequence_Tuple(iterable);
    for (Py_ssize_t i = 0; items != NULL && i < PyTuple_GET_SIZE(items); i++) {
        if (size_in_bytes(PyTuple_GET_ITEM(items, i), PyBUF_SIMPLE) < 0) {
            Py_CLEAR(items);
        }
    }
    PyObject *result = items == NULL ? NULL : end_write(self, write_items(self, items));
    Py_XDECREF(items);
    return result;
}

static PyObject *tls_encrypt(tls *self, PyObject *data) {
    WKPY_LOCK(self);
    Py_ssize_t size = size_in_bytes(data, PyBUF_SIMPLE);
    Py_ssize_t done = size < 0 ? -1 : encrypt_data(self, data, size);
    return done < 0 ? NULL : PyLong_FromSsize_t(done);
}

/* The object */

static PyObject *tls_is_closing(tls *self, PyObject *Py_UNUSED(unused)) {
    WKPY_LOCK(self);
    return self->closing || self->parts == NULL ? PyBool_FromLong(self->closing)
                                                : call_part(self, IS_CLOSING, NULL, NULL);
}

static PyObject *tls_set_parts(tls *self, PyObject *parts) {
    WKPY_LOCK(self);
    if (PyTuple_GET_SIZE(parts) != 0 && PyTuple_GET_SIZE(parts) != PARTS) {
        return PyErr_Format(PyExc_TypeError, "expected %d parts, or none", PARTS);
    }
    PyObject *feed = PyTuple_GET_SIZE(parts) == 0 ? Py_None : PyTuple_GET_ITEM(parts, FEED);
    PyObject *bio = PyCFunction_Check(feed) ? PyCFunction_GET_SELF(feed) : NULL;
    self->has_memory_bio = bio != NULL && strcmp(Py_TYPE(bio)->tp_name, "_ssl.MemoryBIO") == 0;
    Py_XSETREF(self->parts, PyTuple_GET_SIZE(parts) == 0 ? NULL : Py_NewRef(parts));
    Py_RETURN_NONE;
}

static int tls_traverse(tls *self, visitproc visit, void *arg) {
    for (int i = 0; i < WKPY_TRANSPORT_SLOTS; i++) {
        Py_VISIT(self->base_slots[i]);
    }
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->parts);
    Py_VISIT(self->protocol);
    return 0;
}

static int tls_clear(tls *self) {
    for (int i = 0; i < WKPY_TRANSPORT_SLOTS; i++) {
        Py_CLEAR(self->base_slots[i]);
    }
    Py_CLEAR(self->parts);
    Py_CLEAR(self->protocol);
    return 0;
}

static void tls_dealloc(tls *self) {
    PyObject_GC_UnTrack(self);
    tls_clear(self);
    wkpy_free(self);
}

static PyMethodDef tls_methods[] = {
    {"write", WKPY_METHOD(tls_write), METH_FASTCALL | METH_KEYWORDS,
     "write($self, /, data)\n--\n\nEncrypts and sends the data."},
    {"writelines", WKPY_METHOD(tls_writelines), METH_FASTCALL | METH_KEYWORDS,
     "writelines($self, /, list_of_data)\n--\n\nEncrypts and sends all items."},
    {"is_closing", WKPY_METHOD(tls_is_closing), METH_NOARGS,
     "True if the transport, or the one below it, is closing or closed."},
    {"_deliver", WKPY_METHOD(wkpy_tls_deliver), METH_NOARGS, NULL},
    {"_encrypt", WKPY_METHOD(tls_encrypt), METH_O, NULL},
    {"_set_parts", WKPY_METHOD(tls_set_parts), METH_VARARGS, NULL},
    {0},
};

static PyMemberDef tls_members[] = {
    {"_protocol", T_OBJECT, offsetof(tls, protocol), 0, NULL},
    {"_buffered", T_BOOL, offsetof(tls, buffered), 0, NULL},
    {"_can_read", T_BOOL, offsetof(tls, can_read), 0, NULL},
    {"_can_write", T_BOOL, offsetof(tls, can_write), 0, NULL},
    {"_overhead", T_UBYTE, offsetof(tls, overhead), 0, NULL},
    {"_closing", T_BOOL, offsetof(tls, closing), 0, NULL},
    {"_paused", T_BOOL, offsetof(tls, paused), 0, NULL},
    {"_is_congested", T_BOOL, offsetof(tls, is_congested), 0, NULL},
    {"_needs_attention", T_BOOL, offsetof(tls, needs_attention), 0, NULL},
    {0},
};

int wkpy_init_tls(void) {
    PyType_Slot slots[] = {
        {Py_tp_doc, "The data path of a TLS transport."},
        {Py_tp_new, PyType_GenericNew},
        {Py_tp_dealloc, tls_dealloc},
        {Py_tp_traverse, tls_traverse},
        {Py_tp_clear, tls_clear},
        {Py_tp_methods, tls_methods},
        {Py_tp_members, tls_members},
        {0},
    };
    wkpy->types.tls = wkpy_new_type("wakeful._native.Tls", sizeof(tls), Py_TPFLAGS_BASETYPE, slots,
                                    wkpy->asyncio.transport_class);
    return wkpy_export(wkpy->types.tls);
}
