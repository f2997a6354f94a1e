#include "base/compat.h"

#if LUA_VERSION_NUM >= 503

void wkl_set_attached(lua_State *L, int index) {
    lua_setuservalue(L, index);
}

void wkl_get_attached(lua_State *L, int index) {
    lua_getuservalue(L, index);
}

#else

/* Before 5.3 a userdata can hold only a table. */
void wkl_set_attached(lua_State *L, int index) {
    index = lua_absindex(L, index);
    lua_createtable(L, 1, 0);
    lua_insert(L, -2);
    lua_rawseti(L, -2, 1);
    lua_setuservalue(L, index);
}

void wkl_get_attached(lua_State *L, int index) {
    lua_getuservalue(L, index);
    lua_rawgeti(L, -1, 1);
    lua_remove(L, -2);
}

#endif

#if LUA_VERSION_NUM >= 502

int wkl_open_compat(lua_State *L) {
    (void)L;
    return LUA_OK;
}

int wkl_protected(lua_State *L, lua_CFunction function, void *data, int arguments, int results) {
    lua_pushcfunction(L, function);
    lua_insert(L, -arguments - 1);
    lua_pushlightuserdata(L, data);
    return lua_pcall(L, arguments + 1, results, 0);
}

#else

/* Here even a C function without upvalues is allocated, so one made early calls the rest. */

typedef struct request {
    lua_CFunction function;
    void *data;
} request;

static const char dispatcher_key = 0;

static int dispatch(lua_State *L) {
    const request *call = lua_touserdata(L, -1);
    lua_pop(L, 1);
    lua_pushlightuserdata(L, call->data);
    return call->function(L);
}

static int install_dispatcher(lua_State *L) {
    /* LuaJIT allocates when it first sees a light userdata from a region, such as the C stack. */
    lua_pushlightuserdata(L, (void *)&L);
    lua_pop(L, 1);
    lua_pushcfunction(L, dispatch);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &dispatcher_key);
    return 0;
}

int wkl_open_compat(lua_State *L) {
    return lua_cpcall(L, install_dispatcher, NULL);
}

int wkl_protected(lua_State *L, lua_CFunction function, void *data, int arguments, int results) {
    request call = {function, data};
    lua_rawgetp(L, LUA_REGISTRYINDEX, &dispatcher_key);
    lua_insert(L, -arguments - 1);
    lua_pushlightuserdata(L, &call);
    return lua_pcall(L, arguments + 1, results, 0);
}

const char *wkl_tolstring(lua_State *L, int index, size_t *length) {
    index = lua_absindex(L, index);
    if (luaL_callmeta(L, index, "__tostring")) {
        if (!lua_isstring(L, -1)) {
            luaL_error(L, "'__tostring' must return a string");
        }
    } else if (lua_isstring(L, index)) {
        lua_pushvalue(L, index);
    } else if (lua_isboolean(L, index)) {
        lua_pushstring(L, lua_toboolean(L, index) ? "true" : "false");
    } else if (lua_isnil(L, index)) {
        lua_pushliteral(L, "nil");
    } else {
        lua_pushfstring(L, "%s: %p", luaL_typename(L, index), lua_topointer(L, index));
    }
    return lua_tolstring(L, -1, length);
}

#endif

void wkl_pack(lua_State *L, int count) {
    int table = lua_gettop(L) - count + 1;
    lua_createtable(L, count, 0);
    lua_insert(L, table);
    for (int position = count; position > 0; position--) {
        lua_rawseti(L, table, position);
    }
}

static void push_frame(lua_State *L, const lua_Debug *frame) {
    lua_pushfstring(L, frame->currentline > 0 ? "\n\t%s:%d: in " : "\n\t%s: in ", frame->short_src,
                    frame->currentline);
    if (frame->name != NULL) {
        lua_pushfstring(L, "function '%s'", frame->name);
    } else if (frame->linedefined > 0) {
        lua_pushfstring(L, "function <%s:%d>", frame->short_src, frame->linedefined);
    } else {
        lua_pushstring(L, frame->what[0] == 'm' ? "main chunk" : "?");
    }
}

void wkl_push_quick_traceback(lua_State *L, lua_State *coroutine, int level) {
    const int last_level = level + 20;
    lua_Debug frame;
    luaL_checkstack(L, 5, NULL);
    lua_pushliteral(L, "stack traceback:");
    for (; lua_getstack(coroutine, level, &frame); level++) {
        lua_getinfo(coroutine, "Sln", &frame);
        if (level == last_level) {
            lua_pushliteral(L, "\n\t...");
            lua_concat(L, 2);
            break;
        }
        push_frame(L, &frame);
        lua_concat(L, 3);
    }
}

void wkl_push_traceback(lua_State *L, lua_State *coroutine, int level) {
    /* Lua's own takes seconds to find the bottom of a stack that has overflowed. */
    const int deep_stack = 5000;
    lua_Debug frame;
    bool is_quick = lua_getstack(coroutine, deep_stack, &frame);
#if LUA_VERSION_NUM < 502
    is_quick = is_quick || luaL_traceback == NULL;
#endif
    if (is_quick) {
        wkl_push_quick_traceback(L, coroutine, level);
    } else {
        luaL_traceback(L, coroutine, NULL, level);
    }
}

bool wkl_to_file(lua_State *L, int index, FILE **out) {
    void *file = lua_type(L, index) == LUA_TUSERDATA ? lua_touserdata(L, index) : NULL;
    if (file == NULL || !lua_getmetatable(L, index)) {
        return false;
    }
    luaL_getmetatable(L, LUA_FILEHANDLE);
    bool is_file = lua_rawequal(L, -1, -2);
    lua_pop(L, 2);
    if (is_file) {
#if LUA_VERSION_NUM >= 502
        *out = ((luaL_Stream *)file)->closef != NULL ? ((luaL_Stream *)file)->f : NULL;
#else
        *out = *(FILE **)file;
#endif
    }
    return is_file;
}

void wkl_push_main_coroutine(lua_State *L) {
#if LUA_VERSION_NUM >= 502
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
#else
    lua_pushthread(L);
#endif
}

bool wkl_is_collecting(lua_State *L) {
#if LUA_VERSION_NUM >= 502
    return lua_gc(L, LUA_GCISRUNNING, 0) > 0;
#else
    const int is_running = 9; /* LuaJIT's LUA_GCISRUNNING */
    return !WKL_LUAJIT || lua_gc(L, is_running, 0) > 0;
#endif
}

void wkl_close_coroutine(lua_State *coroutine) {
#if LUA_VERSION_NUM > 504 || (LUA_VERSION_NUM == 504 && LUA_VERSION_RELEASE_NUM >= 50406)
    (void)lua_closethread(coroutine, NULL);
#elif LUA_VERSION_NUM == 504 && LUA_VERSION_RELEASE_NUM == 50405
    (void)lua_resetthread(coroutine, NULL);
#elif LUA_VERSION_NUM == 504
    (void)lua_resetthread(coroutine);
#else
    (void)coroutine;
#endif
}
