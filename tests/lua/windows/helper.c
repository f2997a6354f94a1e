/* A module for the specs. LUA_INIT loads it, which keeps `print` and `io` from writing "\r\n". */
#include <fcntl.h>
#include <io.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <windows.h>

/* From then on each child gets a console of its own. */
static int leave_console(lua_State *L) {
    (void)L;
    if (!GetConsoleMode(GetStdHandle(STD_OUTPUT_HANDLE), &(DWORD){0})) {
        FreeConsole();
    }
    return 0;
}

static BOOL WINAPI ignore(DWORD event) {
    return event == CTRL_C_EVENT;
}

/* press(pid) types Ctrl-C in that child's console. It fails if we still have one. */
static int press(lua_State *L) {
    BOOL is_sent = AttachConsole((DWORD)luaL_checkinteger(L, 1));
    if (is_sent) {
        is_sent = SetConsoleCtrlHandler(ignore, TRUE) && GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
        FreeConsole();
    }
    lua_pushboolean(L, is_sent);
    return 1;
}

__declspec(dllexport) int luaopen_helper(lua_State *L) {
    static const luaL_Reg functions[] = {{"leave_console", leave_console}, {"press", press}, {0}};
    _fmode = _O_BINARY;
    for (int fd = 0; fd <= 2; fd++) {
        _setmode(fd, _O_BINARY);
    }
    luaL_newlib(L, functions);
    return 1;
}
