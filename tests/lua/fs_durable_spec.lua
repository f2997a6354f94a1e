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

  it("says why it cannot do a call", function()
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

  it("replaces a file so that no reader sees a part", function()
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
