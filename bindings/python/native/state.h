/* The module's state: every Python object that the extension keeps for itself.
 *
 * It is filled at import and then only read, except for the fields that say otherwise. */
#ifndef WKPY_STATE_H
#define WKPY_STATE_H

#include "support.h"

#include <wakeful/python.h>

/* clang-format off */
#define WKPY_NAMES(X)                                                                              \
    X(_attach) X(_begin) X(_call_connection_lost) X(_detach) X(_extra) X(_fd_table) X(_fd_users)   \
    X(_high_water) X(_low_water) X(_protocol_paused) X(_read_ready) X(close) X(connection_lost)    \
    X(connection_made) X(datagram_received) X(eof_received) X(fileno) X(peername)                  \
    X(_after_reading) X(_buffer) X(_eof) X(_exception) X(_limit) X(_maybe_resume_transport)        \
    X(_paused) X(_stream_reader) X(_stream_reader_wr) X(_waiter) X(_wakeup_waiter) X(_write_later) \
    X(feed_data) X(join) X(pause_reading)                                                          \
    X(_asyncio_future_blocking) X(_checkpoint) X(_loop) X(_maybe_pause_protocol)                   \
    X(_start_writing) X(_transport) X(_write_after_loss)                                           \
    X(add_done_callback) X(buffer_updated) X(call_soon) X(cancel) X(cancelling) X(create_future)   \
    X(data_received) X(done) X(get_buffer) X(get_debug) X(get_loop) X(pending) X(result)           \
    X(set_exception) X(set_result) X(throw) X(uncancel) X(value)

/* The package's functions for the rare paths. `debts` is the dict of wakeful._cancellation. */
#define WKPY_CALLBACKS(X)                                                                          \
    X(Wakeup) X(as_coroutine) X(blame_timeout) X(cancel_after_result) X(collect) X(debts)          \
    X(end_wait) X(guest_of) X(note_request) X(open_local_set) X(report_failure)                    \
    X(Raised) X(run_in_context) X(spawn_anywhere) X(start_task)
/* clang-format on */

#define WKPY_FIELD(name) PyObject *name;

typedef struct wkpy_state {
    PyObject *module;
    struct {
        WKPY_NAMES(WKPY_FIELD)
    } names; /* interned strings */
    struct {
        WKPY_CALLBACKS(WKPY_FIELD)
    } package; /* None until the package calls `register` */
    struct {
        PyObject *context, *message, *loop;
    } keywords; /* tuples of one name, for vectorcalls */
    struct {
        PyTypeObject *loop, *handle, *timer_handle, *threadsafe_handle, *future, *future_iterator;
        PyTypeObject *task, *resumer, *ready, *timeout, *wait, *opaque, *bridge;
        PyTypeObject *channel, *local_set, *shortcut, *guest, *dump, *tls, *inlet, *fd_table;
        PyTypeObject *file_stream;
    } types;
    struct {
        PyObject *cancelled, *invalid_state;              /* asyncio's */
        PyObject *closed, *channel_closed, *wrong_thread; /* ours */
    } errors;

    /* What cpython/asyncio.c takes from asyncio. */
    struct {
        PyObject *future_class, *task_class, *handle_class, *timer_handle_class, *transport_class;
        PyObject *buffered_protocol_class;
        PyObject *threadsafe_handle_class; /* NULL before 3.14 */
        PyObject *eager_task_factory;      /* NULL before 3.12 */
        PyObject *current_task, *extract_stack, *get_event_loop, *get_running_loop, *iscoroutine;
        PyObject *peek_running_loop;       /* returns None where get_running_loop raises */
        PyObject *future_repr, *task_repr; /* needed at exit, when nothing can be imported */
    } asyncio;

    /* Only for cpython/tasks.c. */
    struct {
        PyObject *enter, *leave, *add, *discard, *swap, *add_awaited_by, *discard_awaited_by;
        PyObject *references, *current;
    } tasks;

    /* Only for cpython/stream_reader.c. NULL unless the package knows this Python's streams. */
    struct {
        PyObject *quick_class, *protocol_class;
        PyObject *data_received, *get_reader, *feed_data, *wake_waiter; /* asyncio's own */
    } streams;

    struct {
        PyObject *files;
        uint64_t bits; /* one for each file, by its address, which rules most others out */
    } spawners;        /* only for cpython/frames.c */
    struct {
        Py_ssize_t coroutine, name, is_task, link, thread;
    } mirror; /* only for cpython/mirror.c */

    PyObject *socket_class; /* socket.SocketType */

    Py_ssize_t future_offset, task_offset; /* see asyncio/future_state.h */
    WKPY_ATOMIC uint32_t last_task_number; /* changes as unnamed tasks are made */

    /* What an awaitable yields to a native task once it has stored the context's waker. A wake
     * resumes the coroutine with None, and a cancel throws CancelledError into it. */
    PyObject *pending;

    PyObject *converters; /* a host type's address -> its function, as bytes; grows at any time */

    PyObject *channels; /* only for threads/channel.c; changes at any time */

    /* The C channel of a wakeful.Channel, for a caller that retains it at once. May raise. */
    wk_channel *(*share_channel)(PyObject *object);

    /* The table of <wakeful/python.h>. bridge/ calls the entries of threads/ through it. */
    wk_python_api api;

    /* The exception that another language's host object stands for; or NULL, maybe with none set.
     */
    PyObject *(*foreign_exception)(const wk_value *cause);
} wkpy_state;

/* One pointer for the process, since the table's functions, the runtime's callbacks and asyncio's
 * forwarded methods are told no module. So one interpreter has the extension, and the state is
 * never freed. */
extern wkpy_state *wkpy;

/* Whether any task does: see wakeful/_cancellation.py. */
static inline bool wkpy_may_owe_cancellation(void) {
    return PyDict_CheckExact(wkpy->package.debts) && PyDict_GET_SIZE(wkpy->package.debts) > 0;
}

#endif
