-- socket.http, ssl.https and ltn12. Arguments: the ports of servers.Web without and with TLS.
local wk = require "wakeful"
local http, https, ltn12 = require "socket.http", require "ssl.https", require "ltn12"

local plain, secure = "http://127.0.0.1:" .. arg[1], "https://localhost:" .. arg[2]

for site, request in pairs { [plain] = http.request, [secure] = https.request } do
  -- The server answers none of these until it has all eight.
  local bodies = wk.map({ 1, 2, 3, 4, 5, 6, 7, 8 }, function()
    return (assert(request(site .. "/together")))
  end)
  assert(table.concat(bodies) == ("together"):rep(8))
  assert(request(site .. "/chunked") == "one two")
  assert(select(2, request(site .. "/missing")) == 404)
  assert(request(site .. "/", ("x"):rep(300000)) == ("X"):rep(300000))
  local _, problem = wk.pcall(wk.timeout, 0.05, request, site .. "/never")
  assert(problem.kind == "timeout")
end

assert(http.request(plain .. "/moved"):find "flaky")
assert(http.request(secure .. "/chunked") == "one two")
assert(http.request(plain .. "/cut") == "half")
assert(select(2, https.request(secure .. "/cut")) == "unexpected eof while reading")

local function get(url, cafile)
  return https.request { url = url, verify = "peer", cafile = cafile, sink = ltn12.sink.null() }
end
assert(select(2, get(secure .. "/", "ca.pem")) == 200)
assert(select(2, get(secure .. "/", "stranger.pem")) == "certificate verify failed")
local by_address = "https://127.0.0.1:" .. arg[2] .. "/"
assert(select(2, get(by_address, "ca.pem")) == "certificate verify failed")

require("wakeful.luasocket").install { verify = true, ca = "ca.pem" }
assert(select(2, https.request(secure .. "/")) == 200)
assert(select(2, https.request(by_address)) == "certificate verify failed")

http.TIMEOUT = 0.05
assert(select(2, http.request(plain .. "/never")) == "timeout")
print "passed"
