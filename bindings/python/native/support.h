/* What all parts of the extension share.
 *
 * Every `wkpy_` function wants the GIL unless it says otherwise, and fails as CPython's do: with
 * NULL or -1, and an exception set. The runtime polls futures and runs jobs with the GIL held. */
#ifndef WKPY_SUPPORT_H
#define WKPY_SUPPORT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <free_threading.h>
#include <structmember.h>
#include <wakeful/wakeful.h>

#define wkpy_container_of(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

#define WKPY_SINCE(minor) (PY_VERSION_HEX >= (0x03000000 | (minor) << 16))

/* Casts a function of any calling convention for a PyMethodDef. */
#define WKPY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* `from module import name`. */
PyObject *wkpy_import(const char *module, const char *name);

static inline bool wkpy_load(PyObject **out, const char *module, const char *name) {
    return (*out = wkpy_import(module, name)) != NULL;
}

/* Calls a function that is too rarely needed to keep. `format` is Py_BuildValue's, for a tuple. */
PyObject *wkpy_call(const char *module, const char *function, const char *format, ...);

/* Releases what a call returned. Returns -1 if that is NULL, and otherwise 0. */
static inline int wkpy_discard(PyObject *result) {
    Py_XDECREF(result);
    return result == NULL ? -1 : 0;
}

/* Releases what a call returned, and returns its truth or -1. */
static inline int wkpy_truth(PyObject *result) {
    int truth = result == NULL ? -1 : PyObject_IsTrue(result);
    Py_XDECREF(result);
    return truth;
}

static inline PyObject *wkpy_none_unless_failed(int status) {
    return status < 0 ? NULL : Py_NewRef(Py_None);
}

/* A heap type. With a traverse slot it takes part in collection. `base` may be NULL, and
 * Python code can then make an instance only if there is a tp_new slot. */
PyTypeObject *wkpy_new_type(const char *name, size_t size, unsigned flags, PyType_Slot *slots,
                            PyObject *base);

/* Makes `type` an attribute of the module, or passes a NULL on as -1. */
int wkpy_export(PyTypeObject *type);

/* Adds to such a type, at import. What it has already stays. `properties` may be NULL. */
int wkpy_extend_type(PyTypeObject *type, PyMethodDef *methods, PyGetSetDef *properties);

/* Ends the tp_dealloc of an instance of such a type. */
static inline void wkpy_free(void *object) {
    PyTypeObject *type = Py_TYPE(object);
    type->tp_free(object);
    Py_DECREF(type);
}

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

/* Nanoseconds as a float of seconds, or None for WK_FOREVER. */
PyObject *wkpy_seconds_or_none(uint64_t time);

/* Seconds as nanoseconds: see wk_duration_from_seconds. TypeError, or ValueError for NaN. */
int wkpy_nanoseconds(double seconds, uint64_t *out);
int wkpy_duration(PyObject *seconds, uint64_t *out);

#endif
