-- Has the workers plan several routes at once, takes the last, and ends.
-- luacheck: read globals game
local wk = require "wakeful"
local self = ...

local routes = wk.map({ 300, 200, 400 }, function(goal)
  return game.plan_route(self, goal)
end)
for _, place in ipairs(routes[#routes]) do
  game.move(self, place)
end
print("scout: reached " .. game.place(self))
