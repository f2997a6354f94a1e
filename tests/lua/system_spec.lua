local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, fails, kind_of = support.run, support.fails, support.kind_of
local failure, owned, script = io_support.failure, io_support.owned, io_support.script

local function exists(pid)
  return wk.process.run({ "sh", "-c", 'kill -0 "$0"', pid }).code == 0
end

describe("wk.fs", function()
  it("writes, appends to and reads a whole file", function()
    run(function()
      local path = io_support.directory() .. "/file"
      assert(wk.fs.write(path, "one\0", { permissions = tonumber("600", 8) }))
      assert(wk.fs.write(path, "two", { mode = "a" }))
      assert.equal("one\0two", wk.fs.read(path))
      failure("EEXIST", wk.fs.write(path, "", { mode = "x" }))
      failure("ELIMIT", wk.fs.read(path, { limit = 6 }))
      assert.matches(path .. "s: ", failure("ENOENT", wk.fs.read(path .. "s")), 1, true)
      local facts = wk.fs.stat(path)
      local permissions = tonumber(support.is_windows and "666" or "600", 8)
      assert.same({ "file", 7, permissions }, { facts.type, facts.size, facts.permissions })
    end)
  end)

  it("opens a file as a stream", function()
    run(function()
      local path = io_support.directory() .. "/file"
      assert(owned(wk.fs.open(path, "wb")):write("first\n", "second"))
      local file = owned(wk.fs.open(path, "r", { offset = 1 }))
      assert.equal("irst", file:read())
      assert.equal("second", file:read "a")
      fails("the mode cannot be 'rw'", wk.fs.open, path, "rw")
    end)
  end)

  it("works with directories and links #links", function()
    run(function()
      local root = assert(wk.fs.realpath(io_support.directory()))
      assert(wk.fs.mkdir(root .. "/b/deep", { parents = true }))
      assert(wk.fs.symlink("b/deep", root .. "/link"))
      assert(wk.fs.rename(root .. "/link", root .. "/a"))
      assert(wk.fs.chmod(root .. "/a", tonumber("700", 8)))
      assert.same({ "a", "b" }, wk.fs.list(root))
      assert.same({}, wk.fs.list(root .. "/a"))
      assert.equal("link", wk.fs.lstat(root .. "/a").type)
      assert.equal(tonumber("700", 8), wk.fs.stat(root .. "/a").permissions)
      assert.equal("b/deep", wk.fs.readlink(root .. "/a"))
      assert.equal(root .. "/b/deep", wk.fs.realpath(root .. "/a"))
      failure("ENOTEMPTY", wk.fs.remove(root .. "/b"))
    end)
  end)

  it("does nothing when it is refused outside a task, or in one that is cancelled", function()
    local path = os.tmpname()
    assert(io.open(path, "w")):close()
    fails("outside a task", wk.fs.remove, path)
    run(function()
      kind_of(wk.timeout, 0, function()
        wk.pcall(wk.sleep, 600)
        for _ = 1, 200 do
          wk.pcall(wk.fs.remove, path)
          wk.pcall(wk.process.run, { "rm", path })
        end
      end)
      assert.is_table(wk.fs.stat(path))
    end)
    assert(os.remove(path))
  end)
end)

describe("wk.process.run", function()
  it("gives the code and both outputs #shell", function()
    run(function()
      local result = wk.process.run { "sh", "-c", "cat; echo oops >&2; exit 3", stdin = "a\0b" }
      assert.same({ code = 3, stdout = "a\0b", stderr = "oops\n" }, result)
      result = wk.process.run { "sh", "-c", "echo a >&2; kill $$", stderr = "stdout" }
      assert.same({ signal = wk.signal.number "TERM", stdout = "a\n" }, result)
    end)
  end)

  it("passes arguments, the environment and the directory as they are #shell", function()
    run(function()
      local result = wk.process.run {
        "sh", "-c", 'printf "%s|" "$0" "$1" "$A" "${HOME-unset}" "$(pwd)"', "; *", 7,
        env = { A = "b c", HOME = false },
        cwd = "/",
      }
      assert.equal("; *|7|b c|unset|/|", result.stdout)
      assert.equal("A=1\n", wk.process.run({ "env", env = { A = 1 }, clear_env = true }).stdout)
    end)
  end)

  it("reports a command that cannot start, and raises for one that is malformed", function()
    run(function()
      assert.matches("^./absent: ", failure("ENOENT", wk.process.run { "./absent" }))
      assert.matches("^./absent: ", failure("ENOENT", wk.process.spawn { "./absent" }))
      local message = failure("ENOENT", wk.process.run { "true", cwd = "/absent" })
      assert.matches("^true in /absent: ", message)
      failure("ELIMIT", wk.process.run { "yes", limit = 100 })
      fails("a list of a program", wk.process.run, "ls -l")
      fails("zero byte", wk.process.run, { "echo", "a\0b" })
      fails("must hold strings", wk.process.run, { "echo", {} })
      fails("must hold strings", wk.process.run, { "echo", "a", nil, nil, nil, nil, [9] = "b" })
      fails("env must map names", wk.process.run, { "true", env = { "A=b" } })
    end)
  end)

  it("has killed its child by the time a cancel is through #shell", function()
    run(function()
      local server, port = io_support.listen()
      local child = wk.spawn(wk.process.run, script(([[
        wk.run(function()
          local pid = wk.process.run({ "sh", "-c", "echo $PPID" }).stdout
          wk.tcp.connect("127.0.0.1", %d):write(pid)
          wk.sleep(600)
        end)]]):format(port)))
      local pid = owned(server:accept()):read()
      assert.is_true(exists(pid))
      child:cancel()
      assert.equal("cancelled", kind_of(child.join, child))
      assert.is_false(exists(pid))
    end)
  end)
end)

describe("wk.process.spawn", function()
  it("talks to a child through pipes", function()
    run(function()
      local child = owned(wk.process.spawn { "cat", stdin = "pipe", stdout = "pipe" })
      assert.is_nil(child.stderr)
      child.stdin:write "echo\n"
      assert.equal("echo", child.stdout:read())
      child.stdin:close()
      assert.same({ code = 0 }, child:wait())
      assert.same({ code = 0 }, child:wait())
    end)
  end)

  it("signals a child, and kills it when it is closed #signals", function()
    run(function()
      local first, second = wk.process.spawn { "sleep", 600 }, wk.process.spawn { "sleep", 600 }
      assert.equal("timeout", kind_of(wk.timeout, 0.01, first.wait, first))
      assert(first:kill "HUP")
      assert.equal("SIGHUP", wk.signal.name(first:wait().signal))
      second:close()
      assert.equal("SIGKILL", wk.signal.name(second:wait().signal))
    end)
  end)

  it("reaps a child that was forgotten #shell", function()
    run(function()
      local pid = wk.spawn(function()
        return wk.process.spawn({ "cat", stdin = "pipe" }).pid
      end):join()
      repeat -- a zombie still exists
        collectgarbage()
      until not exists(pid)
    end)
  end)
end)

describe("standard input and output", function()
  local shouter = [[
    wk.run(function()
      wk.stderr:write(wk.stdin:read(), "!")
      wk.stdout:write(wk.stdin:read("a"):upper())
    end)]]

  it("work on pipes", function()
    run(function()
      local result = wk.process.run(script(shouter, { stdin = "a\n" .. ("b"):rep(200000) }))
      assert.equal("a!", result.stderr)
      assert.is_true(result.stdout == ("B"):rep(200000))
    end)
  end)

  it("work on files #shell", function()
    run(function()
      local root = io_support.directory()
      wk.fs.write(root .. "/in", "a\nb")
      local command = script(shouter)
      local result = wk.process.run {
        "sh", "-c", '"$@" <"$0/in" >"$0/out"', root, support.unpack(command),
      }
      assert.same({ code = 0, stdout = "", stderr = "a!" }, result)
      assert.equal("B", wk.fs.read(root .. "/out"))
    end)
  end)

  it("give an error, not SIGPIPE, when the reader is gone", function()
    run(function()
      local child = owned(wk.process.spawn(script([[
        wk.run(function()
          wk.stdin:read()
          io.stderr:write((select(3, wk.stdout:write "x")))
        end)]], { stdin = "pipe", stdout = "pipe", stderr = "pipe" })))
      child.stdout:close()
      child.stdin:close()
      assert.equal("EPIPE", child.stderr:read "a")
      assert.same({ code = 0 }, child:wait())
    end)
  end)
end)

describe("wk.signal", function()
  local function start(source)
    local child = owned(wk.process.spawn(script(source, { stdout = "pipe" })))
    assert.equal("ready", child.stdout:read())
    return child
  end

  it("sees a signal while it is watched, and lets the next take its course #signals", function()
    run(function()
      local child = start [[
        wk.run(function()
          local watch = wk.signal.watch "SIGTERM"
          wk.stdout:write "ready\n"
          local number = watch:wait()
          watch:close()
          wk.stdout:write(wk.signal.name(number), " ", select(3, watch:wait()), "\n")
          wk.sleep(600)
        end)]]
      child:kill()
      assert.equal("SIGTERM ECLOSED", child.stdout:read())
      child:kill()
      assert.equal(wk.signal.number "TERM", child:wait().signal)
    end)
  end)

  it("lets a script handle Ctrl-C itself", function()
    run(function()
      local child = start [[
        wk.run(function()
          wk.spawn(wk.stdout.write, wk.stdout, "ready\n")
          wk.signal.wait "INT"
          wk.sleep(0.01)
          wk.stdout:write "handled"
        end)]]
      support.interrupt(child)
      assert.equal("handled", child.stdout:read "a")
      assert.same({ code = 0 }, child:wait())
    end)
  end)

  it("refuses what is no signal, or cannot be caught", function()
    fails("a name such as", wk.signal.watch, "NOPE")
    fails("cannot be watched", wk.signal.watch, "KILL")
  end)
end)
