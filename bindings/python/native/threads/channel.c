/* wakeful.Channel. Objects cross it as themselves, wrapped in values.
 *
 * The collector may be shown what it holds only while this object is the C channel's only user, so
 * that values come and go only under the GIL. That is so until it is handed to another language,
 * and again once it has the only reference. To let that happen, a C channel has only one such
 * object. */
#include "block.h"
#include "bridge/value.h"

typedef struct channel {
    PyObject_HEAD
    wk_channel *inner;
    PyObject *key;              /* in `wkpy->channels`, once it is shared */
    WKPY_ATOMIC bool is_shared; /* others may have references */
    WKPY_ATOMIC bool is_lent;   /* C may use it with none */
    PyObject *weak_references;
} channel;

static wk_channel *inner(PyObject *self) {
    return ((channel *)self)->inner;
}

/* Takes a reference to `taken`. */
static PyObject *channel_adopt(PyTypeObject *type, wk_channel *taken) {
    channel *self = (channel *)type->tp_alloc(type, 0);
    if (self == NULL) {
        wk_channel_release(taken);
        return NULL;
    }
    self->inner = taken;
    return (PyObject *)self;
}

/* `wkpy->channels` maps the address of each shared channel to a weak reference to its object. These
 * need its lock. The first returns a new reference, or NULL. */
static PyObject *find_shared(PyObject *key) {
    PyObject *reference = PyDict_GetItem(wkpy->channels, key);
    PyObject *found = NULL;
    if (reference != NULL) {
        (void)PyWeakref_GetRef(reference, &found);
    }
    return found;
}

static bool is_listed_as_dead(PyObject *key) {
    PyObject *found = find_shared(key);
    Py_XDECREF(found);
    return found == NULL && PyDict_GetItem(wkpy->channels, key) != NULL;
}

/* Marks the channel as shared, and returns the object that stands for it from now on. */
static PyObject *list_as_shared(channel *self) {
    PyObject *key = PyLong_FromVoidPtr(self->inner);
    PyObject *reference = key ? PyWeakref_NewRef((PyObject *)self, NULL) : NULL;
    PyObject *listed = NULL;
    if (reference != NULL) {
        WKPY_LOCK(wkpy->module);
        listed = find_shared(key);
        if (listed == NULL && PyDict_SetItem(wkpy->channels, key, reference) == 0) {
            listed = Py_NewRef(self);
            Py_XSETREF(self->key, Py_NewRef(key));
        }
        self->is_shared |= listed != NULL;
    }
    Py_XDECREF(reference);
    Py_XDECREF(key);
    return listed;
}

static void unlist(channel *self) {
    if (self->key != NULL) {
        WKPY_LOCK(wkpy->module);
        if (is_listed_as_dead(self->key)) {
            (void)PyDict_DelItem(wkpy->channels, self->key);
        }
        Py_CLEAR(self->key);
    }
}

static PyObject *channel_wrap(wk_channel *shared) {
    if (wk_channel_is_local(shared)) {
        return PyErr_Format(PyExc_TypeError, "a channel that is bound to its thread cannot be used "
                                             "from Python; make it with wakeful.Channel");
    }
    channel *made = (channel *)channel_adopt(wkpy->types.channel, wk_channel_retain(shared));
    if (made == NULL) {
        return NULL;
    }
    made->is_shared = true;
    PyObject *listed = list_as_shared(made);
    Py_DECREF(made);
    return listed;
}

static wk_channel *channel_share(PyObject *object) {
    channel *self = (channel *)object;
    return self->is_shared || wkpy_discard(list_as_shared(self)) == 0 ? self->inner : NULL;
}

static wk_channel *channel_lend(PyObject *object) {
    if (!Py_IS_TYPE(object, wkpy->types.channel)) {
        return NULL;
    }
    ((channel *)object)->is_lent = true;
    return inner(object);
}

static wk_channel *channel_if_shared(PyObject *object) {
    const channel *self = (channel *)object;
    return Py_IS_TYPE(object, wkpy->types.channel) && self->is_shared && !self->is_lent
               ? self->inner
               : NULL;
}

static PyObject *channel_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"capacity", NULL};
    PyObject *given;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O:Channel", names, &given)) {
        return NULL;
    }
    size_t capacity = WK_UNBOUNDED;
    if (given != Py_None) {
        Py_ssize_t count = PyNumber_AsSsize_t(given, PyExc_OverflowError);
        if (count < 1) {
            return PyErr_Occurred()
                       ? NULL
                       : PyErr_Format(PyExc_ValueError,
                                      "a channel's capacity is 1 or more, or None for no limit");
        }
        capacity = (size_t)count;
    }
    wk_channel *made;
    wk_status status = wk_channel_new(capacity, 0, &made);
    return status == WK_OK ? channel_adopt(type, made) : wkpy_raise_status(status);
}

typedef struct traversal {
    visitproc visit;
    void *arg;
} traversal;

static int32_t visit_value(void *data, const wk_value *value) {
    const traversal *walk = data;
    return value->as.host.type == &wkpy_object_type ? walk->visit(value->as.host.object, walk->arg)
                                                    : 0;
}

/* Another thread can make this true in the middle of a collection, which is harmless: the items
 * were then counted as in use. Only a holder of the GIL can make it false. */
static bool is_sole_user(PyObject *object) {
    const channel *self = (channel *)object;
    return self->inner != NULL && !self->is_lent &&
           (!self->is_shared || wk_channel_reference_count(self->inner) == 1);
}

static int channel_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    traversal walk = {visit, arg};
    return is_sole_user(self) ? wk_channel_visit_objects(inner(self), visit_value, &walk) : 0;
}

static int channel_clear(PyObject *self) {
    wk_value value;
    while (is_sole_user(self) && wk_channel_try_recv(inner(self), &value) == WK_OK) {
        wk_value_drop(&value);
    }
    return 0;
}

static void channel_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    Py_TRASHCAN_BEGIN(self, channel_dealloc);
    PyObject_ClearWeakRefs(self);
    unlist((channel *)self);
    wk_channel_release(inner(self));
    wkpy_free(self);
    Py_TRASHCAN_END;
}

static PyObject *raise_status(wk_status status) {
    return status == WK_E_CLOSED
               ? PyErr_Format(wkpy->errors.channel_closed, "the channel is closed")
               : wkpy_raise_status(status);
}

static PyObject *operation_failed(wkpy_wait *Py_UNUSED(wait), wk_value *error) {
    wk_status status = wk_error_status(error);
    wk_value_drop(error);
    return raise_status(status);
}

static PyObject *iteration_failed(wkpy_wait *wait, wk_value *error) {
    if (wk_error_status(error) != WK_E_CLOSED) {
        return operation_failed(wait, error);
    }
    wk_value_drop(error);
    PyErr_SetNone(PyExc_StopAsyncIteration);
    return NULL;
}

static const wkpy_wait_kind sending = {
    .name = "Channel.send", .is_lazy = true, .failed = operation_failed, .is_standalone = true};
static const wkpy_wait_kind receiving = {
    .name = "Channel.recv", .is_lazy = true, .failed = operation_failed, .is_standalone = true};
static const wkpy_wait_kind iterating = {
    .name = "Channel.__anext__", .failed = iteration_failed, .is_standalone = true};

static PyObject *channel_send(PyObject *self, PyObject *item) {
    return wkpy_wait_new(&sending, wk_channel_send(inner(self), wkpy_wrap(item)), self, NULL);
}

static PyObject *channel_recv(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    return wkpy_wait_new(&receiving, wk_channel_recv(inner(self)), self, NULL);
}

static PyObject *channel_next(PyObject *self) {
    return wkpy_wait_new(&iterating, wk_channel_recv(inner(self)), self, NULL);
}

static PyObject *channel_try_send(PyObject *self, PyObject *item) {
    wk_value value = wkpy_wrap(item);
    wk_status status = wk_channel_try_send(inner(self), &value);
    if (status == WK_OK) {
        Py_RETURN_TRUE;
    }
    wk_value_drop(&value);
    return status == WK_E_FULL ? Py_NewRef(Py_False) : raise_status(status);
}

static PyObject *channel_try_recv(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                  PyObject *keywords) {
    static const wkpy_signature signature = {"try_recv", 0, 1, {"default"}};
    PyObject *fallback = Py_None;
    if (wkpy_parse(&signature, args, count, keywords, &fallback) < 0) {
        return NULL;
    }
    wk_value value;
    wk_status status = wk_channel_try_recv(inner(self), &value);
    if (status == WK_OK) {
        return wkpy_take_value(&value);
    }
    return status == WK_E_EMPTY ? Py_NewRef(fallback) : raise_status(status);
}

static PyObject *channel_send_blocking(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                       PyObject *keywords) {
    static const wkpy_signature signature = {"send_blocking", 1, 2, {"item", "timeout"}};
    PyObject *given[] = {NULL, Py_None};
    if (wkpy_parse(&signature, args, count, keywords, given) < 0) {
        return NULL;
    }
    return wkpy_block_on(&sending, wk_channel_send(inner(self), wkpy_wrap(given[0])), given[1]);
}

static PyObject *channel_recv_blocking(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                       PyObject *keywords) {
    static const wkpy_signature signature = {"recv_blocking", 0, 1, {"timeout"}};
    PyObject *timeout = Py_None;
    if (wkpy_parse(&signature, args, count, keywords, &timeout) < 0) {
        return NULL;
    }
    return wkpy_block_on(&receiving, wk_channel_recv(inner(self)), timeout);
}

static PyObject *channel_close(PyObject *self, PyObject *Py_UNUSED(ignored)) {
    wk_channel_close(inner(self));
    Py_RETURN_NONE;
}

static PyObject *channel_closed(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(wk_channel_is_closed(inner(self)));
}

static PyObject *channel_capacity(PyObject *self, void *Py_UNUSED(closure)) {
    size_t capacity = wk_channel_capacity(inner(self));
    return capacity == WK_UNBOUNDED ? Py_NewRef(Py_None) : PyLong_FromSize_t(capacity);
}

static Py_ssize_t channel_length(PyObject *self) {
    return (Py_ssize_t)wk_channel_length(inner(self));
}

/* Without this, `if channel:` would ask whether it is empty. */
static int channel_bool(PyObject *Py_UNUSED(self)) {
    return 1;
}

static PyObject *channel_repr(PyObject *self) {
    return PyUnicode_FromFormat("<wakeful.Channel %s, holding %zd>",
                                wk_channel_is_closed(inner(self)) ? "closed" : "open",
                                channel_length(self));
}

static PyMethodDef channel_methods[] = {
    {"send", channel_send, METH_O,
     "send($self, item, /)\n--\n\n"
     "Waits for room and adds `item`. A cancelled send adds nothing."},
    {"recv", channel_recv, METH_NOARGS,
     "recv($self, /)\n--\n\n"
     "Waits for the oldest item. A cancelled receive loses nothing."},
    {"try_send", channel_try_send, METH_O,
     "try_send($self, item, /)\n--\n\n"
     "Adds `item` and returns True, or returns False if there is no room."},
    {"try_recv", WKPY_METHOD(channel_try_recv), METH_FASTCALL | METH_KEYWORDS,
     "try_recv($self, /, default=None)\n--\n\n"
     "Returns the oldest item, or `default` if there is none yet."},
    {"send_blocking", WKPY_METHOD(channel_send_blocking), METH_FASTCALL | METH_KEYWORDS,
     "send_blocking($self, /, item, timeout=None)\n--\n\n"
     "`send` for a thread that runs no loop. Raises TimeoutError after `timeout` seconds."},
    {"recv_blocking", WKPY_METHOD(channel_recv_blocking), METH_FASTCALL | METH_KEYWORDS,
     "recv_blocking($self, /, timeout=None)\n--\n\n"
     "`recv` for a thread that runs no loop. Raises TimeoutError after `timeout` seconds."},
    {"close", channel_close, METH_NOARGS,
     "close($self, /)\n--\n\n"
     "Makes sends raise ChannelClosed, and receives too once no item is left."},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS, NULL},
    {0},
};

static PyMemberDef channel_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(channel, weak_references), READONLY, NULL},
    {0},
};

static PyGetSetDef channel_properties[] = {
    {"closed", channel_closed, NULL, "Whether `close` has been called.", NULL},
    {"capacity", channel_capacity, NULL, "The most items that it holds, or None.", NULL},
    {0},
};

static PyType_Slot channel_slots[] = {
    {Py_tp_doc, "Channel(capacity)\n--\n\n"
                "A queue between tasks, threads, loops and languages.\n\n"
                "It holds up to `capacity` items, or any number for None. Each item goes to one\n"
                "receiver. `async for` receives until the channel is closed and empty."},
    {Py_tp_members, channel_members},
    {Py_tp_new, channel_new},
    {Py_tp_dealloc, channel_dealloc},
    {Py_tp_traverse, channel_traverse},
    {Py_tp_clear, channel_clear},
    {Py_tp_repr, channel_repr},
    {Py_tp_methods, channel_methods},
    {Py_tp_getset, channel_properties},
    {Py_am_aiter, PyObject_SelfIter},
    {Py_am_anext, channel_next},
    {Py_nb_bool, channel_bool},
    {Py_sq_length, channel_length},
    {0},
};

int wkpy_init_channel(void) {
    if ((wkpy->channels = PyDict_New()) == NULL) {
        return -1;
    }
    wkpy->share_channel = channel_share;
    wkpy->api.channel = channel_lend;
    wkpy->api.shared_channel = channel_if_shared;
    wkpy->api.from_channel = channel_wrap;
    wkpy->errors.channel_closed = PyErr_NewExceptionWithDoc(
        "wakeful.ChannelClosed", "A send on a closed channel, or a receive once it is also empty.",
        wkpy->errors.closed, NULL);
    if (PyModule_AddObjectRef(wkpy->module, "ChannelClosed", wkpy->errors.channel_closed) < 0) {
        return -1;
    }
    wkpy->types.channel = wkpy_new_type("wakeful.Channel", sizeof(channel), 0, channel_slots, NULL);
    return wkpy_export(wkpy->types.channel);
}
