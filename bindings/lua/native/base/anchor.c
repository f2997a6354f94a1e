#include "base/anchor.h"

#include <string.h>
#include <wakeful/base.h>

enum { FEWEST_WORTH_TRIMMING = 4096, FREE_PER_LIVE = 8, SMALL_TABLE = 128 };

void wkl_anchors_open(wkl_anchors *anchors, lua_State *L) {
    lua_State *keeper = lua_newthread(L);
    (void)luaL_ref(L, LUA_REGISTRYINDEX);
    lua_newtable(L);
    lua_xmove(L, keeper, 1);
    anchors->keeper = keeper;
    anchors->sign = 1;
}

void wkl_anchors_close(wkl_anchors *anchors) {
    wk_free(anchors->free, (size_t)anchors->capacity * sizeof(wkl_anchor));
    *anchors = (wkl_anchors){0};
}

static void resize(wkl_anchors *anchors, lua_State *L) {
    int capacity = 2 * (anchors->live_count + anchors->free_count) + SMALL_TABLE;
    wkl_anchor *slots = wk_alloc((size_t)capacity * sizeof *slots);
    if (slots == NULL) {
        luaL_error(L, "%s", wk_status_message(WK_E_NO_MEMORY));
        return;
    }
    if (anchors->free_count > 0) {
        memcpy(slots, anchors->free, (size_t)anchors->free_count * sizeof *slots);
    }
    wk_free(anchors->free, (size_t)anchors->capacity * sizeof *slots);
    anchors->free = slots;
    anchors->capacity = capacity;
}

static void push_table(const wkl_anchors *anchors, lua_State *L) {
    lua_pushvalue(anchors->keeper, 1);
    lua_xmove(anchors->keeper, L, 1);
}

void wkl_anchors_grow(wkl_anchors *anchors, lua_State *L, int count) {
    while (anchors->free_count < count) {
        if (anchors->live_count + anchors->free_count == anchors->capacity) {
            resize(anchors, L);
        }
        wkl_anchor anchor = anchors->filled + 1;
        push_table(anchors, L);
        lua_rawgeti(L, -1, anchors->sign * anchor);
        while (!lua_isnil(L, -1)) {
            lua_pop(L, 1);
            lua_rawgeti(L, -1, anchors->sign * ++anchor);
        }
        lua_pushboolean(L, false);
        lua_rawseti(L, -3, anchors->sign * anchor);
        lua_pop(L, 2);
        anchors->filled = anchor;
        anchors->free[anchors->free_count++] = anchor;
    }
}

void wkl_anchor_release(wkl_anchors *anchors, wkl_anchor anchor) {
    if (anchors->keeper != NULL) {
        lua_pushboolean(anchors->keeper, false);
        lua_rawseti(anchors->keeper, 1, anchors->sign * anchor);
        anchors->free[anchors->free_count++] = anchor;
        anchors->live_count--;
    }
}

bool wkl_anchors_are_sparse(const wkl_anchors *anchors) {
    bool is_large =
        anchors->free_count > FEWEST_WORTH_TRIMMING || anchors->trimmed_count > SMALL_TABLE;
    return is_large && anchors->free_count / FREE_PER_LIVE > anchors->live_count;
}

/* The new table comes first, since making it may run finalizers that free anchors. Filling it runs
 * none, and if that fails, the old one is still good.
 *
 * The new one is sparse. In older Luas, a table that runs out of memory as keys move from its hash
 * to its array loses sight of them. So there it gets negative keys, which never move. */
int wkl_anchors_trim(lua_State *L) {
    const int sign = WKL_REHASHES_SAFELY ? 1 : -1;
    wkl_anchors *anchors = lua_touserdata(L, 1);
    lua_newtable(L);
    push_table(anchors, L);
    while (anchors->free_count > 0) {
        lua_pushnil(L);
        lua_rawseti(L, 3, anchors->sign * anchors->free[--anchors->free_count]);
    }
    anchors->filled = 0;
    anchors->trimmed_count = anchors->live_count;
    lua_pushnil(L);
    while (lua_next(L, 3)) {
        lua_rawseti(L, 2, sign * anchors->sign * (int)lua_tointeger(L, -2));
    }
    anchors->sign = sign;
    lua_pop(L, 1);
    lua_settop(anchors->keeper, 0);
    lua_xmove(L, anchors->keeper, 1);
    resize(anchors, L);
    return 0;
}
