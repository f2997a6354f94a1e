/* What joins the values of the two languages. interpreter.h includes this, and has the rules. */
#ifndef WKPL_LINKS_H
#define WKPL_LINKS_H

typedef struct wkpl_interpreter wkpl_interpreter;

/* The userdata that holds a Python object for Lua. Its user value is for cycles.c. */
typedef struct wkpl_holder {
    const void *mark; /* tells it from other userdata */
    struct wkpl_holder *next;
    struct wkpl_holder **link; /* what points to it; NULL once it is finalized */
    const void *identity[2];   /* for wk_lua_recall */
    wk_value object;           /* wrapped */
    wk_value names;            /* of an exposed object: the visible ones, as a frozenset */
    wk_value signature;        /* of a callable, once it is known: see arguments.c */
} wkpl_holder;

/* An interpreter's. The Python objects come from `connect`, and are cleared at the close. */
typedef struct wkpl_links {
    PyTypeObject *table_type;
    PyTypeObject *exposed_type;
    PyObject *fallback;  /* State's `default`, or NULL */
    PyObject *describe;  /* of _signatures.py */
    PyObject *collector; /* of _collector.py */

    uint32_t fallback_depth; /* results of `fallback` that are being pushed, one inside the other */
    const char *fallback_frame;    /* the C stack at the outermost of them */
    size_t open_loops;             /* that loops.lua has yet to close */
    WKPY_ATOMIC size_t references; /* live References, which may die on any thread */

    wkpl_holder *holders;
    size_t held;      /* how many that is */
    size_t held_then; /* after the last full collection */
    uint32_t fresh;   /* objects that came since a collection was last considered */
    uint64_t young_rests_until, full_rests_until; /* in the thread's CPU time */
    bool is_collection_scheduled;
} wkpl_links;

/* links.c: these need the GIL. */

/* Methods of Interpreter. */
PyObject *wkpl_connect(wkpl_interpreter *self, PyObject *args);
PyObject *wkpl_library_table(wkpl_interpreter *self, PyObject *name);

/* Comes after each outermost stretch of Lua. Leaves Python's current exception as it is. */
void wkpl_after_lua(wkpl_interpreter *self);

/* Python has dropped a Lua value. Schedules the collection that releases the objects which that
 * held, since the state may not run again. */
void wkpl_after_release(wkpl_interpreter *self);

/* Calls a method of a Collector, and reports what it raises. */
void wkpl_tell_collector(PyObject *collector, const char *method);

/* Comes after lua_close. */
void wkpl_disconnect(wkpl_interpreter *self);

/* references.c: Lua's values in Python. These need the GIL. */

extern PyType_Spec wkpl_reference_spec;

/* What a Python object has that only the home thread may release. It comes from PyMem_Malloc, and
 * can wait for that thread once the object is gone. */
typedef struct wkpl_slot {
    wkpl_interpreter *interpreter; /* which the object keeps alive */
    wk_value value;
    wk_future call;
    struct wkpl_slot *next;
} wkpl_slot;

void wkpl_release_at_home(wkpl_slot *slot);

/* An "O&" converter that accepts a subclass of Reference. */
int wkpl_to_reference_type(PyObject *type, void *out);

/* A Function, Table or Object for the value at `index`. Raises only in Python. */
PyObject *wkpl_reference_new(lua_State *L, int index);

/* Whether `object` is a Reference of any interpreter. */
bool wkpl_is_reference(PyObject *object);

/* The interpreter of a Reference, borrowed from it; or NULL for any other object. */
wkpl_interpreter *wkpl_reference_interpreter(PyObject *object);

/* The Lua reference in `object` if it is one of this interpreter's, borrowed from it; or NULL. */
const wk_value *wkpl_reference_value(wkpl_interpreter *self, PyObject *object);

void wkpl_release_orphans(wkpl_interpreter *self);

/* requests.c and tables.c: Python calls Lua. These need the GIL. */

typedef struct wkpl_request {
    wkpl_interpreter *interpreter;
    lua_CFunction operation; /* if not NULL, this is called, with the subject as first argument */
    const wk_value *subject; /* a reference */
    PyObject *const *arguments;
    Py_ssize_t count;
} wkpl_request;

/* Converts a call's results, which are on the stack from `first` on. */
typedef PyObject *(*wkpl_reader)(wkpl_interpreter *self, int first);
PyObject *wkpl_read_results(wkpl_interpreter *self, int first);

/* The first returns a coroutine, and the second the result. */
PyObject *wkpl_start_task(const wkpl_request *request, bool is_queued);
PyObject *wkpl_call_in_place(const wkpl_request *request, wkpl_reader read);

/* Makes the request the operation of a Table that has this number, and carries it out. */
PyObject *wkpl_operate(wkpl_request *request, PyObject *number);

/* The value at `index` in Python. If Lua cannot copy it, returns NULL with no exception and with
 * `error`, which the caller owns; else `error` is nil. */
PyObject *wkpl_to_python(lua_State *L, int index, wk_value *error);

/* The same, but the copy counts against the memory limit: see wk_lua_charge. */
PyObject *wkpl_to_argument(lua_State *L, int index, wk_value *error);

/* objects.c: Python's objects in Lua. */

/* Registers their metatables, and pushes that of the ones which are not exposed. May raise. */
void wkpl_open_objects(lua_State *L);

/* The live holder of the object or Python function at `index`, or NULL. Needs one stack slot. */
wkpl_holder *wkpl_to_holder(lua_State *L, int index);

/* The object that a bound method is bound to, borrowed from it; or NULL for anything else. */
PyObject *wkpl_self_of(PyObject *callable);

/* The hooks of wk_lua_config. */
bool wkpl_push_host(void *data, lua_State *L, const wk_value *value);
bool wkpl_push_cause(void *data, lua_State *L, const wk_value *value);
bool wkpl_to_host(void *data, lua_State *L, int index, wk_value *out);

/* Pushes copies of `count` values under lua_pcall, and returns its status. */
int wkpl_push_values(lua_State *L, const wk_value *values, size_t count);

/* calls.c: Lua calls Python. */

/* The function that stands for a Python callable, whose holder is upvalue 1. */
int wkpl_call_python(lua_State *L);

/* Ends a metamethod of the holder at index 1 with the result of `operation`, which has the GIL and
 * the task's context. */
typedef PyObject *(*wkpl_operation)(lua_State *L, const wkpl_holder *holder);
int wkpl_apply(lua_State *L, wkpl_operation operation);

/* arguments.c */

typedef struct wkpl_arguments {
    PyObject **items; /* the caller gives room for as many as Lua passes */
    size_t count;
    PyObject *keywords; /* a dict, or NULL */
} wkpl_arguments;

/* Converts the first `count` values on the stack for the holder's callable, or fails as
 * wkpl_to_python does. Release them in either case. These need the GIL. */
bool wkpl_take_arguments(lua_State *L, int count, wkpl_holder *callee, wkpl_arguments *out,
                         wk_value *error);
void wkpl_release_arguments(wkpl_arguments *arguments);

/* Adds `keywords` to the module on top of the stack. May raise. */
void wkpl_open_keywords(lua_State *L);

/* loops.c */

/* Pushes the table of the C functions that loops.lua uses. May raise. */
void wkpl_open_loops(lua_State *L);

/* Pushes the function of loops.lua that closes the running task's finished loops. */
void wkpl_push_loop_closer(lua_State *L);

/* collector.c */

/* Counts an object that is about to enter Lua, and may collect. */
void wkpl_expect_object(lua_State *L);

/* A method of Interpreter. */
PyObject *wkpl_collect(wkpl_interpreter *self, PyObject *args);

/* weak.c: these need the GIL, and report their own failures. */

/* Zero at first. */
typedef struct wkpl_weak_references {
    PyObject *list;
    PyObject **callbacks; /* once they are cleared */
} wkpl_weak_references;

/* Adds the weak references to `object`. */
void wkpl_list_weak_references(wkpl_weak_references *self, PyObject *object);

/* Clears them. Call it at most once. */
void wkpl_clear_weak_references(wkpl_weak_references *self);

/* Calls the callbacks of those that were cleared, and releases all. */
void wkpl_end_weak_references(wkpl_weak_references *self);

/* cycles.c */

/* Follows up to `effort` of Python's references, and if they may close a cycle, has Lua collect in
 * full. Returns whether it did. If it `goes_abroad`, it follows as many again from other states.
 * Needs the GIL, a collector that is running, and four stack slots. */
bool wkpl_collect_cycles(lua_State *L, size_t effort, bool goes_abroad);

#endif
