-- Gives a new state the libraries, the `require` and the `print` that its options ask for.
local is_safe, print_line, find_module, folders, share_lua_symbols = ...

local package, loaded, concat = package, package.loaded, table.concat
local error, load, select, tostring = error, load, select, tostring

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

table.insert(package.searchers, 2, search_path)

if print_line then
  function _G.print(...)
    local parts = { ... }
    for index = 1, select("#", ...) do
      parts[index] = tostring(parts[index])
    end
    print_line(concat(parts, "\t"))
  end
end

if is_safe then
  package.searchers = { package.searchers[1], search_path }
  loaded.os = { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time }
  _G.os = loaded.os
  for _, name in ipairs { "debug", "dofile", "io", "loadfile", "package" } do
    _G[name], loaded[name] = nil, nil
  end
  string.dump = nil -- luacheck: ignore 122
  return
end

for index = #folders, 1, -1 do
  package.cpath = folders[index] .. "/?.so;" .. package.cpath
end

-- Lua's symbols could answer the calls of another Lua in the process. So they stay private until a
-- script is about to load a C module.
local loadlib, searchpath = package.loadlib, package.searchpath

table.insert(package.searchers, 4, function(name)
  if searchpath(name, package.cpath) or searchpath(name:match "[^.]*", package.cpath) then
    share_lua_symbols()
  end
end)

function package.loadlib(...) -- luacheck: ignore 122
  share_lua_symbols()
  return loadlib(...)
end
