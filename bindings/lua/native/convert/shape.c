/* Most shapes need no notes, and are stored as one number. */
#include "convert/shape.h"
#include "convert/weak.h"

#include <limits.h>

/* Below 2^53, so that it is exact in every Lua. */
enum { DECLARED_BIT = 4, ENDS_IN_NIL_BIT, TAG_SHIFT, FUNCTIONS_SHIFT = 14, LENGTH_SHIFT = 22 };

static void push_packed(lua_State *L, const wkl_shape *shape) {
    wkl_push_integer(L, shape->kind | shape->is_declared << DECLARED_BIT |
                            shape->ends_in_nil << ENDS_IN_NIL_BIT | shape->tag << TAG_SHIFT |
                            shape->functions << FUNCTIONS_SHIFT |
                            shape->length * (INT64_C(1) << LENGTH_SHIFT));
}

static int64_t pop_integer(lua_State *L) {
    int64_t integer = 0;
    (void)wkl_to_integer(L, -1, &integer);
    lua_pop(L, 1);
    return integer;
}

wkl_shape wkl_push_shape(const wkl_state *state, lua_State *L, int index) {
    lua_pushvalue(L, index);
    wkl_weak_get(state, L, WKL_KEPT_SHAPES);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        lua_pushvalue(L, index);
        wkl_weak_get(state, L, WKL_KEPT_OLD_SHAPES);
    }
    if (lua_istable(L, -1)) {
        lua_rawgeti(L, -1, WKL_NOTE_SHAPE);
    } else {
        lua_pushnil(L);
        lua_insert(L, -2);
    }
    int64_t packed = pop_integer(L);
    return (wkl_shape){.kind = packed & ((1 << DECLARED_BIT) - 1),
                       .tag = (uint8_t)(packed >> TAG_SHIFT),
                       .functions = (uint8_t)(packed >> FUNCTIONS_SHIFT),
                       .is_declared = packed >> DECLARED_BIT & 1,
                       .ends_in_nil = packed >> ENDS_IN_NIL_BIT & 1,
                       .length = (int)(packed >> LENGTH_SHIFT),
                       .notes = lua_gettop(L)};
}

void wkl_set_shape(wkl_state *state, lua_State *L, int index, const wkl_shape *shape) {
    lua_pushvalue(L, index);
    push_packed(L, shape);
    if (lua_istable(L, shape->notes)) {
        lua_rawseti(L, shape->notes, WKL_NOTE_SHAPE);
        lua_pushvalue(L, shape->notes);
    }
    wkl_weak_set(state, L, WKL_KEPT_SHAPES);
}

void wkl_set_note(lua_State *L, const wkl_shape *shape, int note) {
    if (!lua_istable(L, shape->notes)) {
        lua_createtable(L, WKL_NOTE_FIRST_NULL, 0);
        lua_replace(L, shape->notes);
    }
    lua_rawseti(L, shape->notes, note);
}

bool wkl_push_note(lua_State *L, const wkl_shape *shape, int note) {
    if (!lua_istable(L, shape->notes)) {
        return false;
    }
    lua_rawgeti(L, shape->notes, note);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        return false;
    }
    return true;
}

/* Lists that hold nil. Lua tells of a write only if the item was nil, so the removal of any other
 * is noticed afterwards: the list no longer ends in a value, although it did. */

static bool is_nil_at(lua_State *L, int index, int position) {
    lua_rawgeti(L, index, position);
    bool is_nil = lua_isnil(L, -1);
    lua_pop(L, 1);
    return is_nil;
}

/* 0 for a table that is no list with nil in it. */
static int last_nil(lua_State *L, const wkl_shape *shape) {
    return wkl_push_note(L, shape, WKL_NOTE_LAST_NIL) ? (int)pop_integer(L) : 0;
}

int wkl_padded_length(lua_State *L, int index, const wkl_shape *shape) {
    int length = shape->length;
    int limit = last_nil(L, shape);
    if (limit == 0) {
        return 0;
    }
    if (length > 0 && !shape->ends_in_nil && is_nil_at(L, index, length)) {
        do {
            length--;
        } while (length > limit && is_nil_at(L, index, length));
    }
    while (length < INT_MAX && !is_nil_at(L, index, length + 1)) { /* as after rawset */
        length++;
    }
    return length;
}

static void store_length(lua_State *L, wkl_shape *shape, int length) {
    shape->length = length;
    shape->ends_in_nil = length > 0 && is_nil_at(L, 1, length);
    push_packed(L, shape);
    wkl_set_note(L, shape, WKL_NOTE_SHAPE);
}

/* A script that copies a table may have given the copy this metatable, but not the shape. */
static int padded_len(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    wkl_shape shape = wkl_push_shape(wkl_state_of(L), L, 1);
    if (last_nil(L, &shape) == 0) {
        wkl_push_integer(L, (int64_t)lua_rawlen(L, 1));
        return 1;
    }
    store_length(L, &shape, wkl_padded_length(L, 1, &shape));
    wkl_push_integer(L, shape.length);
    return 1;
}

static int padded_newindex(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 3);
    wkl_shape shape = wkl_push_shape(wkl_state_of(L), L, 1);
    int limit = last_nil(L, &shape);
    int length = wkl_padded_length(L, 1, &shape);
    lua_pushvalue(L, 2);
    lua_pushvalue(L, 3);
    lua_rawset(L, 1);
    int64_t key = 0;
    if (limit == 0 || lua_type(L, 2) != LUA_TNUMBER || !wkl_to_integer(L, 2, &key) || key < 1 ||
        key > (int64_t)length + 1 || key == INT_MAX) {
        return 0;
    }
    int position = (int)key;
    if (!lua_isnil(L, 3)) {
        /* table.insert moves a nil up as it fills its place. */
        limit += position == limit && position < length && is_nil_at(L, 1, position + 1);
        length += position > length;
    } else if (position == length) {
        length--; /* as table.remove ends */
    } else if (position > length && length > 0 && is_nil_at(L, 1, length)) {
        limit = ++length; /* as table.insert begins */
    }
    wkl_push_integer(L, limit);
    wkl_set_note(L, &shape, WKL_NOTE_LAST_NIL);
    store_length(L, &shape, length);
    return 0;
}

static int declare(lua_State *L, uint8_t kind) {
    wkl_state *state = wkl_state_of(L);
    if (lua_gettop(L) == 0) {
        lua_newtable(L);
    } else if (!lua_istable(L, 1)) {
        return wkl_type_error(L, 1, "table");
    }
    wkl_shape shape = wkl_push_shape(state, L, 1);
    shape.kind = kind;
    shape.tag = 0;
    shape.is_declared = true;
    wkl_set_shape(state, L, 1, &shape);
    lua_settop(L, 1);
    return 1;
}

static int declare_array(lua_State *L) {
    return declare(L, WK_LIST);
}

static int declare_object(lua_State *L) {
    return declare(L, WK_MAP);
}

static const wkl_class bytes_class;

bool wkl_push_bytes(lua_State *L, int index) {
    if (wkl_test(L, index, &bytes_class) == NULL) {
        return false;
    }
    wkl_get_attached(L, index);
    return true;
}

static int bytes_to_string(lua_State *L) {
    return wkl_push_bytes(L, 1) ? 1 : wkl_type_error(L, 1, bytes_class.name);
}

static int bytes_length(lua_State *L) {
    bytes_to_string(L);
    wkl_push_integer(L, (int64_t)lua_rawlen(L, -1));
    return 1;
}

static int bytes_equal(lua_State *L) {
    lua_pushboolean(L, wkl_push_bytes(L, 1) && wkl_push_bytes(L, 2) && lua_rawequal(L, -1, -2));
    return 1;
}

static const wkl_function bytes_metamethods[] = {{"__tostring", bytes_to_string, false},
                                                 {"__len", bytes_length, false},
                                                 {"__eq", bytes_equal, false},
                                                 {0}};

static const wkl_class bytes_class = {.name = "wakeful.bytes", .metamethods = bytes_metamethods};

static int declare_bytes(lua_State *L) {
    if (!wkl_push_bytes(L, 1) && lua_type(L, 1) != LUA_TSTRING) {
        return wkl_type_error(L, 1, "string");
    }
    int string = lua_type(L, 1) == LUA_TSTRING ? 1 : lua_gettop(L);
    wkl_new(L, &bytes_class);
    lua_pushvalue(L, string);
    wkl_set_attached(L, -2);
    return 1;
}

void wkl_open_shapes(wkl_state *state, lua_State *L) {
    static const wkl_function padded[] = {
        {"__len", padded_len, false}, {"__newindex", padded_newindex, false}, {0}};
    static const wkl_function functions[] = {{"array", declare_array, false},
                                             {"object", declare_object, false},
                                             {"bytes", declare_bytes, false},
                                             {0}};
    wkl_open_weak_tables(state, L);
    lua_newtable(L);
    wkl_set_functions(L, "", padded);
    wkl_keep(state, L, WKL_KEPT_PADDED_TYPE);
    wkl_set_functions(L, "wakeful.", functions);
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, -2, "null");
}
