-- Prepares a new state, which has every standard library and the wakeful module. Gives Python the
-- functions behind State.globals and State.modules.
local is_safe, find_module, iterate = ...

local wk = require "wakeful"
local loaded = package.loaded
local error, load, next, rawget, rawset, type = error, load, next, rawget, rawset, type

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

-- Calling a Python async iterable gives its next item, so it serves in a `for` loop.
local python_object = debug.getregistry()["Python object"]
local iterations = setmetatable({}, { __mode = "k" })
local shield = wk.shield

local function iteration(object)
  iterations[object] = iterations[object] or iterate(object)
  return iterations[object]
end

function python_object.__call(object)
  return iteration(object).advance()
end

function python_object.__close(object)
  shield(iteration(object).close)
end

if is_safe then
  loaded.os = { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time }
  _G.os = loaded.os
  for _, name in ipairs { "debug", "dofile", "io", "loadfile", "package" } do
    _G[name], loaded[name] = nil, nil
  end
  string.dump = nil -- luacheck: ignore 122
end

-- Python calls these outside any task, where nothing could stop a script's metamethod.
local function accessors(table)
  return {
    has = function(name)
      return rawget(table, name) ~= nil
    end,
    get = function(name)
      return rawget(table, name)
    end,
    set = function(name, value)
      rawset(table, name, value)
    end,
    names = function()
      local names = {}
      for name in next, table do
        names[#names + 1] = type(name) == "string" and name or nil
      end
      return names
    end,
  }
end

return { globals = accessors(_G), modules = accessors(loaded) }
