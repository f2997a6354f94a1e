/* Counting the entries that are left would cost a pass over them in every collection. So one entry
 * in SAMPLE has a witness, an object that lives as long as it does, and those are counted. */
#include "convert/weak.h"

enum { SAMPLE = 512, PEAK_PER_LIVE = 4, MOST_RECENT = 2048 };

static void push_weak_table(lua_State *L, const char *mode) {
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushstring(L, mode);
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
}

void wkl_open_weak_tables(wkl_state *state, lua_State *L) {
    push_weak_table(L, "k");
    wkl_keep(state, L, WKL_KEPT_SHAPES);
    push_weak_table(L, "k");
    wkl_keep(state, L, WKL_KEPT_OLD_SHAPES);
    push_weak_table(L, "v");
    wkl_keep(state, L, WKL_KEPT_IDENTITIES);
    push_weak_table(L, "k");
    wkl_keep(state, L, WKL_KEPT_WITNESSES);
}

/* Pops a table, and adds its entries to the one below it. */
static void merge(lua_State *L) {
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -5);
    }
    lua_pop(L, 1);
}

static void renew(wkl_state *state, lua_State *L, wkl_kept which) {
    lua_newtable(L);
    wkl_push_kept(state, L, which);
    (void)lua_getmetatable(L, -1);
    lua_setmetatable(L, -3);
    merge(L);
    wkl_keep(state, L, which);
}

static int renew_all(lua_State *L) {
    wkl_state *state = lua_touserdata(L, 1);
    renew(state, L, WKL_KEPT_SHAPES);
    renew(state, L, WKL_KEPT_OLD_SHAPES);
    renew(state, L, WKL_KEPT_IDENTITIES);
    return 0;
}

static int finalize_witness(lua_State *L) {
    wkl_state *state = wkl_state_find(L);
    if (state != NULL &&
        ++state->weak.lost * PEAK_PER_LIVE > state->weak.made * (PEAK_PER_LIVE - 1) &&
        state->weak.made >= PEAK_PER_LIVE) {
        state->weak.made -= state->weak.lost;
        state->weak.lost = 0;
        (void)wkl_protected(L, renew_all, state, 0, 0); /* else the old tables serve on */
    }
    return 0;
}

static const wkl_function witness_metamethods[] = {{"__gc", finalize_witness, false}, {0}};
static const wkl_class witness_class = {.name = "wakeful.witness",
                                        .metamethods = witness_metamethods};

/* A collection of young objects passes over each table that was written since the last one. So new
 * shapes go to a small table, or that would take as long as all the data that the host has given.
 */
static void retire_shapes(wkl_state *state, lua_State *L) {
    int count = 0;
    wkl_push_kept(state, L, WKL_KEPT_SHAPES);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        count++;
    }
    lua_pop(L, 1);
    if (count > MOST_RECENT / 2) {
        push_weak_table(L, "k");
        wkl_push_kept(state, L, WKL_KEPT_OLD_SHAPES);
        wkl_push_kept(state, L, WKL_KEPT_SHAPES);
        merge(L);
        lua_pop(L, 1);
        wkl_keep(state, L, WKL_KEPT_SHAPES);
    }
}

void wkl_weak_set(wkl_state *state, lua_State *L, wkl_kept which) {
    if (++state->weak.entries % MOST_RECENT == 0) {
        retire_shapes(state, L);
    }
    if (state->weak.entries % SAMPLE == 0) {
        wkl_push_kept(state, L, WKL_KEPT_WITNESSES);
        lua_pushvalue(L, which == WKL_KEPT_SHAPES ? -3 : -2);
        wkl_new(L, &witness_class);
        state->weak.made++;
        lua_rawset(L, -3);
        lua_pop(L, 1);
    }
    wkl_push_kept(state, L, which);
    lua_insert(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}
