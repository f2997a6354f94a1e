-- socket.http, required before the adapter. Arguments: the port of servers.Web.
local socket, http = require "socket", require "socket.http"
local wk = require "wakeful"

http.USERAGENT = "kept"
require("wakeful.luasocket").install()
assert(require("socket.http").USERAGENT == "kept")

wk.run(function()
  local site = "http://127.0.0.1:" .. arg[1]
  wk.map({ 1, 2, 3, 4, 5, 6, 7, 8 }, function()
    assert(http.request(site .. "/together") == "together")
  end)
  http.TIMEOUT = 0.05
  assert(select(2, http.request(site .. "/never")) == "timeout")
  assert(select(2, socket.protect(socket.try)(nil, "why")) == "why")
end)
print "passed"
