-- `wk.coroutine`: coroutines whose waits pass to the task, while their yields go to their caller.
local wk, native = ...
local globals, stock, rawget, type = _G, coroutine, rawget, type
local relay, innermost, abandon_blocks = native.resume, native.innermost, native.abandon_blocks
local protect, note_error, rethrow = native.protect, native.note_error, native.rethrow

local YIELDED_OUT = "a coroutine cannot yield out of wakeful.timeout, wakeful.scope or "
  .. "wakeful.shield, which would then cancel its caller; yield after the block, or use a channel"

---@param id integer? the caller's innermost block
---@param ... any what the resume returned
---@return boolean ok, any ...
local function check_blocks(id, ...)
  if innermost() ~= id then
    abandon_blocks(id, YIELDED_OUT)
    return false, YIELDED_OUT
  end
  return ...
end

local function resume(co, ...)
  return check_blocks((innermost()), relay(co, ...))
end

---@param ok boolean
---@return any ...
local function unwrap(ok, ...)
  if ok then
    return ...
  end
  rethrow((...))
end

---The protected call lets `__close` handlers run and wait, and keeps the error's traceback.
local function wrap(fn)
  if type(fn) ~= "function" then
    native.misuse("bad argument #1 to wakeful.coroutine.wrap (function expected, got " .. type(fn)
      .. ")")
  end
  -- Looked up each time, since coverage tools replace it to hook each coroutine.
  local co = stock.create(function(...)
    return unwrap(protect(fn, note_error, ...))
  end)
  return function(...)
    return unwrap(resume(co, ...))
  end
end

wk.coroutine = {}
for name, value in pairs(stock) do
  wk.coroutine[name] = value
end
wk.coroutine.resume, wk.coroutine.wrap = resume, wrap

---Changes the stock table in place, so that modules which hold it get the change too.
function wk.install()
  stock.resume, stock.wrap = resume, wrap
  globals.coroutine = wk.coroutine
  local debug = rawget(globals, "debug")
  if debug and debug.traceback then
    debug.traceback = native.debug_traceback
  end
end
