/* A user's program that embeds Lua: it succeeds if a script can sleep. */
#include <lualib.h>
#include <wakeful/lua.h>

int main(void) {
    lua_State *L = luaL_newstate();
    if (!L) {
        return 1;
    }
    luaL_openlibs(L);
    bool has_failed = wk_lua_open(L, NULL) != WK_OK ||
                      luaL_dostring(L, "local wk = require 'wakeful'; wk.run(wk.sleep, 0.001)");
    lua_close(L);
    return has_failed;
}
