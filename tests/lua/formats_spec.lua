-- Streams and open files, held to what the `io` library does with the same calls.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, fails, kind_of, pack = support.run, support.fails, support.kind_of, support.pack
local connection, failure, owned = io_support.connection, io_support.failure, io_support.owned

local function random_from(seed)
  return function(limit)
    seed = seed * 16807 % 2147483647
    return seed % limit + 1
  end
end

local function file_with(text)
  local file = io.tmpfile()
  file:write(text)
  file:seek "set"
  return file
end

describe("read", function()
  it("gives what io.read does for several formats, however the bytes arrive", function()
    local text = "12 -3.5e2\n\t0x1F +.5 rest\nline\n\n7"
    local calls = {
      { "*n", "*n" }, { "*n", "*n", 1, "*l" }, { "*n", "*l" }, { "*l", 0, "*l" }, { "*n", "*l", 1 },
      { "*a", "*a", 0 }, { "*n" },
    }
    for _, step in ipairs { 1, 3, #text } do
      local file = file_with(text)
      run(function()
        local near, far = connection()
        wk.spawn(function()
          for start = 1, #text, step do
            far:write(text:sub(start, start + step - 1))
            wk.sleep(0.001)
          end
          far:shutdown()
        end)
        for _, formats in ipairs(calls) do
          assert.same(pack(file:read(support.unpack(formats))),
                      pack(near:read(support.unpack(formats))))
        end
      end)
      file:close()
    end
  end)

  it("takes as much of a malformed number as Lua 5.4 does, and stops there", function()
    run(function()
      for text, rest in pairs {
        ["-x"] = "x", ["1e+ 2"] = " 2", ["0x.p1"] = "p1", ["."] = "", ["nan"] = "nan",
        [("1"):rep(203)] = "111",
      } do
        local near, far = connection()
        far:write(text):shutdown()
        assert.same(pack(nil), pack(near:read("n", "a")), text)
        assert.equal(rest, near:read "a")
      end
    end)
  end)

  it("loses no byte when it is cancelled or refused after its first format", function()
    run(function()
      local near, far = connection()
      far:write "one\n2 three"
      assert.equal("", near:read(0))
      assert.equal("timeout", kind_of(wk.timeout, 0.01, near.read, near, "l", "n", "l"))
      near:set_limit(6)
      failure("ELIMIT", near:read("l", 4))
      near:set_limit(100)
      far:write "\n"
      assert.same({ "one\n", 2, " three" }, { near:read("L", "n", "l") })
    end)
  end)

  it("counts the spaces before a number against the limit", function()
    run(function()
      local near, far = connection()
      near:set_limit(10)
      far:write((" "):rep(20))
      failure("ELIMIT", near:read "n")
    end)
  end)

  it("has its formats in lines too", function()
    run(function()
      local near, far = connection()
      far:write("1 one\n2 two\n"):shutdown()
      local step, stream = near:lines("n", "L")
      assert.same({ 1, " one\n" }, { step(stream) })
      assert.same({ 2, " two\n" }, { step(stream) })
      assert.is_nil(step(stream))
      near:close()
      fails("closed", step, stream)
    end)
  end)
end)

describe("an open file", function()
  for _, mode in ipairs { "r+", "w+", "a+b" } do
    it("reads, writes and seeks as io.open's does in mode " .. mode, function()
      run(function()
        local root, random = io_support.directory(), random_from(4)
        local text = ("a line of text\n"):rep(10000)
        assert(wk.fs.write(root .. "/ours", text) and wk.fs.write(root .. "/theirs", text))
        local ours = owned(wk.fs.open(root .. "/ours", mode))
        local theirs = owned(io.open(root .. "/theirs", mode))
        -- No seek passes the end: Lua 5.1 misreads a line with the zeros that a hole gives.
        assert(ours:write(text) and theirs:write(text) and theirs:flush())
        for step = 1, 150 do
          local calls = {
            { "read", "*l" }, { "read", random(70000) }, { "write", step, "\n" },
            { "seek" }, { "seek", "set", random(#text) }, { "seek", "cur", -random(9) },
            { "seek", "end", 0 },
          }
          local call = calls[random(#calls)]
          local name = table.remove(call, 1)
          local expected = theirs[name](theirs, support.unpack(call))
          local actual = ours[name](ours, support.unpack(call))
          theirs:seek "cur" -- C asks for this between a read and a write
          assert.is_true(expected == actual or name == "write" and actual == ours, name)
        end
        assert.is_true(wk.fs.read(root .. "/theirs") == wk.fs.read(root .. "/ours"))
      end)
    end)
  end

  it("keeps its position through a cancelled read and a refused seek", function()
    run(function()
      local path = io_support.directory() .. "/file"
      assert(wk.fs.write(path, "abcdef"))
      local file = owned(wk.fs.open(path, "r+"))
      local reader = wk.spawn(file.read, file, 2)
      wk.yield()
      reader:cancel()
      local was_read = wk.pcall(reader.join, reader)
      assert.equal(was_read and 2 or 0, file:seek())
      assert.equal(2, file:seek("set", 2))
      assert.equal("c", file:read(1))
      failure("EINVAL", file:seek("cur", -4))
      assert(file:write "X")
      assert.equal("ef", file:read "a")
      assert.equal("abcXef", wk.fs.read(path))
    end)
  end)

  it("serves the reads and writes of several tasks in order", function()
    run(function()
      local path = io_support.directory() .. "/file"
      assert(wk.fs.write(path, "1.2.3."))
      local file = owned(wk.fs.open(path, "r+"))
      assert.same({ "1", true, "2", true, "3", true }, wk.map({ 1, 2, 3, 4, 5, 6 }, function(turn)
        return turn % 2 == 1 and file:read(1) or file:write "-" == file
      end))
      assert.equal("1-2-3-", wk.fs.read(path))
    end)
  end)

  it("is the only stream that seeks", function()
    run(function()
      failure("ESPIPE", connection():seek "set")
    end)
  end)
end)
