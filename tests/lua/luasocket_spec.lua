-- What wakeful.luasocket adds to LuaSocket's behaviour. tests/hosts compares the rest with
-- LuaSocket.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

require("wakeful.luasocket").install()
local socket = require "socket.core"
local run, kind_of = support.run, support.kind_of

--- A client of LuaSocket's, and the other end as one of Wakeful's streams.
local function connection()
  local listener, port = io_support.listen()
  return io_support.owned(socket.connect("127.0.0.1", port)), io_support.owned(listener:accept())
end

describe("wakeful.luasocket", function()
  it("can be required before wakeful itself", function()
    run(function()
      local source = [[
        require("wakeful.luasocket").install()
        print(require("socket.core").tcp().class)]]
      assert.equal("tcp{master}\n", wk.process.run({ support.interpreter, "-e", source }).stdout)
    end)
  end)

  it("sets up a server outside a task, and says so if a call there would have to wait", function()
    local server = assert(socket.tcp())
    assert(server:bind("localhost", 0))
    assert(server:listen())
    support.fails("outside a task", server.accept, server)
    server:settimeout(0)
    assert.same({ nil, "timeout" }, { server:accept() })
    server:close()
  end)

  it("loses nothing in a cancelled receive", function()
    run(function()
      local client, peer = connection()
      for _, piece in ipairs { "one ", "two " } do
        peer:write(piece)
        assert.equal("timeout", kind_of(wk.timeout, 0.002, client.receive, client))
      end
      peer:write "three\n"
      assert.equal("one two three", client:receive())
    end)
  end)

  it("closes a client that sends again while the reply to a cancelled call is due", function()
    run(function()
      local client, peer = connection()
      client:send "first\n"
      assert.equal("timeout", kind_of(wk.timeout, 0.001, client.receive, client))
      assert.same({ nil, "closed", 0 }, { client:send "second\n" })
      assert.equal("first\n", peer:read "a")
    end)
  end)

  it("resets a connection whose send is cancelled halfway #reset", function()
    run(function()
      local client, peer = connection()
      assert.equal("timeout", kind_of(wk.timeout, 0.001, client.send, client, ("x"):rep(2 ^ 24)))
      io_support.failure("ECONNRESET", peer:read "a")
    end)
  end)

  it("keeps the sends of two tasks whole", function()
    run(function()
      local client, peer = connection()
      local first, second = ("a"):rep(2 ^ 20), ("b"):rep(2 ^ 20)
      client:setoption("send-buffer-size", 65536)
      wk.spawn(client.send, client, first)
      wk.spawn(client.send, client, second)
      assert.is_true(peer:read(2 ^ 21) == first .. second)
    end)
  end)

  it("lets other tasks run while one polls", function()
    run(function()
      local client, peer = connection()
      client:settimeout(0)
      wk.spawn(peer.write, peer, "x")
      repeat
      until client:receive(1)
      wk.spawn(peer.write, peer, "y")
      repeat
      until socket.select({ client }, nil, 0)[1]
      assert.equal("y", client:receive(1))
    end)
  end)

  it("wakes a receive and a select when another task closes the socket", function()
    run(function()
      local client = connection()
      local reader, selector = wk.spawn(client.receive, client), wk.spawn(socket.select, { client })
      wk.sleep(0.002)
      wk.yield()
      client:close()
      assert.same({ nil, "closed", "" }, { reader:join() })
      assert.equal(client, selector:join()[1])
    end)
  end)

  it("selects on an fd that is not its own", function()
    run(function()
      local near, far = wk.unix.pair()
      local foreign = {
        getfd = function()
          return near:fileno()
        end,
      }
      assert.equal("timeout", select(3, socket.select({ foreign }, nil, 0)))
      wk.spawn(far.write, far, "x")
      assert.equal(foreign, socket.select({ foreign, (connection()) })[1])
      assert.equal(foreign, socket.select({ foreign }, nil, 0)[1])
    end)
  end)

  it("leaves no task behind for a handshake that has timed out and been forgotten", function()
    run(function()
      local listener, port = io_support.listen()
      wk.spawn(function()
        local config = { mode = "client", protocol = "any" }
        local secure = require("ssl").wrap(socket.connect("127.0.0.1", port), config)
        if wk.tls.supported then
          secure:settimeout(0.001)
          assert.same({ false, "wantread" }, { secure:dohandshake() })
        end
      end):join()
      collectgarbage()
      collectgarbage()
      assert.is_string(listener:accept():read "a")
    end)
  end)

  it("waits in protect, which closes the socket that it made if it is cancelled", function()
    run(function()
      local listener, port = io_support.listen()
      local older, kept = connection(), nil
      local receive = socket.protect(function(client)
        kept = client or socket.connect("127.0.0.1", port)
        return socket.newtry()(kept:receive())
      end)
      local task = wk.spawn(receive)
      local peer = listener:accept()
      repeat
        wk.yield()
      until kept
      task:cancel()
      assert.equal("", peer:read "a")
      assert.equal("cancelled", kind_of(task.join, task))

      assert.equal("timeout", kind_of(wk.timeout, 0.001, receive, older))
      older:settimeout(0.001)
      assert.same({ nil, "timeout" }, { receive(older) })
    end)
  end)
end)
