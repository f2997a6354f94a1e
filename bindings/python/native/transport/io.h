/* The hot half of the loop's I/O. wakeful/_io.py and wakeful/_transport.py are the cold half. */
#ifndef WKPY_IO_H
#define WKPY_IO_H

#include "asyncio.h"
#include "loop.h"

#define WKPY_IO_NAMES(NAME)                                                                        \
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

/* Interned attribute names. */
#define WKPY_IO_DECLARE_NAME(name) PyObject *name;
extern struct wkpy_io_names { WKPY_IO_NAMES(WKPY_IO_DECLARE_NAME) } wkpy_io_names;

/* Hands the raised exception to `owner._fatal_error(exception, message)`, and clears it. A
 * KeyboardInterrupt or SystemExit stays raised, and gives -1. */
int wkpy_io_fail(PyObject *owner, const char *message);

/* Fails with TypeError unless `data` is what a transport's `write` accepts. */
int wkpy_io_check_data(PyObject *data);

int wkpy_init_watches(PyObject *module);
int wkpy_init_stream(PyObject *module);
int wkpy_init_tls(PyObject *module);

#endif
