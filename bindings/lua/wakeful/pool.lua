-- A worker's side of wk.pool: the function of each job's task.
local _, native = ...
local error, load, require, type = error, loadstring or load, require, type
local unpack_call = native.unpack_call

local MOST_LOADED = 256

---Functions by their bytecode. Loading one for each job would have LuaJIT compile it each time.
---@type table<string, function>
local loaded, count = {}, 0

---@param bytecode string
---@return function
local function from_bytecode(bytecode)
  local fn = loaded[bytecode]
  if not fn then
    local problem
    fn, problem = load(bytecode)
    if not fn then
      error(problem, 0)
    elseif count == MOST_LOADED then
      loaded, count = {}, 0
    end
    loaded[bytecode], count = fn, count + 1
  end
  return fn
end

---@param module string
---@param name string
---@return function
local function from_module(module, name)
  local exports = require(module)
  local fn = type(exports) == "table" and exports[name]
  if not fn then
    error("module '" .. module .. "' has no function '" .. name .. "'", 0)
  end
  return fn
end

---@param source string bytecode, or with `name` a module
---@param name string?
---@return any ...
local function dispatch(source, name, ...)
  return (name and from_module(source, name) or from_bytecode(source))(...)
end

function native.run_job()
  return dispatch(unpack_call())
end
