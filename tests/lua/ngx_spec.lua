-- What wakeful.ngx adds to nginx's behaviour. tests/hosts compares the rest with nginx itself.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local ngx = require("wakeful.ngx").install { log_level = "crit" }
local run, fails, kind_of = support.run, support.fails, support.kind_of

--- A server that echoes lines, but not "quiet". Returns its port and the connections that it has
--- had.
local function serve(context)
  local listener, port = io_support.listen()
  local accepted = {}
  local function echo(stream)
    local is_open = not context or stream:peek(1) ~= "\22" or stream:start_tls(context)
    while is_open do
      local line, info = stream:read(), stream:tls_info()
      if line == "who" then
        line = info and (info.server_name or "") .. " " .. (info.peer or "") or "plain"
      end
      is_open = line and (line == "quiet" or stream:write(line, "\n"))
    end
  end
  wk.spawn(function()
    repeat
      local stream = listener:accept()
      accepted[#accepted + 1] = stream
    until not (stream and wk.spawn(echo, stream))
  end)
  return port, accepted
end

local function connect(port, options)
  local socket = ngx.socket.tcp()
  assert(socket:connect("127.0.0.1", port, options))
  return socket
end

local function ask(socket, line)
  assert(socket:send { line, "\n" })
  return socket:receive()
end

describe("wakeful.ngx", function()
  it("is compiled only when it is required, and changes nothing before install", function()
    run(function()
      local result = wk.process.run(io_support.script [[
        local wrap = coroutine.wrap
        collectgarbage()
        local before = collectgarbage "count"
        require "wakeful.ngx"
        collectgarbage()
        print(collectgarbage "count" - before > 30, ngx, coroutine.wrap == wrap)]])
      assert.equal("true\tnil\ttrue\n", result.stdout)
    end)
  end)

  it("says so when a name is absent, but lets libraries copy those of the server side", function()
    local var, get_headers, say = ngx.var, ngx.req.get_headers, ngx.say
    fails("ngx.req.get_headers is absent from wakeful.ngx", get_headers)
    fails("ngx.say is absent", say, "hello")
    for name, holder in pairs { ngx = ngx, ["ngx.var"] = var, ["ngx.socket"] = ngx.socket } do
      fails(name .. ".nonsense is absent", function()
        return holder.nonsense
      end)
    end
    fails("unknown option 'verfy'", require("wakeful.ngx").install, { verfy = true })
  end)

  it("names the module that ngx.re needs", function()
    run(function()
      local result = wk.process.run(io_support.script [[
        local ngx = require("wakeful.ngx").install()
        package.cpath = ""
        ngx.re.match("a", "a")]])
      assert.matches("needs lrexlib's PCRE2", result.stderr)
    end)
  end)

  it("sends long and deep tables, and refuses one that contains itself", function()
    run(function()
      local socket, parts, loop = connect((serve())), {}, {}
      for index = 1, 3000 do
        parts[index] = { "ab", { index % 10 } }
      end
      assert.equal(("ab1ab2ab3ab4ab5ab6ab7ab8ab9ab0"):rep(300), ask(socket, parts))
      loop[1] = loop
      fails("contains itself", socket.send, socket, loop)
      fails("non%-array", socket.send, socket, { "a", [3] = "c" })
      assert.equal("still fine", ask(socket, "still fine"))
    end)
  end)

  it("gives each task its own ctx, which its light threads share", function()
    run(function()
      ngx.ctx.user = "parent"
      local function get_user()
        return ngx.ctx.user
      end
      assert.is_nil(wk.spawn(get_user):join())
      assert.same({ true, "parent" }, { ngx.thread.wait(ngx.thread.spawn(get_user)) })
    end)
  end)

  it("stops light threads with a block that is cancelled, not with one that returns", function()
    support.run_paused(function(elapsed)
      local events, note = support.log()
      local function nap(name)
        wk.defer(function()
          note(name .. " " .. elapsed())
        end)
        ngx.sleep(10)
      end
      local survivor = wk.timeout(1, ngx.thread.spawn, nap, "survivor")
      assert.equal("timeout", kind_of(wk.timeout, 1, function()
        ngx.thread.spawn(nap, "stopped")
        ngx.sleep(5)
      end))
      ngx.thread.wait(survivor)
      assert.same({ "stopped 1", "survivor 10" }, events)
    end)
  end)

  it("repeats a timer, and tells those that are pending when the run ends", function()
    local events, note = support.log()
    local function tick(is_premature, name)
      note(("%s %s %s"):format(name, tostring(is_premature), tostring(ngx.worker.exiting())))
    end
    support.run_paused(function()
      ngx.timer.every(2, tick, "every")
      ngx.sleep(5)
      ngx.timer.at(1, tick, "last")
    end)
    table.sort(events)
    local usual = "every false false"
    assert.same({ usual, usual, "every true true", "last true true" }, events)
    assert.equal(0, ngx.timer.pending_count())
  end)
end)

describe("a pool of wakeful.ngx", function()
  local interruptions = {
    ["timed out"] = function(socket)
      socket:settimeout(1)
      assert.equal("timeout", select(2, ask(socket, "quiet")))
    end,
    ["was cancelled in a receive"] = function(socket)
      assert.equal("timeout", kind_of(wk.timeout, 0.001, ask, socket, "quiet"))
      assert.same({ nil, "closed" }, { socket:send "next\n" })
    end,
    ["was cancelled in a send"] = function(socket)
      assert.equal("timeout", kind_of(wk.timeout, 0, socket.send, socket, ("x"):rep(2 ^ 24)))
    end,
    ["was cancelled between two receives"] = function(socket)
      ask(socket, "first half")
      assert.equal("timeout", kind_of(wk.timeout, 0.001, ngx.sleep, 60))
    end,
    ["was cancelled in another task, between send and receive"] = function(socket)
      wk.race(function()
        socket:send "quiet\n"
        ngx.sleep(60)
      end, function()
        ngx.sleep(0.001)
      end)
    end,
    ["was cancelled in another task, between two receives"] = function(socket)
      local halfway = wk.event()
      wk.race(function()
        ask(socket, "first half")
        halfway:set()
        ngx.sleep(60)
      end, function()
        halfway:wait()
      end)
    end,
  }
  for name, interrupt in pairs(interruptions) do
    it("refuses a connection whose request " .. name, function()
      run(function()
        local port = serve()
        local socket = connect(port)
        interrupt(socket)
        assert.equal(name:find "between" and 1, (socket:setkeepalive()))
        assert.equal(0, connect(port):getreusedtimes())
      end)
    end)
  end

  it("takes a connection although other tasks were cancelled and other calls timed out", function()
    run(function()
      local port = serve()
      local socket = connect(port)
      wk.spawn(wk.pcall, wk.timeout, 0, wk.sleep, 60):join()
      assert.is_false((ngx.semaphore.new():wait(0.001)))
      ask(socket, "hello")
      assert.equal(1, socket:setkeepalive())
      assert.equal(1, connect(port):getreusedtimes())
    end)
  end)

  it("never hands out one that the peer has just closed or written to", function()
    run(function()
      local listener, port = io_support.listen()
      for _, method in ipairs { "close", "write" } do
        local socket, peer = connect(port), listener:accept()
        assert.equal(1, socket:setkeepalive())
        peer[method](peer, "late")
        assert.equal(0, connect(port):getreusedtimes())
        listener:accept():close()
      end
    end)
  end)

  it("closes what is idle for too long, what does not fit, and the rest at the end", function()
    local peers = {}
    run(function()
      local listener, port = io_support.listen()
      local sockets = {}
      for index = 1, 3 do
        sockets[index], peers[index] = connect(port, { pool_size = 2 }), listener:accept()
      end
      sockets[1]:setkeepalive(0)
      sockets[2]:setkeepalive(0)
      wk.yield()
      sockets[3]:setkeepalive(1)
      assert.same({ "", "" }, { peers[1]:read "a", peers[3]:read "a" })
      assert.is_nil((peers[2]:readable(0)))
    end)
    assert.equal("", run(peers[2].read, peers[2], "a"))
  end)

  it("does not keep the run from ending when cleanup uses it", function()
    local listener = assert(wk.tcp.listen("127.0.0.1", 0))
    run(function()
      wk.spawn(function()
        wk.defer(function()
          assert.equal(1, connect((select(2, listener:address()))):setkeepalive())
          wk.yield()
        end)
        wk.sleep(60)
      end)
      wk.yield()
    end)
    listener:close()
  end)

  it("frees a place in its backlog when a waiter is cancelled or a holder's task ends", function()
    run(function()
      local port, options = serve(), { pool = "limited", pool_size = 1, backlog = 1 }
      local done = wk.event()
      local holder = wk.spawn(function()
        local socket = connect(port, options)
        done:set()
        wk.sleep(60)
        return socket
      end)
      done:wait()
      assert.equal("timeout", kind_of(wk.timeout, 0.001, connect, port, options))
      local waiter = wk.spawn(connect, port, options)
      wk.yield()
      holder:cancel()
      assert.equal("hello", ask(waiter:join(), "hello"))
    end)
  end)

  if not wk.tls.supported then
    return
  end

  --- A certificate and its key, in one text.
  local function make_identity(name)
    local result = wk.process.run(io_support.foreign {
      "openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-keyout", "-",
      "-subj", "/CN=" .. name, "-addext", "subjectAltName=DNS:" .. name,
    })
    return (result.stdout:gsub("\r", ""))
  end

  it("keeps connections apart by TLS identity, named or not", function()
    run(function()
      local ssl, own, client = require "ngx.ssl", make_identity "a.test", make_identity "client"
      require("wakeful.ngx").install { ca = own }
      local context = assert(wk.tls.server { certificate = own, ca = client, verify = "optional" })
      for _, options in ipairs { {}, { pool = "named" } } do
        local port, accepted = serve(context)
        local function who(name, verify, identity)
          local socket = connect(port, options)
          if identity then
            socket:setclientcert(ssl.parse_pem_cert(identity), ssl.parse_pem_priv_key(identity))
          end
          local ok, problem = true, nil
          if name then
            ok, problem = socket:sslhandshake(nil, name, verify)
          end
          local answer = ok and ask(socket, "who") .. " " .. socket:getreusedtimes()
          socket:setkeepalive()
          return answer or problem
        end
        assert.equal("b.test  0", who("b.test", false))
        assert.equal("certificate host mismatch", who("b.test", true))
        for round = 0, 1 do
          assert.equal("a.test  " .. round, who("a.test", false))
          assert.equal("a.test  " .. round, who("a.test", true))
          assert.equal("a.test /CN=client " .. round, who("a.test", true, client))
          assert.equal("plain " .. round, who())
        end
        assert.equal("b.test  1", who("b.test", false))
        assert.equal(6, #accepted)
      end
    end)
  end)

  it("lets a library skip the handshake only with a pool that it has named", function()
    run(function()
      local port = serve(assert(wk.tls.server { certificate = make_identity "a.test" }))
      for expected, options in pairs { [0] = {}, [1] = { pool = "named" } } do
        local reused
        for _ = 1, 2 do
          local socket = connect(port, options)
          reused = socket:getreusedtimes()
          assert(reused > 0 or socket:sslhandshake(false, "a.test"))
          assert.same({ "a.test ", reused }, { ask(socket, "who"), socket:getreusedtimes() })
          socket:setkeepalive()
        end
        assert.equal(expected, reused)
      end
    end)
  end)

  --- As lua-resty-http and pgmoon do, which greet only a connection that is new.
  local function connect_lazily(port, name, verify)
    local socket = connect(port, { pool = "lazy" })
    if socket:getreusedtimes() == 0 and name then
      assert(socket:sslhandshake(false, name, verify))
    end
    return socket
  end

  it("never passes off a secured connection as one to another server", function()
    run(function()
      local context = assert(wk.tls.server { certificate = make_identity "a.test" })
      connect_lazily(serve(context), "a.test"):setkeepalive()
      assert.equal("b.test ", ask(connect_lazily(serve(context), "b.test"), "who"))
    end)
  end)

  it("vouches for no connection while its name serves several identities", function()
    run(function()
      local own = make_identity "a.test"
      require("wakeful.ngx").install { ca = own }
      for _, weak_name in ipairs { "a.test", false } do
        local port = serve(assert(wk.tls.server { certificate = own }))
        local weak, strong = connect_lazily(port, weak_name), connect_lazily(port, "a.test", true)
        weak:setkeepalive()
        assert.equal(0, connect_lazily(port, "a.test", true):getreusedtimes())
        strong:close()
      end
    end)
  end)

  it("checks a numeric address, unless the program has named its authorities", function()
    run(function()
      local own = make_identity "a.test"
      local port, file = serve(assert(wk.tls.server { certificate = own })), os.tmpname()
      wk.defer(function()
        os.remove(file)
      end)
      assert(wk.fs.write(file, own))
      local command = io_support.script(([[
        local wk, adapter = require "wakeful", require "wakeful.ngx"
        for _, options in ipairs { {}, { ca = os.getenv "SSL_CERT_FILE" }, { verify = true } } do
          adapter.install(options)
          wk.run(function()
            local socket = assert(ngx.socket.connect("127.0.0.1", %d))
            print((select(2, socket:sslhandshake(false, nil, true))) or "accepted")
            socket:close()
          end)
        end]]):format(port))
      command.env = command.env or {}
      command.env.SSL_CERT_FILE = file
      local refusal = "certificate host mismatch\n"
      assert.equal(refusal .. "accepted\n" .. refusal, wk.process.run(command).stdout)
    end)
  end)

  it("shows the peer's certificate as lua-resty-openssl does", function()
    run(function()
      local own, openssl = make_identity "a.test", require "resty.openssl.ssl"
      local socket = connect((serve(assert(wk.tls.server { certificate = own }))))
      assert.is_nil((openssl.from_socket(socket)))
      assert(socket:sslhandshake())
      local certificate = openssl.from_socket(socket):get_peer_certificate()
      assert.equal(own:match "%-+BEGIN CERT.*", certificate:to_PEM())
      assert.equal("ED25519", certificate:get_signature_name())
    end)
  end)

  it("refuses a handshake after bytes that would pass for secured ones", function()
    run(function()
      local socket = connect((serve()))
      socket:send "go on\nforged\n"
      socket:receiveuntil "on\nf"()
      assert.same({ nil, "unread data in buffer" }, { socket:sslhandshake() })
    end)
  end)
end)
