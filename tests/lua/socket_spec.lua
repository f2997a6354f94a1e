-- Sockets step by step, their options, Unix names, datagrams and the resolver's small calls.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, fails = support.run, support.fails
local failure, owned = io_support.failure, io_support.owned

local function abstract_name(suffix)
  return ("\0wakeful\0%d %.6f %s"):format(wk.process.pid(), wk.time(), suffix)
end

describe("an unconnected socket", function()
  it("binds, and then listens or connects with the same fd and options", function()
    run(function()
      local socket = owned(wk.tcp.socket "ipv4")
      assert.is_false(socket:get_option "reuse_address")
      assert(socket:set_option("keepalive", true))
      assert(socket:bind("127.0.0.1", 0))
      local fd, _, port = socket:fileno(), socket:address()
      failure("ECONNREFUSED", wk.tcp.connect("127.0.0.1", port))
      local server = owned(socket:listen(4))
      assert.equal(fd, server:fileno())
      failure("ECLOSED", socket:listen())

      local client = owned(wk.tcp.socket())
      failure("EADDRINUSE", client:bind("127.0.0.1", port))
      failure("EDNS", client:bind("no.such.name", 0))
      assert(client:bind("127.0.0.2", 0))
      local from = { client:address() }
      owned(client:connect("localhost", port)):write "hello\n"
      local accepted = owned(server:accept())
      assert.same(from, { accepted:peer() })
      assert.is_true(accepted:get_option "keepalive")
      assert.equal("hello", accepted:read())
    end)
  end)

  it("reports a refused connect every time, whichever call met it first", function()
    run(function()
      local deaf = owned(wk.tcp.socket())
      deaf:bind("127.0.0.1", 0)
      failure("ECONNREFUSED", wk.tcp.socket():connect(deaf:address()))
      for _, first in ipairs { "connected", "read", "get_option" } do
        local stream = owned(wk.tcp.socket():begin_connect(deaf:address()))
        assert.is_true(stream:writable())
        stream[first](stream, first == "get_option" and "error" or nil)
        failure("ECONNREFUSED", stream:connected())
        failure("ECONNREFUSED", stream:read())
        assert.equal("ECONNREFUSED", select(2, stream:get_option "error"))
      end
    end)
  end)

  it("is not needed to connect from a port #options", function()
    run(function()
      local server, port = io_support.listen()
      local holder = owned(wk.tcp.socket())
      holder:set_option("reuse_address", true)
      holder:bind("*", 0)
      local _, from = holder:address()
      owned(wk.tcp.connect("127.0.0.1", port, { local_port = from }))
      assert.same({ "127.0.0.1", from }, { owned(server:accept()):peer() })
    end)
  end)
end)

describe("options", function()
  it("can be read and changed on a connection #options", function()
    run(function()
      local near = io_support.connection()
      assert.is_true(near:get_option "nodelay")
      local wanted = { nodelay = false, keepalive_interval = 7, keepalive_count = 3, ttl = 9 }
      for name, value in pairs(wanted) do
        assert(near:set_option(name, value))
        assert.equal(value, near:get_option(name))
      end
      assert(near:set_option("keepalive", 30))
      assert.same({ true, 30 }, { near:get_option "keepalive", near:get_option "keepalive_idle" })
      assert.is_false(near:get_option "error")
      failure("EINVAL", near:set_option("ttl", 256))
      fails("cannot be 'no_delay'", near.set_option, near, "no_delay", true)
      fails("boolean expected", near.set_option, near, "nodelay", 0)
      failure("ENOTSOCK", owned(wk.fs.open "LICENSE"):get_option "nodelay")
      near:close()
      failure("ECLOSED", near:get_option "nodelay")
    end)
  end)

  it("can make a close a reset #reset", function()
    run(function()
      local near, far = io_support.connection()
      near:write "x"
      assert.equal("x", far:read(1))
      near:set_option("reset_on_close", true)
      near:close()
      failure("ECONNRESET", far:read(1))

      local server, port = io_support.listen()
      server:set_option("reset_on_close", true)
      local client, accepted = owned(wk.tcp.connect("127.0.0.1", port)), server:accept()
      accepted:write "x"
      assert.equal("x", client:read(1))
      accepted:close()
      failure("ECONNRESET", client:read(1))
    end)
  end)
end)

describe("a Unix listener #unix", function()
  it("replaces the file of a dead server, and no other", function()
    run(function()
      local path = io_support.directory() .. "/socket"
      local starting = owned(wk.unix.socket())
      assert(starting:bind(path))
      failure("EADDRINUSE", wk.unix.listen(path))
      local live = assert(starting:listen())
      failure("EADDRINUSE", wk.unix.listen(path))
      failure("ETIMEOUT", live:readable(0)) -- it has seen no probe
      live:close()

      assert(wk.fs.symlink(path, path .. ".link"))
      failure("EADDRINUSE", wk.unix.listen(path .. ".link"))
      local server = owned(wk.unix.listen(path))
      owned(wk.unix.connect(path)):write "again\n"
      assert.equal("again", owned(server:accept()):read())

      assert(wk.fs.write(path .. ".txt", "kept"))
      failure("EADDRINUSE", wk.unix.listen(path .. ".txt"))
      assert.equal("kept", wk.fs.read(path .. ".txt"))
    end)
  end)

  it("takes an abstract name, every byte of which counts", function()
    run(function()
      local name = abstract_name "stream"
      local server = owned(wk.unix.listen(name))
      assert.equal(name, server:address())
      assert.matches("^@wakeful", failure("EADDRINUSE", wk.unix.listen(name)))
      failure("ECONNREFUSED", wk.unix.connect(name .. "\0"))
      failure("ENAMETOOLONG", wk.unix.connect(name .. ("x"):rep(108 - #name + 1)))
      local client = owned(wk.unix.connect(name))
      assert.same({ name, "" }, { client:peer(), client:address() })
      server:close()
      owned(wk.unix.listen(name))
    end)
  end)
end)

describe("a datagram socket", function()
  it("connects and disconnects, and keeps its port #options", function()
    run(function()
      local first, second = owned(wk.udp.socket()), owned(wk.udp.bind("127.0.0.1", 0))
      assert(first:bind("127.0.0.1", 0))
      local own = { first:address() }
      assert(first:connect(second:address()))
      assert.same({ second:address() }, { first:peer() })
      assert(first:disconnect())
      failure("ENOTCONN", first:peer())
      assert.same(own, { first:address() })
      first:send("ping", second:address())
      assert.same({ "ping", own[1], own[2] }, { second:recv() })
    end)
  end)

  it("of Unix carries long and empty datagrams, and waits for a full peer #unix", function()
    run(function()
      local name = abstract_name "datagram"
      local server, client = owned(wk.unix.datagram()), owned(wk.unix.datagram())
      assert(server:bind(name))
      for _, data in ipairs { ("x"):rep(100000), "" } do
        assert(client:send(data, name))
        local got, sender = server:recv()
        assert.same({ #data, "" }, { #got, sender })
      end
      client:set_timeout(0)
      local count = 0
      while client:send(tostring(count + 1), name) do
        count = count + 1
      end
      client:set_timeout(nil)
      local last = wk.spawn(client.send, client, tostring(count + 1), name)
      wk.yield()
      for number = 1, count + 1 do
        assert.equal(tostring(number), (server:recv()))
      end
      assert.is_true(last:join())
    end)
  end)

  it("gets a multicast on loopback while it is a member #options", function()
    run(function()
      local group = "239.255.77.1"
      local first = owned(wk.udp.bind("0.0.0.0", 0, { reuse_address = true }))
      local _, port = first:address()
      local second = owned(wk.udp.bind("*", port, { reuse_address = true }))
      local sender = owned(wk.udp.socket())
      assert(sender:set_multicast_interface "127.0.0.1")
      assert(sender:set_option("multicast_ttl", 0))
      assert(first:join(group, "lo"))
      assert(second:join(group, "127.0.0.1"))
      assert(sender:send("to all", group, port))
      assert.same({ "to all", "to all" }, { first:recv(), (second:recv()) })
      assert(first:leave(group, "lo"))
      failure("EADDRNOTAVAIL", first:leave(group, "lo"))
      assert.matches("nowhere0", failure("ENODEV", first:join(group, "nowhere0")))
      failure("EINVAL", first:join("127.0.0.1", "lo"))
    end)
  end)
end)

describe("wk.dns", function()
  it("knows this machine's name, canonical names and ports #tools", function()
    run(function()
      assert.equal(wk.process.run { "uname", "-n" }.stdout, wk.dns.hostname() .. "\n")
      assert.matches("^localhost", wk.dns.canonical "localhost")
      assert.equal(22, wk.dns.port(assert(wk.dns.service(22))))
      failure("EDNS", wk.dns.port "no such service")
      failure("EDNS", wk.dns.port "65558")
    end)
  end)
end)
