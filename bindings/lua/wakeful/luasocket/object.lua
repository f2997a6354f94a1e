-- What all of LuaSocket's objects share: classes, timeouts, failures and fds.
--
-- As in LuaSocket, an object changes its class as it connects or listens, and each class has a flat
-- table of methods, which libraries copy from. Counts are floats wherever LuaSocket's are.
local wk, _, import = ...
local common = import "adapter/common"

---@class wakeful.luasocket.Object
---@field handle any the socket, stream or listener; nil before there is one and after `close`
---@field block number seconds, negative for no limit; so is `total`
---@field total number
---@field family "ipv4"|"ipv6"|"unix"|nil
---@field serial integer objects that are made later have higher ones

local object = { count = 0 }

local OWN_MESSAGES = {
  EACCES = "permission denied",
  EADDRINUSE = "address already in use",
  ECLOSED = "closed",
  ECONNABORTED = "closed",
  ECONNREFUSED = "connection refused",
  ECONNRESET = "closed",
  EEOF = "closed",
  EISCONN = "already connected",
  EPIPE = "closed",
  ETIMEDOUT = "timeout",
  ETIMEOUT = "timeout",
}

---Returns a failure in LuaSocket's words, or raises it if it was raised.
---@param message any
---@param code string?
---@return nil, string
function object.fail(message, code)
  common.check(nil, message, code)
  if code == "EDNS" then
    return nil,
      message:find "[Tt]emporary" and "temporary failure in name resolution"
        or message:find "[Ff]amily" and "Address family for hostname not supported"
        or "host or service not provided, or not known"
  end
  return nil, OWN_MESSAGES[code] or common.SYSTEM_MESSAGES[code] or message
end

---Turns the results of a call of Wakeful's into LuaSocket's 1, or its failure.
---@param ok any
---@return number?, string?
function object.result(ok, ...)
  if ok then
    return 1.0
  end
  return object.fail(...)
end

---@param name string such as "tcp{client}"
---@param ... table<string, function> methods
---@return table metatable
function object.class(name, ...)
  local methods = { class = name }
  for _, part in ipairs { ... } do
    for key, method in pairs(part) do
      methods[key] = method
    end
  end
  return {
    __index = methods,
    __close = methods.close,
    __tostring = function(self)
      return ("%s: 0x%08x"):format(name, self.serial)
    end,
  }
end

---@param class table
---@param fields table
---@return any
function object.new(class, fields)
  object.count = object.count + 1
  fields.block, fields.total, fields.serial = -1.0, -1.0, object.count
  return setmetatable(fields, class)
end

---Raises unless the object is in `state`.
---@param state string such as "{client}"
---@param name string of the method
function object.check_state(self, state, name)
  local class = type(self) == "table" and self.class
  if type(class) ~= "string" or class:sub(-#state) ~= state then
    local kind = type(class) == "string" and class:match "^[^{]*" or "socket"
    common.bad_argument(1, name, kind .. state .. " expected")
  end
end

---Starts the clock of a call.
---@return number? started nil if there is no limit
function object.start(self)
  return (self.block >= 0 or self.total >= 0) and wk.now() or nil
end

---How long the next wait of a call may take. The block timeout is for each wait only if there is a
---total one too.
---@param started number?
---@return number? seconds
function object.time_left(self, started)
  local limit = self.total >= 0 and self.total or self.block
  if not started or limit < 0 then
    return nil
  end
  local left = math.max(limit - (wk.now() - started), 0)
  return self.block >= 0 and math.min(self.block, left) or left
end

---@param seconds number?
---@return any ...
local function give_way_if_polled(seconds, ...)
  if seconds == 0 and ... == nil and select(3, ...) == "ETIMEOUT" then
    local _, problem, code = common.attempt(common.give_way)
    if code then
      return nil, problem, code
    end
  end
  return ...
end

---The object that each cancellation was raised on, for socket.protect.
---@type table<table, wakeful.luasocket.Object>
object.interrupted = setmetatable({}, { __mode = "k" })

---@return any ...
local function note_interruption(self, ...)
  local _, problem, code = ...
  if code == common.RAISED and type(problem) == "table" then
    object.interrupted[problem] = self
  end
  return ...
end

---Calls a method of the handle with the time that is left. Fails as `common.attempt` does.
---@param started number?
---@param method string
---@return any ...
function object.call(self, started, method, ...)
  local handle = self.handle
  if not handle then
    return nil, "closed", "ECLOSED"
  elseif not handle[method] then
    return nil, "not connected", "ENOTCONN"
  end
  local seconds = object.time_left(self, started)
  handle:set_timeout(seconds)
  local attempt = common.attempt
  return note_interruption(self, give_way_if_polled(seconds, attempt(handle[method], handle, ...)))
end

---The objects whose fd has been asked for, which lets `select` see through a wrapper.
---@type table<integer, wakeful.luasocket.Object>
object.by_fd = setmetatable({}, { __mode = "v" })

---@param method "address"|"peer"
---@return string?, any port_or_message, string? family
function object.name(self, method)
  if not self.handle then
    return object.fail(nil, "EBADF")
  elseif not self.handle[method] then
    return object.fail(nil, "ENOTCONN")
  end
  local host, port, code = self.handle[method](self.handle)
  if not host then
    return object.fail(port, code)
  elseif self.family == "unix" then
    return host
  end
  -- LuaSocket gives its own port as a string.
  port = method == "address" and tostring(port) or port
  return host, port, self.family == "ipv6" and "inet6" or "inet"
end

local methods = {}
object.methods = methods

function methods:settimeout(seconds, mode)
  seconds = common.check_number(seconds, 1, "settimeout", -1) + 0.0
  mode = mode == nil and "b" or common.check_string(mode, 2, "settimeout"):sub(1, 1)
  if mode == "b" then
    self.block = seconds
  elseif mode == "t" or mode == "r" then
    self.total = seconds
  else
    common.bad_argument(2, "settimeout", "invalid timeout mode")
  end
  return 1.0
end

function methods:gettimeout()
  return self.block, self.total
end

function methods:getfd()
  local fd = self.handle and self.handle:fileno()
  if fd then
    object.by_fd[fd] = self
  end
  return (fd or -1) + 0.0
end

function methods:getfamily()
  return self.family == "ipv6" and "inet6" or "inet4"
end

function methods:getsockname()
  return object.name(self, "address")
end

function methods:getpeername()
  return object.name(self, "peer")
end

function methods.dirty()
  return false
end

function methods:close()
  local handle = self.handle
  self.handle = nil
  if handle then
    handle:close()
  end
  return 1.0
end

return object
