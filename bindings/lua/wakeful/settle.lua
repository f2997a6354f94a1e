-- Lua 5.1 and LuaJIT only: yields for a C function that has to wait. Such a function returns a
-- marker and its stack, which stays alive here until `proceed` goes on with it.
local own_wait, relayed_wait, proceed = ...
local yield = coroutine.yield

---@param ... any
---@return any ...
local function settle(...)
  local first = ...
  if first == own_wait or first == relayed_wait then
    yield(first)
    return settle(proceed(...))
  end
  return ...
end

return settle
