/* Forwards asyncio's own methods. */
#ifndef WKPY_FORWARD_H
#define WKPY_FORWARD_H

#include "compat.h"

int wkpy_forward(PyTypeObject *future_class, PyTypeObject *task_class);

#endif
