/* Weak references to garbage whose Lua part has been collected.
 *
 * Such an object may linger, in a cycle of Python's own or held by another state, and no longer
 * works. So its weak references end now, as they would if Python's collector had found it. */
#include "interpreter.h"

void wkpl_list_weak_references(wkpl_weak_references *self, PyObject *object) {
    PyObject **list = &self->list;
    PyObject *module = PyImport_ImportModule("weakref");
    PyObject *found = module ? PyObject_CallMethod(module, "getweakrefs", "(O)", object) : NULL;
    if (found && !*list) {
        *list = Py_NewRef(found);
    } else if (!found || PyList_SetSlice(*list, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, found) < 0) {
        PyErr_WriteUnraisable(NULL);
    }
    Py_XDECREF(found);
    Py_XDECREF(module);
}

/* A subclass's own tp_clear would also clear its attributes, which its callback needs. */
static void clear_all(void *data) {
    const wkpl_weak_references *self = data;
    for (Py_ssize_t index = 0; index < PyList_GET_SIZE(self->list); index++) {
        PyObject *reference = PyList_GET_ITEM(self->list, index);
        const PyWeakReference *fields = (PyWeakReference *)reference;
        if (fields->wr_object != Py_None) { /* else its object has gone meanwhile */
            self->callbacks[index] = Py_XNewRef(fields->wr_callback);
            _PyWeakref_RefType.tp_clear(reference);
        }
    }
}

void wkpl_clear_weak_references(wkpl_weak_references *self) {
    Py_ssize_t count = self->list ? PyList_GET_SIZE(self->list) : 0;
    self->callbacks = count > 0 ? (PyObject **)PyMem_Calloc((size_t)count, sizeof(void *)) : NULL;
    if (self->callbacks) {
        wkpy_with_world_stopped(clear_all, self);
    }
}

void wkpl_end_weak_references(wkpl_weak_references *self) {
    PyObject *list = self->list;
    for (Py_ssize_t index = 0; self->callbacks && index < PyList_GET_SIZE(list); index++) {
        PyObject *callback = self->callbacks[index];
        if (callback) {
            PyObject *result = PyObject_CallOneArg(callback, PyList_GET_ITEM(list, index));
            if (!result) {
                PyErr_WriteUnraisable(callback);
            }
            Py_XDECREF(result);
            Py_DECREF(callback);
        }
    }
    PyMem_Free((void *)self->callbacks);
    Py_XDECREF(list);
}
