/* The future as a Lua module: `require("primes").count_below(100)`. */
#include <wakeful/lua.h>

#include "primes.h"

static wk_future start_counting(lua_State *L) {
    return primes_count_below(luaL_checkinteger(L, 1));
}

static const wk_lua_function count_below = {
    .size = sizeof count_below,
    .name = "primes.count_below",
    .start = start_counting,
};

int luaopen_primes(lua_State *L) {
    const wk_lua_api *api = wk_lua_import(L);
    lua_newtable(L);
    api->push_function(L, &count_below, 0);
    lua_setfield(L, -2, "count_below");
    return 1;
}
