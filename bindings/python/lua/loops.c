/* What loops.lua needs to know of a generic `for`, through Lua's debug interface.
 *
 * Such a loop keeps four hidden locals, of which the first is its iterator. They are active exactly
 * while the loop runs. A frame is known by its depth from the bottom of its coroutine's stack. */
#include "interpreter.h"

#define HIDDEN_LOCAL "(for state)"

/* Seen from a function here: the __call of loops.lua, and the script that it was called by. */
enum { HIDDEN_LOCALS = 4, ITERATOR_LEVEL = 1, SCRIPT_LEVEL = 2 };

static const char closer_key = 0;

static int count_frames(lua_State *L) {
    lua_Debug frame;
    int present = 0;
    int absent = 4;
    while (lua_getstack(L, absent, &frame)) {
        present = absent + 1;
        absent *= 2;
    }
    while (present < absent) {
        int middle = (present + absent) / 2;
        if (lua_getstack(L, middle, &frame)) {
            present = middle + 1;
        } else {
            absent = middle;
        }
    }
    return present;
}

/* Whether the frame's local is a loop's, and holds the value at `index` of `L`. */
static bool loop_holds(lua_State *L, lua_State *coroutine, const lua_Debug *frame, int slot,
                       int index) {
    const char *name = lua_checkstack(coroutine, 1) ? lua_getlocal(coroutine, frame, slot) : NULL;
    if (!name) {
        return false;
    }
    lua_xmove(coroutine, L, 1);
    bool holds = strcmp(name, HIDDEN_LOCAL) == 0 && lua_rawequal(L, -1, index);
    lua_pop(L, 1);
    return holds;
}

/* find_loop(object): the coroutine, depth and slot of the loop that is calling it; or nothing. */
static int find_loop(lua_State *L) {
    lua_Debug frame;
    if (!lua_getstack(L, ITERATOR_LEVEL, &frame) || !lua_getinfo(L, "n", &frame) ||
        strcmp(frame.namewhat, "for iterator") != 0 || !lua_getstack(L, SCRIPT_LEVEL, &frame)) {
        return 0;
    }
    int last = 0;
    const char *name;
    for (int slot = 1; (name = lua_getlocal(L, &frame, slot)); slot++) {
        last = strcmp(name, HIDDEN_LOCAL) == 0 ? slot : last;
        lua_pop(L, 1);
    }
    int slot = last - HIDDEN_LOCALS + 1;
    if (slot < 1 || !loop_holds(L, L, &frame, slot, 1)) {
        return 0;
    }
    lua_pushthread(L);
    lua_pushinteger(L, count_frames(L) - SCRIPT_LEVEL);
    lua_pushinteger(L, slot);
    return 3;
}

/* set_iterator(slot, step): has that loop call `step` from now on. */
static int set_iterator(lua_State *L) {
    lua_Debug frame;
    if (lua_getstack(L, SCRIPT_LEVEL, &frame)) {
        lua_setlocal(L, &frame, (int)lua_tointeger(L, 1));
    }
    return 0;
}

/* is_looping(coroutine, depth, slot, step) */
static int is_looping(lua_State *L) {
    lua_State *coroutine = lua_tothread(L, 1);
    lua_Debug frame;
    /* One that an error has ended keeps its frames. */
    bool is_alive = coroutine && lua_status(coroutine) <= LUA_YIELD;
    int level = is_alive ? count_frames(coroutine) - (int)lua_tointeger(L, 2) : -1;
    lua_pushboolean(L, level >= 0 && lua_getstack(coroutine, level, &frame) &&
                           loop_holds(L, coroutine, &frame, (int)lua_tointeger(L, 3), 4));
    return 1;
}

static int count_loops(lua_State *L) {
    wkpl_interpreter_of(L)->links.open_loops += (size_t)lua_tointeger(L, 1);
    return 0;
}

static int can_wait(lua_State *L) {
    lua_pushboolean(L, wk_lua_can_wait(L) != WK_E_INVALID);
    return 1;
}

static int set_closer(lua_State *L) {
    lua_rawsetp(L, LUA_REGISTRYINDEX, &closer_key);
    return 0;
}

void wkpl_push_loop_closer(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &closer_key);
}

void wkpl_open_loops(lua_State *L) {
    static const luaL_Reg functions[] = {{"find_loop", find_loop},
                                         {"set_iterator", set_iterator},
                                         {"is_looping", is_looping},
                                         {"count_loops", count_loops},
                                         {"can_wait", can_wait},
                                         {"set_closer", set_closer},
                                         {0}};
    luaL_newlib(L, functions);
}
