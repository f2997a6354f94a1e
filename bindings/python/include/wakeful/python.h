/* Wakeful for Python extension modules: futures, values and errors, both ways.
 *
 *     const wk_python_api *api = wk_python_import();            // once, in the module's init
 *     return api->awaitable(wk_sleep(api->running_handle(), WK_SECOND));
 *
 * Every function needs the GIL unless it says otherwise, and fails in Python's way: NULL or -1 with
 * an exception set. All of it works on Wakeful's loop and on any other asyncio loop, which gets a
 * hidden runtime as its guest. Either runtime polls its tasks with the GIL held. */
#ifndef WAKEFUL_PYTHON_H
#define WAKEFUL_PYTHON_H

#include <Python.h>
#include <wakeful/wakeful.h>

WK_BEGIN_DECLS

/* The name of the capsule that holds the wk_python_api. */
#define WK_PYTHON_CAPSULE "wakeful._native._C_API"

/* How a Python object becomes a value. */
enum {
    /* None, bool, int, float, str, bytes, bytearray, list, tuple and dict are copied, to any depth.
     * A tuple and a bytearray are tagged, and so come back as such.
     * A Channel becomes its C channel, and anything else is wrapped. Fails with OverflowError for
     * an int past 64 bits, with UnicodeEncodeError for a lone surrogate, and with ValueError for a
     * cycle or for nesting past WK_MAX_DEPTH. */
    WK_PYTHON_COPY,
    /* The object itself, as a host value: Send. Cloning and dropping it take the GIL, on any
       thread, and do nothing once the interpreter is exiting. */
    WK_PYTHON_WRAP
};

/* Turns a future's outcome, which it borrows, into the result of an `await`, or raises. */
typedef PyObject *(*wk_python_finish)(PyObject *owner, const wk_value *outcome, bool failed);

/* The functions of the binding, which wk_python_import returns. */
typedef struct wk_python_api {
    uint32_t size;

    /* The runtime of this thread's running loop, borrowed until you return to that loop. A guest
     * stays open while it has a task, an open LocalSet, or an awaitable or a future from below. */
    wk_handle *(*running_handle)(void);

    /* The set of an open wakeful.LocalSet, attached to its loop's runtime and borrowed from it. */
    wk_local_set *(*local_set)(PyObject *local_set);

    /* Takes `future` and returns a coroutine that polls it, with the runtime's handle current, and
     * ends as from_value or raise_error would. If its task is cancelled, a future with `cancel` is
     * cancelled and polled to its end. If that is not WK_E_CANCELLED, the task gets the outcome,
     * and CancelledError at its next wait. Any other future is dropped. A future that is not Send
     * needs a running loop, which it pins to this thread until it ends. */
    PyObject *(*awaitable)(wk_future future);

    /* The same, with `finish` in place of the usual conversion. Keeps `owner`, or NULL, alive. */
    PyObject *(*awaitable_with)(wk_future future, wk_python_finish finish, PyObject *owner);

    /* A future that, at its first poll, runs `awaitable` as a task of the loop that is running now,
     * in a copy of `context` (NULL: of the current one). Its result is converted as `conversion`
     * says, and its exception as by take_error. `cancel` cancels the task once, and the future ends
     * when the task has; `drop` cancels it and does not wait. The future is Send, and takes the GIL
     * itself. This never raises: it returns a future that fails. */
    wk_future (*future)(PyObject *awaitable, PyObject *context, uint32_t conversion);

    /* As `future`, but starts the task at once: on Wakeful's loop it runs up to its first wait.
     * Returns 1 with a new reference in `result` if that was its end, 0 with the future in
     * `pending` if not, and -1 with the task's exception, or the reason why it could not start. */
    int (*start)(PyObject *awaitable, PyObject *context, uint32_t conversion, PyObject **result,
                 wk_future *pending);

    /* The type of wrapped objects.  */
    const wk_host_type *object_type;

    int (*to_value)(PyObject *object, uint32_t conversion, wk_value *out);

    /* Copies data, unwraps Python objects, and returns an error as an exception object. Other host
     * objects go through register_host_type, or else are opaque if they are Send and can be cloned,
     * and a TypeError if not. Borrows `value`. */
    PyObject *(*from_value)(const wk_value *value);

    /* The object in a wrapped value, borrowed from it; or NULL, with no exception. Needs no GIL. */
    PyObject *(*unwrap)(const wk_value *value);

    /* Clears the current exception and returns it as an error, whose message is "Type: text" and
     * whose cause is the wrapped exception. The status is WK_E_CANCELLED for CancelledError,
     * WK_E_TIMEOUT for TimeoutError, an OSError's own, and otherwise WK_E_FAILED. */
    wk_value (*take_error)(void);

    /* Raises `error`, which it borrows, and returns NULL. A cause that converts to an exception is
     * raised as itself. Otherwise the status picks the type: CancelledError, TimeoutError, OSError,
     * wakeful.WrongThreadError and so on, and RuntimeError for WK_E_FAILED. */
    PyObject *(*raise_error)(const wk_value *error);

    /* Has from_value call `convert`, which borrows the value, for host objects of `type`. */
    int (*register_host_type)(const wk_host_type *type,
                              PyObject *(*convert)(const wk_value *value));

    /* The C channel of a wakeful.Channel, borrowed from it; or NULL, with no exception, for any
     * other object. What Python sends on it is wrapped; what it receives goes through
     * from_value. Nothing says when a borrower is done, so Python's collector never again looks
     * into that channel: prefer to_value, which gives a reference that you release. */
    wk_channel *(*channel)(PyObject *object);

    /* The one wakeful.Channel of `channel`, which has a reference of its own to that. */
    PyObject *(*from_channel)(wk_channel *channel);

    /* As `awaitable_with` with a `finish`, for a future whose first poll may use wk_task_run_now.
     * asyncio has no current task meanwhile. If the awaiting task is cancelled there and the future
     * ends at once, the cancellation is raised at the next wait. */
    PyObject *(*awaitable_in_place)(wk_future future, wk_python_finish finish, PyObject *owner);

    /* For a collector of your own, while no other thread runs Python: the C channel of a
     * wakeful.Channel that has been through to_value or from_value, but never `channel`; else NULL.
     * The object holds one reference to it. Use this in place of the object's tp_traverse. */
    wk_channel *(*shared_channel)(PyObject *object);
} wk_python_api;

/* Imports wakeful and returns its table, which lasts as long as the process. */
static inline const wk_python_api *wk_python_import(void) {
    const wk_python_api *api = (const wk_python_api *)PyCapsule_Import(WK_PYTHON_CAPSULE, 0);
    if (api && api->size < sizeof *api) {
        PyErr_SetString(PyExc_ImportError,
                        "this module was built for a newer wakeful; upgrade wakeful");
        return NULL;
    }
    return api;
}

WK_END_DECLS

#endif
