/* Cycles through both languages, which neither collector can see alone.
 *
 * 1. survey.c finds what is alive only through this state's holders and channels.
 * 2. Its paths to References are mirrored by Lua tables that hang on those userdata, and the
 *    References let go of their values.
 * 3. Lua collects. A userdata that only such a Reference led to is finalized, which breaks the
 *    cycle, or leaves one that another state can break.
 *
 * No Python code runs from the start of the survey until Lua has marked. The first finalizer gives
 * every Reference its value back, which is still there, since its own object holds the mirrors. It
 * also clears the weak references to the garbage, since the later ones may run Python code. */
#include "graph.h"

enum { MOST_EFFORT = 1 << 28 };

/* The stack of `prepare`. LOOSE has weak keys: holder -> true, channel -> its mirror, and the
 * mirror of a Reference -> it. WATCHED has weak values: node -> its mirror, and
 * PENDING_SEARCH -> the search, until its weak references are cleared. */
enum { SEARCH = 1, LOOSE, WATCHED, HOLDERS, MIRRORS };
enum { PENDING_SEARCH = 0 };

typedef struct search {
    wkpl_survey survey;
    lua_State *L;
    bool has_mirror;
    wkpl_weak_references weak_references;
} search;

/* The mirrored objects are kept until the search ends, since LOOSE points into the References. The
 * others must not be touched after this: another thread may free them. */
static void analyse(void *data) {
    search *self = data;
    const wkpl_graph *graph = &self->survey.graph;
    wkpl_survey_state(&self->survey, self->L);
    for (uint32_t number = 1; number <= graph->node_count; number++) {
        const wkpl_node *node = &graph->nodes[number];
        if (node->is_mirrored && node->kind == WKPL_PYTHON) {
            Py_INCREF((PyObject *)node->address);
            self->has_mirror = true;
        }
    }
}

/* Lists the holders, less those that wait for their finalizer, and makes nodes of them. */
static void meet_holders(search *self, lua_State *L) {
    lua_Integer count = 0;
    for (wkpl_holder *holder = self->survey.interpreter->links.holders; holder;
         holder = holder->next) {
        if (wk_lua_recall(L, holder->identity[0], holder->identity[1]) &&
            wkpl_to_holder(L, -1) == holder) {
            if (lua_isfunction(L, -1)) {
                lua_getupvalue(L, -1, 1);
            }
            lua_rawseti(L, HOLDERS, ++count);
            wkpl_meet_holder(&self->survey, holder);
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

static const wk_value *loose_reference(const search *self, uint32_t number) {
    const wkpl_node *node = &self->survey.graph.nodes[number];
    return node->is_mirrored ? wkpl_unused_reference(node, self->survey.interpreter) : NULL;
}

/* A holder that has only one edge can do with the mirror of what it holds. */
static uint32_t mirror_number(const wkpl_graph *graph, uint32_t number) {
    const wkpl_node *node = &graph->nodes[number];
    bool is_link = node->kind == WKPL_HOLDER && graph->edges[node->first_out].next_out == 0;
    return is_link ? graph->edges[node->first_out].to : number;
}

/* Python itself needs the weak references to a class for as long as that exists. */
static bool is_watched(const wkpl_node *node) {
    PyObject *object = node->address;
    return node->is_mirrored && node->kind == WKPL_PYTHON && !PyType_Check(object) &&
           Py_TYPE(object)->tp_weaklistoffset != 0;
}

static void build_mirror(const search *self, lua_State *L, uint32_t number) {
    const wkpl_graph *graph = &self->survey.graph;
    const wk_value *reference = loose_reference(self, number);
    lua_Integer count = 0;
    push_mirror(L, number);
    if (is_watched(&graph->nodes[number])) {
        lua_pushvalue(L, -1);
        lua_rawseti(L, WATCHED, number);
    }
    if (reference) {
        wk_lua_push(L, reference);
        lua_rawseti(L, -2, ++count);
        lua_pushvalue(L, -1);
        lua_pushlightuserdata(L, (void *)reference);
        lua_rawset(L, LOOSE);
    }
    for (uint32_t out = graph->nodes[number].first_out; out != 0;
         out = graph->edges[out].next_out) {
        if (graph->nodes[graph->edges[out].to].is_mirrored) {
            push_mirror(L, mirror_number(graph, graph->edges[out].to));
            lua_rawseti(L, -2, ++count);
        }
    }
    lua_pop(L, 1);
}

/* Pushes the mirror of the userdata on top of the stack, if it has one. */
static bool push_mirror_to_hang(const wkpl_graph *graph, lua_State *L) {
    uint32_t number = wkpl_find_node(graph, lua_touserdata(L, -1));
    if (number == 0 || !graph->nodes[number].is_mirrored) {
        return false;
    }
    push_mirror(L, mirror_number(graph, number));
    return true;
}

/* Its user value is not ours. */
static void hang_on_channel(void *graph, lua_State *L, wk_channel *Py_UNUSED(channel)) {
    if (push_mirror_to_hang(graph, L)) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, LOOSE);
    }
}

static void hang_mirrors(wkpl_graph *graph, lua_State *L) {
    for (lua_Integer position = 1; lua_rawgeti(L, HOLDERS, position) != LUA_TNIL; position++) {
        if (push_mirror_to_hang(graph, L)) {
            lua_pushvalue(L, -2);
            lua_pushboolean(L, true);
            lua_rawset(L, LOOSE);
            lua_setiuservalue(L, -2, 1);
        }
        lua_pop(L, 1);
    }
    wk_lua_visit_channels(L, hang_on_channel, graph);
}

/* Undoes all that the table at `loose` lists, and empties it. Allocates nothing. */
static void restore(lua_State *L, int loose) {
    for (lua_pushnil(L); lua_next(L, loose);) {
        const wk_value *reference = lua_touserdata(L, -1);
        bool is_holder = lua_isboolean(L, -1);
        lua_pop(L, 1);
        if (reference) {
            lua_rawgeti(L, -1, 1);
            wk_lua_replace_referent(L, reference);
        } else if (is_holder) {
            lua_pushnil(L);
            lua_setiuservalue(L, -2, 1);
        }
        lua_pushvalue(L, -1);
        lua_pushnil(L);
        lua_rawset(L, loose);
    }
}

/* For the objects whose mirrors Lua has collected. Only the first call does anything. */
static void clear_weak_references(lua_State *L, int watched) {
    lua_rawgeti(L, watched, PENDING_SEARCH);
    search *self = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (!self) {
        return;
    }
    lua_pushnil(L);
    lua_rawseti(L, watched, PENDING_SEARCH);
    for (uint32_t number = 1; number <= self->survey.graph.node_count; number++) {
        const wkpl_node *node = &self->survey.graph.nodes[number];
        if (is_watched(node)) {
            if (lua_rawgeti(L, watched, number) == LUA_TNIL) {
                wkpl_list_weak_references(&self->weak_references, node->address);
            }
            lua_pop(L, 1);
        }
    }
    wkpl_clear_weak_references(&self->weak_references);
}

static int finalize_first(lua_State *L) {
    restore(L, lua_upvalueindex(1));
    clear_weak_references(L, lua_upvalueindex(2));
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
    search *self = lua_touserdata(L, SEARCH);
    wkpl_graph *graph = &self->survey.graph;
    lua_newtable(L);
    lua_newtable(L);
    meet_holders(self, L);
    wkpy_with_world_stopped(analyse, self);
    if (!self->has_mirror) {
        return 0;
    }
    for (uint32_t number = 1; number <= graph->node_count; number++) {
        if (graph->nodes[number].is_mirrored && mirror_number(graph, number) == number) {
            build_mirror(self, L, number);
        }
    }
    hang_mirrors(graph, L);
    /* Lua finalizes first the object that was last given a finalizer. */
    lua_settop(L, MIRRORS);
    lua_pushvalue(L, SEARCH);
    lua_rawseti(L, WATCHED, PENDING_SEARCH);
    lua_pushvalue(L, LOOSE);
    lua_pushvalue(L, WATCHED);
    lua_pushcclosure(L, finalize_first, 2);
    set_metafield(L, "__gc");
    return 0;
}

static void collect_with_references_loose(const search *self, lua_State *L) {
    for (uint32_t number = 1; number <= self->survey.graph.node_count; number++) {
        const wk_value *reference = loose_reference(self, number);
        if (reference) {
            lua_pushboolean(L, false);
            wk_lua_replace_referent(L, reference);
        }
    }
    lua_gc(L, LUA_GCCOLLECT);
    restore(L, LOOSE);
    clear_weak_references(L, WATCHED);
}

static int run_search(lua_State *L) {
    search *self = lua_touserdata(L, SEARCH);
    lua_newtable(L);
    lua_pushliteral(L, "k");
    set_metafield(L, "__mode");
    lua_newtable(L);
    lua_pushliteral(L, "v");
    set_metafield(L, "__mode");
    lua_pushcfunction(L, prepare);
    lua_pushvalue(L, SEARCH);
    lua_pushvalue(L, LOOSE);
    lua_pushvalue(L, WATCHED);
    lua_gc(L, LUA_GCSTOP);
    bool is_ready = lua_pcall(L, 3, 0, 0) == LUA_OK && self->has_mirror;
    lua_gc(L, LUA_GCRESTART);
    self->has_mirror = is_ready;
    if (is_ready) {
        collect_with_references_loose(self, L);
    } else {
        restore(L, LOOSE);
    }
    return 0;
}

static bool has_released_channel(const wkpl_graph *graph) {
    for (uint32_t number = 1; number <= graph->node_count; number++) {
        const wkpl_node *node = &graph->nodes[number];
        if (node->kind == WKPL_CHANNEL && node->is_mirrored &&
            wk_channel_reference_count(node->address) <= node->met) {
            return true;
        }
    }
    return false;
}

static void release_graph(wkpl_graph *graph) {
    for (uint32_t number = 1; number <= graph->node_count; number++) {
        const wkpl_node *node = &graph->nodes[number];
        if (node->is_mirrored && node->kind == WKPL_PYTHON) {
            Py_DECREF((PyObject *)node->address);
        }
    }
    wkpl_free_graph(graph);
}

/* What is left of a cycle is theirs to collect. Asking only after progress keeps idle states from
 * asking each other for ever. */
static void part_from_neighbours(const wkpl_survey *survey, bool has_progressed) {
    for (size_t index = 0; index < survey->neighbour_count; index++) {
        PyObject *collector = survey->neighbours[index].collector;
        if (collector && has_progressed) {
            wkpl_tell_collector(collector, "hasten");
        }
        Py_XDECREF(collector);
    }
    PyMem_Free(survey->neighbours);
}

bool wkpl_collect_cycles(lua_State *L, size_t effort, bool goes_abroad) {
    wkpl_interpreter *interpreter = wkpl_interpreter_of(L);
    effort = effort < MOST_EFFORT ? effort : MOST_EFFORT;
    search self = {.survey = {.interpreter = interpreter,
                              .effort = effort,
                              .effort_abroad = goes_abroad ? effort : 0},
                   .L = L};
    wkpl_graph *graph = &self.survey.graph;
    size_t held = interpreter->links.held;
    lua_pushcfunction(L, run_search);
    lua_pushlightuserdata(L, &self);
    if (lua_pcall(L, 1, 0, 0) != LUA_OK) {
        lua_pop(L, 1);
    }
    bool has_progressed = interpreter->links.held < held || has_released_channel(graph);
    release_graph(graph);
    wkpl_end_weak_references(&self.weak_references);
    part_from_neighbours(&self.survey, has_progressed);
    return self.has_mirror;
}
