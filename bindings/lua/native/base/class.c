#include "base/class.h"

#include <string.h>

/* Comes before each object. The class's address serves as a mark that no script can forge. */
typedef struct header {
    const wkl_class *type;
} header;

static const char settle_key = 0;
static const char sentinel_key = 0;

void wkl_set_settle(lua_State *L) {
    lua_rawsetp(L, LUA_REGISTRYINDEX, &settle_key);
}

/* Each wrapper is compiled apart, so that Lua's own messages name the function. */
void wkl_make_waiting(lua_State *L, const char *name) {
    if (WKL_HAS_CONTINUATIONS) {
        return;
    }
    size_t length = 0;
    lua_pushfstring(L, "local %s, _settle = ... return function(...) return _settle(%s(...)) end",
                    name, name);
    const char *source = lua_tolstring(L, -1, &length);
    if (luaL_loadbuffer(L, source, length, "=wakeful/wrapper") != LUA_OK) {
        lua_error(L);
    }
    lua_remove(L, -2);
    lua_insert(L, -2);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &settle_key);
    lua_call(L, 2, 1);
}

void wkl_set_functions(lua_State *L, const char *prefix, const wkl_function *functions) {
    for (; functions != NULL && functions->name != NULL; functions++) {
        lua_pushfstring(L, "%s%s", prefix, functions->name); /* for wkl_function_name */
        lua_pushcclosure(L, functions->call, 1);
        if (functions->waits) {
            wkl_make_waiting(L, functions->name);
        }
        lua_setfield(L, -2, functions->name);
    }
}

void wkl_add_module(lua_State *L, const char *name, const char *prefix,
                    const wkl_function *functions) {
    lua_newtable(L);
    wkl_set_functions(L, prefix, functions);
    lua_setfield(L, -2, name);
}

void **wkl_new_sentinel(lua_State *L, lua_CFunction finalize) {
    void **sentinel = lua_newuserdata(L, sizeof *sentinel);
    *sentinel = NULL;
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, finalize);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &sentinel_key);
    return sentinel;
}

void *wkl_read_sentinel(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &sentinel_key);
    void **sentinel = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return sentinel != NULL ? *sentinel : NULL;
}

void *wkl_check_open(lua_State *L) {
    void *pointer = wkl_read_sentinel(L);
    if (pointer == NULL) {
        luaL_error(L, "wakeful is not open in this Lua state, or the state is being closed");
        __builtin_unreachable();
    }
    return pointer;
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
    wkl_set_functions(L, prefix, type->methods);
    lua_getfield(L, -1, "close");
    lua_setfield(L, -3, "__close");
    lua_setfield(L, -2, "__index");
    wkl_set_functions(L, prefix, type->metamethods);
    lua_remove(L, -2);
}

static void push_metatable(lua_State *L, const wkl_class *type) {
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

void wkl_push_methods(lua_State *L, const wkl_class *type) {
    push_metatable(L, type);
    lua_getfield(L, -1, "__index");
    lua_remove(L, -2);
}

void *wkl_new(lua_State *L, const wkl_class *type) {
    /* An object that is made during lua_close would never be finalized. */
    if (type->release != NULL) {
        wkl_check_open(L);
    }
    header *object = lua_newuserdata(L, sizeof *object + type->size);
    object->type = type;
    memset(object + 1, 0, type->size);
    push_metatable(L, type);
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

void *wkl_check_live(lua_State *L, int index, const wkl_class *type) {
    void **object = wkl_check(L, index, type);
    if (*object == NULL) {
        wkl_raise_status(L, WK_E_CLOSED);
    }
    return object;
}
