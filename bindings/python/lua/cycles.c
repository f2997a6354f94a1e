/* Cycles through both languages, which neither collector can see alone.
 *
 * 1. Python's objects are walked, from those that Lua holds. As in Python's own collector, one with
 *    more references than the walk has met is in use, and so is all that it leads to.
 * 2. The rest is alive only through Lua. Its paths to References are mirrored by Lua tables that
 *    hang on the holders, and those References let go of their values.
 * 3. Lua collects. A holder that only such a Reference led to is finalized, which breaks the cycle.
 *
 * The walk may stop anywhere: a reference that it has not met counts as a use. No Python code runs
 * from the start of the walk until Lua has marked. The first finalizer gives every Reference its
 * value back, which is still there, since a holder keeps its user value until it is finalized. */
#include "interpreter.h"

/* Nodes and edges are numbered from 1. */
typedef struct node {
    PyObject *object;
    Py_ssize_t met; /* its references that the walk has met */
    uint32_t first_out, first_in, next_pending;
    bool is_used, is_mirrored;
} node;

typedef struct edge {
    uint32_t from, to, next_out, next_in;
} edge;

typedef struct graph {
    wkpl_interpreter *interpreter;
    node *nodes;
    edge *edges;
    uint32_t *index; /* a hash table of nodes, with twice their capacity */
    uint32_t node_count, node_capacity, edge_count, edge_capacity;
    uint32_t current; /* the node that is being walked */
    size_t effort;
    bool has_mirror;
} graph;

enum { FIRST_CAPACITY = 256, MOST_EFFORT = 1 << 28 };

/* The stack of `prepare`. LOOSE is weak: holder -> true, and the mirror of a Reference -> it. */
enum { GRAPH = 1, LOOSE, HOLDERS, MIRRORS };

static uint32_t *place_of(const graph *self, const PyObject *object) {
    size_t mask = 2 * (size_t)self->node_capacity - 1;
    size_t place = (size_t)((uintptr_t)object * UINT64_C(0x9E3779B97F4A7C15) >> 32) & mask;
    while (self->index[place] != 0 && self->nodes[self->index[place]].object != object) {
        place = (place + 1) & mask;
    }
    return &self->index[place];
}

static bool make_room(graph *self) {
    if (self->edge_count + 1 >= self->edge_capacity) {
        uint32_t capacity = self->edge_capacity ? 2 * self->edge_capacity : FIRST_CAPACITY;
        edge *edges = PyMem_Realloc(self->edges, capacity * sizeof *edges);
        if (!edges) {
            return false;
        }
        self->edges = edges;
        self->edge_capacity = capacity;
    }
    if (self->node_count + 1 < self->node_capacity) {
        return true;
    }
    uint32_t capacity = self->node_capacity ? 2 * self->node_capacity : FIRST_CAPACITY;
    node *nodes = PyMem_Realloc(self->nodes, capacity * sizeof *nodes);
    uint32_t *index = nodes ? PyMem_Calloc(2 * (size_t)capacity, sizeof *index) : NULL;
    self->nodes = nodes ? nodes : self->nodes;
    if (!index) {
        return false;
    }
    PyMem_Free(self->index);
    self->index = index;
    self->node_capacity = capacity;
    for (uint32_t number = 1; number <= self->node_count; number++) {
        *place_of(self, nodes[number].object) = number;
    }
    return true;
}

/* Accounts for one reference to the object, and returns its node. There must be room. */
static uint32_t meet(graph *self, PyObject *object) {
    uint32_t *place = place_of(self, object);
    if (*place == 0) {
        *place = ++self->node_count;
        self->nodes[*place] = (node){.object = object};
    }
    self->nodes[*place].met++;
    return *place;
}

/* The namespace of the imported module that `names` has the name of under `key`; or NULL. */
static PyObject *imported_namespace(PyObject *names, const char *key) {
    PyObject *name = names ? PyDict_GetItemString(names, key) : NULL;
    PyObject *module =
        name && PyUnicode_CheckExact(name) ? PyDict_GetItem(PyImport_GetModuleDict(), name) : NULL;
    return module && PyModule_Check(module) ? PyModule_GetDict(module) : NULL;
}

/* An imported module and its classes are in use, and lead to most of a program. */
static bool is_imported(PyObject *object) {
    if (PyType_Check(object)) { /* a heap type, since the collector knows no other */
        PyObject *home = imported_namespace(((PyTypeObject *)object)->tp_dict, "__module__");
        PyObject *name = ((PyHeapTypeObject *)object)->ht_name;
        return home && PyUnicode_CheckExact(name) && PyDict_GetItem(home, name) == object;
    }
    PyObject *names = PyModule_Check(object) ? PyModule_GetDict(object) : object;
    /* Its module and a function both hold a namespace that could be reached. */
    return names && PyDict_CheckExact(names) && (names != object || Py_REFCNT(names) > 1) &&
           imported_namespace(names, "__name__") == names;
}

/* From Python 3.14, a frame also shows references that it has only borrowed from its own locals. */
static bool may_be_borrowed(const graph *self, PyObject *source, PyObject *object) {
    if (PY_VERSION_HEX < 0x030E0000 || !(PyGen_Check(source) || PyCoro_CheckExact(source) ||
                                         PyAsyncGen_CheckExact(source) || PyFrame_Check(source))) {
        return false;
    }
    uint32_t known = *place_of(self, object);
    uint32_t last = known ? self->nodes[known].first_in : 0;
    return last != 0 && self->edges[last].from == self->current;
}

static int follow(PyObject *object, void *data) {
    graph *self = data;
    PyObject *source = self->nodes[self->current].object;
    if (self->effort == 0 || !make_room(self)) {
        return 1;
    }
    self->effort--;
    if (object && (PyObject_IS_GC(object) || wkpl_is_reference(object)) &&
        !may_be_borrowed(self, source, object)) {
        uint32_t from = self->current;
        uint32_t to = meet(self, object);
        uint32_t number = ++self->edge_count;
        self->edges[number] =
            (edge){from, to, self->nodes[from].first_out, self->nodes[to].first_in};
        self->nodes[from].first_out = self->nodes[to].first_in = number;
    }
    return 0;
}

static void walk(graph *self) {
    for (self->current = 1; self->current <= self->node_count; self->current++) {
        PyObject *object = self->nodes[self->current].object;
        if (PyObject_IS_GC(object) && !is_imported(object) &&
            Py_TYPE(object)->tp_traverse(object, follow, self) != 0) {
            return;
        }
    }
}

/* Sets `flag`, which is the node's, and adds the node to the list that `pending` begins. */
static void reach(graph *self, uint32_t number, bool *flag, uint32_t *pending) {
    if (!*flag) {
        *flag = true;
        self->nodes[number].next_pending = *pending;
        *pending = number;
    }
}

static void mark_used(graph *self) {
    node *nodes = self->nodes;
    uint32_t pending = 0;
    for (uint32_t number = 1; number <= self->node_count; number++) {
        if (nodes[number].met != Py_REFCNT(nodes[number].object)) {
            reach(self, number, &nodes[number].is_used, &pending);
        }
    }
    while (pending != 0) {
        uint32_t out = nodes[pending].first_out;
        pending = nodes[pending].next_pending;
        for (; out != 0; out = self->edges[out].next_out) {
            uint32_t to = self->edges[out].to;
            reach(self, to, &nodes[to].is_used, &pending);
        }
    }
}

/* Marks the unused References, and all that leads to them, which cannot be in use either. */
static void mark_mirrored(graph *self) {
    node *nodes = self->nodes;
    uint32_t pending = 0;
    for (uint32_t number = 1; number <= self->node_count; number++) {
        if (!nodes[number].is_used &&
            wkpl_reference_value(self->interpreter, nodes[number].object)) {
            reach(self, number, &nodes[number].is_mirrored, &pending);
        }
    }
    self->has_mirror = pending != 0;
    while (pending != 0) {
        uint32_t in = nodes[pending].first_in;
        pending = nodes[pending].next_pending;
        for (; in != 0; in = self->edges[in].next_in) {
            uint32_t from = self->edges[in].from;
            reach(self, from, &nodes[from].is_mirrored, &pending);
        }
    }
}

/* The mirrored objects are kept until the search ends, since LOOSE points into the References. The
 * others must not be touched after this: another thread may free them. */
static void analyse(void *data) {
    graph *self = data;
    walk(self);
    mark_used(self);
    mark_mirrored(self);
    for (uint32_t number = 1; number <= self->node_count; number++) {
        if (self->nodes[number].is_mirrored) {
            Py_INCREF(self->nodes[number].object);
        }
    }
}

/* Lists the holders, less those that wait for their finalizer, and makes nodes of their objects. */
static void meet_holders(graph *self, lua_State *L) {
    lua_Integer count = 0;
    for (wkpl_holder *holder = self->interpreter->links.holders; holder && make_room(self);
         holder = holder->next) {
        if (wk_lua_recall(L, holder->identity[0], holder->identity[1]) &&
            wkpl_to_holder(L, -1) == holder) {
            if (lua_isfunction(L, -1)) {
                lua_getupvalue(L, -1, 1);
            }
            lua_rawseti(L, HOLDERS, ++count);
            meet(self, wkpl_python->unwrap(&holder->object));
        }
        lua_settop(L, MIRRORS);
    }
}

static void push_mirror(lua_State *L, uint32_t number) {
    if (lua_rawgeti(L, MIRRORS, number) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_createtable(L, 1, 0);
        lua_pushvalue(L, -1);
        lua_rawseti(L, MIRRORS, number);
    }
}

static void build_mirror(const graph *self, lua_State *L, uint32_t number) {
    const node *source = &self->nodes[number];
    const wk_value *reference = wkpl_reference_value(self->interpreter, source->object);
    lua_Integer count = 0;
    push_mirror(L, number);
    if (reference) {
        wk_lua_push(L, reference);
        lua_rawseti(L, -2, ++count);
        lua_pushvalue(L, -1);
        lua_pushlightuserdata(L, (void *)reference);
        lua_rawset(L, LOOSE);
    }
    for (uint32_t out = source->first_out; out != 0; out = self->edges[out].next_out) {
        if (self->nodes[self->edges[out].to].is_mirrored) {
            push_mirror(L, self->edges[out].to);
            lua_rawseti(L, -2, ++count);
        }
    }
    lua_pop(L, 1);
}

static void hang_mirrors(const graph *self, lua_State *L) {
    for (lua_Integer position = 1; lua_rawgeti(L, HOLDERS, position) != LUA_TNIL; position++) {
        const wkpl_holder *holder = lua_touserdata(L, -1);
        uint32_t number = *place_of(self, wkpl_python->unwrap(&holder->object));
        if (self->nodes[number].is_mirrored) {
            lua_pushvalue(L, -1);
            lua_pushboolean(L, true);
            lua_rawset(L, LOOSE);
            push_mirror(L, number);
            lua_setiuservalue(L, -2, 1);
        }
        lua_pop(L, 1);
    }
}

/* Undoes all that the table at `loose` lists, and empties it. Allocates nothing. */
static void restore(lua_State *L, int loose) {
    for (lua_pushnil(L); lua_next(L, loose);) {
        const wk_value *reference = lua_touserdata(L, -1);
        lua_pop(L, 1);
        if (reference) {
            lua_rawgeti(L, -1, 1);
            wk_lua_replace_referent(L, reference);
        } else {
            lua_pushnil(L);
            lua_setiuservalue(L, -2, 1);
        }
        lua_pushvalue(L, -1);
        lua_pushnil(L);
        lua_rawset(L, loose);
    }
}

static int restore_as_finalizer(lua_State *L) {
    restore(L, lua_upvalueindex(1));
    return 0;
}

/* Sets a metatable with one field, whose value it pops, on the table below that. */
static void set_metafield(lua_State *L, const char *name) {
    lua_createtable(L, 0, 1);
    lua_insert(L, -2);
    lua_setfield(L, -2, name);
    lua_setmetatable(L, -2);
}

static int prepare(lua_State *L) {
    graph *self = lua_touserdata(L, GRAPH);
    lua_newtable(L);
    lua_newtable(L);
    meet_holders(self, L);
    wkpy_with_world_stopped(analyse, self);
    if (!self->has_mirror) {
        return 0;
    }
    for (uint32_t number = 1; number <= self->node_count; number++) {
        if (self->nodes[number].is_mirrored) {
            build_mirror(self, L, number);
        }
    }
    hang_mirrors(self, L);
    /* Lua finalizes the newest object first. */
    lua_newtable(L);
    lua_pushvalue(L, LOOSE);
    lua_pushcclosure(L, restore_as_finalizer, 1);
    set_metafield(L, "__gc");
    return 0;
}

static void collect_with_references_loose(graph *self, lua_State *L) {
    for (uint32_t number = 1; number <= self->node_count; number++) {
        const node *each = &self->nodes[number];
        const wk_value *reference =
            each->is_mirrored ? wkpl_reference_value(self->interpreter, each->object) : NULL;
        if (reference) {
            lua_pushboolean(L, false);
            wk_lua_replace_referent(L, reference);
        }
    }
    lua_gc(L, LUA_GCCOLLECT);
    restore(L, LOOSE);
}

static int search(lua_State *L) {
    graph *self = lua_touserdata(L, GRAPH);
    lua_newtable(L);
    lua_pushliteral(L, "k");
    set_metafield(L, "__mode");
    lua_pushcfunction(L, prepare);
    lua_pushvalue(L, GRAPH);
    lua_pushvalue(L, LOOSE);
    lua_gc(L, LUA_GCSTOP);
    bool is_ready = lua_pcall(L, 2, 0, 0) == LUA_OK && self->has_mirror;
    lua_gc(L, LUA_GCRESTART);
    self->has_mirror = is_ready;
    if (is_ready) {
        collect_with_references_loose(self, L);
    } else {
        restore(L, LOOSE);
    }
    return 0;
}

bool wkpl_collect_cycles(lua_State *L, size_t effort) {
    graph self = {.interpreter = wkpl_interpreter_of(L),
                  .effort = effort < MOST_EFFORT ? effort : MOST_EFFORT};
    lua_pushcfunction(L, search);
    lua_pushlightuserdata(L, &self);
    if (lua_pcall(L, 1, 0, 0) != LUA_OK) {
        lua_pop(L, 1);
    }
    for (uint32_t number = 1; number <= self.node_count; number++) {
        if (self.nodes[number].is_mirrored) {
            Py_DECREF(self.nodes[number].object);
        }
    }
    PyMem_Free(self.nodes);
    PyMem_Free(self.edges);
    PyMem_Free(self.index);
    return self.has_mirror;
}
