/* The calls into wakeful._cancellation, which describes them. */
#ifndef WKPY_CANCELLATION_H
#define WKPY_CANCELLATION_H

#include "cpython/compat.h"

/* Its `debts`; or NULL while it has not been needed. */
extern PyObject *wkpy_cancellation_debts;

/* False if no task owes a cancellation. */
static inline bool wkpy_may_owe_cancellation(void) {
    return wkpy_cancellation_debts != NULL && PyDict_GET_SIZE(wkpy_cancellation_debts) > 0;
}

/* Calls the function or class `name` with up to two arguments, which end at a NULL. */
PyObject *wkpy_cancellation_call(const char *name, PyObject *first, PyObject *second);

#endif
