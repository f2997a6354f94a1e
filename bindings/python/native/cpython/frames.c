#include "frames.h"

#include "cache.h"

enum { MOST_FRAMES = 12 };

/* How _PyInterpreterFrame begins. */
#if WKPY_SINCE(12)
typedef struct frame_head {
    uintptr_t executable; /* from 3.14 with a tag in its low bits */
    struct frame_head *previous;
} frame_head;

static inline PyObject *code_of(const frame_head *frame) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    PyObject *code = (PyObject *)(frame->executable & ~(uintptr_t)3);
    return code != NULL && PyCode_Check(code) ? code : NULL;
}

static inline int offset_of(frame_head *frame) {
    return PyUnstable_InterpreterFrame_GetLasti((struct _PyInterpreterFrame *)frame);
}
#else
typedef struct frame_head {
    PyObject *function, *globals, *builtins, *locals, *code, *object;
    struct frame_head *previous;
    const char *instruction;
} frame_head;

static inline PyObject *code_of(const frame_head *frame) {
    return frame->code;
}

static inline int offset_of(frame_head *frame) {
    return (int)(frame->instruction - ((PyCodeObject *)frame->code)->co_code_adaptive);
}
#endif

static inline frame_head *current_frame(void) {
#if WKPY_SINCE(13)
    return (frame_head *)PyThreadState_Get()->current_frame;
#else
    return (frame_head *)PyThreadState_Get()->cframe->current_frame;
#endif
}

static inline uint64_t bit_of(const PyObject *file) {
    return UINT64_C(1) << ((uintptr_t)file >> 4 & 63);
}

/* The functions of one module share one object for its file's name. */
static inline bool is_spawner(const PyCodeObject *code) {
    if (!(wkpy->spawners.bits & bit_of(code->co_filename))) {
        return false;
    }
    PyObject *files = wkpy->spawners.files;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(files); i++) {
        if (PyTuple_GET_ITEM(files, i) == code->co_filename) {
            return true;
        }
    }
    return false;
}

/* CPython puts a frame of its own wherever C calls Python. Only in 3.12 does that have code. */
static inline bool is_shim(const PyCodeObject *code) {
    return WKPY_SINCE(12) && !WKPY_SINCE(13) && code->co_firstlineno == 1 &&
           PyUnicode_CompareWithASCIIString(code->co_name, "<interpreter trampoline>") == 0;
}

#ifdef Py_GIL_DISABLED
/* Loops that spawn from one function would contend for its count. So each counts the references to
 * a tuple of its own. Short of memory, a task has no site. */
static PyObject *hold_code(PyCodeObject *code) {
    PyObject *uncached = NULL;
    size_t index = (size_t)code->co_firstlineno % WKPY_CACHED_SITES;
    PyObject **entry = wkpy_thread_cache != NULL ? &wkpy_thread_cache->sites[index] : &uncached;
    if (*entry == NULL || PyTuple_GET_ITEM(*entry, 0) != (PyObject *)code) {
        Py_XSETREF(*entry, PyTuple_Pack(1, code));
        PyErr_Clear();
    }
    return entry == &uncached ? uncached : Py_XNewRef(*entry);
}

static PyCodeObject *held_code(PyObject *held) {
    return held != NULL ? (PyCodeObject *)PyTuple_GET_ITEM(held, 0) : NULL;
}
#else
#define hold_code Py_NewRef
#define held_code(held) ((PyCodeObject *)(held))
#endif

void wkpy_find_site(wkpy_site *site) {
    frame_head *frame = current_frame();
    for (int left = MOST_FRAMES; frame != NULL && left > 0; frame = frame->previous, left--) {
        PyCodeObject *code = (PyCodeObject *)code_of(frame);
        if (code != NULL && !is_spawner(code) && !is_shim(code)) {
            *site = (wkpy_site){hold_code(code), offset_of(frame)};
            return;
        }
    }
}

PyObject *wkpy_site_as_tuple(const wkpy_site *site) {
    PyCodeObject *code = held_code(site->code);
    return code == NULL
               ? Py_NewRef(Py_None)
               : Py_BuildValue("Oi", code->co_filename, PyCode_Addr2Line(code, site->offset));
}

static PyObject *set_spawner_files(PyObject *Py_UNUSED(module), PyObject *files) {
    if (!PyTuple_CheckExact(files)) {
        return PyErr_Format(PyExc_TypeError, "expected a tuple");
    }
    Py_XSETREF(wkpy->spawners.files, Py_NewRef(files));
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(files); i++) {
        wkpy->spawners.bits |= bit_of(PyTuple_GET_ITEM(files, i));
    }
    Py_RETURN_NONE;
}

/* Compares the two innermost frames with what the public API says of them. Nothing is read through
 * a pointer of theirs until the one before has proved right. */
static bool is_layout_known(void) {
    PyFrameObject *object = (PyFrameObject *)Py_XNewRef(PyEval_GetFrame());
    frame_head *frame = current_frame();
    bool is_known = true;
    for (int checked = 0; is_known && object != NULL && checked < 2; checked++) {
        PyCodeObject *code = PyFrame_GetCode(object);
        while (checked > 0 && frame != NULL &&
               (code_of(frame) == NULL || is_shim((PyCodeObject *)code_of(frame)))) {
            frame = frame->previous;
        }
        is_known = frame != NULL && code_of(frame) == (PyObject *)code &&
                   offset_of(frame) == PyFrame_GetLasti(object);
        frame = is_known ? frame->previous : NULL;
        Py_DECREF(code);
        Py_SETREF(object, PyFrame_GetBack(object));
    }
    Py_XDECREF(object);
    return is_known;
}

int wkpy_init_frames(void) {
    static PyMethodDef functions[] = {
        {"set_spawner_files", set_spawner_files, METH_O,
         "set_spawner_files(files, /)\n--\n\nNames the files that are never a task's site."},
        {0},
    };
    if (wkpy_expect(is_layout_known(), "frames") < 0) {
        return -1;
    }
    return PyModule_AddFunctions(wkpy->module, functions);
}
