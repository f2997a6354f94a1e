-- Partial writes, peeks, readiness and the timeouts of single calls.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, run_paused, fails = support.run, support.run_paused, support.fails
local failure, owned, connection = io_support.failure, io_support.owned, io_support.connection

local function pair()
  local near, far = wk.unix.pair()
  return owned(near), owned(far)
end

describe("write_some", function()
  it("counts exactly what the peer gets, also after a timeout, and leaves a clean end", function()
    run(function()
      local near, far = connection()
      near:set_option("send_buffer", 8192)
      far:set_option("receive_buffer", 65536)
      local data, sent = ("0123456789"):rep(1e5), 0
      assert.equal("timeout", support.kind_of(wk.timeout, 0.02, function()
        while true do
          sent = sent + assert(near:write_some(data, sent + 1))
        end
      end))
      assert.is_true(sent > 0 and sent < #data)
      assert(near:shutdown())
      assert.is_true(data:sub(1, sent) == far:read "a")
    end)
  end)

  it("takes the positions of string.sub", function()
    if jit then
      jit.off(true, true) -- its compiled string.sub is wrong for some ranges that are empty
    end
    run(function()
      local near, far = pair()
      for first = -6, 6, 2 do
        for last = -6, 6 do
          local part = ("hello"):sub(first, last)
          assert.equal(#part, near:write_some("hello", first, last))
          assert.equal(part, part == "" and "" or far:read_some())
        end
      end
      failure("ETIMEOUT", far:readable(0))
    end)
  end)

  it("writes to a file, and fails on a connection that the peer has closed #unix", function()
    run(function()
      local path = io_support.directory() .. "/file"
      local file = assert(wk.fs.open(path, "w"))
      assert.equal(100000, file:write_some(("x"):rep(100000)))
      assert(file:close())
      assert.equal(100000, #wk.fs.read(path))
      local near, far = pair()
      far:close()
      failure("EPIPE", near:write_some "x")
    end)
  end)
end)

describe("peek and readiness", function()
  it("leave the bytes, and count those that were read ahead", function()
    run(function()
      local near, far = pair()
      failure("ETIMEOUT", far:readable(0))
      near:write "one\ntwo"
      assert.equal("on", far:peek(2))
      assert.equal("one", far:read())
      assert.equal(3, far:buffered())
      assert.is_true(far:readable(0))
      local peeker = wk.spawn(far.peek, far, 5)
      near:write "!"
      near:close()
      assert.equal("two!", peeker:join())
      assert.equal("two!", far:read "a")
      assert.is_nil(far:peek(1))
      assert.is_true(far:readable())
    end)
  end)

  it("ask the kernel afresh with a timeout of zero, also outside a task", function()
    local near, far = wk.unix.pair()
    near:set_timeout(0)
    far:set_timeout(0)
    for _ = 1, 3 do
      failure("ETIMEOUT", far:read_some())
      assert.equal(2, near:write_some "ab")
      assert.is_true(far:readable(0))
      assert.equal("ab", far:read_some())
    end
    near:write "last"
    near:close()
    assert.equal("last", far:read "a")
    far:close()
  end)

  it("wake when there is room or data, or when the stream is closed", function()
    run(function()
      local near, far = pair()
      near:set_timeout(0)
      local sent = 0
      repeat
        local count = near:write_some(("x"):rep(65536))
        sent = sent + (count or 0)
      until not count
      failure("ETIMEOUT", near:writable(0))
      local writer, reader = wk.spawn(near.writable, near), wk.spawn(near.readable, near)
      wk.yield()
      assert.equal(sent, #far:read(sent))
      assert.is_true(writer:join())
      assert.is_false(reader:done())
      near:close()
      failure("ECLOSED", reader:join())
    end)
  end)

  it("work on files and pipes, and refuse the wrong end of a pipe", function()
    run(function()
      local child = owned(wk.process.spawn { "cat", stdin = "pipe", stdout = "pipe" })
      failure("EBADF", child.stdin:readable())
      assert.is_true(child.stdin:writable())
      child.stdin:write "x"
      assert.is_true(child.stdout:readable())
      local file = owned(wk.fs.open "LICENSE")
      assert.is_true(file:readable())
      assert.equal(file:peek(9), file:read(9))
    end)
  end)
end)

describe("set_timeout", function()
  it("ends a call with ETIMEOUT, and leaves what came in the buffer", function()
    run_paused(function(elapsed)
      local near, far = pair()
      far:set_timeout(5, nil)
      near:write "par"
      failure("ETIMEOUT", far:read())
      assert.same({ 5, 3 }, { elapsed(), far:buffered() })
      failure("ETIMEOUT", far:read_until "\r\n")
      failure("ETIMEOUT", far:read(1, "l"))
      near:write "tial\n"
      assert.equal("partial", far:read())
      failure("ETIMEOUT", far:readable(1))
      far:set_timeout(nil)
      assert.equal("timeout", support.kind_of(wk.timeout, 60, far.read, far))
      assert.equal(76, elapsed())
    end)
  end)

  it("serves listeners and datagram sockets", function()
    run_paused(function(elapsed)
      local server, port = io_support.listen()
      local udp = owned(wk.udp.bind("127.0.0.1", 0))
      for _, seconds in ipairs { 3, 0 } do
        server:set_timeout(seconds)
        udp:set_timeout(seconds)
        failure("ETIMEOUT", server:accept())
        failure("ETIMEOUT", udp:recv())
      end
      assert.equal(6, elapsed())
      owned(wk.tcp.connect("127.0.0.1", port))
      assert.is_true(server:readable())
      owned(server:accept())
      failure("ETIMEOUT", server:readable(0))
      udp:send("datagram", udp:address())
      assert.is_true(udp:readable())
      assert.equal("data", (udp:recv(4)))
    end)
  end)

  it("of zero lets other tasks run beside a loop that polls", function()
    run(function()
      local near, far = pair()
      far:set_timeout(0)
      wk.spawn(near.write, near, "late")
      local data
      for _ = 1, 1000 do
        data = data or far:read_some()
      end
      assert.equal("late", data)
    end)
  end)

  it("refuses what is no time", function()
    run(function()
      local near = pair()
      fails("number of seconds", near.set_timeout, near, "1")
      fails("NaN", near.readable, near, 0 / 0)
    end)
  end)
end)
