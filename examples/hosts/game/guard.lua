-- Walks between two posts for ever. Change them, and save, while the game runs.
-- luacheck: read globals game
local wk = require "wakeful"
local self = ...

print("guard: on duty at " .. game.place(self))
wk.defer(function()
  wk.sleep(0.05)
  print("guard: off duty at " .. game.place(self))
end)

while true do
  for _, post in ipairs { 100, 50 } do
    for _, place in ipairs(game.plan_route(self, post)) do
      game.move(self, place) -- takes one frame
    end
    print("guard: reached " .. game.place(self))
    wk.sleep(0.25)
  end
end
