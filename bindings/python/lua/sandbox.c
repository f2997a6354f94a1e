/* The functions of the base library that a safe state has in a narrower form. setup.lua removes
 * those that it does not have at all.
 *
 * Each looks at its arguments and then runs the stock function, its upvalue, in the same frame. So
 * errors and tracebacks point at the script, as the stock function's would. */
#include "interpreter.h"

static int run_stock(lua_State *L) {
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

/* Lua does not verify bytecode. */
static int safe_load(lua_State *L) {
    enum { MODE = 3 };
    if (lua_gettop(L) < MODE) {
        lua_settop(L, MODE);
    }
    lua_pushliteral(L, "t");
    lua_replace(L, MODE);
    return run_stock(L);
}

static int safe_collectgarbage(lua_State *L) {
    static const char *const options[] = {"collect", "count", "step", NULL};
    luaL_checkoption(L, 1, "collect", options);
    return run_stock(L);
}

/* No hook runs in a finalizer, so a busy one could never be stopped. */
static int safe_setmetatable(lua_State *L) {
    if (lua_istable(L, 2)) {
        lua_pushliteral(L, "__gc");
        if (lua_rawget(L, 2) != LUA_TNIL) {
            return luaL_error(L, "__gc is not allowed in a safe state; use __close or wk.defer");
        }
        lua_pop(L, 1);
    }
    return run_stock(L);
}

/* The metatable of a userdata has a finalizer that a script could replace. */
static int safe_getmetatable(lua_State *L) {
    if (lua_isuserdata(L, 1)) {
        lua_pushnil(L);
        return 1;
    }
    return run_stock(L);
}

/* Nor does a hook run in the handler of an error that the hook itself raised. */
static int handle_unless_stopping(lua_State *L) {
    if (!wk_lua_is_stopping(L)) {
        lua_pushvalue(L, lua_upvalueindex(1));
        lua_insert(L, 1);
        lua_call(L, 1, 1);
    }
    return 1;
}

static int safe_xpcall(lua_State *L) {
    luaL_checktype(L, 2, LUA_TFUNCTION);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, handle_unless_stopping, 1);
    lua_replace(L, 2);
    return run_stock(L);
}

int wkpl_narrow_base(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"collectgarbage", safe_collectgarbage},
        {"getmetatable", safe_getmetatable},
        {"load", safe_load},
        {"setmetatable", safe_setmetatable},
        {"xpcall", safe_xpcall},
        {0},
    };
    for (const luaL_Reg *function = functions; function->name; function++) {
        lua_getglobal(L, function->name);
        lua_pushcclosure(L, function->func, 1);
        lua_setglobal(L, function->name);
    }
    return 0;
}
