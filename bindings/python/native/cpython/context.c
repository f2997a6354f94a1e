#include "context.h"

PyObject *wkpy_spare_context;
