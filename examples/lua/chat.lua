-- A chat server. Usage: lua chat.lua [PORT]; then `nc 127.0.0.1 PORT` in several terminals.
local wk = require "wakeful"

local BACKLOG = 100 -- lines that a slow reader may fall behind before it is dropped

---@type table<wakeful.Channel, true>
local inboxes = {}

---@param line string
local function broadcast(line)
  for inbox in pairs(inboxes) do
    if not inbox:try_send(line) then
      inbox:close()
    end
  end
end

---@param connection wakeful.Stream
local function serve(connection)
  wk.defer(function()
    connection:close()
  end)
  connection:set_limit(4096)
  connection:write "Your name?\n"
  local in_time, name = wk.pcall(wk.timeout, 60, connection.read, connection)
  if not (in_time and name) then
    return
  end

  local inbox = wk.channel(BACKLOG)
  inboxes[inbox] = true
  broadcast("* " .. name .. " has joined")
  wk.defer(function()
    inboxes[inbox] = nil
    broadcast("* " .. name .. " has left")
  end)

  local function listen()
    local line = connection:read()
    while line do
      broadcast(name .. ": " .. line)
      line = connection:read()
    end
  end
  local function deliver()
    repeat
      local line = inbox:recv()
    until not (line and connection:write(line, "\n"))
  end
  wk.race(listen, deliver)
end

wk.run(function()
  local server = assert(wk.tcp.listen("127.0.0.1", tonumber(arg[1]) or 7000))
  wk.stdout:write(("Listening on %s:%d\n"):format(server:address()))
  wk.race(function()
    wk.signal.wait "INT"
  end, function()
    while true do
      wk.spawn(serve, assert(server:accept()))
    end
  end)
end)
