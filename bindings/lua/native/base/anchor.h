/* Anchors: luaL_ref, but faster; a release cannot fail, and the table shrinks after a burst.
 *
 * The table is the only value on the stack of a coroutine that never runs. An error there could not
 * be caught, so only slots that exist are written through it, which never allocates. */
#ifndef WKL_BASE_ANCHOR_H
#define WKL_BASE_ANCHOR_H

#include "base/compat.h"

/* A slot that keeps a value alive, or 0 for none, which reads as nil. */
typedef int wkl_anchor;

typedef struct wkl_anchors {
    lua_State *keeper; /* NULL once closed */
    wkl_anchor *free;  /* slots that hold false; there is room for the live ones too */
    int capacity;
    int free_count;
    int live_count;
    wkl_anchor filled; /* no slot up to this one is nil */
    int sign;          /* a slot's key is its anchor times this: see wkl_anchors_trim */
    int trimmed_count; /* how many were live when the table was last made anew */
} wkl_anchors;

/* May raise. */
void wkl_anchors_open(wkl_anchors *anchors, lua_State *L);
void wkl_anchors_close(wkl_anchors *anchors);

void wkl_anchors_grow(wkl_anchors *anchors, lua_State *L, int count);

/* Makes sure that `count` slots are free. May raise. */
static inline void wkl_anchors_reserve(wkl_anchors *anchors, lua_State *L, int count) {
    if (wkl_unlikely(anchors->free_count < count)) {
        wkl_anchors_grow(anchors, L, count);
    }
}

/* Whether so many slots were freed that wkl_anchors_trim is worth its time. */
bool wkl_anchors_are_sparse(const wkl_anchors *anchors);

/* A lua_CFunction that takes the anchors as a light userdata. */
int wkl_anchors_trim(lua_State *L);

/* Pops a value that is not nil into an anchor that exists. */
static inline void wkl_anchor_set(const wkl_anchors *anchors, lua_State *L, wkl_anchor anchor) {
    lua_xmove(L, anchors->keeper, 1);
    lua_rawseti(anchors->keeper, 1, anchors->sign * anchor);
}

/* Pops a value that is not nil and keeps it alive. May raise, but only if no slot is free. */
static inline wkl_anchor wkl_anchor_new(wkl_anchors *anchors, lua_State *L) {
    wkl_anchors_reserve(anchors, L, 1);
    wkl_anchor anchor = anchors->free[--anchors->free_count];
    anchors->live_count++;
    wkl_anchor_set(anchors, L, anchor);
    return anchor;
}

void wkl_anchor_release(wkl_anchors *anchors, wkl_anchor anchor);

/* Most anchors of a task are 0, so that test is inline. */
static inline void wkl_anchor_free(wkl_anchors *anchors, wkl_anchor *anchor) {
    if (*anchor != 0) {
        wkl_anchor_release(anchors, *anchor);
        *anchor = 0;
    }
}

static inline void wkl_push_anchored(const wkl_anchors *anchors, lua_State *L, wkl_anchor anchor) {
    lua_rawgeti(anchors->keeper, 1, anchors->sign * anchor);
    lua_xmove(anchors->keeper, L, 1);
}

#endif
