-- The parts of the I/O modules that only combine calls of the native ones.
local wk, Stream, Udp, Socket = ...

local error, ipairs, pairs, setmetatable, type = error, ipairs, pairs, setmetatable, type
local select, unpack = select, table.unpack or unpack
local resolve, connect, spawn = wk.dns.resolve, wk.tcp.connect, wk.process.spawn
local new_client_context, protect = wk.tls.client, wk.pcall

local read, next_line = Stream.read, Stream.next_line

---@param first any
---@return any ...
local function raise_failure(first, ...)
  if first == nil and ... then
    error((...), 2)
  end
  return first, ...
end

function Stream.lines(stream, ...)
  Stream.fileno(stream) -- raises if it is no stream
  local count, formats = select("#", ...), { ... }
  if count == 0 then
    return next_line, stream
  end
  return function()
    return raise_failure(read(stream, unpack(formats, 1, count)))
  end, stream
end

--- Calls `attempt` with each address of `host`, until it succeeds.
---@param host string
---@param attempt fun(address: string): any, string?, string?
---@return any result, string? message, string? code
local function try_addresses(host, attempt)
  local addresses, message, code = resolve(host)
  for _, address in ipairs(addresses or {}) do
    local result
    result, message, code = attempt(address)
    if result then
      return result
    end
  end
  return nil, message, code
end

--- Lets `call`, whose argument at `position` is an address, take a host name too, at the cost of a
--- wait.
---@param call function
---@param position integer
---@return function
local function with_names(call, position)
  return function(...)
    local result, message, code = call(...)
    if result then
      return result
    elseif code ~= "EDNS" then
      return nil, message, code
    end
    local count, arguments = select("#", ...), { ... }
    return try_addresses(arguments[position], function(address)
      arguments[position] = address
      return call(unpack(arguments, 1, count))
    end)
  end
end

wk.tcp.listen, wk.udp.bind = with_names(wk.tcp.listen, 1), with_names(wk.udp.bind, 1)
Udp.connect, Udp.send = with_names(Udp.connect, 2), with_names(Udp.send, 3)

--- Returns `stream` once `step` has succeeded on it, and closes it if that fails or raises.
---@param stream wakeful.Stream
---@param step function
---@return wakeful.Stream? stream, string? message, string? code
local function complete(stream, step, ...)
  local returned, done, message, code = protect(step, stream, ...)
  if returned and done then
    return stream
  end
  stream:close()
  if not returned then
    error(done, 0)
  end
  return nil, message, code
end

local begin_connect = with_names(Socket.begin_connect, 2)

function Socket.connect(socket, host, port)
  local stream, message, code = begin_connect(socket, host, port)
  if not stream then
    return nil, message, code
  end
  return complete(stream, Stream.connected)
end

local Child = { __name = "wakeful.child" }
Child.__index = Child

---@param child any
---@return any
local function handle_of(child)
  if type(child) ~= "table" or not child._handle then
    error("a child process expected; call its methods with a colon", 3)
  end
  return child._handle
end

function Child:wait()
  return handle_of(self):wait()
end

function Child:kill(signal)
  return handle_of(self):kill(signal)
end

function Child:terminate(grace)
  return handle_of(self):terminate(grace)
end

function Child:close()
  handle_of(self):discard()
  for _, pipe in pairs { self.stdin, self.stdout, self.stderr } do
    pipe:close()
  end
  return true
end

---A cancellation gives the child its grace, as that of `run` does, wherever Lua can wait here.
function Child:__close(problem)
  if type(problem) == "table" and rawget(problem, "kind") == "cancelled" then
    protect(wk.shield, Child.terminate, self)
  end
  return Child.close(self)
end

function wk.process.spawn(command)
  local child, message, code = spawn(command)
  if not child then
    return nil, message, code
  end
  return setmetatable(child, Child)
end

-- Reading the system's authorities takes tens of milliseconds, so it is done once.
local default_context

---@param options table
---@return any context, string? message, string? code
local function context_for(options)
  local settings
  for name, value in pairs(options) do
    if name ~= "context" and name ~= "server_name" and name ~= "socket" then
      if options.context then
        error("option 'context' cannot be combined with the settings of a new one", 3)
      end
      settings = settings or {}
      settings[name] = value
    end
  end
  if settings then
    return new_client_context(settings)
  end
  if options.context or default_context then
    return options.context or default_context
  end
  local message, code
  default_context, message, code = new_client_context()
  return default_context, message, code
end

function wk.tls.connect(host, port, options)
  if options ~= nil and type(options) ~= "table" then
    error("bad argument #3 to 'connect' (table expected, got " .. type(options) .. ")", 2)
  end
  options = options or {}
  local context, message, code = context_for(options)
  if not context then
    return nil, message, code
  end
  local stream
  stream, message, code = connect(host, port, options.socket)
  if not stream then
    return nil, message, code
  end
  return complete(stream, Stream.start_tls, context, options.server_name or host)
end
