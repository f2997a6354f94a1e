-- The code in the README, docs/lua.md, docs/lua-pool.md and examples/lua, run as users run it.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local function example(name, command)
  table.insert(command, 1, "examples/lua/" .. name .. ".lua")
  table.insert(command, 1, support.interpreter)
  return command
end

local LEAST_BLOCKS = { ["README.md"] = 1, ["docs/lua.md"] = 5, ["docs/lua-pool.md"] = 1 }

for page, least_blocks in pairs(LEAST_BLOCKS) do
  describe(page, function()
    it("has code that prints what its comments say", function()
      support.run(function()
        local blocks = 0
        for source in assert(wk.fs.read(page)):gmatch "```lua\n(.-)```" do
          local expected = ""
          for line in source:gmatch "%-%-> ([^\n]*\n)" do
            expected = expected .. line
          end
          local result = assert(wk.process.run { support.interpreter, "-", stdin = source })
          local output = result.stdout:gsub("\t", " ")
          assert.same({ 0, expected, "" }, { result.code, output, result.stderr })
          blocks = blocks + 1
        end
        assert.is_true(blocks >= least_blocks)
      end)
    end)
  end)
end

describe("the example", function()
  it("chat.lua relays lines, announces comings and goings, and ends at Ctrl-C", function()
    support.run(function()
      local server = io_support.owned(wk.process.spawn(example("chat", { "0", stdout = "pipe" })))
      local port = tonumber(server.stdout:read():match "%d+$")
      local function join(name)
        local connection = io_support.owned(wk.tcp.connect("127.0.0.1", port))
        connection:write(name, "\n")
        assert.equal("Your name?", connection:read())
        assert.equal("* " .. name .. " has joined", connection:read())
        return connection
      end
      local ada, bob = join "ada", join "bob"
      bob:write "hello\n"
      assert.equal("bob: hello", bob:read())
      bob:close()
      assert.same({ "* bob has joined", "bob: hello", "* bob has left" },
        { ada:read(), ada:read(), (ada:read()) })
      support.interrupt(server)
      assert.equal(0, server:wait().code)
    end)
  end)

  it("fetch.lua reports each URL in order, and gives up on a silent server", function()
    support.run(function()
      local server, port = io_support.listen()
      wk.spawn(function()
        while true do
          local connection = server:accept()
          if not connection then
            return
          end
          local path = connection:read_until("\r\n\r\n"):match "GET (%S+)"
          connection:write("HTTP/1.0 200 OK\r\n\r\n", path)
          connection:close()
        end
      end)
      local url = "http://127.0.0.1:" .. port
      local result = wk.process.run(example("fetch", { url, url .. "/four", "nonsense" }))
      assert.equal(("%s: 200, 1 bytes\n%s/four: 200, 5 bytes\nnonsense: not an http or https URL\n")
        :format(url, url), result.stdout)
      assert.equal(1, result.code)

      url = "http://127.0.0.1:" .. select(2, io_support.listen())
      result = wk.process.run(example("fetch", { url, env = { TIMEOUT = "0.01" } }))
      assert.equal(url .. ": timeout after 0.01 s\n", (result.stdout:gsub(", at .*:%d+", "")))
    end)
  end)

  it("parallel.lua passes each line as one argument, and reports failures #shell", function()
    support.run(function()
      local result = wk.process.run(example("parallel", {
        "sh", "-c", 'echo "[$0]"; test "$0" != bad',
        stdin = "a b\n$HOME\nbad\n",
        env = { JOBS = "1" },
      }))
      assert.same({ 1, "[a b]\n[$HOME]\n[bad]\n", "bad: ended with 1\n" },
        { result.code, result.stdout, result.stderr })
    end)
  end)
end)
