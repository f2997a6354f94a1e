-- Work at an offset, sync, truncate, copy and replace; and which back end runs them.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local failure, owned = io_support.failure, io_support.owned

describe("an open file", function()
  it("is read and written at offsets, past 4 GiB too, and keeps its position", function()
    support.run(function()
      local file = owned(wk.fs.open(io_support.directory() .. "/sparse", "w+"))
      local far = 5 * 1024 * 1024 * 1024
      assert(file:write "head")
      assert.is_true(file:write_at(far, "tail"))
      assert.equal("\0tail", file:read_at(far - 1, 100))
      assert.is_nil(file:read_at(far + 4, 1))
      assert.equal(4, file:seek())
      assert.is_true(file:truncate(2))
      assert.is_true(file:sync())
      assert.is_true(file:sync { data_only = true })
      assert.equal("he", file:read_at(0, 100))
    end)
  end)

  it("says why it cannot do a call #devices", function()
    support.run(function()
      local log = owned(wk.fs.open(io_support.directory() .. "/log", "a"))
      assert.matches("appending", failure("EINVAL", log:write_at(0, "x")))
      failure("EBADF", log:read_at(0, 1))
      failure("ENOSPC", owned(wk.fs.open("/dev/full", "w")):write_at(0, "x"))
      failure("ESPIPE", (io_support.connection()):sync())
      assert.is_false((wk.pcall(log.read_at, log, -1, 1)))
      assert.is_false((wk.pcall(log.write_at, log, 0, {})))
      assert.is_false((wk.pcall(log.sync, log, { data = true })))
    end)
  end)
end)

describe("closing a file that was written", function()
  local load = loadstring or load
  local can_wait = _VERSION >= "Lua 5.3" or rawget(_G, "jit") ~= nil

  local function written()
    local path = io_support.directory() .. "/file"
    local file = assert(wk.fs.open(path, "w+"))
    assert(file:write "kept")
    return file, path
  end

  it("leaves the flush to the ring or the pool", function()
    support.run(function()
      for _, source in ipairs { "assert((...):close())", "local file <close> = ..." } do
        local close = load(source)
        if close then
          local file, path = written()
          local is_closed, has_waited = false, false
          local other = wk.spawn(function()
            has_waited = not is_closed
          end)
          close(file)
          is_closed = true
          other:join()
          if wk.metrics().file_backend == "io_uring" then -- a thread may be done before the yield
            assert.equal(can_wait, has_waited)
          end
          failure("ECLOSED", file:write "more")
          assert.is_true(file:close())
          assert.equal("kept", wk.fs.read(path))
        end
      end
    end)
  end)

  it("works where the task cannot wait, and outside it #unlink", function()
    local outside
    support.run(function()
      local sorted, nested = written(), written()
      table.sort({ 1, 2 }, function()
        assert.is_true(sorted:close())
      end)
      assert.is_true(coroutine.wrap(function()
        return nested:close()
      end)())
      failure("ECLOSED", sorted:fileno())
      outside = written()
    end)
    assert.is_true(outside:close())
  end)

  it("finishes in a task that is cancelled", function()
    support.run(function()
      local file, outcome = written(), nil
      local task = wk.spawn(function()
        wk.pcall(wk.sleep, 60)
        outcome = file:close()
      end)
      wk.yield()
      task:cancel()
      wk.pcall(task.join, task)
      assert.is_true(outcome)
      failure("ECLOSED", file:fileno())
    end)
  end)

  it("does not queue behind the calls of other tasks #unlink", function()
    support.run(function()
      local file, data = written(), ("x"):rep(4 * 1024 * 1024)
      local last_writer
      for _ = 1, 16 do -- a thread may finish the first few before the yield is over
        last_writer = wk.spawn(file.write, file, data)
      end
      wk.yield()
      assert.is_true(file:close())
      failure("ECLOSED", last_writer:join())
    end)
  end)
end)

describe("docs/files.md", function()
  it("has a program that prints what its comment says", function()
    support.run(function()
      local program = assert(wk.fs.read "docs/files.md"):match "```lua\r?\n(.-)```"
      local expected = program:match "%-%-> ([^\r\n]*)" .. "\n"
      local result = wk.process.run { support.interpreter, "-", stdin = program }
      assert.same({ code = 0, stdout = expected, stderr = "" }, result)
    end)
  end)
end)

describe("wk.fs", function()
  it("copies a file, and over another only if the mode allows", function()
    support.run(function()
      local directory = io_support.directory()
      local from, to = directory .. "/from", directory .. "/to"
      assert(wk.fs.write(from, "first"))
      assert.is_true(wk.fs.copy(from, to, { mode = "x" }))
      assert(wk.fs.write(from, "next"))
      assert.matches("/to: ", failure("EEXIST", wk.fs.copy(from, to, { mode = "x" })))
      assert.equal("first", wk.fs.read(to))
      assert.is_true(wk.fs.copy(from, to))
      assert.equal("next", wk.fs.read(to))
    end)
  end)

  it("replaces a file so that no reader sees a part #unlink", function()
    support.run(function()
      local directory = io_support.directory()
      local path, size = directory .. "/state", 100000
      assert(wk.fs.replace(path, ("0"):rep(size), { permissions = tonumber("600", 8) }))
      local writer = wk.spawn(function()
        for digit = 1, 5 do
          assert(wk.fs.replace(path, tostring(digit):rep(size)))
        end
      end)
      repeat
        local text = assert(wk.fs.read(path))
        assert.is_true(text == text:sub(1, 1):rep(size))
        wk.sleep(0.001)
      until writer:done()
      writer:join()
      assert.equal(tonumber("600", 8), wk.fs.stat(path).permissions)
      assert.same({ "state" }, wk.fs.list(directory))
    end)
  end)

  it("says in the metrics what runs its calls", function()
    local source = [[wk.run(function()
      local before = wk.metrics().file_backend
      assert(wk.fs.stat ".")
      io.write(before, " ", wk.metrics().file_backend)
    end)]]
    support.run(function()
      local forced = io_support.script(source, { env = { WAKEFUL_FILES = "pool" } })
      assert.equal("unused pool", wk.process.run(forced).stdout)
      assert(wk.fs.stat ".")
      local backend = wk.metrics().file_backend
      assert.is_true(backend == "pool" or backend == "io_uring")
    end)
  end)
end)
