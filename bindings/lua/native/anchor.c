/* Anchors: luaL_ref, but a release cannot fail, and the table shrinks again after a burst. */
#include "state.h"

enum { FEWEST_WORTH_TRIMMING = 2048, FREE_PER_LIVE = 8, SMALL_TABLE = 128 };

void wkl_add_free_anchor(wkl_state *state, lua_State *L) {
    wkl_anchor anchor = state->anchors.fresh + 1;
    wkl_push_kept(state, L, WKL_KEPT_ANCHORS);
    for (lua_rawgeti(L, -1, anchor); !lua_isnil(L, -1); lua_rawgeti(L, -1, ++anchor)) {
        lua_pop(L, 1);
    }
    lua_pushinteger(L, state->anchors.free);
    lua_rawseti(L, -3, anchor);
    lua_pop(L, 2);
    state->anchors.fresh = anchor;
    state->anchors.free = anchor;
    state->anchors.free_count++;
}

wkl_anchor wkl_anchor_new(wkl_state *state, lua_State *L) {
    if (state->anchors.free == 0) {
        wkl_add_free_anchor(state, L);
    }
    wkl_anchor anchor = state->anchors.free;
    wkl_push_kept(state, L, WKL_KEPT_ANCHORS);
    lua_rawgeti(L, -1, anchor);
    state->anchors.free = (wkl_anchor)lua_tointeger(L, -1);
    lua_pushvalue(L, -3);
    lua_rawseti(L, -3, anchor);
    lua_pop(L, 3);
    state->anchors.free_count--;
    state->anchors.live_count++;
    return anchor;
}

void wkl_anchor_set(const wkl_state *state, lua_State *L, wkl_anchor anchor) {
    wkl_push_kept(state, L, WKL_KEPT_ANCHORS);
    lua_insert(L, -2);
    lua_rawseti(L, -2, anchor);
    lua_pop(L, 1);
}

void wkl_anchor_free(wkl_state *state, wkl_anchor *anchor) {
    lua_State *L = state->helper;
    if (*anchor != 0 && L != NULL) {
        wkl_push_kept(state, L, WKL_KEPT_ANCHORS);
        lua_pushinteger(L, state->anchors.free);
        lua_rawseti(L, -2, *anchor);
        lua_pop(L, 1);
        state->anchors.free = *anchor;
        state->anchors.free_count++;
        state->anchors.live_count--;
    }
    *anchor = 0;
}

void wkl_push_anchored(const wkl_state *state, lua_State *L, wkl_anchor anchor) {
    wkl_push_kept(state, L, WKL_KEPT_ANCHORS);
    lua_rawgeti(L, -1, anchor);
    lua_replace(L, -2);
}

/* The new table comes first, since making it may run finalizers that free anchors. Filling it runs
 * none, and if that fails, the old one is still good. */
static int trim(lua_State *L) {
    wkl_state *state = lua_touserdata(L, 1);
    lua_newtable(L);
    wkl_push_kept(state, L, WKL_KEPT_ANCHORS);
    while (state->anchors.free != 0) {
        wkl_anchor anchor = state->anchors.free;
        lua_rawgeti(L, 3, anchor);
        state->anchors.free = (wkl_anchor)lua_tointeger(L, -1);
        lua_pop(L, 1);
        lua_pushnil(L);
        lua_rawseti(L, 3, anchor);
    }
    state->anchors.fresh = 0;
    state->anchors.free_count = 0;
    state->anchors.trimmed_size = state->anchors.live_count;
    lua_pushnil(L);
    while (lua_next(L, 3)) {
        lua_rawseti(L, 2, (int)lua_tointeger(L, -2));
    }
    lua_pop(L, 1);
    wkl_keep(state, L, WKL_KEPT_ANCHORS);
    return 0;
}

void wkl_trim_anchors(wkl_state *state) {
    int free_count = state->anchors.free_count;
    bool is_large = free_count > FEWEST_WORTH_TRIMMING || state->anchors.trimmed_size > SMALL_TABLE;
    if (is_large && free_count / FREE_PER_LIVE > state->anchors.live_count) {
        wkl_state_call(state, trim, state);
    }
}
