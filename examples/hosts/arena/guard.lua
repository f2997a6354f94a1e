-- Patrols until the round ends, and then walks home.
-- luacheck: read globals arena
local wk = require "wakeful"
local self = ...

wk.defer(function() -- runs once the cancelled walk has come to a halt in C++
  arena.walk(self, 0)
  print("guard: home at " .. arena.place(self))
end)

while true do
  arena.walk(self, 8)
  arena.walk(self, 4)
end
