/* Loads what the extension uses of asyncio. The private functions make reprs and debug tracebacks
 * read as asyncio's do. */
#include "asyncio.h"

#include "context.h"

static int check_handle(PyTypeObject *base) {
    static const struct {
        const char *name;
        Py_ssize_t offset;
    } expected[] = {
        {"_args", offsetof(wkpy_handle_slots, args)},
        {"_callback", offsetof(wkpy_handle_slots, callback)},
        {"_cancelled", offsetof(wkpy_handle_slots, cancelled)},
        {"_context", offsetof(wkpy_handle_slots, context)},
        {"_loop", offsetof(wkpy_handle_slots, loop)},
        {"_repr", offsetof(wkpy_handle_slots, repr)},
        {"_source_traceback", offsetof(wkpy_handle_slots, source_traceback)},
        {"_scheduled", offsetof(wkpy_handle_slots, scheduled)},
        {"_when", offsetof(wkpy_handle_slots, when)},
    };
    bool is_known = base->tp_basicsize == sizeof(wkpy_handle_slots);
    for (size_t i = 0; is_known && i < sizeof expected / sizeof *expected; i++) {
        PyObject *slot = PyObject_GetAttrString((PyObject *)base, expected[i].name);
        is_known = slot != NULL && Py_IS_TYPE(slot, &PyMemberDescr_Type) &&
                   ((PyMemberDescrObject *)slot)->d_member->offset == expected[i].offset;
        Py_XDECREF(slot);
    }
    return wkpy_expect(is_known, "asyncio.Handle");
}

static int check_transport(PyTypeObject *base) {
    size_t room = sizeof(PyObject) + WKPY_TRANSPORT_SLOTS * sizeof(PyObject *);
    return wkpy_expect(PyType_Check(base) && (size_t)base->tp_basicsize <= room &&
                           base->tp_dictoffset == 0 && base->tp_weaklistoffset == 0,
                       "transport classes");
}

static int check_context(void) {
    PyObject *context = PyContext_New();
    int status = context == NULL ? -1 : PyContext_Enter(context);
    if (status == 0) {
        bool is_known = wkpy_context_of(PyThreadState_Get()) == context;
        status = PyContext_Exit(context) < 0 ? -1 : wkpy_expect(is_known, "thread state");
    }
    Py_XDECREF(context);
    return status;
}

int wkpy_init_asyncio(void) {
    bool is_loaded =
        wkpy_load(&wkpy->asyncio.future_class, "_asyncio", "Future") &&
        wkpy_load(&wkpy->asyncio.task_class, "_asyncio", "Task") &&
        wkpy_load(&wkpy->asyncio.handle_class, "asyncio.events", "Handle") &&
        wkpy_load(&wkpy->asyncio.timer_handle_class, "asyncio.events", "TimerHandle") &&
        (!WKPY_SINCE(14) || wkpy_load(&wkpy->asyncio.threadsafe_handle_class, "asyncio.events",
                                      "_ThreadSafeHandle")) &&
        wkpy_load(&wkpy->asyncio.transport_class, "asyncio.transports", "_FlowControlMixin") &&
        (!WKPY_SINCE(12) ||
         wkpy_load(&wkpy->asyncio.eager_task_factory, "asyncio", "eager_task_factory")) &&
        wkpy_load(&wkpy->asyncio.buffered_protocol_class, "asyncio", "BufferedProtocol") &&
        wkpy_load(&wkpy->asyncio.current_task, "asyncio", "current_task") &&
        wkpy_load(&wkpy->asyncio.extract_stack, "asyncio.format_helpers", "extract_stack") &&
        wkpy_load(&wkpy->asyncio.get_event_loop, "asyncio", "get_event_loop") &&
        wkpy_load(&wkpy->asyncio.get_running_loop, "asyncio", "get_running_loop") &&
        wkpy_load(&wkpy->asyncio.iscoroutine, "asyncio", "iscoroutine") &&
        wkpy_load(&wkpy->asyncio.peek_running_loop, "asyncio", "_get_running_loop") &&
        wkpy_load(&wkpy->asyncio.future_repr, "asyncio.base_futures", "_future_repr") &&
        wkpy_load(&wkpy->asyncio.task_repr, "asyncio.base_tasks", "_task_repr") &&
        wkpy_load(&wkpy->errors.cancelled, "asyncio", "CancelledError") &&
        wkpy_load(&wkpy->errors.invalid_state, "asyncio", "InvalidStateError");
    if (!is_loaded || check_context() < 0 ||
        check_handle((PyTypeObject *)wkpy->asyncio.timer_handle_class) < 0) {
        return -1;
    }
    return check_transport((PyTypeObject *)wkpy->asyncio.transport_class);
}
