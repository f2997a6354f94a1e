/* What all parts of the extension share.
 *
 * The extension needs the GIL and keeps its state in globals, so it loads in the main interpreter
 * only, and not again after Py_Finalize. Every `wkpy_` function wants the GIL unless it says
 * otherwise, and fails as CPython's do: with NULL or -1, and an exception set. The runtime polls
 * futures and runs jobs with the GIL held. */
#ifndef WKPY_MODULE_H
#define WKPY_MODULE_H

#include "compat.h"

#include <wakeful/wakeful.h>

#define wkpy_container_of(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

/* Each part adds its types and functions to the module. They run in this order. `forward` stays
 * last: it cannot run twice, and a failed import may be tried again. */
#define WKPY_PARTS(PART)                                                                           \
    PART(gil)                                                                                      \
    PART(errors)                                                                                   \
    PART(asyncio)                                                                                  \
    PART(loop)                                                                                     \
    PART(handle)                                                                                   \
    PART(future)                                                                                   \
    PART(task)                                                                                     \
    PART(coroutine)                                                                                \
    PART(wait)                                                                                     \
    PART(timeout)                                                                                  \
    PART(calls)                                                                                    \
    PART(value)                                                                                    \
    PART(channel)                                                                                  \
    PART(bridge)                                                                                   \
    PART(call)                                                                                     \
    PART(local)                                                                                    \
    PART(pool)                                                                                     \
    PART(runtime)                                                                                  \
    PART(guest)                                                                                    \
    PART(capsule)                                                                                  \
    PART(io)                                                                                       \
    PART(forward)                                                                                  \
    /* end of the parts */

#define WKPY_DECLARE_PART(name) int wkpy_init_##name(PyObject *module);
WKPY_PARTS(WKPY_DECLARE_PART)

/* `from module import name`. */
PyObject *wkpy_import(const char *module, const char *name);

/* Adds a subclass of <home>.<base> to the module, and gives it. */
PyTypeObject *wkpy_add_subclass(PyObject *module, PyType_Spec *spec, const char *home,
                                const char *base);

/* The parameters of a METH_FASTCALL | METH_KEYWORDS function. */
typedef struct wkpy_signature {
    const char *function;
    int required;         /* how many of the first names must be given */
    int positional;       /* how many of them may be given by position */
    const char *names[6]; /* ends with NULL */
} wkpy_signature;

int wkpy_parse_slowly(const wkpy_signature *signature, PyObject *const *args, Py_ssize_t count,
                      PyObject *keywords, PyObject **out);

/* Stores each argument, borrowed, at its name's index in `out`. Leaves the others as they are,
 * which for a required one must be NULL. */
static inline int wkpy_parse(const wkpy_signature *signature, PyObject *const *args,
                             Py_ssize_t count, PyObject *keywords, PyObject **out) {
    if (keywords != NULL || count < signature->required || count > signature->positional) {
        return wkpy_parse_slowly(signature, args, count, keywords, out);
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        out[i] = args[i];
    }
    return 0;
}

/* Seconds as nanoseconds: see wk_duration_from_seconds. TypeError, or ValueError for NaN. */
int wkpy_duration(PyObject *seconds, uint64_t *out);

#endif
