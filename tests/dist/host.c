/* Usage: host python-first|lua-first
 *
 * Embeds Python and Lua, each of which loads its own installed Wakeful, and passes a channel from
 * the one to the other. That works only if they share one libwakeful, since a channel is known by
 * the address of its type. The host itself does not link the library. Prints its memory map. */
#include <wakeful/python.h>

#include <lualib.h>
#include <wakeful/lua.h>

static const char *const LUA_SIDE = "local channel = ...\n"
                                    "local wk = require 'wakeful'\n"
                                    "wk.run(function()\n"
                                    "  wk.sleep(0.001)\n"
                                    "  channel:send('from Lua')\n"
                                    "end)";

static const char *const PYTHON_BEFORE = "import wakeful\n"
                                         "channel = wakeful.Channel(1)";

static const char *const PYTHON_AFTER = "async def main(): print(await channel.recv())\n"
                                        "wakeful.run(main())\n"
                                        "print(open('/proc/self/maps').read())";

/* Never dropped, because that function is the library's. */
static wk_value channel;

static int run_lua_side(lua_State *L) {
    const wk_lua_api *api = wk_lua_import(L);
    luaL_loadstring(L, LUA_SIDE);
    api->push(L, &channel);
    lua_call(L, 1, 0);
    return 0;
}

static bool share_the_channel(void) {
    const wk_python_api *api = wk_python_import();
    PyObject *globals = PyModule_GetDict(PyImport_AddModule("__main__"));
    return api &&
           api->to_value(PyDict_GetItemString(globals, "channel"), WK_PYTHON_COPY, &channel) == 0;
}

static bool succeeded(lua_State *L, int failure) {
    if (failure) {
        fprintf(stderr, "%s\n", luaL_tolstring(L, -1, NULL));
    }
    return !failure;
}

int main(int argc, char **argv) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    Py_Initialize();

    bool lua_first = argc > 1 && strcmp(argv[1], "lua-first") == 0;
    bool ok = !lua_first || succeeded(L, luaL_dostring(L, "require 'wakeful'"));
    ok = ok && PyRun_SimpleString(PYTHON_BEFORE) == 0 && share_the_channel();
    lua_pushcfunction(L, run_lua_side);
    ok = ok && succeeded(L, lua_pcall(L, 0, 0, 0)) && PyRun_SimpleString(PYTHON_AFTER) == 0;

    lua_close(L);
    return Py_FinalizeEx() != 0 || !ok;
}
