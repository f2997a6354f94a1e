-- Holds many connections open at once, for peers_spec.lua. With a count it is the server, which
-- starts itself again, with its port too, as the clients.
local wk = require "wakeful"

local count, port = tonumber(arg[1]), tonumber(arg[2] or "")

local function be_clients()
  local streams = {}
  for i = 1, count do
    streams[i] = assert(wk.tcp.connect("127.0.0.1", port))
    assert(streams[i]:write(i, "\n"))
  end
  for i, stream in ipairs(streams) do
    assert(stream:read "a" == "hello " .. i)
  end
end

--- Replies to none until all are there, and gives the open fds at that point.
local function serve(clients)
  local server = assert(wk.tcp.listen("127.0.0.1", 0))
  local _, own_port = server:address()
  local interpreter = os.getenv "WAKEFUL_TEST_LUA" or arg[-1]
  local child = assert(wk.process.spawn { interpreter, arg[0], clients, own_port })
  local all_there, peak = wk.event(), nil
  wk.scope(function(scope)
    for _ = 1, clients do
      scope:spawn(function(stream)
        local line = stream:read()
        all_there:wait()
        assert(stream:write("hello ", line))
        stream:close()
      end, assert(server:accept()))
    end
    peak = #wk.fs.list "/dev/fd"
    all_there:set()
  end)
  server:close()
  assert(child:wait().code == 0)
  return peak
end

local function open_fds()
  return #wk.fs.list "/dev/fd"
end

--- Without a pidfd a thread waits for the child, and closes its fd a moment after the child's end.
local function fds_beyond(baseline)
  local deadline = wk.now() + 10
  while open_fds() > baseline and wk.now() < deadline do
    wk.sleep(0.01)
  end
  return open_fds() - baseline
end

local function kilobytes_in_use()
  for _ = 1, 12 do -- Lua shrinks its stacks and its table of strings a step at a time
    collectgarbage()
  end
  return collectgarbage "count"
end

if port then
  wk.run(be_clients)
else
  local fds = wk.run(open_fds)
  wk.run(serve, 1)
  local kilobytes = kilobytes_in_use()
  local peak = wk.run(serve, count)
  local growth = math.floor(kilobytes_in_use() - kilobytes)
  print(peak - fds, wk.run(fds_beyond, fds), growth)
end
