-- A TCP service and its 200 clients, for an installed Lua module. Prints how many replies were
-- right, and then the process's memory map, which shows where each library came from.
local wk = require "wakeful"

local CLIENTS, REQUESTS_EACH = 200, 5

local function serve(connection)
  local request = connection:read "l"
  while request do
    wk.sleep(0.01)
    assert(connection:write(("OK %d\n"):format(tonumber(request) * 40)))
    request = connection:read "l"
  end
  connection:close()
end

local right = 0

local function visit(port, client)
  local connection = assert(wk.tcp.connect("127.0.0.1", port))
  for number = client * REQUESTS_EACH + 1, (client + 1) * REQUESTS_EACH do
    assert(connection:write(number .. "\n"))
    assert(connection:read "l" == "OK " .. number * 40)
    right = right + 1
  end
  connection:close()
end

wk.run(wk.scope, function(scope)
  local server = assert(wk.tcp.listen("127.0.0.1", 0))
  local _, port = server:address()
  for client = 1, CLIENTS do
    scope:spawn(visit, port, client)
    scope:spawn(serve, assert(server:accept()))
  end
  server:close()
end)

print(right .. " replies correct")
print(io.open("/proc/self/maps"):read "a")
