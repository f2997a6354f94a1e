-- TCP and Unix stream sockets: masters, clients and servers.
--
-- The handle is an unconnected socket until `connect` or `listen` replaces it. A connect that has
-- timed out stays under way, as in LuaSocket, where programs then select and connect again.
local wk, _, import = ...
local common, object = import "adapter/common", import "luasocket/object"
local dns, options = import "luasocket/dns", import "luasocket/options"
local transfer = import "luasocket/transfer"
local check_state, fail, result = object.check_state, object.fail, object.result

local LONGEST_PATH = 107
local FAMILIES = { inet = "ipv4", inet6 = "ipv6", unspec = false }

local stream, methods = {}, {}

---@type table<"tcp"|"unixstream", table<"master"|"client"|"server", table>>
local classes = {}

---@param state "master"|"client"|"server"
---@param family string?
---@return table
local function class_for(family, state)
  return classes[family == "unix" and "unixstream" or "tcp"][state]
end

---Gives the object a new unconnected socket.
---@param family "ipv4"|"ipv6"|"unix"
---@return any ok, string? message, string? code
local function open(self, family)
  local handle, message, code
  if family == "unix" then
    handle, message, code = wk.unix.socket()
  else
    handle, message, code = wk.tcp.socket(family)
  end
  if not handle then
    return nil, message, code
  elseif self.handle then
    self.handle:close()
  end
  if family == "ipv6" then
    handle:set_option("ipv6_only", true)
  end
  self.handle, self.family, self.progress = handle, family, nil
  options.restore(self)
  return true
end

---@param name "bind"|"connect"
---@return string[]? addresses, any port_or_message
local function look_up(self, name, host, service)
  if self.family ~= "unix" then
    return dns.look_up(name, host, service, self.fixed_family)
  elseif #common.check_string(host, 1, name) > LONGEST_PATH then
    return nil, "path too long"
  end
  return { host .. "" }
end

---Makes sure of an unconnected socket that can reach `address`.
---@param address string
---@return any ok, string? message, string? code
local function open_for(self, address)
  local family = self.family == "unix" and "unix" or common.family_of(address)
  if self.handle and not self.progress and self.family == family then
    return true
  end
  local ok, message, code = open(self, family)
  if ok and self.bound then
    return self.handle:bind(self.bound[1], self.bound[2])
  end
  return ok, message, code
end

function methods:bind(host, service)
  check_state(self, "{master}", "bind")
  local addresses, port = look_up(self, "bind", host, service)
  if not addresses then
    return nil, port
  end
  local ok, message, code
  for _, address in ipairs(addresses) do
    ok, message, code = open_for(self, address)
    if ok then
      ok, message, code = self.handle:bind(address, port)
    end
    if ok then
      self.bound, self.fixed_family = port and { address, port }, self.family
      break
    end
  end
  return result(ok, message, code)
end

---@param address string
---@param port integer?
---@return any ok, any message, string? code
local function connect_to(self, address, port)
  local ok, message, code = open_for(self, address)
  if ok then
    ok, message, code = self.handle:begin_connect(address, port)
  end
  if not ok then
    return nil, message, code
  end
  self.handle, self.progress = ok, "begun"
  -- LuaSocket does not look whether a connect that may not wait has ended already.
  if self.block == 0 and self.family ~= "unix" then
    return nil, "timeout", "ETIMEOUT"
  end
  ok, message, code = object.call(self, object.start(self), "connected")
  self.progress = ok and "connected" or code == "ETIMEOUT" and "begun" or "failed"
  return ok, message, code
end

---A second `connect`, which asks what has become of the first.
---@return number?, string? message
local function connect_again(self)
  if self.progress == "connected" then
    return fail(nil, "EISCONN")
  end
  self.handle:set_timeout(0)
  local ok, message, code = self.handle:connected()
  if code == "ETIMEOUT" then
    common.give_way()
    return fail(nil, "EALREADY")
  end
  self.progress = ok and "connected" or "failed"
  return result(ok, message, code)
end

function methods:connect(host, service)
  if self.family == "unix" then
    check_state(self, "{master}", "connect")
  else
    setmetatable(self, class_for(self.family, "client"))
  end
  if self.handle and (self.progress == "begun" or self.progress == "connected") then
    return connect_again(self)
  end
  local addresses, port = look_up(self, "connect", host, service)
  if not addresses then
    return nil, port
  end
  self.host, self.is_caller, self.is_reply_due = port and host .. "", true, false
  local ok, message, code
  for _, address in ipairs(addresses) do
    ok, message, code = connect_to(self, address, port)
    if ok or code == common.RAISED or code == "ECLOSED" or self.block == 0 then
      break
    end
  end
  if ok then
    setmetatable(self, class_for(self.family, "client"))
  elseif code == common.RAISED or self.family == "unix" then
    self:close()
  end
  return result(ok, message, code)
end

function methods:listen(backlog)
  check_state(self, "{master}", "listen")
  backlog = math.floor(common.check_number(backlog, 1, "listen", 32))
  if not self.handle then
    return fail(nil, "EBADF")
  end
  local listener, message, code = self.handle:listen(math.min(math.max(backlog, 1), 65535))
  if listener then
    self.handle, self.progress = listener, "connected"
    setmetatable(self, class_for(self.family, "server"))
  end
  return result(listener, message, code)
end

function methods:accept()
  check_state(self, "{server}", "accept")
  local accepted, message, code = object.call(self, object.start(self), "accept")
  if not accepted then
    return fail(message, code)
  end
  local fields = { handle = accepted, family = self.family, progress = "connected" }
  return object.new(class_for(self.family, "client"), transfer.prepare(fields))
end

function methods:shutdown(half)
  check_state(self, "{client}", "shutdown")
  half = half == nil and "both" or half
  if half ~= "both" and half ~= "send" and half ~= "receive" then
    common.bad_argument(1, "shutdown", "invalid option '" .. tostring(half) .. "'")
  end
  self.has_shut_input = self.has_shut_input or half ~= "send"
  if half ~= "receive" and self.progress then
    common.check(object.call(self, object.start(self), "shutdown"))
  end
  return 1.0
end

methods.setpeername, methods.setsockname = methods.connect, methods.bind

for _, kind in ipairs { "tcp", "unixstream" } do
  classes[kind] = {}
  for _, state in ipairs { "master", "client", "server" } do
    classes[kind][state] = object.class(kind .. "{" .. state .. "}",
      object.methods, options.methods, transfer.methods, methods)
  end
end

---@param family "ipv4"|"ipv6"|"unix"|nil without one there is no socket until `bind` or `connect`
---@return table? master, string? message
function stream.new(family)
  local self = object.new(class_for(family, "master"), transfer.prepare { fixed_family = family })
  if family then
    local ok, message, code = open(self, family)
    if not ok then
      return fail(message, code)
    end
  end
  return self
end

---socket.connect.
---@return table? client, string? message
function stream.connect(host, service, local_host, local_service, family)
  family = family == nil and "unspec" or family
  if FAMILIES[family] == nil then
    common.bad_argument(5, "connect", "invalid option '" .. tostring(family) .. "'")
  end
  local self, ok, message = stream.new(), true, nil
  self.fixed_family = FAMILIES[family] or nil
  if local_host then
    ok, message = self:bind(local_host, local_service or 0)
  end
  if ok then
    ok, message = self:connect(host, service)
  end
  if not ok then
    self:close()
    return nil, message
  end
  return self
end

return stream
