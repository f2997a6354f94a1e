-- Prepares a new state, which has every standard library and the wakeful module.
local is_safe, find_module = ...

local loaded = package.loaded
local error, load = error, load

-- Modules come from the State's path. A C module could not find Lua's symbols, which Python keeps
-- to itself.
local function search_path(name)
  local source, where = find_module(name)
  if not source then
    return where
  end
  local loader, problem = load(source, "@" .. where, "t")
  if not loader then
    error(problem, 0)
  end
  return loader, where
end

local search_preload, search_lua_path = package.searchers[1], package.searchers[2]
package.searchers = { search_preload, search_path, not is_safe and search_lua_path or nil }
package.cpath, package.loadlib = "", nil -- luacheck: ignore 122

if is_safe then
  loaded.os = { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time }
  _G.os = loaded.os
  for _, name in ipairs { "debug", "dofile", "io", "loadfile", "package" } do
    _G[name], loaded[name] = nil, nil
  end
  string.dump = nil -- luacheck: ignore 122
end
