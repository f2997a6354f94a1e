-- socket.smtp, whose message is a coroutine. Arguments: the port of servers.Mail.
local socket, smtp = require "socket", require "socket.smtp"

local lines = { "first\r\n", ".second" }
local function slow_body()
  socket.sleep(0.001)
  return table.remove(lines, 1)
end

assert(smtp.send {
  server = "127.0.0.1",
  port = arg[1],
  from = "<sender@example.test>",
  rcpt = "<reader@example.test>",
  source = smtp.message { headers = { subject = "Hello" }, body = slow_body },
})
print "passed"
