#include "convert/reference.h"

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

static const wkl_class opaque_class;

static void release_opaque(void *object) {
    wk_value_drop(object);
}

static int opaque_equals(lua_State *L) {
    const wk_value *first = wk_lua_to_object(L, 1);
    const wk_value *second = wk_lua_to_object(L, 2);
    lua_pushboolean(L, first && second && first->as.host.object == second->as.host.object &&
                           first->as.host.type == second->as.host.type);
    return 1;
}

static int opaque_to_string(lua_State *L) {
    const wk_value *value = wk_lua_to_object(L, 1);
    const char *name = value != NULL ? value->as.host.type->name : NULL;
    lua_pushfstring(L, "%s: %p", name != NULL ? name : opaque_class.name,
                    value != NULL ? value->as.host.object : lua_touserdata(L, 1));
    return 1;
}

static const wkl_function opaque_metamethods[] = {
    {"__eq", opaque_equals, false}, {"__tostring", opaque_to_string, false}, {0}};

static const wkl_class opaque_class = {.name = "wakeful.object",
                                       .size = sizeof(wk_value),
                                       .release = release_opaque,
                                       .metamethods = opaque_metamethods};

wk_value *wkl_new_opaque(lua_State *L) {
    return wkl_new(L, &opaque_class);
}

const wk_value *wkl_test_opaque(lua_State *L, int index) {
    return wkl_test(L, index, &opaque_class);
}

void wk_lua_push_object(lua_State *L, wk_value *object) {
    *wkl_new_opaque(L) = *object;
    *object = wk_nil();
}

const wk_value *wk_lua_to_object(lua_State *L, int index) {
    const wk_value *value = wkl_test_opaque(L, index);
    return value != NULL && value->kind == WK_HOST ? value : NULL;
}
