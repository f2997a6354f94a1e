-- Awaits the plugin's future from Lua, with no Python in the process.
local wk = require "wakeful"
local primes = require "primes"

wk.run(function()
  print("Lua: " .. primes.count_below(1000))
  local _, failure = wk.pcall(wk.timeout, 0.01, primes.count_below, 1e15)
  print("stopped by a " .. failure.kind)
end)
