/* A loop's readers and writers: a table of watched fds, each served by a daemon task.
 *
 * - An fd is watched exactly while it has a reader or a writer, since its owner may close it the
 *   moment that both are removed. The fd is never ours.
 * - The table owns a watch's Python references, so the collector sees them. The task owns none.
 * - A watch's memory is shared by the table and the task, and freed by the last to let go. */
#include "asyncio/handle.h"

enum { READER, WRITER, SIDES };

static const uint32_t directions[SIDES] = {WK_READABLE, WK_WRITABLE};

typedef struct watch {
    wk_io *io; /* NULL once it has left the table */
    wk_join *task;
    wkpy_loop *loop;
    PyObject *file;
    PyObject *handles[SIDES];
    int owners;
    bool is_for_signals; /* the wakeup fd */
} watch;

typedef struct watches {
    PyObject_HEAD
    wkpy_loop *loop; /* NULL once closed, so that a closed loop is in no cycle */
    watch **by_fd;
    int capacity;
} watches;

static void release(void *state) {
    watch *self = state;
    if (--self->owners == 0) {
        wk_free(self, sizeof *self);
    }
}

/* Waits for the next driver poll that finds the side ready. */
static wk_status arm(watch *self, int side, wk_waker waker) {
    wk_io_clear(self->io, directions[side]);
    wk_status status = wk_io_poll(self->io, directions[side], waker);
    if (status == WK_OK) {
        wk_waker_wake(waker);
    }
    return status == WK_E_AGAIN ? WK_OK : status;
}

static wk_poll run_ready_sides(void *state, wk_context *cx, wk_value *Py_UNUSED(out)) {
    watch *self = state;
    /* Inside the reader, what a signal's handler raises would pass for a callback's failure. */
    wkpy_loop *loop = self->loop;
    if (self->is_for_signals && loop->fatal == NULL && PyErr_CheckSignals() < 0) {
        wkpy_loop_interrupt(loop);
    }
    for (int side = 0; side < SIDES; side++) {
        PyObject *handle = self->handles[side];
        if (handle == NULL || wk_io_poll(self->io, directions[side], cx->waker) != WK_OK) {
            continue;
        }
        if (self->loop->fatal != NULL) {
            return wk_yield(cx); /* the run is over: this side belongs to the next */
        }
        /* This fails only if the fd was closed, which asyncio also answers with silence. */
        (void)arm(self, side, cx->waker);
        Py_INCREF(handle);
        wkpy_handle_run(handle);
        Py_DECREF(handle);
    }
    return self->io == NULL ? WK_READY : WK_PENDING;
}

static const wk_future_vtable watch_vtable = {
    .size = sizeof watch_vtable,
    .flags = WK_SEND,
    .name = "watched fd",
    .poll = run_ready_sides,
    .drop = release,
};

static watch *find(watches *table, int fd) {
    return fd >= 0 && fd < table->capacity ? table->by_fd[fd] : NULL;
}

/* Destructors run last, as they may change the table. */
static void unwatch(watches *table, int fd) {
    watch *self = table->by_fd[fd];
    watch old = *self;
    table->by_fd[fd] = NULL;
    *self = (watch){.owners = old.owners};
    wk_io_free(old.io);
    wk_task_abort(wk_join_task(old.task));
    wk_join_detach(old.task);
    release(self);
    Py_XDECREF(old.handles[READER]);
    Py_XDECREF(old.handles[WRITER]);
    Py_DECREF(old.file);
}

static wk_status make_room(watches *table, int fd) {
    if (fd < table->capacity) {
        return WK_OK;
    }
    int capacity = fd < INT_MAX / 2 ? 2 * fd + 1 : INT_MAX;
    watch **by_fd = PyMem_Realloc(table->by_fd, (size_t)capacity * sizeof(watch *));
    if (by_fd == NULL) {
        return WK_E_NO_MEMORY;
    }
    memset(by_fd + table->capacity, 0, (size_t)(capacity - table->capacity) * sizeof(watch *));
    table->by_fd = by_fd;
    table->capacity = capacity;
    return WK_OK;
}

static wk_status start_watch(watches *table, int fd, PyObject *file, uint32_t flags) {
    static const wk_spawn_options options = {.size = sizeof options,
                                             .flags = WK_SPAWN_IDLE | WK_SPAWN_DAEMON};
    watch *self = wk_alloc(sizeof *self);
    if (self == NULL) {
        return WK_E_NO_MEMORY;
    }
    *self = (watch){.loop = table->loop, .owners = 1, .is_for_signals = flags == WK_IO_BACKGROUND};
    wk_status status = wk_io_new(table->loop->handle, fd, flags, 0, &self->io);
    if (status == WK_OK) {
        status = make_room(table, fd);
    }
    if (status == WK_OK) {
        self->owners++;
        status = wk_spawn_with(table->loop->handle, (wk_future){self, &watch_vtable}, &options,
                               &self->task);
    }
    if (status != WK_OK) {
        wk_io_free(self->io);
        release(self);
        return status;
    }
    self->file = Py_NewRef(file);
    table->by_fd[fd] = self;
    return WK_OK;
}

static wk_status arm_sides(watch *self, bool reader, bool writer) {
    wk_waker waker = wk_task_waker(wk_join_task(self->task));
    wk_status status = reader ? arm(self, READER, waker) : WK_OK;
    return status == WK_OK && writer ? arm(self, WRITER, waker) : status;
}

/* The kernel forgets an fd that is closed while it is watched. When its number is reused, the sign
 * is a callback that replaces another, or a side that cannot be armed: so then ask again. */
static wk_status renew(watch *self, int fd, uint32_t flags) {
    wk_io_free(self->io);
    self->io = NULL;
    wk_status status = wk_io_new(self->loop->handle, fd, flags, 0, &self->io);
    if (status != WK_OK) {
        return status;
    }
    return arm_sides(self, self->handles[READER] != NULL, self->handles[WRITER] != NULL);
}

/* Takes `handle`, which may be NULL. Whoever added it asks `cancelled` to see if it is current. */
static int retire(PyObject *handle) {
    if (handle == NULL) {
        return 0;
    }
    int result = wkpy_handle_cancel(handle);
    Py_DECREF(handle);
    return result;
}

static int install(watches *table, int fd, PyObject *file, int side, PyObject *handle,
                   uint32_t flags) {
    wk_status status = find(table, fd) == NULL ? start_watch(table, fd, file, flags) : WK_OK;
    PyObject *replaced = NULL;
    if (status == WK_OK) {
        watch *self = table->by_fd[fd];
        replaced = self->handles[side];
        self->handles[side] = Py_NewRef(handle);
        if (replaced != NULL || arm_sides(self, side == READER, side == WRITER) != WK_OK) {
            status = renew(self, fd, flags);
        }
        if (status != WK_OK) {
            unwatch(table, fd);
        }
    }
    if (retire(replaced) < 0) {
        return -1;
    }
    if (status != WK_OK) {
        wkpy_raise_status(status);
        return -1;
    }
    return 0;
}

/* A file that was closed while it was watched no longer knows its fd, but the table does. */
static int fd_of(watches *table, PyObject *file) {
    int fd = PyObject_AsFileDescriptor(file);
    for (int known = 0; fd < 0 && known < table->capacity; known++) {
        if (table->by_fd[known] != NULL && table->by_fd[known]->file == file) {
            PyErr_Clear();
            fd = known;
        }
    }
    return fd;
}

static int check_open(watches *table) {
    if (table->loop == NULL) {
        PyErr_SetString(PyExc_RuntimeError, "Event loop is closed");
        return -1;
    }
    return wkpy_loop_check_open(table->loop);
}

static PyObject *watches_add(watches *table, PyObject *args) {
    PyObject *file, *callback, *arguments, *context;
    int writer, background = 0;
    if (!PyArg_ParseTuple(args, "OpOO!O|p:add", &file, &writer, &callback, &PyTuple_Type,
                          &arguments, &context, &background)) {
        return NULL;
    }
    /* Each of the next two steps may run Python code, and that may close the loop. */
    int fd = fd_of(table, file);
    if (fd < 0 || check_open(table) < 0) {
        return NULL;
    }
    PyObject *handle = wkpy_handle_new(table->loop, callback, arguments, context);
    if (handle != NULL &&
        (check_open(table) < 0 ||
         install(table, fd, file, writer, handle, background ? WK_IO_BACKGROUND : 0) < 0)) {
        Py_CLEAR(handle);
    }
    return handle;
}

static PyObject *watches_remove(watches *table, PyObject *args) {
    PyObject *file;
    int side;
    if (!PyArg_ParseTuple(args, "Op:remove", &file, &side)) {
        return NULL;
    }
    int fd = fd_of(table, file);
    if (fd < 0) {
        return NULL;
    }
    watch *self = find(table, fd);
    if (self == NULL || self->handles[side] == NULL) {
        Py_RETURN_FALSE;
    }
    PyObject *handle = self->handles[side];
    self->handles[side] = NULL;
    if (self->handles[!side] == NULL) {
        unwatch(table, fd);
    } else {
        wk_io_forget(self->io, directions[side]);
    }
    return retire(handle) < 0 ? NULL : Py_NewRef(Py_True);
}

static PyObject *watches_sides(watches *table, PyObject *file) {
    int fd = fd_of(table, file);
    if (fd < 0) {
        return NULL;
    }
    watch *self = find(table, fd);
    return PyTuple_Pack(2, self != NULL && self->handles[READER] != NULL ? Py_True : Py_False,
                        self != NULL && self->handles[WRITER] != NULL ? Py_True : Py_False);
}

static int watches_clear(watches *table) {
    wkpy_loop *loop = table->loop;
    table->loop = NULL;
    for (int fd = 0; fd < table->capacity; fd++) {
        if (table->by_fd[fd] != NULL) {
            unwatch(table, fd);
        }
    }
    Py_XDECREF(loop);
    return 0;
}

static PyObject *watches_close(watches *table, PyObject *Py_UNUSED(unused)) {
    watches_clear(table);
    Py_RETURN_NONE;
}

static int watches_traverse(watches *table, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(table));
    Py_VISIT(table->loop);
    for (int fd = 0; fd < table->capacity; fd++) {
        watch *self = table->by_fd[fd];
        if (self != NULL) {
            Py_VISIT(self->file);
            Py_VISIT(self->handles[READER]);
            Py_VISIT(self->handles[WRITER]);
        }
    }
    return 0;
}

static PyObject *watches_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *loop;
    if (!PyArg_ParseTuple(args, "O!:Watches", wkpy->types.loop, &loop)) {
        return NULL;
    }
    watches *table = (watches *)type->tp_alloc(type, 0);
    if (table != NULL) {
        table->loop = (wkpy_loop *)Py_NewRef(loop);
    }
    return (PyObject *)table;
}

static void watches_dealloc(watches *table) {
    PyObject_GC_UnTrack(table);
    watches_clear(table);
    PyMem_Free(table->by_fd);
    wkpy_free(table);
}

static PyMethodDef watches_methods[] = {
    {"add", WKPY_METHOD(watches_add), METH_VARARGS,
     "add($self, file, writer, callback, args, context, background=False, /)\n--\n\n"
     "Sets the file's reader or writer, and gives its handle."},
    {"remove", WKPY_METHOD(watches_remove), METH_VARARGS,
     "remove($self, file, writer, /)\n--\n\nRemoves it, and says if there was one."},
    {"sides", WKPY_METHOD(watches_sides), METH_O,
     "sides($self, file, /)\n--\n\nWhether the file has a reader, and whether a writer."},
    {"close", WKPY_METHOD(watches_close), METH_NOARGS, "Removes every reader and writer."},
    {0},
};

static PyType_Slot watches_slots[] = {
    {Py_tp_doc, "Watches(loop, /)\n--\n\nThe readers and writers of a loop."},
    {Py_tp_new, watches_new},
    {Py_tp_dealloc, watches_dealloc},
    {Py_tp_traverse, watches_traverse},
    {Py_tp_clear, watches_clear},
    {Py_tp_methods, watches_methods},
    {0},
};

int wkpy_init_readers(void) {
    return wkpy_export(wkpy_new_type("wakeful._native.Watches", sizeof(watches),
                                     Py_TPFLAGS_BASETYPE, watches_slots, NULL));
}
