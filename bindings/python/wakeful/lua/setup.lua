-- Gives a new state the libraries, the `require` and the `print` that its options ask for.
local is_safe, print_line, find_module, folders = ...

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

-- A pool's workers cannot ask Python for a module, and look only where these two say.
local suffix = package.config:sub(1, 1) == "/" and ".so" or ".dll"
for index = #folders, 1, -1 do
  local folder = folders[index]
  package.path = folder .. "/?.lua;" .. folder .. "/?/init.lua;" .. package.path
  package.cpath = folder .. "/?" .. suffix .. ";" .. package.cpath
end
