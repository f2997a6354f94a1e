-- ngx.socket.udp.
local wk, _, import = ...
local common, socket = import "adapter/common", import "ngx/socket"
local fail = socket.fail

local LARGEST_DATAGRAM = 65536

local Udp = {}
Udp.__index = Udp

---@param target wakeful.ngx.Target
---@param local_host string?
---@return any datagrams, string? message, string? code
local function open(target, local_host)
  local address = target.path or target.host
  if not target.path and not common.family_of(address) then
    local addresses, message, code = wk.dns.resolve(address)
    if not addresses then
      return nil, message, code
    end
    -- A datagram cannot tell which address is served, and nginx's resolver puts IPv4 first.
    address = addresses[1]
    for index = #addresses, 1, -1 do
      address = common.family_of(addresses[index]) == "ipv4" and addresses[index] or address
    end
  end
  local datagrams, message, code
  if target.path then
    datagrams, message, code = wk.unix.datagram()
  else
    datagrams, message, code = wk.udp.socket(common.family_of(address))
  end
  local ok = datagrams
  if ok and target.path then
    -- Without a name of its own it could get no reply. Only Linux has abstract ones.
    datagrams:bind(("\0wakeful %s %.6f"):format(tostring(datagrams), wk.time()))
    ok, message, code = datagrams:connect(address)
  elseif ok then
    if local_host then
      ok, message, code = datagrams:bind(local_host, 0)
    end
    if ok then
      ok, message, code = datagrams:connect(address, target.port)
    end
  end
  if datagrams and not ok then
    datagrams:close()
  end
  return ok and datagrams, message, code
end

function Udp:setpeername(host, port)
  host = common.check_string(host, 1, "setpeername")
  local target, problem = socket.parse_target(host, port)
  if not target then
    return nil, problem
  elseif self.is_reading then
    return nil, "socket busy"
  end
  self:close()
  local datagrams, message, code = open(target, self.local_host)
  if not datagrams then
    return fail(message, code, host)
  end
  self.datagrams = datagrams
  return 1
end

function Udp:bind(address)
  if not common.family_of(common.check_string(address, 1, "bind")) then
    return nil, "bad address"
  end
  self.local_host = address
  return 1
end

function Udp:send(data)
  if not self.datagrams then
    return nil, "closed"
  end
  self.datagrams:set_timeout(self.timeout)
  local ok, message, code = self.datagrams:send(socket.to_bytes(data))
  if not ok then
    return fail(message, code)
  end
  return 1
end

function Udp:receive(size)
  local datagrams = self.datagrams
  if not datagrams then
    return nil, "closed"
  elseif self.is_reading then
    return nil, "socket busy"
  end
  size = common.truncate(common.check_number(size, 1, "receive", LARGEST_DATAGRAM))
  datagrams:set_timeout(self.timeout)
  self.is_reading = true
  local data, message, code = common.attempt(datagrams.recv, datagrams)
  self.is_reading = false
  if not data then
    return fail(message, code)
  end
  return size >= 0 and size < #data and data:sub(1, size) or data
end

function Udp:settimeout(milliseconds)
  self.timeout = socket.to_seconds(milliseconds)
end

function Udp:close()
  if not self.datagrams then
    return nil, "closed"
  elseif self.is_reading then
    return nil, "socket busy"
  end
  self.datagrams:close()
  self.datagrams = nil
  return 1
end

Udp.__close = Udp.close

return function()
  return setmetatable({ timeout = socket.DEFAULT_TIMEOUT }, Udp)
end
