/* What the loop uses of asyncio itself: its names, its helpers and its records of tasks. */
#ifndef WKPY_ASYNCIO_H
#define WKPY_ASYNCIO_H

#include "loop.h"

#define WKPY_NAMES(NAME)                                                                           \
    NAME(_asyncio_future_blocking)                                                                 \
    NAME(_checkpoint)                                                                              \
    NAME(_loop)                                                                                    \
    NAME(add_done_callback)                                                                        \
    NAME(call_soon)                                                                                \
    NAME(cancel)                                                                                   \
    NAME(cancelling)                                                                               \
    NAME(create_future)                                                                            \
    NAME(done)                                                                                     \
    NAME(get_debug)                                                                                \
    NAME(get_loop)                                                                                 \
    NAME(result)                                                                                   \
    NAME(set_exception)                                                                            \
    NAME(set_result)                                                                               \
    NAME(throw)                                                                                    \
    NAME(uncancel)                                                                                 \
    NAME(_app_protocol)                                                                            \
    NAME(_app_protocol_is_buffer)                                                                  \
    NAME(_app_reading_paused)                                                                      \
    NAME(_app_writing_paused)                                                                      \
    NAME(_eof_arrived)                                                                             \
    NAME(_maybe_pause_protocol)                                                                    \
    NAME(_ssl_writing_paused)                                                                      \
    NAME(_start_writing)                                                                           \
    NAME(_state)                                                                                   \
    NAME(_transport)                                                                               \
    NAME(_write_after_loss)                                                                        \
    NAME(buffer_updated)                                                                           \
    NAME(data_received)                                                                            \
    NAME(get_buffer)                                                                               \
    NAME(pending)                                                                                  \
    NAME(write)

#define WKPY_DECLARE_NAME(name) PyObject *name;

/* Interned strings. */
extern struct wkpy_names { WKPY_NAMES(WKPY_DECLARE_NAME) } wkpy_names;

extern struct wkpy_asyncio {
    PyObject *context_keyword; /* ("context",), for vectorcalls */
    PyObject *message_keyword; /* ("msg",) */
    PyObject *loop_keyword;    /* ("loop",) */
    PyObject *future_class;
    PyObject *eager_task_factory; /* NULL on 3.11 */
    PyObject *invalid_state_error;
    PyObject *current_task;
    PyObject *extract_stack;
    PyObject *get_event_loop;
    PyObject *get_running_loop;
    PyObject *peek_running_loop; /* gives None where get_running_loop raises */
    PyObject *iscoroutine;
    PyObject *future_repr; /* these two are needed at exit, when nothing can be imported */
    PyObject *task_repr;
} wkpy_asyncio;

/* Lists the task for asyncio.all_tasks, and leaves a reference in `entry`. Unregister the task
 * once it has ended. If it is cleared or freed first, forget it. Both empty `entry`, and do nothing
 * if it is empty. */
int wkpy_register_task(PyObject *task, PyObject **entry);
void wkpy_unregister_task(PyObject *task, PyObject **entry);
void wkpy_forget_task(PyObject **entry);

/* Surround a step, for asyncio.current_task. */
int wkpy_enter_task(PyObject *loop, PyObject *task);
int wkpy_leave_task(PyObject *loop, PyObject *task);

/* The same on our loop, but quicker: between steps it may leave None as the loop's current task.
 * asyncio's own tasks cannot start a step then, so vacate the slot before any other callback. */
int wkpy_enter_native_task(wkpy_loop *loop, PyObject *task);
int wkpy_leave_native_task(wkpy_loop *loop, PyObject *task);
int wkpy_vacate_task_slot(wkpy_loop *loop);

/* asyncio.current_task(loop). */
PyObject *wkpy_task_running_on(PyObject *loop);

/* Makes `task`, which may be None, the loop's current one, and gives the one before or None. */
PyObject *wkpy_swap_task(PyObject *loop, PyObject *task);

/* Keep asyncio's call graph, where it has one. */
int wkpy_add_awaited_by(PyObject *future, PyObject *task);
int wkpy_discard_awaited_by(PyObject *future, PyObject *task);

#endif
