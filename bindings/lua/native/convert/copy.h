/* Copying values into Lua (copy_in.c) and out of it (copy_out.c).
 *
 * A part that a value holds twice is copied twice. So that this cannot grow without end, a copy may
 * take the allowance in bytes, and so many times the size of the original. */
#ifndef WKL_CONVERT_COPY_H
#define WKL_CONVERT_COPY_H

#include "convert/reference.h"

enum { WKL_COPY_ALLOWANCE = 64 << 20, WKL_COPY_GROWTH = 8 };

/* A channel in Lua, of the class `channel_class` in the state's upcalls. Copying shares it. */
typedef struct wkl_channel_object {
    wk_channel *channel;
    bool is_shared;
    bool is_being_shared;
    wkl_backlog backlog;
    uintptr_t last_key;   /* of its locker; 0 while it has none */
    size_t keyed_senders; /* that wait with a key of it */
    wkl_anchor anchor;    /* of the userdata, while there are any */
} wkl_channel_object;

void wkl_push_value(wkl_state *state, lua_State *L, const wk_value *value);

/* The same, but may move out of `value`, which also serves host objects that cannot be cloned. */
void wkl_push_taken(wkl_state *state, lua_State *L, wk_value *value);

/* Pushes what an error value is in Lua. */
void wkl_push_error(wkl_state *state, lua_State *L, const wk_value *error);

/* Has the error table on top of the stack stand for this error. */
void wkl_set_origin(const wkl_state *state, lua_State *L, const wk_value *error);

/* Ends a wait with its result as a Lua value, or with what wkl_fail returns. */
int wkl_finish_value(lua_State *L, wk_status status, wk_value *result);

/* wk_lua_to_value. Needs six free stack slots. */
wk_status wkl_to_value(wkl_state *state, lua_State *L, int index, wk_value *out);

/* Copies the items 1 to `count` of the table at `index` as a list, even if some are nil. */
wk_status wkl_sequence_to_value(wkl_state *state, lua_State *L, int index, size_t count,
                                wk_value *out);

/* Makes the error value that wk_lua_call describes. */
void wkl_failure_to_value(wkl_state *state, lua_State *L, int index, wk_value *out);

/* For a finalizer that keeps the failure at `index`: the host's object that is its error, or the
 * cause of that, is due to be finalized next, so it gets a new hold on it. May raise. */
void wkl_revive_failure(wkl_state *state, lua_State *L, int index);

#endif
