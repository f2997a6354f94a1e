// A Lua error is a longjmp, which skips destructors. So the functions here that take a lua_State
// hold no C++ object while they may raise one, and throw no exception.
#include "scripts.hpp"

#include <stdexcept>
#include <string>

extern "C" {
#include <lualib.h>
}

namespace {

struct script_request {
    const char *path;
    const wk_value *actor;
};

const std::shared_ptr<unit> &check_unit(lua_State *L) {
    const wk_value *object = wk_lua_to_object(L, 1);
    auto *found = object ? wk::value::host_in<std::shared_ptr<unit>>(*object) : nullptr;
    luaL_argcheck(L, found, 1, "unit expected");
    return *found; // NOLINT(clang-analyzer-core.uninitialized.UndefReturn): the check has raised
}

int get_place(lua_State *L) {
    lua_pushinteger(L, check_unit(L)->place);
    return 1;
}

wk_future start_walk(lua_State *L) {
    lua_Integer goal = luaL_checkinteger(L, 2);
    return walk(check_unit(L), goal);
}

int open_libraries(lua_State *L) {
    static const wk_lua_function walk_function = {sizeof walk_function, "walk", start_walk,
                                                  nullptr};
    wk_lua_config config{};
    config.size = sizeof config;
    config.flags = WK_LUA_NO_IO;
    config.set = static_cast<wk_local_set *>(lua_touserdata(L, 1));
    // With a time slice, an endless loop in a script cannot hold up a frame.
    config.time_slice = LUA_VERSION_NUM >= 503 ? WK_MILLISECOND : 0;
    config.grace = 60 * WK_SECOND; // a cancelled script may have a long way home
    luaL_openlibs(L);
    if (wk_status status = wk_lua_open(L, &config); status != WK_OK) {
        return luaL_error(L, "%s", wk_status_message(status));
    }
    lua_newtable(L);
    wk_lua_push_function(L, &walk_function, 0);
    lua_setfield(L, -2, "walk");
    lua_pushcfunction(L, get_place);
    lua_setfield(L, -2, "place");
    lua_setglobal(L, "arena");
    return 0;
}

int load_script(lua_State *L) {
    const auto *request = static_cast<script_request *>(lua_touserdata(L, 1));
    if (luaL_loadfile(L, request->path) != 0) {
        return lua_error(L);
    }
    wk_lua_push(L, request->actor);
    return 2;
}

} // namespace

scripts::scripts(wk_local_set *set) : state(luaL_newstate(), lua_close) {
    wk::check_status(state ? WK_OK : WK_E_NO_MEMORY);
    call_protected(open_libraries, set, 0);
}

wk::future scripts::run(const char *path, std::shared_ptr<unit> actor) {
    wk::value object = wk::value::host(std::move(actor));
    script_request request{path, object.get()};
    call_protected(load_script, &request, 2);
    wk_lua_call_options options{};
    options.size = sizeof options;
    options.name = path;
    return wk_lua_call(state.get(), 1, &options);
}

wk::future scripts::close() {
    return wk_lua_close(state.get(), WK_SECOND);
}

void scripts::call_protected(lua_CFunction function, void *argument, int results) {
    lua_State *L = state.get();
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, argument);
    if (lua_pcall(L, 1, results, 0) != 0) {
        std::string message = lua_tostring(L, -1);
        lua_pop(L, 1);
        throw std::runtime_error(message);
    }
}
