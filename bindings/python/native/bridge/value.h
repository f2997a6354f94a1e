/* Python objects as values, and back. <wakeful/python.h> describes the conversions. */
#ifndef WKPY_VALUE_H
#define WKPY_VALUE_H

#include "asyncio/errors.h"

static inline wk_value wkpy_wrap(PyObject *object) {
    return wk_host(&wkpy_object_type, Py_NewRef(object));
}

int wkpy_to_value(PyObject *object, uint32_t conversion, wk_value *out);
PyObject *wkpy_from_value(const wk_value *value);
int wkpy_register_host_type(const wk_host_type *type, PyObject *(*convert)(const wk_value *value));

/* wkpy_from_value that takes the value, and so has no need to clone it. */
PyObject *wkpy_take_value(wk_value *value);

/* Takes the raised exception. */
wk_value wkpy_take_error(void);

#endif
