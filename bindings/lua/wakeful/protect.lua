-- Protected calls through which a wait can pass: `wk.pcall`, and `native.protect`, which is xpcall
-- with arguments. Lua 5.1 cannot yield across its own, so there they run in a coroutine.
local wk, native = ...
local pcall = pcall
local create, status, yield = coroutine.create, coroutine.status, coroutine.yield
local resume, innermost = native.resume, native.innermost

local probe = create(function()
  return pcall(yield)
end)
coroutine.resume(probe)
if status(probe) == "suspended" then
  wk.pcall, native.protect = pcall, xpcall
  return
end

---Passes on the function's own yields, too, so that the extra coroutine does not show.
---@param worker thread
---@param handler fun(error: any, origin: thread): any
---@param ok boolean
---@return boolean ok, any ...
local function finish(worker, handler, ok, ...)
  if not ok then
    return false, handler((...), worker)
  elseif status(worker) == "suspended" then
    return finish(worker, handler, resume(worker, yield(...)))
  end
  return true, ...
end

---@param fn function
---@return any ...
local function call(fn, ...)
  return fn(...)
end

---@param fn function
---@param handler fun(error: any, origin: thread): any
---@return boolean ok, any ...
function native.protect(fn, handler, ...)
  local worker = create(call)
  return finish(worker, handler, resume(worker, fn, ...))
end

---@param problem any
---@return any
local function unchanged(problem)
  return problem
end

function wk.pcall(fn, ...)
  if innermost() then
    return native.protect(fn, unchanged, ...)
  end
  return pcall(fn, ...)
end
