/* Dump: a wk_dump, to which wakeful._dump adds what only Python code can see. */
#ifndef WKPY_DUMP_H
#define WKPY_DUMP_H

#include "cpython/compat.h"

/* Takes `inner`. */
PyObject *wkpy_dump_wrap(wk_dump *inner);

#endif
