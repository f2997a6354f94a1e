-- The tests that runner.lua leaves out under qemu-user, by their own names.
---@type table<string, string> why
return {
  ["are refused, and left as they were, if bytes would be lost or the start fails"] =
    "it reports no failed spawn",
  ["reports a command that cannot start, and raises for one that is malformed"] =
    "it reports no failed spawn",
  ["gets a multicast on loopback while it is a member #options"] = "it lacks the socket option",
  ["stops io.read the second time"] = "Lua has 200 ms to stop",
  ["stops a loop around io.read the second time"] = "Lua has 200 ms to stop",
  ["stops a read from io.popen the second time"] = "Lua has 200 ms to stop",
  ["does not reach the interpreter later if the task did stop"] = "Lua has 200 ms to stop",
}
