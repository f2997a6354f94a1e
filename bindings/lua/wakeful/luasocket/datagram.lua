-- UDP and Unix datagram sockets.
local wk, _, import = ...
local common, object = import "adapter/common", import "luasocket/object"
local dns, options = import "luasocket/dns", import "luasocket/options"
local check_state, fail, result = object.check_state, object.fail, object.result

local LARGEST_DATAGRAM = 65536

local datagram, methods = { DEFAULT_SIZE = 8192 }, {}

---@type table<"udp"|"unixdgram", table<"connected"|"unconnected", table>>
local classes = {}

---@param family string?
---@param state "connected"|"unconnected"
---@return table
local function class_for(family, state)
  return classes[family == "unix" and "unixdgram" or "udp"][state]
end

---@param family "ipv4"|"ipv6"|"unix"
---@return any ok, string? message, string? code
local function open(self, family)
  local handle, message, code
  if family == "unix" then
    handle, message, code = wk.unix.datagram()
  else
    handle, message, code = wk.udp.socket(family)
  end
  if handle and family == "ipv6" then
    handle:set_option("ipv6_only", true)
  end
  self.handle, self.family = handle, family
  return handle, message, code
end

---Binds or connects to the first address that works.
---@param method "bind"|"connect"
---@return number?, string? message
local function assign(self, method, host, service)
  local addresses, port
  if self.family == "unix" then
    addresses = { common.check_string(host, 1, method) }
  else
    addresses, port = dns.look_up(method, host, service, self.family)
  end
  if not addresses then
    return nil, port
  end
  local had_handle, ok, message, code = self.handle, nil, nil, nil
  for _, address in ipairs(addresses) do
    ok = had_handle
    if not had_handle then
      self:close()
      ok, message, code = open(self, port and common.family_of(address) or "unix")
    end
    if ok then
      ok, message, code = ok[method](ok, address, port)
    end
    if ok then
      break
    end
  end
  return result(ok, message, code)
end

function methods:setsockname(host, service)
  check_state(self, "{unconnected}", "setsockname")
  return assign(self, "bind", host, service)
end

function methods:setpeername(host, service)
  if host == "*" and self.family ~= "unix" then
    setmetatable(self, class_for(self.family, "unconnected"))
    return result(not self.handle or self.handle:disconnect())
  end
  local ok, message = assign(self, "connect", host, service)
  if not ok then
    return nil, message
  end
  setmetatable(self, class_for(self.family, "connected"))
  return ok
end

function methods:getpeername()
  check_state(self, "{connected}", "getpeername")
  return object.name(self, "peer")
end

---@param data string
---@return number?, string? message
local function send(self, data, ...)
  local ok, message, code = object.call(self, object.start(self), "send", data, ...)
  if code == "ECLOSED" then
    return nil, "refused" -- LuaSocket's word for a closed datagram socket
  elseif not ok then
    return fail(message, code)
  end
  return #data + 0.0
end

function methods:send(data)
  check_state(self, "{connected}", "send")
  return send(self, common.check_string(data, 1, "send"))
end

function methods:sendto(data, host, service)
  check_state(self, "{unconnected}", "sendto")
  data, host = common.check_string(data, 1, "sendto"), common.check_string(host, 2, "sendto")
  if self.family == "unix" then
    return send(self, data, host)
  elseif not common.family_of(host) then
    return nil, "Name or service not known"
  end
  local addresses, port = dns.look_up("sendto", host, service, self.family)
  if not addresses then
    return nil, port
  elseif not self.family then
    local ok, message, code = open(self, common.family_of(host))
    if not ok then
      return fail(message, code)
    end
  end
  return send(self, data, host, port)
end

---@param name string
---@return string? data, string? host_or_message, integer? port
local function receive(self, name, size)
  size = math.floor(common.check_number(size, 1, name, datagram.DEFAULT_SIZE))
  local data, host, port = object.call(self, object.start(self), "recv")
  if not data then
    return fail(host, port)
  end
  return data:sub(1, math.min(math.max(size, 0), LARGEST_DATAGRAM)), host, port
end

function methods:receive(size)
  local data, message = receive(self, "receive", size)
  if not data then
    return nil, message
  end
  return data
end

function methods:receivefrom(size)
  check_state(self, "{unconnected}", "receivefrom")
  local data, host, port = receive(self, "receivefrom", size)
  if port then
    return data, host, port
  end
  return data, host
end

for kind, aliases in pairs {
  udp = {},
  unixdgram = { bind = methods.setsockname, connect = methods.setpeername },
} do
  classes[kind] = {}
  for _, state in ipairs { "connected", "unconnected" } do
    classes[kind][state] =
      object.class(kind .. "{" .. state .. "}", object.methods, options.methods, methods, aliases)
  end
end

---@param family "ipv4"|"ipv6"|"unix"|nil without one there is no socket until it has an address
---@return table?, string? message
function datagram.new(family)
  local self = object.new(class_for(family, "unconnected"), {})
  if family then
    local ok, message, code = open(self, family)
    if not ok then
      return fail(message, code)
    end
  end
  return self
end

return datagram
