-- Prepares a new state, which has every standard library and the wakeful module. Gives Python the
-- functions behind State.globals and State.modules.
local is_safe, find_module, iterate = ...

local wk = require "wakeful"
local registry = debug.getregistry()
local loaded = package.loaded
local error, getmetatable, load, next, rawget, rawset, setmetatable, type, xpcall =
  error, getmetatable, load, next, rawget, rawset, setmetatable, type, xpcall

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
local python_object = registry["Python object"]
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

local function restrict()
  local os, collectgarbage, is_stopping = os, collectgarbage, registry["wakeful.is_stopping"]
  loaded.os = { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time }
  _G.os = loaded.os
  for _, name in ipairs { "debug", "dofile", "io", "loadfile", "package" } do
    _G[name], loaded[name] = nil, nil
  end
  string.dump = nil -- luacheck: ignore 122

  function _G.load(chunk, name, _, ...)
    return load(chunk, name, "t", ...)
  end

  function _G.collectgarbage(option, ...)
    if option ~= nil and option ~= "collect" and option ~= "count" and option ~= "step" then
      error(("collectgarbage(%q) is not allowed in a safe state"):format(option), 2)
    end
    return collectgarbage(option, ...)
  end

  -- No hook runs in a finalizer, so a busy one could never be stopped.
  function _G.setmetatable(table, metatable)
    if type(metatable) == "table" and rawget(metatable, "__gc") ~= nil then
      error("__gc is not allowed in a safe state; use __close or wakeful.defer", 2)
    end
    return setmetatable(table, metatable)
  end

  -- The metatable of a userdata has a finalizer that a script could replace.
  function _G.getmetatable(value)
    return type(value) ~= "userdata" and getmetatable(value) or nil
  end

  -- Nor does a hook run in the handler of an error that the hook itself raised.
  function _G.xpcall(body, handler, ...)
    if type(handler) ~= "function" then
      error("bad argument #2 to 'xpcall' (function expected)", 2)
    end
    return xpcall(body, function(problem)
      if is_stopping() then
        return problem
      end
      return handler(problem)
    end, ...)
  end
end

if is_safe then
  restrict()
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
