/* What wakeful.open is built on: a file's stream, and a call on the pool that is waited for.
 *
 * Each wait gets its future at once. So a cancellation that its task owes goes to the future's
 * `cancel`, and cannot keep a write or a close that has been promised from starting. */
#include "bridge/guest.h"
#include "bridge/value.h"
#include "bridge/wait.h"
#include "cpython/gil.h"

enum { FILE_PERMISSIONS = 0666 };

typedef struct file_stream {
    PyObject_HEAD
    wk_stream *stream;
    PyObject *runtime; /* keeps a guest open */
} file_stream;

static wk_poll poll_inner(void *inner, wk_context *cx, wk_value *out) {
    return wk_future_poll(*(wk_future *)inner, cx, out);
}

static void drop_inner(void *inner) {
    wk_future_drop(inner);
    wk_free(inner, sizeof(wk_future));
}

static void describe_inner(void *inner, wk_description *out) {
    wk_describe_future(out, *(wk_future *)inner);
}

static void ignore_cancel(void *Py_UNUSED(inner)) {
}

/* Takes `future`. If there is no memory to shield it, it fails. */
static wk_future unstoppable(wk_future future) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,       "a file",      poll_inner,
                                            drop_inner,    ignore_cancel, describe_inner};
    wk_future *inner = wk_alloc(sizeof *inner);
    if (inner == NULL) {
        wk_future_drop(&future);
        return wk_fail(WK_E_NO_MEMORY);
    }
    *inner = future;
    return (wk_future){inner, &vtable};
}

/* As the built-in file would: to that, EINVAL and ETIMEDOUT are errors of the system like any. */
static PyObject *raise_as_file(wk_status status) {
    errno = wk_status_to_errno(status);
    return errno == 0 || status == WK_E_CANCELLED || status == WK_E_NO_MEMORY
               ? wkpy_raise_status(status)
               : PyErr_SetFromErrno(PyExc_OSError);
}

static PyObject *fail_as_file(wkpy_wait *Py_UNUSED(wait), wk_value *error) {
    wk_status status = wk_error_status(error);
    wk_value_drop(error);
    return raise_as_file(status);
}

/* Takes `stream`, and borrows `runtime`. */
static PyObject *wrap(wk_stream *stream, PyObject *runtime) {
    file_stream *self = (file_stream *)PyType_GenericAlloc(wkpy->types.file_stream, 0);
    if (self == NULL) {
        wk_stream_release(stream);
        return NULL;
    }
    wk_stream_set_limit(stream, SIZE_MAX);
    self->stream = stream;
    self->runtime = Py_NewRef(runtime);
    return (PyObject *)self;
}

static PyObject *take_stream(wkpy_wait *wait, wk_value *result) {
    return wrap(wk_stream_take(result), wait->owner);
}

static PyObject *open_file(PyObject *Py_UNUSED(module), PyObject *args) {
    static const wkpy_wait_kind kind = {
        .name = "open", .ready = take_stream, .failed = fail_as_file};
    PyObject *path;
    unsigned int how;
    if (!PyArg_ParseTuple(args, "O&I", PyUnicode_FSConverter, &path, &how)) {
        return NULL;
    }
    wk_handle *handle;
    PyObject *runtime = wkpy_running_runtime(&handle);
    PyObject *wait = NULL;
    if (runtime != NULL) {
        wk_future opening = wk_fs_open(handle, PyBytes_AS_STRING(path), how, FILE_PERMISSIONS, 0);
        wait = wkpy_wait_new(&kind, opening, runtime, NULL);
        Py_DECREF(runtime);
    }
    Py_DECREF(path);
    return wait;
}

static PyObject *share_fd(PyObject *Py_UNUSED(module), PyObject *number) {
    int fd = PyObject_AsFileDescriptor(number);
    wk_handle *handle;
    PyObject *runtime = fd < 0 ? NULL : wkpy_running_runtime(&handle);
    if (runtime == NULL) {
        return NULL;
    }
    wk_stream *stream;
    wk_status status = wk_stream_share_fd(handle, fd, &stream);
    PyObject *shared = status == WK_OK ? wrap(stream, runtime) : raise_as_file(status);
    Py_DECREF(runtime);
    return shared;
}

static wk_status call_function(void *function, wk_value *out) {
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        return WK_E_CLOSED;
    }
    wkpy_gil_keep_thread_state();
    PyObject *result = PyObject_CallNoArgs(function);
    *out = result ? wk_host(&wkpy_object_type, result) : wkpy_take_error();
    wkpy_gil_release(&gil);
    return result ? WK_OK : wk_error_status(out);
}

static PyObject *finish_on_pool(PyObject *Py_UNUSED(module), PyObject *function) {
    static const wkpy_wait_kind kind = {.name = "a file"};
    wk_handle *handle;
    PyObject *runtime = wkpy_running_runtime(&handle);
    if (runtime == NULL) {
        return NULL;
    }
    wk_future call =
        wk_spawn_blocking(handle, call_function, Py_NewRef(function), wkpy_object_type.release);
    PyObject *wait = wkpy_wait_new(&kind, unstoppable(call), runtime, NULL);
    Py_DECREF(runtime);
    return wait;
}

static PyObject *stream_read_at(file_stream *self, PyObject *args) {
    static const wkpy_wait_kind kind = {.name = "read", .failed = fail_as_file};
    long long offset;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "Ln", &offset, &length)) {
        return NULL;
    }
    return wkpy_wait_new(&kind, wk_stream_read_at(self->stream, (uint64_t)offset, (size_t)length),
                         (PyObject *)self, NULL);
}

static PyObject *take_some(wkpy_wait *wait, wk_value *count) {
    return PyBytes_FromStringAndSize(PyBytes_AS_STRING(wait->argument),
                                     (Py_ssize_t)count->as.integer);
}

static PyObject *stream_read_some(file_stream *self, PyObject *most) {
    static const wkpy_wait_kind kind = {.name = "read", .ready = take_some, .failed = fail_as_file};
    Py_ssize_t capacity = PyLong_AsSsize_t(most);
    PyObject *room = PyErr_Occurred() ? NULL : PyBytes_FromStringAndSize(NULL, capacity);
    if (room == NULL) {
        return NULL;
    }
    wk_future reading = wk_stream_read(self->stream, PyBytes_AS_STRING(room), (size_t)capacity);
    PyObject *wait = wkpy_wait_new(&kind, reading, (PyObject *)self, room);
    Py_DECREF(room);
    return wait;
}

static PyObject *stream_write(file_stream *self, PyObject *data) {
    static const wkpy_wait_kind kind = {.name = "write", .failed = fail_as_file};
    char *bytes;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(data, &bytes, &length) < 0) {
        return NULL;
    }
    wk_future writing = wk_stream_write(self->stream, bytes, (size_t)length);
    bool is_file = wk_stream_is_local_file(self->stream);
    return wkpy_wait_new(&kind, is_file ? unstoppable(writing) : writing, (PyObject *)self, data);
}

static PyObject *stream_write_at(file_stream *self, PyObject *args) {
    static const wkpy_wait_kind kind = {.name = "write", .failed = fail_as_file};
    long long offset;
    Py_buffer view;
    if (!PyArg_ParseTuple(args, "Ly*", &offset, &view)) {
        return NULL;
    }
    wk_value data;
    wk_status status = wk_bytes(view.buf, (size_t)view.len, &data);
    PyBuffer_Release(&view);
    if (status != WK_OK) {
        return wkpy_raise_status(status);
    }
    wk_future writing = wk_stream_write_at(self->stream, (uint64_t)offset, data);
    return wkpy_wait_new(&kind, unstoppable(writing), (PyObject *)self, NULL);
}

/* Takes `future`. Returns its count, None if it would have had to wait, or NULL. */
static PyObject *count_now(wk_future future) {
    wk_value result;
    wk_status status = wk_without_waiting(future, &result);
    int64_t count = result.kind == WK_INTEGER ? result.as.integer : 0;
    wk_value_drop(&result);
    return status == WK_OK          ? PyLong_FromLongLong(count)
           : status == WK_E_TIMEOUT ? Py_NewRef(Py_None)
                                    : raise_as_file(status);
}

static PyObject *stream_read_now(file_stream *self, PyObject *most) {
    Py_ssize_t capacity = PyLong_AsSsize_t(most);
    PyObject *room = PyErr_Occurred() ? NULL : PyBytes_FromStringAndSize(NULL, capacity);
    if (room == NULL) {
        return NULL;
    }
    PyObject *result =
        count_now(wk_stream_read(self->stream, PyBytes_AS_STRING(room), (size_t)capacity));
    if (result != NULL && result != Py_None) {
        Py_SETREF(result, PySequence_GetSlice(room, 0, PyLong_AsSsize_t(result)));
    }
    Py_DECREF(room);
    return result;
}

static PyObject *stream_write_now(file_stream *self, PyObject *data) {
    Py_buffer view;
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE) < 0) {
        return NULL;
    }
    PyObject *count = count_now(wk_stream_write_some(self->stream, view.buf, (size_t)view.len));
    PyBuffer_Release(&view);
    return count;
}

static PyObject *stream_is_flushed(file_stream *self, PyObject *Py_UNUSED(ignored)) {
    PyObject *result = count_now(wk_stream_write(self->stream, "", 0));
    if (result != NULL) {
        Py_SETREF(result, PyBool_FromLong(result != Py_None));
    }
    return result;
}

static PyObject *stream_aclose(file_stream *self, PyObject *Py_UNUSED(ignored)) {
    static const wkpy_wait_kind kind = {.name = "close", .failed = fail_as_file};
    return wkpy_wait_new(&kind, wk_stream_close_file(self->stream, true), (PyObject *)self, NULL);
}

static PyObject *stream_close(file_stream *self, PyObject *Py_UNUSED(ignored)) {
    WKPY_LOCK(self);
    PyThreadState *thread = PyEval_SaveThread();
    wk_status status = wk_stream_close_checked(self->stream);
    PyEval_RestoreThread(thread);
    Py_CLEAR(self->runtime);
    return status == WK_OK ? Py_NewRef(Py_None) : raise_as_file(status);
}

static PyObject *stream_fileno(file_stream *self, PyObject *Py_UNUSED(ignored)) {
    return PyLong_FromLong(wk_stream_fd(self->stream));
}

static PyObject *stream_is_local(file_stream *self, PyObject *Py_UNUSED(ignored)) {
    return PyBool_FromLong(wk_stream_is_local_file(self->stream));
}

static int stream_traverse(file_stream *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->runtime);
    return 0;
}

static int stream_clear(file_stream *self) {
    Py_CLEAR(self->runtime);
    return 0;
}

static void stream_dealloc(file_stream *self) {
    PyObject_GC_UnTrack(self);
    wk_stream_release(self->stream);
    stream_clear(self);
    wkpy_free(self);
}

int wkpy_init_file(void) {
    static PyMethodDef methods[] = {
        {"read_at", WKPY_METHOD(stream_read_at), METH_VARARGS, NULL},
        {"read_some", WKPY_METHOD(stream_read_some), METH_O, NULL},
        {"write", WKPY_METHOD(stream_write), METH_O, "A cancellation stops it only on a pipe."},
        {"write_at", WKPY_METHOD(stream_write_at), METH_VARARGS, NULL},
        {"read_now", WKPY_METHOD(stream_read_now), METH_O, "None if it would have to wait."},
        {"write_now", WKPY_METHOD(stream_write_now), METH_O, "None if it would have to wait."},
        {"is_flushed", WKPY_METHOD(stream_is_flushed), METH_NOARGS, NULL},
        {"aclose", WKPY_METHOD(stream_aclose), METH_NOARGS, NULL},
        {"close", WKPY_METHOD(stream_close), METH_NOARGS, NULL},
        {"fileno", WKPY_METHOD(stream_fileno), METH_NOARGS, NULL},
        {"is_local", WKPY_METHOD(stream_is_local), METH_NOARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_methods, methods},
        {Py_tp_traverse, stream_traverse},
        {Py_tp_clear, stream_clear},
        {Py_tp_dealloc, stream_dealloc},
        {0},
    };
    static PyMethodDef functions[] = {
        {"open_file", open_file, METH_VARARGS, "Opens a path as wk_fs_open does."},
        {"share_fd", share_fd, METH_O, "Returns a stream on a duplicate of the descriptor."},
        {"finish_on_pool", finish_on_pool, METH_O,
         "Calls the function on a pool thread. A cancellation waits for its outcome."},
        {0},
    };
    wkpy->types.file_stream =
        wkpy_new_type("wakeful._native.FileStream", sizeof(file_stream), 0, slots, NULL);
    return wkpy_export(wkpy->types.file_stream) < 0
               ? -1
               : PyModule_AddFunctions(wkpy->module, functions);
}
