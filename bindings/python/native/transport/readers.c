/* A loop's readers and writers: a table of fds, each served by a daemon task.
 *
 * - An fd is registered exactly while it has a reader or a writer, since its owner may close it the
 *   moment that both are removed. The fd is never ours.
 * - The table owns an entry's Python references, so the collector sees them. The task owns none.
 * - An entry's memory is shared by the table and the task, and freed by the last to let go. */
#include "readers.h"

#include "asyncio/handle.h"

enum { READER, WRITER, SIDES };

static const uint32_t directions[SIDES] = {WK_READABLE, WK_WRITABLE};

typedef struct fd_entry {
    wk_io *io; /* NULL once it has left the table */
    wk_join *task;
    wkpy_loop *loop; /* borrowed, and never changed: the task ends before its loop */
    PyObject *file;
    PyObject *handles[SIDES];
    WKPY_ATOMIC int owners;
    bool is_for_signals; /* the wakeup fd */
} fd_entry;

typedef struct fd_table {
    PyObject_HEAD
    wkpy_loop *loop; /* NULL once closed, so that a closed loop is in no cycle */
    fd_entry **by_fd;
    int capacity;
} fd_table;

static void release(void *state) {
    fd_entry *self = state;
    if (--self->owners == 0) {
        wk_free(self, sizeof *self);
    }
}

/* Waits for the next driver poll that finds the side ready. */
static wk_status arm(fd_entry *self, int side, wk_waker waker) {
    wk_io_clear(self->io, directions[side]);
    wk_status status = wk_io_poll(self->io, directions[side], waker);
    if (status == WK_OK) {
        wk_waker_wake(waker);
    }
    return status == WK_E_AGAIN ? WK_OK : status;
}

static wk_poll run_ready_sides(void *state, wk_context *cx, wk_value *Py_UNUSED(out)) {
    fd_entry *self = state;
    WKPY_LOCK(self->loop);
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

static const wk_future_vtable entry_vtable = {
    .size = sizeof entry_vtable,
    .flags = WK_SEND,
    .name = "fd reader and writer",
    .poll = run_ready_sides,
    .drop = release,
};

static fd_entry *find(fd_table *table, int fd) {
    return fd >= 0 && fd < table->capacity ? table->by_fd[fd] : NULL;
}

/* Destructors run last, as they may change the table. */
static void remove_entry(fd_table *table, int fd) {
    fd_entry *self = table->by_fd[fd];
    fd_entry old = *self;
    table->by_fd[fd] = NULL;
    self->io = NULL;
    self->handles[READER] = self->handles[WRITER] = NULL;
    self->is_for_signals = false;
    wk_io_free(old.io);
    wk_task_abort(wk_join_task(old.task));
    wk_join_detach(old.task);
    release(self);
    Py_XDECREF(old.handles[READER]);
    Py_XDECREF(old.handles[WRITER]);
    Py_DECREF(old.file);
}

static wk_status make_room(fd_table *table, int fd) {
    if (fd < table->capacity) {
        return WK_OK;
    }
    int capacity = fd < INT_MAX / 2 ? 2 * fd + 1 : INT_MAX;
    fd_entry **by_fd = PyMem_Realloc(table->by_fd, (size_t)capacity * sizeof(fd_entry *));
    if (by_fd == NULL) {
        return WK_E_NO_MEMORY;
    }
    memset(by_fd + table->capacity, 0, (size_t)(capacity - table->capacity) * sizeof(fd_entry *));
    table->by_fd = by_fd;
    table->capacity = capacity;
    return WK_OK;
}

static wk_status add_entry(fd_table *table, int fd, PyObject *file, uint32_t flags) {
    static const wk_spawn_options options = {.size = sizeof options,
                                             .flags = WK_SPAWN_IDLE | WK_SPAWN_DAEMON};
    fd_entry *self = wk_alloc(sizeof *self);
    if (self == NULL) {
        return WK_E_NO_MEMORY;
    }
    *self =
        (fd_entry){.loop = table->loop, .owners = 1, .is_for_signals = flags & WK_IO_BACKGROUND};
    wk_status status = wk_io_new(table->loop->handle, fd, flags, 0, &self->io);
    if (status == WK_OK) {
        status = make_room(table, fd);
    }
    if (status == WK_OK) {
        self->owners++;
        status = wk_spawn_with(table->loop->handle, (wk_future){self, &entry_vtable}, &options,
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

static wk_status arm_sides(fd_entry *self, bool reader, bool writer) {
    wk_waker waker = wk_task_waker(wk_join_task(self->task));
    wk_status status = reader ? arm(self, READER, waker) : WK_OK;
    return status == WK_OK && writer ? arm(self, WRITER, waker) : status;
}

/* The kernel forgets an fd that is closed while it is registered. When its number is reused, the
 * sign is a callback that replaces another, or a side that cannot be armed: so then ask again. */
static wk_status renew(fd_entry *self, int fd, uint32_t flags) {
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

static int install(fd_table *table, int fd, PyObject *file, int side, PyObject *handle,
                   uint32_t flags) {
    wk_status status = find(table, fd) == NULL ? add_entry(table, fd, file, flags) : WK_OK;
    PyObject *replaced = NULL;
    if (status == WK_OK) {
        fd_entry *self = table->by_fd[fd];
        replaced = self->handles[side];
        self->handles[side] = Py_NewRef(handle);
        if (replaced != NULL || arm_sides(self, side == READER, side == WRITER) != WK_OK) {
            status = renew(self, fd, flags);
        }
        if (status != WK_OK) {
            remove_entry(table, fd);
        }
    }
    return retire(replaced) < 0 ? -1 : wkpy_check_status(status);
}

/* A file that was closed while it was registered no longer knows its fd, but the table does. */
static int fd_of(fd_table *table, PyObject *file) {
    int fd = PyObject_AsFileDescriptor(file);
    for (int known = 0; fd < 0 && known < table->capacity; known++) {
        if (table->by_fd[known] != NULL && table->by_fd[known]->file == file) {
            PyErr_Clear();
            fd = known;
        }
    }
    return fd;
}

static int check_open(fd_table *table) {
    if (table->loop == NULL) {
        PyErr_SetString(PyExc_RuntimeError, "Event loop is closed");
        return -1;
    }
    return wkpy_loop_check_open(table->loop);
}

/* A new reference to the loop, whose lock guards the entries; or NULL once the table is closed. */
static wkpy_loop *hold_loop(fd_table *table) {
    WKPY_LOCK(table);
    return (wkpy_loop *)Py_XNewRef(table->loop);
}

static PyObject *add(fd_table *self, PyObject *file, bool is_writer, PyObject *callback,
                     PyObject *args, PyObject *context, uint32_t flags) {
    /* Each of the next two steps may run Python code, and that may close the loop. */
    int fd = fd_of(self, file);
    if (fd < 0 || check_open(self) < 0) {
        return NULL;
    }
    flags |= is_writer ? 0 : WK_IO_READING;
    PyObject *handle = wkpy_handle_new(self->loop, callback, args, context);
    if (handle != NULL &&
        (check_open(self) < 0 || install(self, fd, file, is_writer, handle, flags) < 0)) {
        Py_CLEAR(handle);
    }
    return handle;
}

PyObject *wkpy_table_add(PyObject *table, PyObject *file, bool is_writer, PyObject *callback,
                         PyObject *args, PyObject *context, uint32_t flags) {
    wkpy_loop *loop = hold_loop((fd_table *)table);
    PyObject *handle = NULL;
    if (loop == NULL) {
        (void)check_open((fd_table *)table);
    } else {
        WKPY_LOCK(loop);
        handle = add((fd_table *)table, file, is_writer, callback, args, context, flags);
    }
    Py_XDECREF(loop);
    return handle;
}

static int remove_side(fd_table *table, PyObject *file, bool is_writer) {
    int fd = fd_of(table, file);
    if (fd < 0) {
        return -1;
    }
    int side = is_writer ? WRITER : READER;
    fd_entry *self = find(table, fd);
    if (self == NULL || self->handles[side] == NULL) {
        return 0;
    }
    PyObject *handle = self->handles[side];
    self->handles[side] = NULL;
    if (self->handles[!side] == NULL) {
        remove_entry(table, fd);
    } else {
        wk_io_forget(self->io, directions[side]);
    }
    return retire(handle) < 0 ? -1 : 1;
}

int wkpy_table_remove(PyObject *table, PyObject *file, bool is_writer) {
    wkpy_loop *loop = hold_loop((fd_table *)table);
    int removed = 0;
    if (loop != NULL) {
        WKPY_LOCK(loop);
        removed = remove_side((fd_table *)table, file, is_writer);
    }
    Py_XDECREF(loop);
    return removed;
}

static PyObject *table_add(PyObject *table, PyObject *args) {
    PyObject *file, *callback, *arguments, *context;
    int writer, background = 0, work = 0;
    if (!PyArg_ParseTuple(args, "OpOO!O|pp:add", &file, &writer, &callback, &PyTuple_Type,
                          &arguments, &context, &background, &work)) {
        return NULL;
    }
    uint32_t flags = (background ? WK_IO_BACKGROUND : 0) | (work ? WK_IO_WORK : 0);
    return wkpy_table_add(table, file, writer, callback, arguments, context, flags);
}

static PyObject *table_remove(PyObject *table, PyObject *args) {
    PyObject *file;
    int writer;
    int removed = PyArg_ParseTuple(args, "Op:remove", &file, &writer)
                      ? wkpy_table_remove(table, file, writer)
                      : -1;
    return removed < 0 ? NULL : PyBool_FromLong(removed);
}

/* The caller has locked the loop and holds a reference to it, so either lock lets one read this. */
static void forget_loop(fd_table *table) {
    WKPY_LOCK(table);
    Py_CLEAR(table->loop);
}

static int table_clear(fd_table *table) {
    wkpy_loop *loop = hold_loop(table);
    if (loop != NULL) {
        WKPY_LOCK(loop);
        forget_loop(table);
        for (int fd = 0; fd < table->capacity; fd++) {
            if (table->by_fd[fd] != NULL) {
                remove_entry(table, fd);
            }
        }
    }
    Py_XDECREF(loop);
    return 0;
}

static PyObject *table_close(fd_table *table, PyObject *Py_UNUSED(unused)) {
    table_clear(table);
    Py_RETURN_NONE;
}

static int table_traverse(fd_table *table, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(table));
    Py_VISIT(table->loop);
    for (int fd = 0; fd < table->capacity; fd++) {
        fd_entry *self = table->by_fd[fd];
        if (self != NULL) {
            Py_VISIT(self->file);
            Py_VISIT(self->handles[READER]);
            Py_VISIT(self->handles[WRITER]);
        }
    }
    return 0;
}

static PyObject *table_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *loop;
    if (!PyArg_ParseTuple(args, "O!:FdTable", wkpy->types.loop, &loop)) {
        return NULL;
    }
    fd_table *table = (fd_table *)type->tp_alloc(type, 0);
    if (table != NULL) {
        table->loop = (wkpy_loop *)Py_NewRef(loop);
    }
    return (PyObject *)table;
}

static void table_dealloc(fd_table *table) {
    PyObject_GC_UnTrack(table);
    table_clear(table);
    PyMem_Free(table->by_fd);
    wkpy_free(table);
}

static PyMethodDef table_methods[] = {
    {"add", WKPY_METHOD(table_add), METH_VARARGS,
     "add($self, file, writer, callback, args, context, background=False, work=False, /)\n--\n\n"
     "Sets the file's reader or writer, and returns its handle."},
    {"remove", WKPY_METHOD(table_remove), METH_VARARGS,
     "remove($self, file, writer, /)\n--\n\nRemoves it, and says if there was one."},
    {"close", WKPY_METHOD(table_close), METH_NOARGS, "Removes every reader and writer."},
    {0},
};

static PyType_Slot table_slots[] = {
    {Py_tp_doc, "FdTable(loop, /)\n--\n\nThe readers and writers of a loop."},
    {Py_tp_new, table_new},
    {Py_tp_dealloc, table_dealloc},
    {Py_tp_traverse, table_traverse},
    {Py_tp_clear, table_clear},
    {Py_tp_methods, table_methods},
    {0},
};

int wkpy_init_readers(void) {
    wkpy->types.fd_table =
        wkpy_new_type("wakeful._native.FdTable", sizeof(fd_table), 0, table_slots, NULL);
    return wkpy_export(wkpy->types.fd_table);
}
