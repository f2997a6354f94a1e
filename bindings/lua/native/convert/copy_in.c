/* Copying values into Lua. */
#include "convert/copy.h"
#include "convert/shape.h"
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

/* Pops a value into the note that is a table, under a copy of the key at `key`. */
static void add_to_note(lua_State *L, const wkl_shape *shape, int note, int key) {
    if (!wkl_push_note(L, shape, note)) {
        lua_newtable(L);
        lua_pushvalue(L, -1);
        wkl_set_note(L, shape, note);
    }
    lua_pushvalue(L, key);
    lua_pushvalue(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 2);
}

static void count_function(lua_State *L, wkl_shape *shape) {
    shape->functions += lua_isfunction(L, -1) && shape->functions < WKL_MANY_FUNCTIONS;
}

/* Pushes `item`, whose key is on top of the stack. */
static void push_item(pusher *self, wkl_shape *shape, const wk_value *item) {
    lua_State *L = self->L;
    int key = lua_gettop(L);
    push(self, item);
    if (item->kind == WK_HOST) {
        count_function(L, shape);
    } else if (item->kind == WK_BYTES) {
        lua_pushvalue(L, -1);
        add_to_note(L, shape, WKL_NOTE_BYTES, key);
        if (wk_value_tag(item) != WK_TAG_NONE) {
            lua_pushinteger(L, wk_value_tag(item));
            add_to_note(L, shape, WKL_NOTE_TAGS, key);
        }
    }
}

static void fill_list(pusher *self, int table, wkl_shape *shape, const wk_value *items) {
    lua_State *L = self->L;
    int last_nil = 0;
    for (int position = 1; position <= shape->length; position++) {
        lua_pushinteger(L, position);
        push_item(self, shape, &items[position - 1]);
        last_nil = lua_isnil(L, -1) ? position : last_nil;
        lua_rawseti(L, table, position);
        lua_pop(L, 1);
    }
    if (last_nil > 0) {
        shape->ends_in_nil = last_nil == shape->length;
        lua_pushinteger(L, last_nil);
        wkl_set_note(L, shape, WKL_NOTE_LAST_NIL);
        wkl_push_kept(self->state, L, WKL_KEPT_PADDED_TYPE);
        lua_setmetatable(L, table);
    }
}

static void push_key(pusher *self, int table, wkl_shape *shape, const wk_value *key) {
    lua_State *L = self->L;
    push(self, key);
    lua_pushvalue(L, -1);
    lua_rawget(L, table);
    if (!lua_isnil(L, -1)) {
        luaL_error(L, "two keys are both '%s' in Lua, so one would be lost",
                   luaL_tolstring(L, -2, NULL));
    }
    lua_pop(L, 1);
    if (key->kind == WK_HOST) {
        count_function(L, shape);
    } else if (key->kind == WK_BYTES) {
        lua_pushboolean(L, true);
        add_to_note(L, shape, WKL_NOTE_BYTE_KEYS, lua_gettop(L) - 1);
    }
}

static void fill_map(pusher *self, int table, wkl_shape *shape, const wk_value *items, int count) {
    lua_State *L = self->L;
    int next_null = WKL_NOTE_FIRST_NULL;
    for (int position = 0; position < count; position += 2) {
        push_key(self, table, shape, &items[position]);
        push_item(self, shape, &items[position + 1]);
        if (lua_isnil(L, -1)) {
            /* Until the end it holds false, so that a later key can collide with it. */
            lua_pop(L, 1);
            lua_pushvalue(L, -1);
            wkl_set_note(L, shape, next_null++);
            lua_pushboolean(L, false);
        }
        lua_rawset(L, table);
    }
    for (int note = WKL_NOTE_FIRST_NULL; note < next_null; note++) {
        lua_rawgeti(L, shape->notes, note);
        lua_pushnil(L);
        lua_rawset(L, table);
    }
}

static void push_container(pusher *self, const wk_value *value) {
    lua_State *L = self->L;
    const wk_value *items = value->as.list.items;
    if (value->as.list.count >= INT_MAX) {
        luaL_error(L, "a list or map is too long for Lua");
    }
    int count = (int)value->as.list.count;
    bool is_list = value->kind == WK_LIST;
    luaL_checkstack(L, LUA_MINSTACK, "a value nests too deeply");
    spend(self, items, (value->as.list.count + 2) * sizeof *items);
    lua_createtable(L, is_list ? count : 0, is_list ? 0 : count / 2);
    int table = lua_gettop(L);
    lua_pushnil(L);
    wkl_shape shape = {.kind = (uint8_t)value->kind,
                       .tag = wk_value_tag(value),
                       .length = is_list ? count : 0,
                       .notes = table + 1};
    if (is_list) {
        fill_list(self, table, &shape, items);
    } else {
        fill_map(self, table, &shape, items, count);
    }
    wkl_set_shape(self->state, L, table, &shape);
    lua_pop(L, 1);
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
        const wkl_class *type = state->upcalls->channel_class;
        if (!wk_lua_recall(L, type, channel)) {
            wkl_channel_object *object = wkl_new(L, type);
            *object =
                (wkl_channel_object){.channel = wk_channel_retain(channel), .is_shared = true};
            wk_lua_remember(L, type, channel);
        }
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
        if (!push_known_host(state, L, value)) {
            wkl_push_opaque(L, value);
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

void wkl_set_origin(const wkl_state *state, lua_State *L, const wk_value *error) {
    wk_value *origin = wkl_new_opaque(L);
    lua_setfield(L, -2, "origin");
    const wk_lua_config *config = &state->config;
    const wk_value *cause = wk_error_cause(error);
    if (cause->kind == WK_HOST && config->push_cause != NULL &&
        config->push_cause(config->data, L, cause)) {
        lua_setfield(L, -2, "cause");
        *origin = wk_error_new(wk_error_status(error), wk_error_message(error), wk_nil());
    } else {
        (void)wk_value_clone(error, origin);
    }
}

void wkl_push_error(wkl_state *state, lua_State *L, const wk_value *error) {
    if (!wkl_push_referent(state, L, wk_error_cause(error))) {
        wkl_push_error_table(state, L, wk_error_status(error), wk_error_message(error));
        wkl_set_origin(state, L, error);
    }
}

int wkl_finish_value(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    wkl_push_taken(wkl_state_of(L), L, result);
    return 1;
}
