-- Tries a way that is not there, and then walks to the treasure.
-- luacheck: read globals arena
local wk = require "wakeful"
local self = ...

local _, problem = wk.pcall(arena.walk, self, 1000) -- a C++ exception arrives as an error
print("thief: " .. problem.message)
arena.walk(self, 20)
print("thief: reached " .. arena.place(self))
return "the treasure"
