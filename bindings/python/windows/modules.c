/* Takes the place of lua/modules.c. A C module names Lua's DLL, which is loaded already. */
#include "../lua/interpreter.h"

int wkpl_allow_c_modules(lua_State *Py_UNUSED(L)) {
    return 0;
}
