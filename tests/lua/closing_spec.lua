-- Closing streams, and what the end of a run or of the program waits for.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, failure, owned = support.run, io_support.failure, io_support.owned

--- Starts a program that writes more than this end of its connection can hold, and then runs
--- `ending`. Gives the child and this end.
local function start_writer(ending, prelude)
  local server, port = io_support.listen { receive_buffer = 4096 }
  local source = ([[%s wk.run(function()
    local stream = assert(wk.tcp.connect("127.0.0.1", %d, { send_buffer = 200000 }))
    assert(stream:read() and stream:write(("x"):rep(100000)))
    print "written" io.stdout:flush()
    %s
  end)]]):format(prelude or "", port, ending)
  local child = owned(wk.process.spawn(io_support.script(source, {
    stdout = "pipe", stderr = "pipe",
  })))
  local stream = owned(server:accept())
  stream:write "request\n"
  assert.equal("written", child.stdout:read())
  return child, stream
end

describe("cut-off input", function()
  it("fails read_until, and stays to be read", function()
    run(function()
      local near, far = wk.unix.pair()
      far:write("one;two"):close()
      assert.equal("one", near:read_until ";")
      assert.matches("before the delimiter", failure("EEOF", near:read_until ";"))
      assert.equal("two", near:read "L")
      assert.same({}, { near:read_until ";" })
    end)
  end)

  it("of a write that timed out fails every later read #reset", function()
    run(function()
      local near, far = io_support.connection()
      far:write "whole\n"
      assert.equal("timeout", support.kind_of(wk.timeout, 0, far.write, far, ("x"):rep(2 ^ 24)))
      far:close()
      assert.equal("whole", near:read())
      failure("ECONNRESET", near:read())
      failure("ECONNRESET", near:read "a")
      assert.equal("x", near:read(1))
    end)
  end)
end)

describe("a file", function()
  it("holds a write that timed out only if the write succeeded", function()
    run(function()
      local path = io_support.directory() .. "/file"
      local file, expected = owned(wk.fs.open(path, "w")), 0
      for size = 1, 200000, 4999 do
        local is_written = wk.pcall(wk.timeout, 0, file.write, file, ("x"):rep(size))
        expected = expected + (is_written and size or 0)
        assert.equal(expected, file:seek "end")
      end
    end)
  end)
end)

describe("the end of a program", function()
  for name, ending in pairs {
    ["that closed its stream"] = "stream:close()",
    ["that forgot its stream"] = "_G.forgotten = stream",
    ["that exits in a task"] = "stream:close() os.exit(0)",
    ["whose clock is paused"] = "wk.clock.pause() stream:close()",
  } do
    it(name .. " waits for a slow peer", function()
      run(function()
        local child, stream = start_writer(ending)
        for _ = 1, 10 do
          wk.sleep(0.003)
          assert(stream:write "this would reset a closed socket")
          assert.equal(5000, #assert(stream:read(5000)))
        end
        assert.equal(50000, #assert(stream:read "a"))
        assert.equal(0, child:wait().code)
        assert.equal("", child.stderr:read "a")
      end)
    end)
  end

  it("gives up at Ctrl-C, and says so once #signals", function()
    run(function()
      local child = start_writer(
        [[stream:close()
          wk.spawn(function()
            wk.defer(function() print "ended" io.stdout:flush() end)
            wk.sleep(100)
          end)
          wk.yield()]],
        "wk.on_error(function(problem) print(problem.kind, problem.message) end)"
      )
      assert.equal("ended", child.stdout:read())
      local function interrupt_until_it_ends()
        while true do
          child:kill "INT"
          wk.sleep(1)
        end
      end
      local interrupting = wk.spawn(interrupt_until_it_ends)
      local output = child.stdout:read "a"
      assert.matches("^timeout\tgave up waiting for 1 closed stream[^\n]*\n$", output)
      interrupting:cancel()
      assert.not_matches("gave up", child.stderr:read "a")
    end)
  end)

  it("does not wait for a reader in the same program", function()
    local near, far
    run(function()
      local server, port = io_support.listen { receive_buffer = 4096 }
      near = assert(wk.tcp.connect("127.0.0.1", port, { send_buffer = 200000 }))
      far = assert(server:accept())
      assert(near:write(("x"):rep(100000))):close()
    end)
    assert.equal(100000, #run(far.read, far, "a"))
    far:close()
  end)

  it("leaves Python every write, and never a cut that looks whole #tools", function()
    local command = { "python3", "tests/lua/closing_peer.py", support.interpreter }
    wk.run(function()
      if wk.tls.supported then
        command[4] = io_support.directory() .. "/both.pem"
        assert.equal(0, wk.process.run(io_support.foreign {
          "openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", "/CN=localhost",
          "-addext", "subjectAltName=DNS:localhost", "-keyout", command[4], "-out", command[4],
        }).code)
      end
      io_support.foreign(command).env.WAKEFUL_LUA_PRELOAD = os.getenv "LD_PRELOAD"
      local result = assert(wk.process.run(command))
      assert.equal(0, result.code, result.stderr)
    end)
  end)
end)
