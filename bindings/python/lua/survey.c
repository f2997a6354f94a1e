/* Finding what is alive only through one state's Lua.
 *
 * - Python's objects and channels are walked, from those that Lua holds. As in Python's own
 *   collector, one with more references than the walk has met is in use, and so is all that it
 *   leads to.
 * - A stopped world does not stop C's threads, which may use a channel. So what a channel holds
 *   counts as met only once all references to the channel have been, since then none of them can.
 * - A Reference of another state brings in that state's holders. Its heap is walked only if it
 *   decides whether a Reference of this state is in use. */
#include "graph.h"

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
static bool may_be_borrowed(const wkpl_survey *self, PyObject *source, PyObject *object) {
    if (PY_VERSION_HEX < 0x030E0000 || !(PyGen_Check(source) || PyCoro_CheckExact(source) ||
                                         PyAsyncGen_CheckExact(source) || PyFrame_Check(source))) {
        return false;
    }
    const wkpl_graph *graph = &self->graph;
    uint32_t known = wkpl_find_node(graph, object);
    uint32_t last = known ? graph->nodes[known].first_in : 0;
    return last != 0 && graph->edges[last].from == self->current;
}

/* Accounts for one reference, unless `from` is 0. There must be room. */
static void meet(wkpl_survey *self, uint32_t from, void *address, wkpl_node_kind kind) {
    uint32_t number = wkpl_add_node(&self->graph, address, kind);
    if (from == 0) {
        return;
    }
    wkpl_add_edge(&self->graph, from, number);
    wkpl_node *node = &self->graph.nodes[number];
    node->met++;
    if (kind == WKPL_CHANNEL && !node->is_entered &&
        wk_channel_reference_count(address) == (size_t)node->met + 1) { /* one is the graph's */
        node->is_entered = true;
        node->next_pending = self->ready;
        self->ready = number;
    }
}

static void meet_from_lua(wkpl_survey *self, const void *userdata, void *held,
                          wkpl_node_kind kind) {
    if (wkpl_make_room(&self->graph)) {
        meet(self, wkpl_add_node(&self->graph, userdata, WKPL_HOLDER), held, kind);
    }
}

void wkpl_meet_holder(wkpl_survey *self, const wkpl_holder *holder) {
    meet_from_lua(self, holder, wkpl_python->unwrap(&holder->object), WKPL_PYTHON);
}

static void meet_channel(void *data, lua_State *L, wk_channel *channel) {
    meet_from_lua(data, lua_touserdata(L, -1), channel, WKPL_CHANNEL);
}

static bool take_step(wkpl_survey *self) {
    if (self->effort == 0 || !wkpl_make_room(&self->graph)) {
        self->effort = 0;
        return false;
    }
    self->effort--;
    return true;
}

static bool may_lead_on(PyObject *object) {
    return object && (PyObject_IS_GC(object) || wkpl_is_reference(object));
}

static int follow(PyObject *object, void *data) {
    wkpl_survey *self = data;
    if (!take_step(self)) {
        return 1;
    }
    if (may_lead_on(object) &&
        !may_be_borrowed(self, self->graph.nodes[self->current].address, object)) {
        meet(self, self->current, object, WKPL_PYTHON);
    }
    return 0;
}

static int32_t follow_item(void *data, const wk_value *item) {
    wkpl_survey *self = data;
    if (!take_step(self)) {
        return 1;
    }
    if (wk_channel_from_value(item)) {
        meet(self, self->current, wk_channel_from_value(item), WKPL_CHANNEL);
    } else if (may_lead_on(wkpl_python->unwrap(item))) {
        meet(self, self->current, wkpl_python->unwrap(item), WKPL_PYTHON);
    }
    return 0;
}

static void walk_object(wkpl_survey *self, PyObject *object) {
    wk_channel *channel = wkpl_python->shared_channel(object);
    if (channel && take_step(self)) {
        meet(self, self->current, channel, WKPL_CHANNEL);
    } else if (!channel && PyObject_IS_GC(object) && !is_imported(object)) {
        (void)Py_TYPE(object)->tp_traverse(object, follow, self);
    }
}

static void walk(wkpl_survey *self) {
    const wkpl_graph *graph = &self->graph;
    while (self->effort > 0 && (self->ready != 0 || self->next <= graph->node_count)) {
        bool is_ready = self->ready != 0;
        self->current = is_ready ? self->ready : self->next++;
        const wkpl_node node = graph->nodes[self->current];
        if (is_ready) {
            self->ready = node.next_pending;
            (void)wk_channel_visit_objects(node.address, follow_item, self);
        } else if (node.kind == WKPL_CHANNEL && !node.is_entered) {
            self->current = 0; /* only a look, since its items may lead to its other references */
            (void)wk_channel_visit_objects(node.address, follow_item, self);
        } else if (node.kind == WKPL_PYTHON) {
            walk_object(self, node.address);
        }
    }
}

static bool is_neighbour(const wkpl_survey *self, const wkpl_interpreter *other) {
    for (size_t index = 0; index < self->neighbour_count; index++) {
        if (self->neighbours[index].interpreter == other) {
            return true;
        }
    }
    return false;
}

static void add_neighbour(wkpl_survey *self, wkpl_interpreter *other) {
    if (is_neighbour(self, other) || !wkpl_is_idle(other) || other->links.held > self->effort) {
        return;
    }
    wkpl_neighbour *all =
        PyMem_Realloc(self->neighbours, (self->neighbour_count + 1) * sizeof *all);
    if (!all) {
        return;
    }
    self->neighbours = all;
    self->effort -= other->links.held;
    uint32_t first = self->graph.node_count + 1;
    for (const wkpl_holder *holder = other->links.holders; holder; holder = holder->next) {
        wkpl_meet_holder(self, holder);
    }
    wk_lua_visit_channels(other->L, meet_channel, self);
    all[self->neighbour_count++] =
        (wkpl_neighbour){.interpreter = other, .first = first, .end = self->graph.node_count + 1};
}

static void walk_abroad(wkpl_survey *self) {
    const wkpl_graph *graph = &self->graph;
    self->effort = self->effort_abroad;
    self->next = graph->node_count + 1;
    for (uint32_t number = 1; number <= graph->node_count && self->effort > 0; number++) {
        const wkpl_node *node = &graph->nodes[number];
        wkpl_interpreter *other =
            node->kind == WKPL_PYTHON ? wkpl_reference_interpreter(node->address) : NULL;
        if (other && other != self->interpreter) {
            add_neighbour(self, other);
            walk(self);
        }
    }
}

static void mark_used(wkpl_graph *graph) {
    for (uint32_t number = 1; number <= graph->node_count; number++) {
        const wkpl_node *node = &graph->nodes[number];
        if (node->kind == WKPL_PYTHON ? (Py_ssize_t)node->met != Py_REFCNT(node->address)
                                      : node->kind == WKPL_CHANNEL && !node->is_entered) {
            wkpl_mark_used(graph, number);
        }
    }
}

/* What leads to an unused Reference cannot be in use either. */
static void mark_mirrored(wkpl_survey *self) {
    wkpl_graph *graph = &self->graph;
    for (uint32_t number = 1; number <= graph->node_count; number++) {
        graph->nodes[number].is_mirrored = false;
    }
    for (uint32_t number = 1; number <= graph->node_count; number++) {
        if (wkpl_unused_reference(&graph->nodes[number], self->interpreter)) {
            wkpl_mark_mirrored(graph, number);
        }
    }
}

static bool has_mirrored_holder(const wkpl_graph *graph, const wkpl_neighbour *neighbour) {
    for (uint32_t number = neighbour->first; number < neighbour->end; number++) {
        if (graph->nodes[number].kind == WKPL_HOLDER && graph->nodes[number].is_mirrored) {
            return true;
        }
    }
    return false;
}

/* Until its heap is walked, a neighbour's holders are taken to be unused. Returns whether that
 * mattered. The new edges may then make it matter for another neighbour. */
static bool settle_neighbours(wkpl_survey *self) {
    bool has_changed = false;
    for (size_t index = 0; index < self->neighbour_count; index++) {
        wkpl_neighbour *neighbour = &self->neighbours[index];
        if (!neighbour->is_settled && has_mirrored_holder(&self->graph, neighbour)) {
            wkpl_walk_heap(&self->graph, neighbour);
            has_changed = neighbour->is_settled = true;
        }
    }
    return has_changed;
}

void wkpl_survey_state(wkpl_survey *self, lua_State *L) {
    wk_lua_visit_channels(L, meet_channel, self);
    self->next = 1;
    walk(self);
    walk_abroad(self);
    mark_used(&self->graph);
    do {
        mark_mirrored(self);
    } while (settle_neighbours(self));
    for (size_t index = 0; index < self->neighbour_count; index++) {
        wkpl_neighbour *neighbour = &self->neighbours[index];
        if (has_mirrored_holder(&self->graph, neighbour)) {
            neighbour->collector = Py_NewRef(neighbour->interpreter->links.collector);
        }
    }
}
