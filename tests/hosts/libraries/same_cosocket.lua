-- ngx.socket's calls, against a peer that does as it is told. Arguments: a seed and the peer's
-- port.
local transcript = require "transcript"
local show, raises, random, choose =
  transcript.show, transcript.raises, transcript.random, transcript.choose

local control = assert(ngx.socket.connect("127.0.0.1", tonumber(arg[2])))

--- Has the peer carry out a command of servers.Puppet, and returns its answer.
local function peer(command, data)
  assert(control:send { command, " ", ngx.encode_base64(data), "\n" })
  return ngx.decode_base64(assert(control:receive()))
end

local port = tonumber(peer "listen")

local function connect(options)
  local socket = ngx.socket.tcp()
  show("connect", socket:connect("127.0.0.1", port, options or {}))
  if show("reused", socket:getreusedtimes()) == 0 then
    peer "accept"
  end
  return socket
end

local function fragments(depth)
  local list = {}
  for index = 1, random(0, 4) do
    local kind = random(1, depth > 0 and 4 or 3)
    list[index] = kind == 4 and fragments(depth - 1)
      or kind == 3 and choose(random(-999, 999), 0.5, 2 ^ 20)
      or transcript.text(8)
  end
  return list
end

-- After a timeout nginx keeps a half-matched delimiter from all other reads, so a connection is
-- read either with one iterator or without any.
local function reader_for(socket)
  local delimiter = choose(nil, nil, "\r\n", "ab", "abc", "c")
  local iterate = delimiter and socket:receiveuntil(delimiter, { inclusive = choose(true, false) })
  return function()
    if iterate then
      show("until " .. #delimiter, iterate())
    elseif random(1, 4) == 1 then
      show("any", socket:receiveany(random(1, 3)))
    else
      show("receive", socket:receive(choose("*l", "*l", "*a", random(0, 12), "3")))
    end
  end
end

for round = 1, 12 do
  local socket = connect()
  local read = reader_for(socket)
  if round % 3 == 0 then
    peer "tls"
    show("handshake", socket:sslhandshake(false, "localhost", true))
  end
  for _ = 1, 12 do
    local action = random(1, 5)
    if action <= 2 then
      peer("send", transcript.text(30, "abc\r\n\n"))
    elseif action == 3 then
      local count = show("send", socket:send(choose(fragments(3), fragments(1), "text", 12, true)))
      show("arrived", peer("receive", tostring(count)))
    else
      socket:settimeouts(5000, 5000, 5)
      read()
    end
  end
  peer "close"
  for _ = 1, 8 do
    read()
  end
  show("close", socket:close())
  show("closed", socket:close())
end

do -- replies that come a few bytes at a time
  local socket = connect()
  for _ = 1, 4 do
    local delimiter, body = choose("--abab", "aab", "\r\n\r\n"), transcript.text(20, "ab-\r\n")
    local is_whole = (body .. delimiter):find(delimiter, 1, true) == #body + 1
    peer("drip", (is_whole and body or "") .. delimiter .. "line\r\n12345")
    show("dripped", socket:receiveuntil(delimiter)(), socket:receive(), socket:receive(5))
  end
  for _ = 1, 6 do
    peer("send", transcript.text(20, "xyz") .. "--end")
    local iterate = socket:receiveuntil("--end", { inclusive = choose(true, false) })
    local size = random(1, 6)
    repeat
    until not show("piece", iterate(size))
  end
  show("empty", socket:receiveuntil "")
  raises("bad pattern", socket.receive, socket, "*x")
  raises("negative count", socket.receive, socket, -1)
  raises("no maximum", socket.receiveany, socket, 0)
  raises("boolean in a table", socket.send, socket, { "a", true })
  raises("map", socket.send, socket, { name = "value" })
  raises("function", socket.send, socket, print)
  raises("negative timeout", socket.settimeout, socket, -1)
  show("option", socket:setoption("keepalive", true), socket:getoption "keepalive")
  show("option", socket:setoption("nonsense", true))

  local reader = ngx.thread.spawn(function()
    socket:receive()
  end)
  show("busy", socket:receive())
  show("busy", socket:close())
  show("duplex", socket:send "x", peer("receive", "1"))
  show("kill", ngx.thread.kill(reader))
  show("killed", socket:receive())

  socket = connect()
  peer "reset"
  show("reset", socket:receive())
  show("reset", socket:setkeepalive())
end

do -- pools
  local socket = ngx.socket.tcp()
  show("unconnected", socket:getreusedtimes())
  show("unconnected", socket:setkeepalive())
  show("unconnected", socket:send "x")
  show("bad port", socket:connect("127.0.0.1", 70000))
  show("no port", socket:connect "127.0.0.1")
  show("no file", socket:connect "unix:missing.sock")
  raises("bad size", socket.connect, socket, "127.0.0.1", port, { pool_size = 0 })

  local held = {}
  for _ = 1, 40 do
    if #held == 0 or random(1, 2) == 1 then
      held[#held + 1] = connect { pool = choose("one", "two"), pool_size = 2 }
    else
      socket = table.remove(held, random(1, #held))
      show("give up", choose(socket.close, socket.setkeepalive, socket.setkeepalive)(socket))
    end
  end

  socket = connect()
  peer("send", "one\ntwo\n")
  show("unread", socket:receive(), socket:setkeepalive())
  show("read", socket:receive(), socket:setkeepalive(1))
  ngx.sleep(0.01)
  show("keep", connect():setkeepalive(0))
  peer "close"
  ngx.sleep(0.01)
  connect():close()

  local limited = { pool = "limited", pool_size = 1, backlog = 1 }
  socket = connect(limited)
  local waiter = ngx.thread.spawn(function()
    return connect(limited):getreusedtimes()
  end)
  show("full", ngx.socket.tcp():connect("127.0.0.1", port, limited))
  show("passed on", socket:setkeepalive(), ngx.thread.wait(waiter))
end

for _, case in ipairs {
  { "tls", "localhost", true },
  { "tls", "other.test", true },
  { "tls", "other.test", false },
  { "tls", false, true },
  { "tls_as_stranger", "localhost", true },
  { "tls_as_stranger", "localhost" },
} do
  local socket = connect()
  peer(case[1])
  show("handshake", socket:sslhandshake(false, case[2] or nil, case[3]))
  show("close", socket:close())
end

do -- datagrams
  local socket, echo = ngx.socket.udp(), tonumber(peer "echo_datagrams")
  show("udp", socket:send "x")
  show("udp", socket:setpeername("127.0.0.1", echo))
  for _ = 1, 5 do
    show("echo", socket:send { "<", fragments(2) }, socket:receive(choose(100, random(1, 5))))
  end
  socket:settimeout(2)
  show("nothing", socket:receive())
  show("close", socket:close(), socket:close())
end

peer "stop_listening"
show("refused", ngx.socket.tcp():connect("127.0.0.1", port, { pool = "new" }))
