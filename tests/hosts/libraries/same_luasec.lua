-- LuaSec's calls, with both ends of each connection in this script. Arguments: a seed.
local socket, ssl = require "socket", require "ssl"
local transcript = require "transcript"
local show, random, choose = transcript.show, transcript.random, transcript.choose

local function with(defaults, changes)
  for key, value in pairs(defaults) do
    changes[key] = changes[key] or value
  end
  return changes
end

--- Steps both handshakes in turn, and returns both ends and their outcomes.
local function secure(client_config, server_config)
  local listener = assert(socket.bind("127.0.0.1", 0))
  local host, port = listener:getsockname()
  local plain = assert(socket.connect(host, port))
  local accepted = assert(listener:accept())
  listener:close()
  plain:setoption("tcp-nodelay", true)
  accepted:setoption("tcp-nodelay", true)
  local identity = { certificate = "localhost.pem", key = "localhost.key" }
  server_config = with(identity, with({ mode = "server", protocol = "any" }, server_config or {}))
  local ends = {
    assert(ssl.wrap(plain, with({ mode = "client", protocol = "any" }, client_config))),
    assert(ssl.wrap(accepted, assert(ssl.newcontext(server_config)))),
  }
  ends[1]:sni "localhost"
  local outcomes = {}
  repeat
    for side, connection in ipairs(ends) do
      connection:settimeout(0)
      if not outcomes[side] then
        local ok, problem = connection:dohandshake()
        outcomes[side] = ok or problem ~= "wantread" and problem ~= "wantwrite" and problem
      end
    end
  until outcomes[1] and outcomes[2]
  show("moved", plain:getfd())
  return ends[1], ends[2], outcomes[1], outcomes[2]
end

for _ = 1, 4 do
  local client, server = secure { protocol = choose("any", "tlsv1_2", "tlsv1_3") }
  show("protocol", client:info "protocol", server:info().protocol)
  client:settimeout(choose(0, 0.002))
  server:settimeout(5)
  for step = 1, 24 do
    if step == 18 then
      show("close", server:close())
    elseif step < 18 and random(1, 2) == 1 then
      show("send", server:send(transcript.text(30, "abc\r\n\n"), choose(nil, random(-9, 9))))
    else
      show("receive", client:receive(choose("*l", "*a", random(1, 12)), choose(nil, "pre")))
    end
  end
  client:close()
  show("closed", client:getpeercertificate())
end

local trusting = { verify = "peer", cafile = "ca.pem", alpn = { "h2", "http/1.1" } }
local _
local client, server, outcome = secure(trusting, { alpn = { "http/1.1" } })
show("verified", outcome, client:getpeerverification())
show("names", client:getalpn(), server:getalpn(), server:getsniname())
show("finished", client:getfinished() == server:getpeerfinished())
show("info", client:info())
show("anonymous", server:getpeercertificate())
local certificate = client:getpeercertificate()
for method in ("pem digest subject issuer serial notbefore notafter pubkey"):gmatch "%S+" do
  show(method, certificate[method](certificate))
end
show("signature", certificate:getsignaturename(), certificate:digest "sha256")
show("valid", certificate:validat(os.time()), certificate:validat(0), #client:getpeerchain())
show("alternative names", certificate:extensions()["2.5.29.17"].dNSName)
show("loaded", ssl.loadcertificate(certificate:pem()):digest())
show("bad index", client:getpeercertificate(0))
server:send "pending\nmore\n"
show("select", #socket.select({ client }, nil, 5), client:receive(), client:dirty())

show("untrusted", (select(3, secure { verify = "peer", cafile = "stranger.pem" })))
local lenient = { verify = "peer", verifyext = "lsec_continue", cafile = "stranger.pem" }
client, _, outcome = secure(lenient)
show("goes on", outcome, (client:getpeerverification()))

local asking = { verify = { "peer", "fail_if_no_peer_cert" }, cafile = "ca.pem" }
_, server, _, outcome = secure({ certificate = "client.pem", key = "client.key" }, with(asking, {}))
show("client certificate", outcome, server:getpeercertificate():subject())
show("none", (select(4, secure({}, with(asking, {})))))
show("optional", (select(4, secure({}, { verify = "peer", cafile = "ca.pem" }))))

show("bad protocol", ssl.newcontext { mode = "client", protocol = "nonsense" })
show("no file", (ssl.newcontext { mode = "client", protocol = "any", certificate = "missing.pem" }))
