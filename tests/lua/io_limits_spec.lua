-- What I/O objects hold on to, whom they can reach, and whom their errors blame.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, fails = support.run, support.fails
local failure, owned, script = io_support.failure, io_support.owned, io_support.script

describe("a child's handle", function()
  local function count_fds()
    return #wk.fs.list "/dev/fd"
  end

  it("holds no fd once the child has been waited for #devices", function()
    run(function()
      collectgarbage()
      local before, child = count_fds(), assert(wk.process.spawn { "true" })
      assert.equal(0, child:wait().code)
      wk.timeout(20, function() -- without pidfds, a thread closes its own a moment later
        while count_fds() > before do
          wk.sleep(0.001)
        end
      end)
      assert.equal(0, child:wait().code)
    end)
  end)

  it("leaves no zombie after close, and still tells how the child ended #shell", function()
    run(function()
      local child = assert(wk.process.spawn { "sleep", "600" })
      child:close()
      wk.timeout(20, function()
        repeat
        until wk.process.run({ "sh", "-c", 'kill -0 "$0"', child.pid }).code ~= 0
      end)
      assert.equal(wk.signal.number "KILL", child:wait().signal)
    end)
  end)
end)

describe("accept", function()
  it("gets back the fds of forgotten connections when there are no others #shell", function()
    local command = script [[
      local heap = ("x"):rep(2e7) -- so that no collection is due
      wk.run(wk.timeout, 20, function()
        local server, forgotten = wk.tcp.listen("127.0.0.1", 0), {}
        local waiting = wk.tcp.connect(server:address())
        repeat
          local socket = wk.udp.bind("127.0.0.1", 0)
          forgotten[#forgotten + 1] = socket
        until not socket
        wk.spawn(function() forgotten = nil end)
        io.write(tostring(server:accept() and waiting and #heap))
      end)
    ]]
    run(function()
      local result = wk.process.run { "sh", "-c", 'ulimit -n 64; exec "$@"', "sh",
                                      support.unpack(command) }
      assert.same({ code = 0, stdout = "20000000", stderr = "" }, result)
    end)
  end)
end)

describe("a socket", function()
  local function has_ipv6()
    local socket = wk.udp.bind("::1", 0)
    return socket ~= nil and socket:close()
  end

  it('that is bound to "*" serves both families, or with ipv6_only one', function()
    run(function()
      local server = owned(wk.tcp.listen("*", 0))
      local _, port = server:address()
      for _, host in ipairs { "127.0.0.1", has_ipv6() and "::1" or nil } do
        owned(wk.tcp.connect(host, port))
        assert.equal(host, (owned(server:accept()):peer()))
      end
      if has_ipv6() then
        -- Having the IPv4 port shows that the other socket does not.
        _, port = io_support.listen()
        failure("EADDRINUSE", wk.tcp.listen("*", port))
        owned(wk.tcp.listen("*", port, { ipv6_only = true }))
        owned(wk.tcp.connect("::1", port))
      end
    end)
  end)

  it("broadcasts only with that option", function()
    run(function()
      local receiver = owned(wk.udp.bind("127.255.255.255", 0))
      failure("EACCES", owned(wk.udp.bind("127.0.0.1", 0)):send("refused", receiver:address()))
      local sender = owned(wk.udp.bind("127.0.0.1", 0, { broadcast = true }))
      assert(sender:send("to all", receiver:address()))
      assert.equal("to all", (receiver:recv()))
    end)
  end)

  it("looks up the name of a UDP peer", function()
    run(function()
      local name = "LOCALHOST" -- only in lower case is it known without the resolver
      local receiver = owned(wk.udp.bind("127.0.0.1", 0))
      local sender = owned(wk.udp.bind("127.0.0.1", 0))
      local _, port = receiver:address()
      assert(sender:send("one", name, port))
      assert(sender:connect(name, port))
      assert(sender:send "two")
      assert.same({ "one", "two" }, { (receiver:recv()), (receiver:recv()) })
    end)
  end)
end)

describe("misuse of I/O", function()
  it("is blamed on the script's own line", function()
    run(function()
      local near = io_support.connection()
      for _, call in ipairs {
        { wk.tcp.listen, "127.0.0.1", 0, { nonsense = 1 } },
        { wk.tcp.listen, "127.0.0.1", 0, "options" },
        { wk.udp.bind, "127.0.0.1", 0, { send_buffer = -1 } },
        { wk.process.spawn, "ls" },
        { wk.fs.open, "/dev/null", "q" },
        { wk.fs.write, "/dev/null", {} },
        { wk.signal.wait, "NONSENSE" },
        { near.write, near, {} },
        { near.read, near, "q" },
      } do
        fails("^[^:]*io_limits_spec.lua:%d+: ", function()
          call[1](support.unpack(call, 2))
        end)
      end
    end)
  end)
end)

describe("an error that leaves wk.run", function()
  local prelude = "local function culprit() error(problem) end "

  it("shows the task's frames if it is about to end the program", function()
    run(function()
      for _, problem in ipairs { "'text'", "{}" } do
        local result = wk.process.run(script(
          "problem = " .. problem .. " " .. prelude .. "wk.run(function() culprit() end)"))
        assert.equal(1, result.code)
        assert.matches("culprit", result.stderr)
      end
    end)
  end)

  it("shows nothing if the script catches it", function()
    run(function()
      local result = wk.process.run(script("problem = {} " .. prelude .. [[
        local function main() wk.run(culprit) end
        assert(select(2, pcall(main)) == problem)
        assert(select(2, xpcall(main, function(...) return ... end)) == problem)
        assert(select(2, coroutine.resume(coroutine.create(main))) == problem)
      ]]))
      assert.same({ code = 0, stdout = "", stderr = "" }, result)
    end)
  end)
end)
