// The game's Lua state, in which each script is a task.
#ifndef ARENA_SCRIPTS_HPP
#define ARENA_SCRIPTS_HPP

#include "unit.hpp"

#include <wakeful/lua.h>

class scripts {
  public:
    explicit scripts(wk_local_set *set);

    // Compiles the file, or throws. The future runs it with `actor` as its argument, and resolves
    // to the list of what it returns.
    wk::future run(const char *path, std::shared_ptr<unit> actor);

    // Cancels the tasks that scripts have left behind, and gives their cleanup a second.
    wk::future close();

  private:
    std::unique_ptr<lua_State, void (*)(lua_State *)> state;

    void call_protected(lua_CFunction function, void *argument, int results);
};

#endif
