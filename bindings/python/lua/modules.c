/* Lets C modules find Lua's functions, which they expect of the program that loads them.
 *
 * Lua's symbols could answer the calls of another Lua in the process, so they stay private until a
 * script is about to load a C module. A pool's workers do this too, so nothing here calls Python.
 */
#include "interpreter.h"

#include <dlfcn.h>

static const char source[] =
    "local share, package = ..., package\n"
    "local loadlib, searchpath = package.loadlib, package.searchpath\n"
    "table.insert(package.searchers, #package.searchers - 1, function(name)\n"
    "  if searchpath(name, package.cpath) or searchpath(name:match '[^.]*', package.cpath) then\n"
    "    share()\n"
    "  end\n"
    "end)\n"
    "function package.loadlib(...)\n"
    "  share()\n"
    "  return loadlib(...)\n"
    "end\n";

/* This extension links Lua, and what it links becomes global along with it. */
static int share_symbols(lua_State *L) {
    Dl_info self;
    void *library =
        dladdr(source, &self) ? dlopen(self.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD) : NULL;
    if (!library) {
        return luaL_error(L, "Lua's functions could not be offered to C modules");
    }
    dlclose(library);
    return 0;
}

int wkpl_allow_c_modules(lua_State *L) {
    if (luaL_loadbuffer(L, source, sizeof source - 1, "=wakeful/modules") != LUA_OK) {
        return lua_error(L);
    }
    lua_pushcfunction(L, share_symbols);
    lua_call(L, 1, 0);
    return 0;
}
