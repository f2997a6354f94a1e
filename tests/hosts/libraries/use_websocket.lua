-- lua-resty-websocket's client. Arguments: the ports of servers.Web without and with TLS.
local wk, websocket = require "wakeful", require "nginx.websocket.client"

local urls = { "ws://127.0.0.1:" .. arg[1] .. "/socket", "wss://localhost:" .. arg[2] .. "/socket" }
wk.map(urls, function(url)
  local client = assert(websocket:new())
  assert(client:connect(url, { ssl_verify = true }))
  for _, text in ipairs { "", "hello", ("long"):rep(10000) } do
    assert(client:send_text(text))
    assert(client:recv_frame() == text)
  end
  assert(client:send_ping "there?")
  assert(select(2, client:recv_frame()) == "pong")

  assert(client:set_keepalive())
  client = assert(websocket:new())
  assert(client:connect(url, { ssl_verify = true }))
  assert(client.sock:getreusedtimes() == 1)
  assert(client:send_binary "\0\1" and client:recv_frame() == "\0\1")
  assert(client:close())
end)

local by_address = "wss://127.0.0.1:" .. arg[2] .. "/socket"
local _, problem = websocket:new():connect(by_address, { ssl_verify = true })
assert(problem:find "certificate host mismatch")
print "passed"
