/* Shapes: what a table is on the host's side, where Lua alone cannot tell.
 *
 * A table gets a shape when it is copied in, or from wk.array or wk.object. Scripts cannot see it,
 * and it goes with the table. The one exception is a list that holds nil, which gets a metatable so
 * that `#` and the table library know its length. */
#ifndef WKL_CONVERT_SHAPE_H
#define WKL_CONVERT_SHAPE_H

#include "task/state.h"

enum { WKL_MANY_FUNCTIONS = UINT8_MAX };

typedef struct wkl_shape {
    uint8_t kind;      /* WK_LIST or WK_MAP; WK_NIL if the table has no shape */
    uint8_t tag;       /* see wk_value_tag */
    uint8_t functions; /* how many it came with, up to WKL_MANY_FUNCTIONS */
    bool is_declared;  /* by the script, so it is data whatever it holds */
    bool ends_in_nil;
    int length; /* of a list as it came; of one that holds nil, as it was last seen */
    int notes;  /* the stack index of its notes, where there is nil if it needs none */
} wkl_shape;

/* The items of a table of notes. */
enum {
    WKL_NOTE_SHAPE = 1,
    WKL_NOTE_BYTES,      /* key -> the bytes that came under it */
    WKL_NOTE_TAGS,       /* key -> the tag of those bytes */
    WKL_NOTE_BYTE_KEYS,  /* the keys that came as bytes -> true */
    WKL_NOTE_LAST_NIL,   /* of a list: no item past this position is one of its nils */
    WKL_NOTE_FIRST_NULL, /* from here on, the keys of a map whose values came as nil */
};

/* Pushes the notes of the table at `index`, or nil, and returns its shape. */
wkl_shape wkl_push_shape(const wkl_state *state, lua_State *L, int index);

/* Gives the table at `index` a shape. May raise. */
void wkl_set_shape(wkl_state *state, lua_State *L, int index, const wkl_shape *shape);

/* Pops a value into the shape's notes, which are made if it has none. May raise. */
void wkl_set_note(lua_State *L, const wkl_shape *shape, int note);

/* Pushes a note that is a table and returns true; or pushes nothing if there is none. */
bool wkl_push_note(lua_State *L, const wkl_shape *shape, int note);

/* The length of a list that holds nil, now that the script may have removed items. */
int wkl_padded_length(lua_State *L, int index, const wkl_shape *shape);

/* If the value at `index` is from wk.bytes, pushes its string and returns true. */
bool wkl_push_bytes(lua_State *L, int index);

/* Adds wk.null, wk.array, wk.object and wk.bytes to the table on top of the stack. May raise. */
void wkl_open_shapes(wkl_state *state, lua_State *L);

#endif
