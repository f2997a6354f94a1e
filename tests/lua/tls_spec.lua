local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, fails = support.run, support.fails
local failure, owned, foreign = io_support.failure, io_support.owned, io_support.foreign

if not wk.tls.supported then
  describe("wk.tls in a build without it", function()
    it("says so", function()
      assert.matches("without TLS", failure("ENOTSUP", wk.tls.client()))
    end)
  end)
  return
end

local authority_settings = [[
[ca]
default_ca = test
[test]
database = index
serial = serial
new_certs_dir = .
certificate = authority.pem
private_key = authority.key
default_md = sha256
copy_extensions = copy
unique_subject = no
policy = policy
x509_extensions = extensions
[policy]
commonName = supplied
[extensions]
authorityKeyIdentifier = keyid
]]

local root, peer_script

local function in_root(command)
  command.cwd = root
  return foreign(command)
end

local function openssl(words)
  local command = { "openssl" }
  for word in words:gmatch "%S+" do
    command[#command + 1] = word
  end
  return in_root(command)
end

local function succeed(command)
  local result = assert(wk.process.run(command))
  assert.equal(0, result.code, result.stderr)
  return result.stdout
end

local function make_certificates()
  root, peer_script = assert(wk.fs.tmpdir()), assert(wk.fs.realpath "tests/lua/tls_peer.py")
  wk.fs.write(root .. "/settings", authority_settings)
  wk.fs.write(root .. "/index", "")
  wk.fs.write(root .. "/serial", "01\n")
  local request = "req -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=%s "
    .. "-keyout %s.key -out %s.pem -addext %s "
  succeed(openssl(request:format("authority", "authority", "authority", "keyUsage=keyCertSign")
    .. "-x509"))
  for _, leaf in ipairs {
    { "good", "DNS:localhost,IP:127.0.0.1", "-days 2" },
    { "other", "DNS:other.test", "-days 2" },
    { "expired", "DNS:localhost", "-startdate 20200101000000Z -enddate 20200102000000Z" },
  } do
    local name = leaf[1]
    succeed(openssl(request:format(name, name, "request", "subjectAltName=" .. leaf[2])))
    succeed(openssl(("ca -batch -config settings -in request.pem -out %s.pem "):format(name)
      .. leaf[3]))
  end
end

local function identity(name, options)
  options = options or {}
  options.certificate, options.key = root .. "/" .. name .. ".pem", root .. "/" .. name .. ".key"
  return options
end

local function trusting(options)
  options = options or {}
  options.ca = root .. "/authority.pem"
  return options
end

--- Starts a server, and gives the port that it prints.
local function start(command)
  command.stdin, command.stdout, command.stderr = "pipe", "pipe", "null"
  local child = owned(wk.process.spawn(command))
  local port
  repeat
    local line = assert(child.stdout:read(), "the server did not start")
    port = line:match "^%d+$" or line:match "^ACCEPT .*:(%d+)\r?$"
  until port
  return tonumber(port), child
end

local function start_openssl(name, extra)
  local words = "s_server -accept 127.0.0.1:0 -rev -cert %s.pem -key %s.key %s"
  return start(openssl(words:format(name, name, extra or "")))
end

local function python_client(port, name, ending)
  return in_root { "python3", peer_script, "ask", port, name, ending }
end

local function start_python(name, ending)
  return start(in_root { "python3", peer_script, "serve", name, ending or "clean" })
end

--- Accepts one connection in a task, secures it and gives it to `handle`. Gives the port too.
local function serve(options, handle)
  local server, port = io_support.listen()
  local context = assert(wk.tls.server(options))
  return wk.spawn(function()
    local stream = owned(server:accept())
    local secured, message, code = stream:start_tls(context)
    if not secured then
      return nil, message, code
    end
    return handle(stream)
  end), port
end

describe("wk.tls", function()
  setup(function()
    wk.run(make_certificates)
  end)

  teardown(function()
    wk.run(wk.fs.remove, root, { recursive = true })
  end)

  local peers = { ["openssl s_server"] = start_openssl, ["Python #tools"] = start_python }
  for peer, start_peer in pairs(peers) do
    describe("as a client of " .. peer, function()
      it("refuses a certificate for another host", function()
        run(function()
          local port = start_peer "other"
          local message = failure("ETLS", wk.tls.connect("localhost", port, trusting()))
          assert.matches("[Hh]ostname mismatch", message)
          message = failure("ETLS", wk.tls.connect("127.0.0.1", start_peer "other", trusting()))
          assert.matches("IP address mismatch", message)
        end)
      end)

      it("refuses a certificate that has expired", function()
        run(function()
          local port = start_peer "expired"
          assert.matches("expired", failure("ETLS", wk.tls.connect("localhost", port, trusting())))
        end)
      end)

      it("by default refuses an authority that the system does not trust", function()
        run(function()
          local port = start_peer "good"
          assert.matches("issuer", failure("ETLS", wk.tls.connect("localhost", port)))
          owned(wk.tls.connect("localhost", start_peer "expired", { verify = false }))
        end)
      end)
    end)
  end

  for _, version in ipairs { "1.2", "1.3" } do
    it("speaks TLS " .. version .. " with openssl s_server, and notices when it dies", function()
      run(function()
        local port, child = start_openssl("good", "-alpn h2 -tls" .. version:gsub("%.", "_"))
        local stream = owned(wk.tls.connect("127.0.0.1", port, trusting { alpn = { "x", "h2" } }))
        stream:write "hello\n"
        assert.equal("olleh", stream:read())
        local facts = stream:tls_info()
        assert.same({ "TLSv" .. version, "h2", "/CN=good" },
          { facts.version, facts.protocol, facts.peer })
        child:kill "KILL"
        assert.matches("truncated", failure("ETLS", stream:read "a"))
      end)
    end)
  end

  it("sends SNI and ALPN to Python, and tells a clean end from a cut #tools", function()
    run(function()
      local function ask(ending, options)
        local stream = owned(wk.tls.connect("localhost", start_python("good", ending), options))
        stream:write "hello\n"
        return stream:read "a"
      end
      local context = assert(wk.tls.client(trusting { alpn = { "h2" } }))
      assert.equal("hello localhost h2", ask("clean", { context = context }))
      assert.matches("truncated", failure("ETLS", ask("cut", { context = context })))
      assert.equal("hello localhost None", ask("cut", trusting { allow_truncation = true }))
    end)
  end)

  it("serves Python the certificate for the name that it asks for #tools", function()
    run(function()
      local options = identity("good", { certificates = { identity "other" }, alpn = { "h2" } })
      for _, name in ipairs { "localhost", "other.test" } do
        local _, port = serve(options, function(stream)
          local facts = stream:tls_info()
          stream:write(stream:read(), " ", facts.server_name, " ", facts.protocol)
        end)
        local reply = succeed(python_client(port, name, "clean"))
        assert.equal("request " .. name .. " h2", reply)
      end
    end)
  end)

  it("as a server notices a client that is cut off, or that rejects it #tools", function()
    run(function()
      local task, port = serve(identity "good", function(stream)
        stream:write(stream:read "L")
        return stream:read "a"
      end)
      succeed(python_client(port, "localhost", "cut"))
      assert.matches("truncated", failure("ETLS", task:join()))

      task, port = serve(identity "expired", error)
      local result = wk.process.run(python_client(port, "localhost", "clean"))
      assert.matches("expired", result.stderr)
      assert.matches("expired", failure("ETLS", task:join()))
    end)
  end)

  it("delivers all that a client wrote who closes without ever reading", function()
    run(function()
      local data = ("x"):rep(4 * 1024 * 1024)
      local task, port = serve(identity "good", function(stream)
        return stream:read "a"
      end)
      assert(assert(wk.tls.connect("localhost", port, trusting())):write(data)):close()
      assert.is_true(assert(task:join()) == data)

      local near, far = wk.unix.pair()
      wk.spawn(function()
        assert(near:start_tls(wk.tls.client(trusting()), "localhost"))
        near:write("brief"):close()
      end)
      assert(far:start_tls((wk.tls.server(identity "good"))))
      assert.equal("brief", far:read "a")
    end)
  end)

  it("delivers it also if the client closes before the server has sent its tickets", function()
    run(function()
      local near, far = io_support.connection()
      local context = assert(wk.tls.server {
        certificate = root .. "/good.pem", key = root .. "/good.key",
      })
      local reader = wk.spawn(function()
        assert(far:start_tls(context))
        return assert(far:read "a")
      end)
      assert(near:start_tls(wk.tls.client { verify = false }))
      near:write(("x"):rep(300000)):close()
      assert.equal(300000, #reader:join())
    end)
  end)

  it("closes the connection when its handshake cannot begin", function()
    run(function()
      local server, port = io_support.listen()
      fails("not a valid name", wk.tls.connect, "localhost", port, trusting { server_name = "" })
      assert.equal("", owned(server:accept()):read "a")
    end)
  end)

  it("serves curl #tools", function()
    run(function()
      local _, port = serve(identity "good", function(stream)
        local path = stream:read_until("\r\n\r\n"):match "^GET (%S+)"
        stream:write("HTTP/1.0 200 OK\r\n\r\n", path)
      end)
      local url = "https://127.0.0.1:" .. port .. "/secret"
      local curl = { "curl", "-q", "-sS", "--noproxy", "*", "--cacert", "authority.pem", url }
      assert.equal("/secret", succeed(in_root(curl)))
    end)
  end)

  it("requires a certificate of clients when it is given an authority", function()
    run(function()
      local function name_peer(stream)
        return stream:tls_info().peer
      end
      local task, port = serve(trusting(identity "good"), name_peer)
      owned(wk.tls.connect("localhost", port, trusting(identity "other")))
      assert.equal("/CN=other", task:join())

      task, port = serve(trusting(identity "good"), name_peer)
      wk.tls.connect("localhost", port, trusting())
      assert.matches("certificate", failure("ETLS", task:join()))
    end)
  end)

  it("fails against a peer that speaks no TLS, and can be timed out", function()
    run(function()
      local context = assert(wk.tls.client(trusting()))
      local near, far = io_support.connection()
      far:write "HTTP/1.0 400 Bad Request\r\n\r\n"
      failure("ETLS", near:start_tls(context, "localhost"))
      near = io_support.connection()
      fails("needs the host name", near.start_tls, near, context)
      assert.equal("timeout",
        support.kind_of(wk.timeout, 0.01, near.start_tls, near, context, "localhost"))
    end)
  end)

  it("names the file that it cannot use", function()
    assert.matches("^/absent: no such file", failure("ETLS", wk.tls.client { ca = "/absent" }))
    local mismatched = identity "good"
    mismatched.key = identity("other").key
    assert.matches("other.key: ", failure("ETLS", wk.tls.server(mismatched)))
    fails("needs a certificate", wk.tls.server, {})
    fails("unknown option 'verfiy'", wk.tls.connect, "localhost", 1, { verfiy = false })
  end)
end)
