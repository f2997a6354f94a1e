-- Answers the requests of service.py. The script runs once and returns the handler, which is then
-- called with each line that a client sends. Many calls are under way at once.
local wk = require "wakeful"
local service = require "service"

local BULK_COUNT = 10

---@param request string such as "QUOTE apple 3"
---@return string reply
return function(request)
  local item, digits = request:match("^QUOTE (%a+) (%d%d?%d?%d?)$")
  if not item then
    return "ERROR expected QUOTE <item> <count up to 9999>"
  end

  -- An `async def` in Python. This task waits for it while the others run.
  local price = service.price_of(item)
  if not price then
    return "ERROR no such item: " .. item
  end

  local count = tonumber(digits)
  local total = price * count
  if count >= BULK_COUNT then
    total = total * 9 // 10
  end

  wk.sleep(0.01) -- stands for slow work, on the same timer wheel as Python's sleeps
  return ("OK %d %s for %d cents"):format(count, item, total)
end
