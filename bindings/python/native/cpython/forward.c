/* Makes what is taken from asyncio's classes, as in `asyncio.Task.cancel(task)`, act on a native
 * future or task. Without this such a call would be silently lost.
 *
 * asyncio's own functions read the base struct, which a native object leaves empty. So each
 * descriptor of those classes gets a function in front that forwards a native object, and passes
 * any other to asyncio's function. The descriptors are changed in place, since a program may have
 * taken one before this module was loaded. The classes' dicts and slots stay as they are.
 *
 * Nothing here refers to an interpreter unless the object is native. On 3.11 every interpreter of
 * the process shares these descriptors. */
#include "compat.h"

/* A descriptor of Task accepts only tasks, but one of Future also accepts a task, and then treats
 * it as a plain future. */
enum { FUTURE, TASK, CLASS_COUNT };

/* The tables in this file are per process, as the descriptors that point into them are. */
static PyTypeObject *stock_classes[CLASS_COUNT];

static inline bool is_native(PyObject *self) {
    return !Py_IS_TYPE(self, stock_classes[FUTURE]) && !Py_IS_TYPE(self, stock_classes[TASK]) &&
           (PyObject_TypeCheck(self, wkpy->types.task) ||
            PyObject_TypeCheck(self, wkpy->types.future));
}

/* Methods. A C method is not told which descriptor it was called through, so each needs a function
 * of its own, in the calling convention that this Python has for it. */

typedef PyObject *(*fast_function)(PyObject *, PyObject *const *, Py_ssize_t, PyObject *);
typedef void (*any_function)(void);

typedef struct method {
    PyMethodDef definition; /* asyncio's, with our function */
    any_function stock;
    PyMethodDef *native;
} method;

/* clang-format off */
#define EACH_METHOD(X)                                                                             \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)    \
    X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31)
/* clang-format on */
enum { MAX_METHODS = 32 };

static method methods[MAX_METHODS];
static size_t method_count;

static Py_NO_INLINE PyObject *call_native(size_t index, PyObject *self, PyObject *const *args,
                                          Py_ssize_t count, PyObject *keywords) {
    PyObject *bound = PyCFunction_New(methods[index].native, self);
    PyObject *result = bound ? PyObject_Vectorcall(bound, args, (size_t)count, keywords) : NULL;
    Py_XDECREF(bound);
    return result;
}

#define DEFINE_FORWARDERS(index)                                                                   \
    static PyObject *plain_##index(PyObject *self, PyObject *arg) {                                \
        return is_native(self) ? call_native(index, self, &arg, arg != NULL, NULL)                 \
                               : ((PyCFunction)methods[index].stock)(self, arg);                   \
    }                                                                                              \
    static PyObject *fast_##index(PyObject *self, PyObject *const *args, Py_ssize_t count,         \
                                  PyObject *keywords) {                                            \
        return is_native(self)                                                                     \
                   ? call_native(index, self, args, count, keywords)                               \
                   : ((fast_function)methods[index].stock)(self, args, count, keywords);           \
    }                                                                                              \
    static PyObject *with_class_##index(PyObject *self, PyTypeObject *type, PyObject *const *args, \
                                        size_t count, PyObject *keywords) {                        \
        return is_native(self)                                                                     \
                   ? call_native(index, self, args, PyVectorcall_NARGS(count), keywords)           \
                   : ((PyCMethod)methods[index].stock)(self, type, args, count, keywords);         \
    }
EACH_METHOD(DEFINE_FORWARDERS)

/* NULL for a calling convention that asyncio is not known to use. */
static PyCFunction forwarder(size_t index, int flags) {
#define LIST_FORWARDERS(n) {plain_##n, WKPY_METHOD(fast_##n), WKPY_METHOD(with_class_##n)},
    static const PyCFunction forwarders[MAX_METHODS][3] = {EACH_METHOD(LIST_FORWARDERS)};
    switch (flags) {
    case METH_NOARGS:
    case METH_O:
        return forwarders[index][0];
    case METH_FASTCALL | METH_KEYWORDS:
        return forwarders[index][1];
    case METH_METHOD | METH_FASTCALL | METH_KEYWORDS:
        return forwarders[index][2];
    default:
        return NULL;
    }
}

static bool forward_method(PyMethodDescrObject *stock, PyMethodDescrObject *native) {
    PyCFunction function =
        method_count < MAX_METHODS ? forwarder(method_count, stock->d_method->ml_flags) : NULL;
    if (function == NULL) {
        return false;
    }
    method *entry = &methods[method_count++];
    *entry = (method){*stock->d_method, (any_function)stock->d_method->ml_meth, native->d_method};
    entry->definition.ml_meth = function;
    __atomic_store_n(&stock->d_method, &entry->definition, __ATOMIC_RELEASE);
    return true;
}

/* Attributes. */

typedef struct property {
    PyGetSetDef definition; /* whose closure is this struct */
    const PyGetSetDef *stock;
    const PyGetSetDef *native;
} property;

static PyObject *get_property(PyObject *self, void *closure) {
    const property *entry = closure;
    const PyGetSetDef *target = is_native(self) ? entry->native : entry->stock;
    return target->get(self, target->closure);
}

static int set_property(PyObject *self, PyObject *value, void *closure) {
    const property *entry = closure;
    const PyGetSetDef *target = is_native(self) ? entry->native : entry->stock;
    return target->set(self, value, target->closure);
}

static bool forward_property(PyGetSetDescrObject *stock, PyGetSetDescrObject *native) {
    static property properties[32];
    static size_t count;
    const PyGetSetDef *original = stock->d_getset;
    if (count == sizeof properties / sizeof *properties ||
        (original->set != NULL && native->d_getset->set == NULL)) {
        return false;
    }
    property *entry = &properties[count++];
    *entry = (property){
        {original->name, get_property, original->set ? set_property : NULL, original->doc, entry},
        original,
        native->d_getset};
    __atomic_store_n(&stock->d_getset, &entry->definition, __ATOMIC_RELEASE);
    return true;
}

/* Special methods. */

static inline PyTypeObject *class_for(PyObject *self, size_t which) {
    if (!is_native(self)) {
        return stock_classes[which];
    }
    return which == TASK ? wkpy->types.task : wkpy->types.future;
}

#define DEFINE_SLOTS(name, which)                                                                  \
    static int name##_init(PyObject *self, PyObject *args, PyObject *keywords) {                   \
        return class_for(self, which)->tp_init(self, args, keywords);                              \
    }                                                                                              \
    static PyObject *name##_repr(PyObject *self) {                                                 \
        return class_for(self, which)->tp_repr(self);                                              \
    }                                                                                              \
    static PyObject *name##_await(PyObject *self) {                                                \
        return class_for(self, which)->tp_as_async->am_await(self);                                \
    }                                                                                              \
    static void name##_finalize(PyObject *self) {                                                  \
        class_for(self, which)->tp_finalize(self);                                                 \
    }
DEFINE_SLOTS(future, FUTURE)
DEFINE_SLOTS(task, TASK)

static bool forward_slot(PyWrapperDescrObject *stock, size_t which) {
    static const struct {
        const char *name;
        void *functions[CLASS_COUNT];
    } slots[] = {
        {"__init__", {future_init, task_init}},        {"__repr__", {future_repr, task_repr}},
        {"__await__", {future_await, task_await}},     {"__iter__", {future_await, task_await}},
        {"__del__", {future_finalize, task_finalize}},
    };
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        if (strcmp(stock->d_base->name, slots[i].name) == 0) {
            __atomic_store_n(&stock->d_wrapped, slots[i].functions[which], __ATOMIC_RELEASE);
            return true;
        }
    }
    return false;
}

static bool forward(PyObject *stock, PyObject *native, size_t which) {
    if (Py_IS_TYPE(stock, &PyMethodDescr_Type) && Py_IS_TYPE(native, &PyMethodDescr_Type)) {
        return forward_method((PyMethodDescrObject *)stock, (PyMethodDescrObject *)native);
    }
    if (Py_IS_TYPE(stock, &PyGetSetDescr_Type) && Py_IS_TYPE(native, &PyGetSetDescr_Type)) {
        return forward_property((PyGetSetDescrObject *)stock, (PyGetSetDescrObject *)native);
    }
    /* What is no descriptor, such as __doc__, does not act on an object. */
    return !Py_IS_TYPE(stock, &PyWrapperDescr_Type) ||
           forward_slot((PyWrapperDescrObject *)stock, which);
}

/* What a native class does not override works on the base struct as it is. */
static int forward_class(PyTypeObject *native_class, size_t which) {
    PyObject *name;
    PyObject *stock;
    for (Py_ssize_t at = 0; PyDict_Next(stock_classes[which]->tp_dict, &at, &name, &stock);) {
        PyObject *native = PyDict_GetItem(native_class->tp_dict, name);
        if (native != NULL && !forward(stock, native, which)) {
            PyErr_Format(PyExc_ImportError, "wakeful does not know this Python's %s.%U",
                         stock_classes[which]->tp_name, name);
            return -1;
        }
    }
    return 0;
}

int wkpy_init_forwarding(void) {
    stock_classes[FUTURE] = wkpy->types.future->tp_base;
    stock_classes[TASK] = wkpy->types.task->tp_base;
    return forward_class(wkpy->types.future, FUTURE) < 0 ? -1
                                                         : forward_class(wkpy->types.task, TASK);
}
