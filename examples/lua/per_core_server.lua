-- An echo server with a thread for each core. Usage: lua per_core_server.lua [PORT]
--
-- Each worker has a listener of its own on the same port, and the kernel shares the connections
-- out. Ctrl-C or TERM stops it gracefully: the listeners close at once, and open connections get
-- GRACE seconds to finish.
local wk = require "wakeful"

local GRACE = 2

---Runs on each worker, and so may use nothing from around it. Returns once it listens.
---@param port integer
local function start_listening(port)
  local wk = require "wakeful" -- luacheck: ignore 431

  ---@param connection wakeful.Stream
  local function echo(connection)
    repeat
      local data = connection:read_some(4096)
    until not (data and connection:write(data))
    connection:close()
  end

  local server = assert(wk.tcp.listen("127.0.0.1", port, { reuse_port = true }))
  wk.spawn(function()
    wk.defer(function()
      server:close()
    end)
    while true do
      -- Closing the pool cancels every task. The shield lets this one go on through the grace.
      wk.spawn(wk.shield, echo, assert(server:accept()))
    end
  end)
end

wk.run(function()
  -- A socket that is bound but does not listen picks the port, and gets no connection.
  local placeholder = assert(wk.tcp.socket())
  assert(placeholder:set_option("reuse_port", true))
  assert(placeholder:bind("127.0.0.1", tonumber(arg[1]) or 0))
  local _, port = placeholder:address()

  local pool = wk.pool(nil, { grace = GRACE })
  for _, task in ipairs(pool:each(start_listening, port)) do
    task:join()
  end
  placeholder:close()

  local interrupt, terminate = assert(wk.signal.watch "INT"), assert(wk.signal.watch "TERM")
  wk.stdout:write(("listening on 127.0.0.1:%d\n"):format(port))
  wk.race(function()
    interrupt:wait()
  end, function()
    terminate:wait()
  end)
  pool:close()
end)
