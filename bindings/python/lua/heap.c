/* Walking another state's heap, to learn what keeps its holders alive. Its own collector cannot be
 * asked, since that would finalize what it finds before the searching state has had its say.
 *
 * The state may belong to another thread. That thread needs the GIL to enter it, and does not get
 * that while the world is stopped. Nothing here runs Lua code or leaves a change behind. */
#include "graph.h"

#include <string.h>

/* Finding a frame takes time in proportion to its level. */
enum { DEEPEST_LEVEL = 10000 };

/* The stack of `walk`. LOOSE has the referents of the unused References, by their nodes. */
enum { WALKER = 1, LOOSE, QUEUE, OBJECT };

/* In place of a node: what is alive whatever refers to it. */
enum { ROOT = 0 };

typedef struct walker {
    wkpl_graph *graph;
    const wkpl_neighbour *neighbour;
    uint32_t undecided; /* no holder before this node is in doubt */
    lua_Integer queued, visited;
    bool is_complete;
} walker;

/* A thread that has released the GIL changes `depth` without it, and only taking it back makes its
 * work visible here. A debugger's hook would run code as the walk calls its own functions. */
bool wkpl_is_idle(const wkpl_interpreter *interpreter) {
    lua_State *L = interpreter->L;
    lua_Debug frame;
    return L && !interpreter->released && interpreter->depth == 0 && interpreter->links.collector &&
           lua_gc(L, LUA_GCISRUNNING) == 1 && lua_gettop(L) == 0 && !lua_getstack(L, 0, &frame) &&
           !(lua_gethookmask(L) & (LUA_MASKCALL | LUA_MASKRET));
}

/* Whether it can refer to anything, and be collected. */
static bool is_object(lua_State *L, int index) {
    if (lua_iscfunction(L, index)) {
        bool is_closure = lua_getupvalue(L, index, 1) != NULL;
        lua_pop(L, is_closure);
        return is_closure;
    }
    return lua_type(L, index) >= LUA_TTABLE;
}

static uint32_t node_of(walker *self, lua_State *L, int index) {
    if (!wkpl_make_room(self->graph)) {
        luaL_error(L, "not enough memory");
    }
    return wkpl_add_node(self->graph, lua_topointer(L, index), WKPL_LUA);
}

/* Pops a value to which the node `from` refers. Only what may be unused needs edges. */
static void follow(walker *self, lua_State *L, uint32_t from) {
    wkpl_graph *graph = self->graph;
    if (!is_object(L, -1)) {
        lua_pop(L, 1);
        return;
    }
    uint32_t to = node_of(self, L, -1);
    if (from == ROOT || graph->nodes[from].is_used) {
        wkpl_mark_used(graph, to);
    } else if (!graph->nodes[to].is_used) {
        wkpl_add_edge(graph, from, to);
    }
    if (graph->nodes[to].is_entered) {
        lua_pop(L, 1);
    } else {
        graph->nodes[to].is_entered = true;
        lua_rawseti(L, QUEUE, ++self->queued);
    }
}

static void visit_table(walker *self, lua_State *L, uint32_t number) {
    const char *mode = "";
    if (luaL_getmetafield(L, OBJECT, "__mode") == LUA_TSTRING) {
        mode = lua_tostring(L, -1);
    }
    bool has_weak_keys = strchr(mode, 'k');
    bool has_weak_values = strchr(mode, 'v');
    for (lua_pushnil(L); lua_next(L, OBJECT);) {
        if (has_weak_values || !is_object(L, -1)) {
            lua_pop(L, 1);
        } else {
            follow(self, L, has_weak_keys && is_object(L, -2) ? node_of(self, L, -2) : number);
        }
        if (!has_weak_keys) {
            lua_pushvalue(L, -1);
            follow(self, L, number);
        }
    }
}

/* Lua shows every slot of a frame as a local, and its variable arguments as those below 0. */
static void visit_frame(walker *self, lua_State *L, uint32_t number, lua_Debug *frame) {
    lua_State *thread = lua_tothread(L, OBJECT);
    lua_getinfo(thread, "f", frame);
    lua_xmove(thread, L, 1);
    follow(self, L, number);
    for (int step = -1; step <= 1; step += 2) {
        for (int slot = step; lua_getlocal(thread, frame, slot); slot += step) {
            lua_xmove(thread, L, 1);
            follow(self, L, number);
        }
    }
}

static void visit_thread(walker *self, lua_State *L, uint32_t number) {
    lua_State *thread = lua_tothread(L, OBJECT);
    if (thread == L) { /* it was empty */
        return;
    }
    if (!lua_checkstack(thread, 1)) {
        luaL_error(L, "stack overflow");
    }
    lua_Debug frame;
    int level = 0;
    for (; lua_getstack(thread, level, &frame); level++) {
        if (level == DEEPEST_LEVEL || lua_status(thread) == LUA_OK) {
            luaL_error(L, "a coroutine is running, or too deep");
        }
        visit_frame(self, L, number, &frame);
    }
    for (int index = 1; level == 0 && index <= lua_gettop(thread); index++) {
        lua_pushvalue(thread, index);
        lua_xmove(thread, L, 1);
        follow(self, L, number);
    }
}

static void visit(walker *self, lua_State *L) {
    uint32_t number = wkpl_find_node(self->graph, lua_topointer(L, OBJECT));
    if (lua_getmetatable(L, OBJECT)) {
        follow(self, L, number);
    }
    switch (lua_type(L, OBJECT)) {
    case LUA_TTABLE:
        visit_table(self, L, number);
        break;
    case LUA_TFUNCTION:
        for (int index = 1; lua_getupvalue(L, OBJECT, index); index++) {
            follow(self, L, number);
        }
        break;
    case LUA_TUSERDATA:
        for (int index = 1; lua_getiuservalue(L, OBJECT, index) != LUA_TNONE; index++) {
            follow(self, L, number);
        }
        break;
    default:
        visit_thread(self, L, number);
    }
}

static bool is_in_doubt(walker *self) {
    for (; self->undecided < self->neighbour->end; self->undecided++) {
        const wkpl_node *node = &self->graph->nodes[self->undecided];
        if (node->kind == WKPL_HOLDER && node->is_mirrored && !node->is_used) {
            return true;
        }
    }
    return false;
}

/* Breadth first, so that it soon ends if the holders that matter are near a root. */
static bool visit_queued(walker *self, lua_State *L) {
    while (self->visited < self->queued && is_in_doubt(self)) {
        lua_rawgeti(L, QUEUE, ++self->visited);
        visit(self, L);
        lua_settop(L, QUEUE);
    }
    return is_in_doubt(self);
}

/* The registry, and the metatable of each type whose values share one. */
static void follow_roots(walker *self, lua_State *L) {
    lua_pushvalue(L, LUA_REGISTRYINDEX);
    follow(self, L, ROOT);
    lua_pushnil(L);
    lua_pushboolean(L, true);
    lua_pushinteger(L, 0);
    lua_pushliteral(L, "");
    lua_pushlightuserdata(L, NULL);
    lua_pushcfunction(L, lua_error);
    lua_pushthread(L);
    for (; lua_gettop(L) > QUEUE; lua_pop(L, 1)) {
        if (lua_getmetatable(L, -1)) {
            follow(self, L, ROOT);
        }
    }
}

static int walk(lua_State *L) {
    walker *self = lua_touserdata(L, WALKER);
    lua_newtable(L);
    follow_roots(self, L);
    if (!visit_queued(self, L)) {
        return 0;
    }
    for (lua_pushnil(L); lua_next(L, LOOSE);) {
        follow(self, L, (uint32_t)lua_tointeger(L, -2));
    }
    self->is_complete = visit_queued(self, L);
    return 0;
}

/* Makes each Reference in LOOSE let go of its value, or take it back. Allocates nothing. */
static void set_referents(const walker *self, lua_State *L, bool are_loose) {
    for (lua_pushnil(L); lua_next(L, LOOSE);) {
        PyObject *object = self->graph->nodes[lua_tointeger(L, -2)].address;
        if (are_loose) {
            lua_pop(L, 1);
            lua_pushboolean(L, false);
        }
        wk_lua_replace_referent(L, wkpl_reference_value(self->neighbour->interpreter, object));
    }
}

static int walk_with_references_loose(lua_State *L) {
    walker *self = lua_touserdata(L, WALKER);
    bool has_any = false;
    lua_newtable(L);
    for (uint32_t number = 1; number <= self->graph->node_count; number++) {
        const wk_value *reference =
            wkpl_unused_reference(&self->graph->nodes[number], self->neighbour->interpreter);
        if (reference) {
            wk_lua_push(L, reference);
            lua_rawseti(L, LOOSE, number);
            has_any = true;
        }
    }
    if (has_any) {
        set_referents(self, L, true);
        lua_pushcfunction(L, walk);
        lua_pushvalue(L, WALKER);
        lua_pushvalue(L, LOOSE);
        (void)lua_pcall(L, 2, 0, 0);
        set_referents(self, L, false);
    }
    return 0;
}

void wkpl_walk_heap(wkpl_graph *graph, const wkpl_neighbour *neighbour) {
    walker self = {.graph = graph, .neighbour = neighbour, .undecided = neighbour->first};
    lua_State *L = neighbour->interpreter->L;
    lua_gc(L, LUA_GCSTOP);
    lua_pushcfunction(L, walk_with_references_loose);
    lua_pushlightuserdata(L, &self);
    (void)lua_pcall(L, 1, 0, 0);
    lua_settop(L, 0);
    lua_gc(L, LUA_GCRESTART);
    for (uint32_t number = neighbour->first; number < neighbour->end; number++) {
        const wkpl_node *node = &graph->nodes[number];
        if (node->kind == WKPL_HOLDER && !(self.is_complete && node->is_entered)) {
            wkpl_mark_used(graph, number);
        }
    }
}
