local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, fails, kind_of = support.run, support.fails, support.kind_of
local failure, owned, connection = io_support.failure, io_support.owned, io_support.connection

describe("a stream", function()
  it("reads what a file of the io library reads from the same bytes", function()
    local text = "one\r\n\n\0two\n0123456789\nlast"
    local formats = { "*l", "*l", 0, 3, "*l", 4, 0, "*l", 100, 0, 1, "*l", "*a", "*a" }
    local file = io.tmpfile()
    file:write(text)
    file:seek "set"
    run(function()
      local near, far = connection()
      assert(far:write(text))
      assert(far:shutdown())
      for _, format in ipairs(formats) do
        assert.same(support.pack(file:read(format)), support.pack(near:read(format)))
      end
    end)
    file:close()
  end)

  it("reads lines by default, with their ends on request, and up to any delimiter", function()
    run(function()
      local near, far = connection()
      assert.equal(far, far:write("a\nb\n", 12, "\r\n\r\n", "rest"))
      assert.equal("a", near:read())
      assert.equal("b\n", near:read "L")
      assert.equal("12", near:read_until "\r\n\r\n")
      assert.equal("re", near:read_some(2))
      assert.equal("st", near:read_some())
      far:close()
      assert.is_nil(near:read_some())
      fails("the format is", near.read, near, "x")
      fails("the format is", near.read, near, "l", "x")
    end)
  end)

  it("iterates over its lines, and raises if one cannot be read", function()
    run(function()
      local near, far = connection()
      near:set_limit(3)
      far:write "a\nbcd\nlonger\n"
      local next_line, state = near:lines()
      assert.equal("a", next_line(state))
      if support.is_stock_51 then
        assert.equal("bcd", near:next_line())
      else
        for line in near:lines() do -- luacheck: ignore 512
          assert.equal("bcd", line)
          break
        end
      end
      fails("limit of 3 bytes", next_line, state)
      failure("ELIMIT", near:read "a")
      assert.equal("lon", near:read(3))
    end)
  end)

  it("loses no byte when a read times out or is cancelled", function()
    run(function()
      local near, far = connection()
      far:write "half"
      assert.equal("timeout", kind_of(wk.timeout, 0.01, near.read, near, "l"))
      local reader = wk.spawn(near.read, near, "a")
      wk.yield()
      far:write " and half\n"
      reader:cancel()
      assert.equal("cancelled", kind_of(reader.join, reader))
      assert.equal("half and half", near:read())
    end)
  end)

  it("holds a writer back until the peer reads, and keeps each write whole #unix", function()
    run(function()
      local near, far = wk.unix.pair()
      local size = 1024 * 1024
      local first = wk.spawn(far.write, far, ("a"):rep(size), "\n")
      local second = wk.spawn(far.write, far, ("b"):rep(size), "\n")
      wk.sleep(0.01)
      assert.is_false(first:done())
      assert.is_true(near:read() == ("a"):rep(size))
      assert.is_true(near:read() == ("b"):rep(size))
      assert(first:join() and second:join())
    end)
  end)

  it("gives each of many readers its own bytes", function()
    run(function()
      local readers, writers = {}, {}
      for i = 1, 20 do
        local near
        near, writers[i] = wk.unix.pair()
        readers[i] = wk.spawn(near.read_some, near)
      end
      wk.yield()
      for i, writer in ipairs(writers) do
        writer:write("number ", i)
      end
      for i, reader in ipairs(readers) do
        assert.equal("number " .. i, reader:join())
      end
    end)
  end)

  it("fails its waiting and later calls once it is closed", function()
    run(function()
      local near = connection()
      local reader = wk.spawn(near.read, near)
      wk.yield()
      assert.is_true(near:close())
      failure("ECLOSED", reader:join())
      failure("ECLOSED", near:write "x")
      failure("ECLOSED", near:peer())
      failure("ECLOSED", near:fileno())
      assert.is_true(near:close())
    end)
  end)

  it("survives a write to a peer that is gone #unix", function()
    run(function()
      local near, far = wk.unix.pair()
      far:close()
      failure("EPIPE", near:write "x")
    end)
  end)

  it("is closed when it is forgotten", function()
    run(function()
      local near = wk.spawn(function()
        return (wk.unix.pair())
      end):join()
      collectgarbage()
      collectgarbage()
      assert.equal("", near:read "a")
    end)
  end)

  if support.has_close then
    it("is closed by <close>", function()
      run(function()
        local near, far = connection()
        support.compile("local stream <close> = ...", far)
        assert.is_nil(near:read())
      end)
    end)
  end
end)

describe("wk.tcp", function()
  it("listens outside a task, and connects by name", function()
    local server = assert(wk.tcp.listen("localhost", 0, { backlog = 4, keepalive = 30 }))
    local host, port = server:address()
    assert.equal("127.0.0.1", host)
    run(function()
      local client = owned(wk.tcp.connect("localhost", port, { nodelay = false }))
      local accepted = owned(server:accept())
      assert.same({ client:address() }, { accepted:peer() })
      assert.same({ host, port }, { client:peer() })
    end)
    server:close()
  end)

  it("resolves a name to listen on", function()
    run(function()
      local server = owned(wk.tcp.listen("LOCALHOST", 0))
      owned(wk.tcp.connect(server:address()))
    end)
  end)

  it("names the address that it cannot use", function()
    run(function()
      local server, port = io_support.listen()
      local message = failure("EADDRINUSE", wk.tcp.listen("127.0.0.1", port))
      assert.matches("^127.0.0.1 port " .. port .. ": ", message)
      local acceptor = wk.spawn(server.accept, server)
      wk.yield()
      server:close()
      failure("ECLOSED", acceptor:join())
      message = failure("ECONNREFUSED", wk.tcp.connect("127.0.0.1", port))
      assert.equal("127.0.0.1 port " .. port .. ": connection refused", message)
    end)
  end)

  it("shares a port on request #unix", function()
    run(function()
      local _, port = io_support.listen { reuse_port = true }
      owned(wk.tcp.listen("127.0.0.1", port, { reuse_port = true }))
    end)
  end)

  it("refuses misspelt options, bad ports and waits outside a task", function()
    fails("unknown option 'reuseport'", wk.tcp.listen, "127.0.0.1", 0, { reuseport = true })
    fails("'backlog' must be a whole number", wk.tcp.listen, "127.0.0.1", 0, { backlog = 0 / 0 })
    fails("65535", wk.tcp.listen, "127.0.0.1", 65536)
    fails("zero byte", wk.tcp.listen, "127.0.0.1\0", 0)
    fails("outside a task", wk.tcp.connect, "127.0.0.1", 1)
  end)
end)

describe("wk.unix", function()
  it("listens on a path, and removes it when closed #unix", function()
    run(function()
      local path = io_support.directory() .. "/socket"
      local server = assert(wk.unix.listen(path))
      assert.same({ path }, { server:address() })
      owned(wk.unix.connect(path)):write "hello\n"
      assert.equal("hello", owned(server:accept()):read())
      server:close()
      failure("ENOENT", wk.unix.connect(path))
    end)
  end)
end)

describe("wk.udp", function()
  it("sends datagrams, and says who sent them", function()
    run(function()
      local first, second = owned(wk.udp.bind("127.0.0.1", 0)), owned(wk.udp.bind("127.0.0.1", 0))
      local large = ("x"):rep(60000)
      assert(first:send(large, second:address()))
      assert.same({ large, first:address() }, { second:recv() })
      assert(second:connect(first:address()))
      assert(second:send "")
      assert.equal("", first:recv())
      failure("EMSGSIZE", second:send(large .. large))
    end)
  end)
end)

describe("wk.dns", function()
  it("resolves in both directions", function()
    run(function()
      assert.same({ "127.0.0.1" }, wk.dns.resolve("localhost", "ipv4"))
      assert.matches("^localhost", wk.dns.reverse "127.0.0.1")
      failure("EDNS", wk.dns.resolve("127.0.0.1", "ipv6"))
      fails("one of: 'any' 'ipv4' 'ipv6'", wk.dns.resolve, "localhost", "ipv5")
    end)
  end)
end)

describe("wk.readable", function()
  it("waits for any fd, and takes nothing from it", function()
    run(function()
      local near, far = connection()
      assert.is_true(wk.writable(near:fileno()))
      assert.equal("timeout", kind_of(wk.timeout, 0.01, wk.readable, near:fileno()))
      local waiter = wk.spawn(wk.readable, near:fileno())
      wk.yield()
      far:write "x"
      assert.is_true(waiter:join())
      assert.equal("x", owned(wk.fdopen(near:fileno())):read(1))
      failure("EBADF", wk.readable(1000000))
    end)
  end)
end)
