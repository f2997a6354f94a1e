/* Functions, classes and argument checks. */
#include "module.h"
#include "task.h"

#include <string.h>

/* Comes before each object. The class's address serves as a mark that no script can forge. */
typedef struct header {
    const wkl_class *type;
} header;

void wkl_push_function(wkl_state *state, lua_State *L, const char *prefix,
                       const wkl_function *function) {
    lua_pushfstring(L, "%s%s", prefix, function->name);
    lua_pushcclosure(L, function->call, 1);
    if (function->waits) {
        wkl_make_waiting(state, L, function->name);
    }
}

void wkl_set_functions_named(lua_State *L, const char *prefix, const wkl_function *functions) {
    wkl_state *state = wkl_state_of(L);
    for (; functions != NULL && functions->name != NULL; functions++) {
        wkl_push_function(state, L, prefix, functions);
        lua_setfield(L, -2, functions->name);
    }
}

void wkl_set_functions(lua_State *L, const wkl_function *functions) {
    wkl_set_functions_named(L, "", functions);
}

static int finalize_object(lua_State *L) {
    header *object = lua_touserdata(L, 1);
    object->type->release(object + 1);
    memset(object + 1, 0, object->type->size);
    return 0;
}

static int object_to_string(lua_State *L) {
    const header *object = lua_touserdata(L, 1);
    lua_pushfstring(L, "%s: %p", object->type->name, (const void *)object);
    return 1;
}

static void add_methods(lua_State *L, const wkl_class *type) {
    const char *prefix = lua_pushfstring(L, "%s:", type->name);
    lua_insert(L, -2);
    lua_newtable(L);
    wkl_set_functions_named(L, prefix, type->methods);
    lua_getfield(L, -1, "close");
    lua_setfield(L, -3, "__close");
    lua_setfield(L, -2, "__index");
    wkl_set_functions_named(L, prefix, type->metamethods);
    lua_remove(L, -2);
}

void wkl_push_metatable(lua_State *L, const wkl_class *type) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, type);
    if (!lua_isnil(L, -1)) {
        return;
    }
    lua_pop(L, 1);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_newtable(L);
    lua_pushstring(L, type->name);
    lua_setfield(L, -2, "__name");
    /* Scripts get no metatable, so they cannot call a finalizer or give it another object. */
    lua_pushstring(L, type->name);
    lua_setfield(L, -2, "__metatable");
    lua_pushcfunction(L, object_to_string);
    lua_setfield(L, -2, "__tostring");
    if (type->release != NULL) {
        lua_pushcfunction(L, finalize_object);
        lua_setfield(L, -2, "__gc");
    }
    add_methods(L, type);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, type);
}

void *wkl_new(lua_State *L, const wkl_class *type) {
    /* An object that is made during lua_close would never be finalized. */
    if (type->release != NULL) {
        wkl_state_of(L);
    }
    header *object = lua_newuserdata(L, sizeof *object + type->size);
    object->type = type;
    memset(object + 1, 0, type->size);
    wkl_push_metatable(L, type);
    lua_setmetatable(L, -2);
    return object + 1;
}

void *wkl_test(lua_State *L, int index, const wkl_class *type) {
    header *object = lua_touserdata(L, index);
    bool fits = object != NULL && lua_rawlen(L, index) == sizeof *object + type->size;
    return fits && object->type == type ? object + 1 : NULL;
}

void *wkl_check(lua_State *L, int index, const wkl_class *type) {
    void *object = wkl_test(L, index, type);
    if (object == NULL) {
        wkl_type_error(L, index, type->name);
    }
    return object;
}

uint64_t wkl_check_duration(lua_State *L, int index) {
    uint64_t duration = 0;
    if (lua_type(L, index) != LUA_TNUMBER) {
        wkl_type_error(L, index, "number of seconds");
    }
    if (wk_duration_from_seconds(lua_tonumber(L, index), &duration) != WK_OK) {
        wkl_error(L, "bad argument #%d to %s (number of seconds expected, got NaN)", index,
                  wkl_function_name(L));
    }
    return duration;
}

int64_t wkl_check_integer(lua_State *L, int index, int64_t least, int64_t most) {
    const lua_Number limit = 9223372036854775808.0;
    int64_t integer = 0;
    if (lua_type(L, index) != LUA_TNUMBER) {
        wkl_type_error(L, index, "integer");
    }
    bool is_whole = wkl_to_integer(L, index, &integer);
    lua_Number number = lua_tonumber(L, index);
    if (!is_whole && number >= -limit && number < limit) {
        integer = (int64_t)number;
        is_whole = (lua_Number)integer == number;
    }
    if (!is_whole || integer < least || integer > most) {
        wkl_push_integer(L, least);
        wkl_push_integer(L, most);
        lua_pushvalue(L, index < 0 ? index - 2 : index);
        wkl_error(L, "bad argument #%d to %s (integer from %s to %s expected, got %s)", index,
                  wkl_function_name(L), lua_tostring(L, -3), lua_tostring(L, -2),
                  lua_tostring(L, -1));
    }
    return integer;
}

const char *wkl_check_text(lua_State *L, int index) {
    size_t length = 0;
    if (lua_type(L, index) != LUA_TSTRING) {
        wkl_type_error(L, index, "string");
    }
    const char *text = lua_tolstring(L, index, &length);
    if (strlen(text) != length) {
        wkl_error(L, "bad argument #%d to %s (string contains a zero byte)", index,
                  wkl_function_name(L));
    }
    return text;
}

void wkl_check_callable(lua_State *L, int index) {
    if (lua_type(L, index) == LUA_TFUNCTION) {
        return;
    }
    if (lua_isnone(L, index) || !luaL_getmetafield(L, index, "__call")) {
        wkl_type_error(L, index, "function");
    }
    lua_pop(L, 1);
}
