-- Lua 5.1 and LuaJIT only: yields for a C function that has to wait. Such a function returns a
-- marker and its stack, which stays alive here until `proceed` goes on with it.
local marker, proceed = ...
local yield = coroutine.yield

---@param ... any
---@return any ...
local function settle(...)
  if ... == marker then
    -- A dump cannot read `...`. In the second local it finds the coroutine that this relays.
    local _, _ = ...
    yield(marker)
    return settle(proceed(...))
  end
  return ...
end

return settle
