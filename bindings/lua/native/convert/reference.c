#include "convert/reference.h"
#include "convert/weak.h"

typedef struct reference {
    size_t count;
    wkl_state *state;
    wkl_anchor anchor; /* 0 for nil */
    int type;
} reference;

static void retain_reference(void *object) {
    ((reference *)object)->count++;
}

static void release_reference(void *object) {
    reference *self = object;
    if (--self->count == 0) {
        wkl_anchor_free(&self->state->anchors, &self->anchor);
        wkl_state_release(self->state);
        wk_free(self, sizeof *self);
    }
}

static const wk_host_type reference_type = {.size = sizeof reference_type,
                                            .name = "Lua value",
                                            .release = release_reference,
                                            .retain = retain_reference};

static const reference *as_reference(const wk_value *value) {
    bool matches = value->kind == WK_HOST && value->as.host.type == &reference_type;
    return matches ? value->as.host.object : NULL;
}

static int anchor_argument(lua_State *L) {
    reference *self = lua_touserdata(L, 2);
    lua_pop(L, 1);
    self->anchor = wkl_anchor_new(&self->state->anchors, L);
    return 0;
}

static bool anchor(reference *self, lua_State *L, int index) {
    lua_pushvalue(L, index);
    if (self->state->anchors.free_count != 0) {
        self->anchor = wkl_anchor_new(&self->state->anchors, L);
    } else if (wkl_protected(L, anchor_argument, self, 1, 0) != LUA_OK) {
        lua_pop(L, 1);
    }
    return self->anchor != 0;
}

wk_status wkl_to_reference(wkl_state *state, lua_State *L, int index, wk_value *out) {
    reference *self = wk_alloc(sizeof *self);
    if (self != NULL) {
        bool is_nil = lua_isnoneornil(L, index);
        *self = (reference){1, state, 0, is_nil ? LUA_TNIL : lua_type(L, index)};
        if (is_nil || anchor(self, L, index)) {
            wkl_state_retain(state);
            *out = wk_host(&reference_type, self);
            return WK_OK;
        }
        wk_free(self, sizeof *self);
    }
    *out = wk_error(WK_E_NO_MEMORY);
    return WK_E_NO_MEMORY;
}

bool wkl_push_referent(const wkl_state *state, lua_State *L, const wk_value *value) {
    const reference *self = as_reference(value);
    if (self == NULL || self->state != state) {
        return false;
    }
    wkl_push_anchored(&state->anchors, L, self->anchor);
    return true;
}

int wk_lua_reference_type(const wk_value *value) {
    const reference *self = as_reference(value);
    return self != NULL ? self->type : LUA_TNONE;
}

void wk_lua_replace_referent(lua_State *L, const wk_value *value) {
    const reference *self = as_reference(value);
    if (self != NULL && self->state == wkl_state_find(L) && self->anchor != 0 &&
        !lua_isnil(L, -1)) {
        wkl_anchor_set(&self->state->anchors, L, self->anchor);
    } else {
        lua_pop(L, 1);
    }
}

static void push_identity(lua_State *L, const void *kind, const void *object) {
    const void *const key[] = {kind, object};
    luaL_checkstack(L, LUA_MINSTACK / 2, NULL);
    lua_pushlstring(L, (const char *)key, sizeof key);
}

bool wk_lua_recall(lua_State *L, const void *kind, const void *object) {
    push_identity(L, kind, object);
    wkl_weak_get(wkl_state_of(L), L, WKL_KEPT_IDENTITIES);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        return false;
    }
    return true;
}

void wk_lua_remember(lua_State *L, const void *kind, const void *object) {
    push_identity(L, kind, object);
    lua_pushvalue(L, -2);
    wkl_weak_set(wkl_state_of(L), L, WKL_KEPT_IDENTITIES);
}

typedef struct opaque {
    wk_value value;
    size_t repeats; /* further references, to an object whose type has no `retain` */
} opaque;

static const wkl_class opaque_class;

static void release_opaque(void *object) {
    opaque *self = object;
    for (; self->repeats > 0; self->repeats--) {
        wk_value repeat = self->value;
        wk_value_drop(&repeat);
    }
    wk_value_drop(&self->value);
}

static int opaque_to_string(lua_State *L) {
    const wk_value *value = wk_lua_to_object(L, 1);
    const char *name = value != NULL ? value->as.host.type->name : NULL;
    lua_pushfstring(L, "%s: %p", name != NULL ? name : opaque_class.name,
                    value != NULL ? value->as.host.object : lua_touserdata(L, 1));
    return 1;
}

static const wkl_function opaque_metamethods[] = {{"__tostring", opaque_to_string, false}, {0}};

static const wkl_class opaque_class = {.name = "wakeful.object",
                                       .size = sizeof(opaque),
                                       .release = release_opaque,
                                       .metamethods = opaque_metamethods};

wk_value *wkl_new_opaque(lua_State *L) {
    return wkl_new(L, &opaque_class);
}

const wk_value *wkl_test_opaque(lua_State *L, int index) {
    return wkl_test(L, index, &opaque_class);
}

/* Pushes the one opaque value of a host object. It holds nil if it is new. */
static opaque *push_opaque_for(lua_State *L, const wk_value *object) {
    if (object->kind != WK_HOST) {
        return wkl_new(L, &opaque_class);
    }
    if (wk_lua_recall(L, object->as.host.type, object->as.host.object)) {
        opaque *known = wkl_test(L, -1, &opaque_class);
        if (known != NULL) {
            return known;
        }
        lua_pop(L, 1);
    }
    opaque *self = wkl_new(L, &opaque_class);
    wk_lua_remember(L, object->as.host.type, object->as.host.object);
    return self;
}

void wkl_push_opaque(lua_State *L, const wk_value *object) {
    opaque *self = push_opaque_for(L, object);
    if (self->value.kind == WK_NIL && wk_value_clone(object, &self->value) != WK_OK) {
        luaL_error(L, "a host object cannot be copied into Lua, as its type has no `retain`");
    }
}

void wk_lua_push_object(lua_State *L, wk_value *object) {
    opaque *self = push_opaque_for(L, object);
    if (self->value.kind == WK_NIL) {
        self->value = *object;
    } else if (object->as.host.type->retain == NULL) {
        self->repeats++;
    } else {
        wk_value_drop(object);
    }
    *object = wk_nil();
}

const wk_value *wk_lua_to_object(lua_State *L, int index) {
    const wk_value *value = wkl_test_opaque(L, index);
    return value != NULL && value->kind == WK_HOST ? value : NULL;
}
