-- A tenant that makes each mistake that it is asked for. Only its own requests fail.
local wk = require "wakeful"
local service = require "service"

local mistakes = {}

function mistakes.loop()
  for item in service.items() do
    while item.price > 0 do
      item.price = item.price + 1
    end
  end
end

function mistakes.pattern()
  return ("a"):rep(60):find(("a*"):rep(30) .. "b")
end

function mistakes.memory()
  local hoard = {}
  while true do
    hoard[#hoard + 1] = ("x"):rep(10000)
  end
end

function mistakes.tasks()
  wk.scope(function(scope)
    while true do
      scope:spawn(wk.sleep, 60)
    end
  end)
end

---@param request {mistake: string}
return function(request)
  return mistakes[request.mistake]()
end
