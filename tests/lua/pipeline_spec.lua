-- What a child inherits, and how it is ended.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, fails, kind_of = support.run, support.fails, support.kind_of
local failure, owned = io_support.failure, io_support.owned
local spawn = wk.process.spawn

describe("a child's standard streams", function()
  it("make a pipeline, in which the writer sees the reader go #shell", function()
    run(function()
      local writer = owned(spawn { "yes", stdout = "pipe" })
      assert.equal("y\ny\n", wk.process.run({ "head", "-2", stdin = writer.stdout }).stdout)
      assert.equal("SIGPIPE", wk.signal.name(writer:wait().signal))
      failure("ECLOSED", writer.stdout:read())
    end)
  end)

  it("block, and end when the writer does #tools", function()
    run(function()
      local reader = owned(spawn { "wc", "-c", stdin = "pipe", stdout = "pipe" })
      reader.stdin:write "1"
      local result = wk.process.run { "head", "-c", 1000000, "/dev/zero", stdout = reader.stdin }
      assert.same({ code = 0, stderr = "" }, result)
      assert.equal(1000001, reader.stdout:read "n")
    end)
  end)

  it("may be open files, and go on where we have got to #shell", function()
    run(function()
      local root = io_support.directory()
      wk.fs.write(root .. "/in", "header\nrest\n")
      for _, open in ipairs { wk.fs.open, io.open } do
        local input, output = owned(open(root .. "/in")), owned(open(root .. "/out", "w"))
        assert.equal("header", input:read())
        output:write "before\n"
        local command = { "sh", "-c", "cat; echo oops >&2", stdin = input, stdout = output }
        command.stderr = output
        assert.same({ code = 0 }, wk.process.run(command))
        output:write "after\n"
        output:seek()
        assert.equal("before\nrest\noops\nafter\n", wk.fs.read(root .. "/out"))
      end
    end)
  end)

  it("may be a connection, which stays ours and which our close does not end #unix", function()
    run(function()
      local client, accepted = io_support.connection()
      client:write "hello\n"
      assert.equal("hello", accepted:read())
      local child = owned(spawn { "cat", stdin = accepted, stdout = accepted })
      accepted:set_timeout(0)
      failure("ETIMEOUT", accepted:read())
      accepted:write "from us\n"
      accepted:close()
      client:write "echo\n"
      client:shutdown()
      assert.equal("from us\necho\n", client:read "a")
      assert.same({ code = 0 }, child:wait())
    end)
  end)

  it("may be our own, crossed #shell", function()
    run(function()
      local result = wk.process.run(io_support.script [[wk.run(wk.process.run,
        { "sh", "-c", "echo out; echo err >&2", stdout = wk.stderr, stderr = 1 })]])
      assert.same({ code = 0, stdout = "err\n", stderr = "out\n" }, result)
    end)
  end)

  it("are refused, and left as they were, if bytes would be lost or the start fails", function()
    run(function()
      local source = owned(spawn { "cat", stdin = "pipe", stdout = "pipe" })
      failure("ENOENT", spawn { "./absent", stdin = source.stdout })
      local reader = wk.spawn(source.stdout.read, source.stdout)
      wk.yield()
      failure("EBUSY", spawn { "cat", stdin = source.stdout })
      source.stdin:write "one\ntwo\n"
      assert.equal("one", reader:join())
      local message = failure("EBUSY", wk.process.run { "cat", stdin = source.stdout })
      assert.matches("read ahead", message)
      assert.equal("two", source.stdout:read())
      failure("ETIMEOUT", source.stdout:readable(0))
      source.stdout:close()
      failure("ECLOSED", spawn { "cat", stdin = source.stdout })
      local closed = io.tmpfile()
      closed:close()
      failure("EBADF", spawn { "cat", stdin = closed })
      fails("a string, a stream, a file or an fd", spawn, { "cat", stdout = {} })
    end)
  end)
end)

--- Runs the script, and cancels it once it has written a line to standard error. Returns the rest
--- of that, which ends only when every process that has it has ended.
local function cancel_when_ready(script, command)
  local ours, theirs = wk.unix.pair()
  command[1], command[2], command[3], command.stderr = "sh", "-c", script, theirs
  local task = wk.spawn(wk.process.run, command)
  assert.equal("ready", owned(ours):read())
  theirs:close()
  task:cancel()
  assert.equal("cancelled", kind_of(task.join, task))
  return ours:read "a"
end

local IDLE = "echo ready >&2; while :; do sleep 0.01; done 2>/dev/null"

describe("a cancelled wk.process.run #shell", function()
  it("lets the child clean up, and write meanwhile", function()
    run(function()
      local script = "exec 3>&2; trap 'head -c 200000 /dev/zero && echo clean >&3; exit' TERM; "
      assert.equal("clean\n", cancel_when_ready(script .. IDLE, { grace = 600 }))
      assert.equal("", cancel_when_ready(script .. IDLE, { grace = 0 }))
    end)
  end)

  it("kills one that does not end within the grace", function()
    run(function()
      local script = "trap '' TERM; echo ready >&2; exec sleep 600"
      assert.equal("", cancel_when_ready(script, { grace = 0.01 }))
    end)
  end)

  it("gives the members of a group that outlive its leader their grace too", function()
    run(function()
      local trap = "exec 3>&2; trap 'sleep 0.05; echo clean >&3; exit' TERM; "
      local tidy = "(" .. trap .. IDLE .. ") & wait"
      assert.equal("clean\n", cancel_when_ready(tidy, { group = true, grace = 5 }))
      local deaf = "(trap '' TERM; echo ready >&2; exec sleep 600) & wait"
      assert.equal("", cancel_when_ready(deaf, { group = true, grace = 0.05 }))
    end)
  end)
end)

describe("child:terminate #signals", function()
  local function deaf_child()
    local child = owned(spawn { "sh", "-c", "trap '' TERM; echo; exec sleep 600", stdout = "pipe" })
    child.stdout:read()
    return child
  end

  it("returns how the child ended, also if it was stopped or another task waits", function()
    run(function()
      local child = owned(spawn { "sleep", 600 })
      local waiter = wk.spawn(child.wait, child)
      child:kill "STOP"
      wk.yield()
      assert.equal("SIGTERM", wk.signal.name(child:terminate(600).signal))
      assert.same(waiter:join(), child:terminate())
      assert.equal("SIGKILL", wk.signal.name(deaf_child():terminate(0.01).signal))
    end)
  end)

  if _VERSION >= "Lua 5.4" then
    it("is what a cancellation does to a <close> variable, which is otherwise killed", function()
      run(function()
        local source = "local child <close>, seconds = ... return (select(3, ...))(seconds)"
        for seconds, signal in pairs { [600] = "SIGTERM", [0] = "SIGKILL" } do
          local child = assert(spawn { "sleep", 600 })
          local task = wk.spawn(support.compile, source, child, seconds, wk.sleep)
          wk.yield()
          if seconds > 0 then
            task:cancel()
          end
          assert.equal(signal, wk.signal.name(child:wait().signal))
        end
      end)
    end)
  end

  it("kills at once if it is cancelled", function()
    run(function()
      local child = deaf_child()
      assert.equal("SIGKILL", wk.signal.name(wk.timeout(0.01, child.terminate, child, 600).signal))
    end)
  end)
end)
