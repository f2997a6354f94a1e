-- LuaSocket's calls, with both ends of each connection in this script. Arguments: a seed.
local socket, unix = require "socket", require "socket.unix"
local transcript = require "transcript"
local show, raises, random, choose =
  transcript.show, transcript.raises, transcript.random, transcript.choose

local function class_of(object)
  return (tostring(object):match "^[^:]*")
end

local function tcp_pair()
  local server = assert(socket.bind("127.0.0.1", 0))
  local host, port = server:getsockname()
  local client = assert(socket.connect(host, port))
  local peer = assert(server:accept())
  server:close()
  peer:setoption("tcp-nodelay", true)
  return client, peer
end

local function unix_pair()
  os.remove "stream.sock"
  local server, client = unix.stream(), unix()
  assert(server:bind "stream.sock")
  assert(server:listen())
  assert(client:connect "stream.sock")
  local peer = assert(server:accept())
  server:close()
  return client, peer
end

local function random_receive(client)
  local pattern = choose("*l", "*l", "*a", random(1, 12), tostring(random(1, 5)), nil)
  local prefix = choose(nil, nil, "", "pre")
  show("receive " .. tostring(pattern), client:receive(pattern, prefix))
end

for _ = 1, 12 do
  local client, peer = choose(tcp_pair, unix_pair)()
  client:settimeout(choose(0, 0.002), choose("b", "t", nil))
  for _ = 1, 12 do
    if random(1, 2) == 1 then
      local first, last = choose(nil, random(-30, 30)), choose(nil, nil, random(-30, 30))
      show("send", peer:send(transcript.text(30, "abc\r\n\n\0"), first, last))
    else
      random_receive(client)
    end
  end
  show("end", choose(peer.close, peer.shutdown)(peer))
  for _ = 1, 8 do
    random_receive(client)
  end
  show("counted", client:getstats(), (select(2, peer:getstats())))
  show("closed", client:close(), peer:close(), client:getfd(), client:send "late")
end

do -- the life of a TCP object
  local master = socket.tcp()
  show("master", class_of(master), master:getfd(), master:getfamily(), master:gettimeout())
  show("no socket yet", master:setoption("reuseaddr", true))
  show("no name yet", master:getsockname())
  show("listen first", master:listen())
  raises("receive on a master", master.receive, master)
  raises("accept on a master", master.accept, master)
  raises("unknown option", master.setoption, master, "nonsense", true)
  raises("bad mode", master.settimeout, master, 1, "x")
  show("bind", master:bind("127.0.0.1", 0))
  local host, port, family = master:getsockname()
  show("name", host, type(port), family)
  show("no peer", master:getpeername())
  show("listen", master:listen(4), class_of(master))
  show("taken", socket.tcp4():bind(host, port))
  show("foreign address", socket.tcp6():bind(host, 0))
  show("timeouts", master:settimeout(0.001), master:settimeout(5, "t"), master:gettimeout())
  show("nobody", master:accept())
  master:settimeout(nil)

  local client = socket.tcp()
  client:settimeout(0)
  show("begin", client:connect(host, port))
  local _, writable = socket.select(nil, { client }, 5)
  show("connected", writable[1] == client, writable[client], client:getoption "error")
  show("again", client:connect(host, port))
  show("and again", client:connect(host, port))
  local peer = master:accept()
  show("peer", class_of(peer), select(2, client:getpeername()) == tonumber(port))
  for _, name in ipairs { "keepalive", "reuseaddr", "tcp-nodelay" } do
    show(name, client:getoption(name), client:setoption(name, true), client:getoption(name))
  end
  for _, name in ipairs { "tcp-keepidle", "tcp-keepcnt", "tcp-keepintvl", "recv-buffer-size" } do
    local value = name == "recv-buffer-size" and random(5000, 50000) or random(1, 100)
    show(name, client:setoption(name, value), client:getoption(name))
  end
  raises("bad pattern", client.receive, client, "*x")
  raises("negative count", client.receive, client, -1)
  raises("table to send", client.send, client, {})

  local idle, none, problem = socket.select({ client, master, {} }, nil, 0.001)
  show("idle", idle, none, problem)
  peer:send "one\ntwo\n"
  client:settimeout(5)
  show("line", client:receive(), client:dirty())
  local wrapper = socket.source("until-closed", client)
  local readable = socket.select({ master, wrapper }, { peer })
  show("buffered", #readable, readable[1] == wrapper, client:receive())

  client:settimeout(0.01)
  local large = ("x"):rep(2 ^ 24)
  local count, reason, last = client:send(large)
  peer:settimeout(5)
  show("partial send", count, reason, last > 0 and last < #large, #peer:receive(last) == last)
  show("linger", peer:setoption("linger", { on = true, timeout = 0 }), peer:getoption "linger")
  peer:close()
  client:settimeout(5)
  show("reset", client:receive())
  show("after the reset", client:send "x")
  show("stats", client:setstats(5, 6, 7), client:getstats(), (select(2, client:getstats())))
  show("close", master:close(), master:close(), master:accept())
  show("refused", socket.connect(host, port))
  client = socket.tcp()
  show("refused", client:connect(host, port))
  show("class", class_of(client), client:close())
end

do -- datagrams
  local server, client = socket.udp(), socket.udp4()
  show("udp", class_of(server), server:setsockname("127.0.0.1", 0), server:settimeout(5))
  local host, port = server:getsockname()
  for _ = 1, 10 do
    show("sendto", client:sendto(transcript.text(20), host, port))
    local data, sender, sender_port = server:receivefrom(choose(nil, random(1, 10)))
    show("receivefrom", data, sender, sender_port == tonumber((select(2, client:getsockname()))))
  end
  raises("send without a peer", client.send, client, "x")
  show("a name", client:sendto("x", "localhost", port))
  show("connect", client:setpeername(host, port), class_of(client), client:send "hello")
  show("receive", server:receive())
  show("too long", client:send(("x"):rep(70000)))
  server:settimeout(0.001)
  show("nothing", server:receive())
  show("option", server:setoption("broadcast", true), server:getoption "broadcast")
  server:close()
  client:settimeout(5)
  client:send "anyone?"
  show("refused", client:receive())
  show("disconnect", client:setpeername "*", class_of(client), client:close())

  os.remove "first.sock"
  os.remove "second.sock"
  server, client = unix.dgram(), unix.dgram()
  show("unix", class_of(server), server:bind "first.sock", client:bind "second.sock")
  show("sendto", client:sendto("hello", "first.sock"), server:receivefrom())
  show("connect", client:connect "first.sock", client:send "more", server:receive())
  show("name", server:getsockname())
  show("missing", unix.stream():connect "missing.sock")
  show("left behind", unix.stream():bind "stream.sock")
  show("long", unix.stream():connect(("x"):rep(200)))
end

show("toip", (socket.dns.toip "localhost"))
show("tohostname", (socket.dns.tohostname "127.0.0.1"))
show("getaddrinfo", socket.dns.getaddrinfo "127.0.0.1", socket.dns.getaddrinfo "::1")
show("getnameinfo", socket.dns.getnameinfo("127.0.0.1", 80))
show("gethostname", socket.dns.gethostname())
show("service", socket.connect("127.0.0.1", "no such service"))
show("skip", socket.skip(2, "a", "b", "c", "d"))
show("clock", math.abs(socket.gettime() - os.time()) < 60, socket.sleep(-1))

local try = socket.newtry(function()
  show "finalized"
end)
show("protect", socket.protect(try)(1, 2, nil))
show("protect", socket.protect(try)(nil, "why"))
show("protect", pcall(socket.protect(error), { "not from try" }))
