/* Where a local channel keeps Lua's objects: in a table that its userdata holds, while the queue
 * carries their keys. An anchor would make each a root, and one that leads back to the channel
 * would never be collected.
 *
 * A key owns nothing, and means nothing without its channel, so none may reach a host. In each
 * function `owner` is the absolute index of the channel. */
#ifndef WKL_CONVERT_LOCKER_H
#define WKL_CONVERT_LOCKER_H

#include "convert/copy.h"

extern const wk_host_type wkl_locker_key_type;

static inline bool wkl_is_locker_key(const wk_value *value) {
    return value->kind == WK_HOST && value->as.host.type == &wkl_locker_key_type;
}

/* Stores the value at `index`, and returns its key. May raise. */
wk_value wkl_locker_put(lua_State *L, int owner, wkl_channel_object *channel, int index);

/* Pushes the value that has this key. Needs two stack slots. */
void wkl_locker_push(lua_State *L, int owner, const wk_value *key);

/* Forgets that value. Allocates nothing, and needs three stack slots. */
void wkl_locker_remove(lua_State *L, int owner, const wk_value *key);

/* Does both, and frees the room that a burst has left. */
void wkl_locker_take(lua_State *L, int owner, wkl_channel_object *channel, const wk_value *key);

/* Replaces each key in the queue by a reference. False if memory is short. */
bool wkl_locker_empty(wkl_state *state, lua_State *L, int owner, const wkl_channel_object *channel);

#endif
