-- What protocol libraries need of TLS: keys from memory, ways to verify, certificates and hashes.
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, fails = support.run, support.fails
local failure = io_support.failure

if not wk.tls.supported then
  describe("wk.hash in a build without OpenSSL", function()
    it("says so", function()
      assert.matches("without OpenSSL", failure("ENOTSUP", wk.hash.digest("md5", "")))
    end)
  end)
  return
end

local function hex(bytes)
  return (bytes:gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end))
end

local root, files

local function make_certificates()
  root, files = assert(wk.fs.tmpdir()), {}
  local result = assert(wk.process.run(io_support.foreign { "sh", "-ec", [[
    new="openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2"
    $new -subj /CN=root -keyout root.key -out root.pem
    $new -subj /CN=middle -keyout middle.key -out middle.pem -CA root.pem -CAkey root.key
    $new -subj /O=Example/CN=leaf -keyout leaf.key -out leaf.pem -CA middle.pem -CAkey middle.key \
      -set_serial 0xABCD -addext subjectAltName=DNS:leaf.test,IP:127.0.0.1,IP:::1
    openssl x509 -in leaf.pem -outform DER -out leaf.der
    openssl pkey -in leaf.key -outform DER -out key.der
    openssl pkey -in leaf.key -aes128 -passout pass:sesame -out locked.key
    mkdir trusted; cp root.pem trusted; openssl rehash trusted]], cwd = root }))
  assert.equal(0, result.code, result.stderr)
  for _, name in ipairs(wk.fs.list(root)) do
    files[name] = wk.fs.read(root .. "/" .. name)
  end
end

local function as_leaf(options)
  options.certificate = files["leaf.pem"] .. files["middle.pem"]
  options.key = options.key or files["leaf.key"]
  return options
end

--- Returns the two ends, or nil and the message of the side that `blamed` names.
local function shake(client_options, server_options, names, blamed)
  local client, server = io_support.connection()
  local context = assert(wk.tls.server(as_leaf(server_options)))
  local accepting = wk.spawn(server.start_tls, server, context)
  local _, message = client:start_tls(assert(wk.tls.client(client_options)), names or "leaf.test")
  local _, server_message = accepting:join()
  if message or server_message then
    return nil, blamed == "server" and server_message or message
  end
  return client, server
end

local function assert_refused(pattern, client, message)
  assert.is_nil(client)
  assert.matches(pattern, message)
end

describe("TLS #shell", function()
  setup(function()
    run(make_certificates)
  end)

  teardown(function()
    run(wk.fs.remove, root, { recursive = true })
  end)

  it("takes PEM text, also with CRLF or a BOM, an encrypted key and a directory", function()
    run(function()
      local ca = "\239\187\191" .. files["root.pem"]:gsub("\n", "\r\n")
      assert(shake({ ca = ca }, { key = files["locked.key"], password = "sesame" }))
      assert(shake({ ca_directory = root .. "/trusted" }, {}))
      failure("ETLS", wk.tls.server(as_leaf { key = files["locked.key"] }))
      failure("ETLS", wk.tls.server(as_leaf { key = files["locked.key"], password = "wrong" }))
      assert.matches("not shown",
        failure("ETLS", wk.tls.server(as_leaf { key = files["root.key"] })))
      assert.matches("no certificate", failure("ETLS", wk.tls.client { ca = files["root.key"] }))
      assert.matches("absent", failure("ETLS", wk.tls.client { ca_directory = root .. "/absent" }))
    end)
  end)

  it("says that a file or a string is DER", function()
    local der, key = root .. "/leaf.der", root .. "/key.der"
    assert.matches("leaf.der: it is DER.*x509",
      failure("ETLS", wk.tls.server { certificate = der }))
    assert.matches("key.der: it is DER.*pkey",
      failure("ETLS", wk.tls.server(as_leaf { key = key })))
    assert.matches("DER", failure("ETLS", wk.tls.client { ca = der }))
    fails("is DER", wk.tls.client, { ca = files["leaf.der"] })
  end)

  it("describes the peer's certificates, on both sides", function()
    run(function()
      local ca = files["root.pem"]
      for _, stream in ipairs { assert(shake(as_leaf { ca = ca }, { ca = ca })) } do
        local leaf, chain = stream:peer_certificate(), stream:peer_chain()
        assert.same({ leaf, "/CN=middle" }, { chain[1], chain[2].subject })
        assert.same({ files["leaf.der"], files["leaf.pem"] }, { leaf.der, leaf.pem })
        assert.same({ "/O=Example/CN=leaf", "/CN=middle", "ABCD", "ecdsa-with-SHA256", "EC", 256 },
          { leaf.subject, leaf.issuer, leaf.serial, leaf.signature, leaf.key_type, leaf.key_bits })
        assert.same({ oid = "2.5.4.3", name = "commonName", value = "leaf" }, leaf.subject_parts[2])
        assert.same({ { "leaf.test" }, { "127.0.0.1", "::1" } },
          { leaf.dns_names, leaf.ip_addresses })
        assert.equal(2 * 86400, leaf.not_after - leaf.not_before)
        assert.same(leaf, wk.tls.certificate(leaf.der))
        assert.same(leaf, wk.tls.certificate(leaf.pem))
      end
      assert.is_nil(io_support.connection():peer_certificate())
      failure("ETLS", wk.tls.certificate(files["leaf.der"]:sub(1, -2)))
    end)
  end)

  it("sends one name and verifies another, or only the chain", function()
    run(function()
      local trusting = { ca = files["root.pem"] }
      local function sent(names)
        return select(2, assert(shake(trusting, {}, names))):tls_info().server_name
      end
      assert.equal("other.test", sent { host = "leaf.test", server_name = "other.test" })
      assert.equal("other.test", sent { host = false, server_name = "other.test" })
      assert.is_nil(sent { host = "leaf.test", server_name = false })
      assert_refused("mismatch",
        shake(trusting, {}, { host = "x.test", server_name = "leaf.test" }))
      assert_refused("issuer", shake({ ca = files["leaf.pem"] }, {}, { host = false }))
      assert_refused("too long", shake({ ca = trusting.ca, depth = 0 }, {}))
      local stream = io_support.connection()
      fails("name to verify",
        stream.start_tls, stream, wk.tls.client(trusting), { server_name = "x" })
    end)
  end)

  it("verifies as strictly as it is told", function()
    run(function()
      local ca, wrong = files["root.pem"], files["leaf.pem"]
      local function verdict(stream)
        return stream:tls_info().verified or stream:tls_info().verify_error
      end
      assert.is_true(verdict(shake({ ca = ca, verify = "report" }, {})))
      assert.matches("mismatch", verdict(shake({ ca = ca, verify = "report" }, {}, "x.test")))
      local anonymous, known = { ca = ca }, as_leaf { ca = ca }
      assert.is_true(verdict(select(2, shake(known, { ca = ca, verify = "optional" }))))
      assert.matches("no cert",
        verdict(select(2, shake(anonymous, { ca = ca, verify = "optional" }))))
      assert_refused("issuer", shake(known, { ca = wrong, verify = "optional" }, nil, "server"))
      assert.is_string(verdict(select(2, shake(known, { ca = wrong, verify = "report" }))))
      assert.matches("no cert", verdict(select(2, shake(known, { ca = ca, verify = false }))))
      fails("needs the authorities", wk.tls.server, as_leaf { verify = true })
      fails("only for a server", wk.tls.client, { verify = "optional" })
    end)
  end)

  it("keeps to the versions and ciphers that it is given", function()
    run(function()
      local cipher = "ECDHE-ECDSA-AES128-GCM-SHA256"
      local client, server = shake({ verify = false, max_version = "1.2", ciphers = cipher }, {})
      local facts = client:tls_info()
      assert.same({ "TLSv1.2", cipher, 128 }, { facts.version, facts.cipher, facts.bits })
      assert.equal(facts.finished, assert(server:tls_info().peer_finished))
      assert_refused("version",
        shake({ verify = false, max_version = "1.2" }, { min_version = "1.3" }))
      assert_refused("", shake({ verify = false, groups = "X25519" }, { groups = "P-256" }))
      assert.matches("^ciphers", failure("ETLS", wk.tls.client { ciphers = "none such" }))
      fails("cannot be '1.1'", wk.tls.client, { min_version = "1.1" })
    end)
  end)

  it("is readable for data or an end, and not for session tickets", function()
    run(function()
      local client, server = shake({ verify = false }, {})
      assert.is_true(wk.readable(client:fileno()))
      failure("ETIMEOUT", client:readable(0))
      server:write "ab"
      assert.equal("a", client:read_some(1))
      assert.is_true(client:readable(0))
      assert.equal("b", client:read_some())
      server:close()
      assert.is_true(client:readable())
      assert.is_nil(client:read_some())
    end)
  end)

  --- Returns a client whose last write_some has left encrypted bytes behind, and their count.
  local function clogged()
    local client, server = shake({ verify = false }, {})
    client:set_option("send_buffer", 4096)
    client:set_timeout(nil, 0)
    local sent = 0
    repeat
      local count = client:write_some(("x"):rep(65536))
      sent = sent + (count or 0)
    until not count
    return client, server, sent
  end

  it("delivers what write_some has counted, with no later call", function()
    run(function()
      local _, server, sent = clogged()
      assert.equal(sent, #server:read(sent))
      failure("ETIMEOUT", server:readable(0))
    end)
  end)

  it("delivers it before a clean end, too", function()
    run(function()
      local client, server, sent = clogged()
      wk.yield()
      client:close()
      assert.equal(sent, #server:read "a")
    end)
  end)

  it("is refused as a child's stream", function()
    run(function()
      local client = shake({ verify = false }, {})
      assert.matches("TLS", failure("EPROTOTYPE", wk.process.spawn { "cat", stdin = client }))
    end)
  end)

  it("closes a stream whose handshake runs out of time", function()
    run(function()
      local client = io_support.connection()
      client:set_timeout(0.001)
      failure("ETIMEOUT", client:start_tls(wk.tls.client { verify = false }))
      failure("ECLOSED", client:read())
    end)
  end)
end)

describe("wk.hash #shell", function()
  it("agrees with the vectors of FIPS 180 and RFC 2202", function()
    assert.equal("a9993e364706816aba3e25717850c26c9cd0d89d", hex(wk.hash.digest("sha1", "abc")))
    assert.equal("750c783e6ab0b503eaa86e310a5db738",
      hex(wk.hash.hmac("md5", "Jefe", "what do ya want for nothing?")))
    assert.equal(wk.hash.hmac("sha512", "\0", ""), wk.hash.hmac("sha512", "", ""))
    assert.equal(64, #wk.hash.digest("sha512", ""))
    assert.matches("sha0", failure("ENOTSUP", wk.hash.digest("sha0", "")))
  end)
end)
