#include "convert/locker.h"

enum { KEYS_PER_TABLE = 256 };

static void retain_key(void *key) {
    (void)key;
}

const wk_host_type wkl_locker_key_type = {
    .size = sizeof wkl_locker_key_type, .name = "Lua value", .retain = retain_key};

wk_value wkl_locker_put(lua_State *L, int owner, wkl_channel_object *channel, int index) {
    if (wkl_unlikely(channel->last_key == 0)) {
        lua_newtable(L);
        /* A finalizer may have sent something meanwhile. */
        if (channel->last_key == 0) {
            lua_setuservalue(L, owner);
        } else {
            lua_pop(L, 1);
        }
    }
    channel->last_key += channel->last_key == UINTPTR_MAX ? 2 : 1;
    void *key = (void *)channel->last_key; /* NOLINT(performance-no-int-to-ptr) */
    lua_getuservalue(L, owner);
    lua_pushvalue(L, index);
    lua_rawsetp(L, -2, key);
    lua_pop(L, 1);
    return wk_host(&wkl_locker_key_type, key);
}

void wkl_locker_push(lua_State *L, int owner, const wk_value *key) {
    lua_getuservalue(L, owner);
    lua_rawgetp(L, -1, key->as.host.object);
    lua_remove(L, -2);
}

void wkl_locker_remove(lua_State *L, int owner, const wk_value *key) {
    lua_getuservalue(L, owner);
    lua_pushnil(L);
    lua_rawsetp(L, -2, key->as.host.object);
    lua_pop(L, 1);
}

/* Lua never shrinks a table that has been emptied. */
static int renew_if_empty(lua_State *L) {
    wkl_channel_object *channel = lua_touserdata(L, 2);
    lua_newtable(L); /* first, since it may run finalizers */
    lua_getuservalue(L, 1);
    lua_pushnil(L);
    if (!lua_next(L, -2) && channel->last_key != 0) {
        lua_pop(L, 1);
        lua_setuservalue(L, 1);
        channel->last_key = 1;
    }
    return 0;
}

void wkl_locker_take(lua_State *L, int owner, wkl_channel_object *channel, const wk_value *key) {
    lua_getuservalue(L, owner);
    lua_rawgetp(L, -1, key->as.host.object);
    lua_pushnil(L);
    lua_rawsetp(L, -3, key->as.host.object);
    lua_replace(L, -2);
    if (wkl_unlikely(channel->last_key > KEYS_PER_TABLE) &&
        channel->last_key == (uintptr_t)key->as.host.object) {
        lua_pushvalue(L, owner);
        if (wkl_protected(L, renew_if_empty, channel, 1, 0) != LUA_OK) {
            lua_pop(L, 1);
        }
    }
}

typedef struct emptying {
    wkl_state *state;
    lua_State *L;
    int owner;
    bool has_failed;
} emptying;

static wk_status key_to_reference(void *data, const wk_value *value, wk_value *out) {
    emptying *self = data;
    if (!wkl_is_locker_key(value)) {
        return WK_E_INVALID;
    }
    wkl_locker_push(self->L, self->owner, value);
    wk_status status = wkl_to_reference(self->state, self->L, lua_gettop(self->L), out);
    lua_pop(self->L, 1);
    if (status == WK_OK) {
        wkl_locker_remove(self->L, self->owner, value);
    } else {
        self->has_failed = true;
    }
    return status;
}

bool wkl_locker_empty(wkl_state *state, lua_State *L, int owner,
                      const wkl_channel_object *channel) {
    emptying job = {state, L, owner, false};
    if (channel->last_key != 0) {
        (void)wk_channel_share(channel->channel, key_to_reference, &job);
    }
    return !job.has_failed;
}
