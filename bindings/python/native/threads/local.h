/* What a LocalPool needs of a LocalSet. */
#ifndef WKPY_LOCAL_H
#define WKPY_LOCAL_H

#include "cpython/compat.h"

/* The set of a wakeful.LocalSet that has not been freed, borrowed from it. */
wk_local_set *wkpy_local_set(PyObject *object);

/* Takes `future`, runs it on `set`, and resolves the asyncio future `done` with None however it
 * ends. No Python task is involved, so a program that cancels all of those does not disturb it. */
wk_status wkpy_spawn_resolver(wk_local_set *set, wk_future future, PyObject *done);

#endif
