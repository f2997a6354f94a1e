-- A call on the file system has no effect after it was reported as cancelled.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

---@param directory string
---@return string path
local function make_fifo(directory)
  local path = directory .. "/fifo"
  assert(wk.process.run(io_support.foreign { "mkfifo", path }))
  return path
end

describe("a cancelled wk.fs call", function()
  it("has either happened and says so, or never happens", function()
    support.run(function()
      local path = io_support.directory() .. "/state"
      for round = 1, 200 do
        assert(wk.fs.write(path, "before"))
        local has_written = false
        local saving = wk.spawn(function()
          has_written = wk.fs.write(path, "cancelled")
        end)
        for _ = 0, round % 20 do
          wk.yield()
        end
        saving:cancel()
        wk.pcall(saving.join, saving)
        assert.equal(has_written and "cancelled" or "before", wk.fs.read(path))
      end
    end)
  end)

  it("stops waiting for a FIFO, and leaves it to later calls #devices", function()
    support.run(function()
      local fifo = make_fifo(io_support.directory())
      assert.equal("timeout", support.kind_of(wk.timeout, 0.01, wk.fs.read, fifo))
      assert.equal("timeout", support.kind_of(wk.timeout, 0.01, wk.fs.open, fifo))
      assert.equal("timeout", support.kind_of(wk.timeout, 0.01, wk.fs.write, fifo, "stale"))
      local reading = wk.spawn(wk.fs.read, fifo)
      assert(wk.fs.write(fifo, "fresh"))
      assert.equal("fresh", reading:join())
    end)
  end)

  it("is whole or absent when wk.run ends, which a FIFO does not hold up #devices", function()
    local directory = support.run(wk.fs.tmpdir)
    local path, data = directory .. "/large", ("x"):rep(8 * 1024 * 1024)
    support.run(function()
      wk.spawn(wk.fs.read, make_fifo(directory))
      wk.spawn(wk.fs.write, path, data)
      local file
      repeat
        wk.yield()
        file = io.open(path)
      until file
      file:close()
    end)
    local file = assert(io.open(path))
    assert.equal(#data, file:seek "end")
    file:close()
    assert(support.run(wk.fs.remove, directory, { recursive = true }))
  end)
end)
