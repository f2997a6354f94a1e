/* Makes the headers of any Lua 5.4 look like those of 5.4.5, which has no lua_closethread, and is
 * the one release whose lua_resetthread takes two arguments. */
#define lua_resetthread hidden_resetthread
#define lua_closethread hidden_closethread
#include <lua.h>
#undef lua_resetthread
#undef lua_closethread

#undef LUA_VERSION_RELEASE_NUM
#define LUA_VERSION_RELEASE_NUM 50405

int lua_resetthread(lua_State *L, lua_State *from);
