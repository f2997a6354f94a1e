/* The methods of FdTable, for the transports. `table` must be one, and `file` is an fd or has one.
 */
#ifndef WKPY_READERS_H
#define WKPY_READERS_H

#include "asyncio/loop.h"

/* Returns the handle. `args` is a tuple, and `flags` are those of wk_io_new. */
PyObject *wkpy_table_add(PyObject *table, PyObject *file, bool is_writer, PyObject *callback,
                         PyObject *args, PyObject *context, uint32_t flags);

/* Returns 1 if there was one to remove, or else 0. */
int wkpy_table_remove(PyObject *table, PyObject *file, bool is_writer);

#endif
