local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, owned, foreign = support.run, io_support.owned, io_support.foreign

describe("a server", function()
  it("answers several curls at once, each with a large upload #shell", function()
    run(function()
      local server, port = io_support.listen()
      wk.spawn(function()
        for _ = 1, 4 do
          wk.spawn(function(stream)
            local head = owned(stream):read_until "\r\n\r\n"
            local body = stream:read(tonumber(head:match "Content%-Length: (%d+)"))
            stream:write("HTTP/1.1 200 OK\r\nContent-Length: ", #body, "\r\n\r\n", body:upper())
          end, assert(server:accept()))
        end
      end)
      wk.map({ "a", "b", "c", "d" }, function(letter)
        local result = wk.process.run(foreign {
          "curl", "-q", "-sS", "--noproxy", "*", "-H", "Expect:", "--data-binary", "@-",
          "http://127.0.0.1:" .. port,
          stdin = letter:rep(500000),
        })
        assert.equal("", result.stderr)
        assert.is_true(result.stdout == letter:upper():rep(500000))
      end)
    end)
  end)

  it("holds 10,000 connections, and has its fds and memory back afterwards #shell", function()
    run(function()
      local result = wk.process.run {
        "sh", "-c", 'ulimit -n 10100 && exec "$@"', "sh",
        support.interpreter, "tests/lua/crowd.lua", 10000,
      }
      assert.equal("", result.stderr)
      local peak, fds, kilobytes = result.stdout:match "(%S+)%s+(%S+)%s+(%S+)"
      assert.is_true(tonumber(peak) >= 10000, peak)
      assert.equal("0", fds)
      assert.is_true(tonumber(kilobytes) < 64, kilobytes)
    end)
  end)
end)

describe("a client of redis-server #tools", function()
  local function send(stream, ...)
    local parts = { "*" .. select("#", ...) }
    for _, word in ipairs { ... } do
      parts[#parts + 1] = "$" .. #word .. "\r\n" .. word
    end
    assert(stream:write(table.concat(parts, "\r\n"), "\r\n"))
  end

  local function reply(stream)
    local kind, rest = stream:read_until("\r\n"):match "(.)(.*)"
    if kind == "$" then
      return stream:read(tonumber(rest) + 2):sub(1, -3)
    elseif kind == "*" then
      local items = {}
      for i = 1, tonumber(rest) do
        items[i] = reply(stream)
      end
      return items
    end
    return rest
  end

  --- Gives the path of its Unix socket, and its port.
  local function start_redis()
    local root = io_support.directory()
    -- Holding the port on another loopback address keeps most other programs from being given it.
    local _, port = owned(wk.tcp.listen("127.0.0.2", 0)):address()
    local child = owned(wk.process.spawn(foreign {
      "redis-server", "--bind", "127.0.0.3", "--port", port, "--unixsocket", "socket", "--save", "",
      cwd = root,
      stdout = "pipe",
    }))
    repeat
      local line = assert(child.stdout:read(), "redis-server did not start")
    until line:lower():find "ready to accept"
    return root .. "/socket", port
  end

  it("stores binary data, pipelines, and picks a reply up after a timeout", function()
    run(function()
      local path, port = start_redis()
      local over_tcp = owned(wk.tcp.connect("127.0.0.3", port))
      local over_unix = owned(wk.unix.connect(path))
      local value = ("\0\r\n\255"):rep(100000)
      send(over_tcp, "SET", "key", value)
      assert.equal("OK", reply(over_tcp))
      send(over_unix, "GET", "key")
      assert.is_true(reply(over_unix) == value)

      for _ = 1, 100 do
        send(over_tcp, "INCR", "count")
      end
      for i = 1, 100 do
        assert.equal(tostring(i), reply(over_tcp))
      end

      send(over_tcp, "BLPOP", "jobs", "0")
      assert.equal("timeout", support.kind_of(wk.timeout, 0.01, reply, over_tcp))
      send(over_unix, "RPUSH", "jobs", "first")
      assert.same({ "jobs", "first" }, reply(over_tcp))
    end)
  end)
end)
