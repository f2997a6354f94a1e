/* Copying values into Lua. */
#include "convert/copy.h"
#include "task/failure.h"

#include <limits.h>

/* Keeping track of repeats costs time, so it is left out for small copies and small strings. */
enum { UNTRACKED_BYTES = 1 << 20, UNTRACKED_LENGTH = 64 };

typedef struct pusher {
    wkl_state *state;
    lua_State *L;
    int seen; /* a stack slot for the set of parts, which is nil until it is needed */
    size_t fresh_bytes;
    size_t repeated_bytes;
} pusher;

static void push(pusher *self, const wk_value *value);

static void spend(pusher *self, const void *part, size_t bytes) {
    lua_State *L = self->L;
    if (self->fresh_bytes < UNTRACKED_BYTES) {
        self->fresh_bytes += bytes;
        return;
    }
    if (lua_isnil(L, self->seen)) {
        lua_newtable(L);
        lua_replace(L, self->seen);
    }
    lua_rawgetp(L, self->seen, part);
    *(lua_isnil(L, -1) ? &self->fresh_bytes : &self->repeated_bytes) += bytes;
    lua_pop(L, 1);
    lua_pushboolean(L, true);
    lua_rawsetp(L, self->seen, part);
    if (self->repeated_bytes > WKL_COPY_ALLOWANCE + WKL_COPY_GROWTH * self->fresh_bytes) {
        luaL_error(L, "a value holds the same parts too often to be copied");
    }
}

static void push_container(pusher *self, const wk_value *value) {
    lua_State *L = self->L;
    const wk_value *items = value->as.list.items;
    if (value->as.list.count > INT_MAX) {
        luaL_error(L, "a list or map is too long for Lua");
    }
    int count = (int)value->as.list.count;
    bool is_list = value->kind == WK_LIST;
    luaL_checkstack(L, LUA_MINSTACK, "a value nests too deeply");
    spend(self, items, (value->as.list.count + 2) * sizeof *items);
    lua_createtable(L, is_list ? count : 0, is_list ? 0 : count / 2);
    for (int position = 0; position < count; position++) {
        push(self, &items[position]);
        if (is_list) {
            lua_rawseti(L, -2, position + 1);
        } else if (position % 2 == 1) {
            lua_rawset(L, -3);
        }
    }
}

static void push(pusher *self, const wk_value *value) {
    bool is_string = value->kind == WK_TEXT || value->kind == WK_BYTES;
    if (is_string && value->as.string.length > UNTRACKED_LENGTH) {
        spend(self, value->as.string.data, value->as.string.length);
    }
    if (value->kind == WK_LIST || value->kind == WK_MAP) {
        push_container(self, value);
    } else {
        wkl_push_value(self->state, self->L, value);
    }
}

static void push_tree(wkl_state *state, lua_State *L, const wk_value *value) {
    lua_pushnil(L);
    pusher self = {.state = state, .L = L, .seen = lua_gettop(L)};
    push_container(&self, value);
    lua_remove(L, self.seen);
}

/* False if the object is left to be opaque. */
static bool push_known_host(wkl_state *state, lua_State *L, const wk_value *value) {
    if (wkl_push_referent(state, L, value)) {
        return true;
    }
    wk_channel *channel = wk_channel_from_value(value);
    if (channel != NULL) {
        wkl_channel_object *object = wkl_new(L, state->upcalls->channel_class);
        *object = (wkl_channel_object){.channel = wk_channel_retain(channel), .is_shared = true};
        return true;
    }
    return state->config.push_host != NULL && state->config.push_host(state->config.data, L, value);
}

void wkl_push_value(wkl_state *state, lua_State *L, const wk_value *value) {
    if (value->kind > WK_BYTES) {
        luaL_checkstack(L, LUA_MINSTACK, "a value nests too deeply");
    }
    switch (value->kind) {
    case WK_BOOL:
        lua_pushboolean(L, value->as.boolean);
        break;
    case WK_INTEGER:
        wkl_push_integer(L, value->as.integer);
        break;
    case WK_FLOAT:
        lua_pushnumber(L, value->as.number);
        break;
    case WK_TEXT:
    case WK_BYTES:
        lua_pushlstring(L, value->as.string.data, value->as.string.length);
        break;
    case WK_LIST:
    case WK_MAP:
        push_tree(state, L, value);
        break;
    case WK_ERROR:
        wkl_push_error(state, L, value);
        break;
    case WK_HOST:
        if (!push_known_host(state, L, value) &&
            wk_value_clone(value, wkl_new_opaque(L)) != WK_OK) {
            luaL_error(L, "a host object cannot be copied into Lua, as its type has no `retain`");
        }
        break;
    default:
        lua_pushnil(L);
    }
}

void wkl_push_taken(wkl_state *state, lua_State *L, wk_value *value) {
    if (value->kind != WK_HOST) {
        wkl_push_value(state, L, value);
    } else if (!push_known_host(state, L, value)) {
        wk_lua_push_object(L, value);
    }
    /* The task would keep it until its next wait ends. */
    if (value->kind > WK_FLOAT) {
        wk_value_drop(value);
    }
}

void wkl_push_error(wkl_state *state, lua_State *L, const wk_value *error) {
    if (wkl_push_referent(state, L, wk_error_cause(error))) {
        return;
    }
    wkl_push_error_table(state, L, wk_error_status(error), wk_error_message(error));
    (void)wk_value_clone(error, wkl_new_opaque(L));
    lua_setfield(L, -2, "origin");
}

int wkl_finish_value(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    wkl_push_taken(wkl_state_of(L), L, result);
    return 1;
}
