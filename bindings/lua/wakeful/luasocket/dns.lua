-- socket.dns, and the addresses that `bind` and `connect` try.
local wk, native, import = ...
local common, object = import "adapter/common", import "luasocket/object"
local check_string, family_of = common.check_string, common.family_of

local dns = {}

---An address needs no wait, so that a server can be set up outside a task.
---@param host string
---@param family "ipv4"|"ipv6"|nil
---@return string[]?, string? message, string? code
local function resolve(host, family)
  if family_of(host) and family_of(host) == (family or family_of(host)) then
    return { host }
  elseif host == "localhost" and not native.can_wait() then
    return { family == "ipv6" and "::1" or "127.0.0.1" }
  elseif host:find("\0", 1, true) then
    return nil, "a zero byte in a name", "EDNS"
  end
  return wk.dns.resolve(host, family)
end

---@param service any a number, or a name such as "http"
---@return integer?
local function to_port(service)
  local port = tonumber(service)
  if not port then
    return service == "" and 0 or not service:find("\0", 1, true) and wk.dns.port(service) or nil
  end
  return port % 1 == 0 and port >= 0 and port <= 65535 and math.floor(port) or nil
end

---Checks the arguments of `bind` or `connect`, and looks them up.
---@param name string of the method
---@param family "ipv4"|"ipv6"|nil
---@return string[]? addresses, integer|string port_or_message
local function look_up(name, host, service, family)
  host, service = check_string(host, 1, name), check_string(service, 2, name)
  local port = to_port(service)
  if not port then
    return nil, "service not supported for socket type"
  elseif host == "*" and name == "bind" then
    return { family == "ipv6" and "::" or "0.0.0.0" }, port
  end
  local addresses, message, code = resolve(host, family)
  if not addresses then
    return object.fail(message, code)
  end
  return addresses, port
end

function dns.getaddrinfo(host)
  local addresses, message, code = resolve(check_string(host, 1, "getaddrinfo"))
  if not addresses then
    return object.fail(message, code)
  end
  for index, address in ipairs(addresses) do
    local family = family_of(address) == "ipv6" and "inet6" or "inet"
    addresses[index] = { family = family, addr = address }
  end
  return addresses
end

---@param host string
---@return {name: string, alias: string[], ip: string[]}?
local function describe(host)
  local addresses = resolve(host, "ipv4")
  local name = addresses and (family_of(host) and wk.dns.reverse or wk.dns.canonical)(host)
  return name and { name = name, alias = {}, ip = addresses }
end

function dns.toip(host)
  local entry = describe(check_string(host, 1, "toip"))
  if not entry then
    return nil, "host not found"
  end
  return entry.ip[1], entry
end

function dns.tohostname(host)
  local entry = describe(check_string(host, 1, "tohostname"))
  if not entry then
    return nil, "host not found"
  end
  return entry.name, entry
end

function dns.getnameinfo(host, service)
  if host == nil and service == nil then
    native.misuse "host and serv cannot be both nil"
  end
  local names, port = look_up("getnameinfo", host or "127.0.0.1", service or 0)
  if not names then
    return nil, port
  end
  for index, address in ipairs(names) do
    names[index] = host and (wk.dns.reverse(address) or address)
  end
  if service == nil then
    return names
  end
  return names, wk.dns.service(port) or tostring(port)
end

function dns.gethostname()
  return wk.dns.hostname()
end

return { module = dns, look_up = look_up }
