-- A tenant of service.py. The script runs once and returns the handler, which is then called with
-- each request. Many calls are under way at once.
local wk = require "wakeful"
local service = require "service"

local BULK_COUNT = 10

---Adds a total to the order. Its other fields go back to the client as they came.
---@param order {item: string, count: integer}
---@return table
local function quote(order)
  -- An `async def` in Python. This task waits for it while the others run.
  local price = service.price_of(order.item)
  if not price then
    return { error = "no such item: " .. order.item }
  end
  order.total = price * order.count
  if order.count >= BULK_COUNT then
    order.total = order.total * 9 // 10
  end
  wk.sleep(0.01) -- stands for slow work, on the same timer wheel as Python's sleeps
  return order
end

---@param budget number
---@return {affordable: string[]}
local function browse(budget)
  local names = wk.array {} -- a list in JSON, even if it stays empty
  for item in service.items() do
    if item.price > budget then
      break -- closes the cursor
    end
    names[#names + 1] = item.name
  end
  return { affordable = names }
end

---@param request table|string
---@return table reply
return function(request)
  if type(request.item) == "string" and math.type(request.count) == "integer" then
    return quote(request)
  elseif type(request.budget) == "number" then
    return browse(request.budget)
  end
  return { error = "expected an item and a count, or a budget" }
end
