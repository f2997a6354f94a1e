-- setoption and getoption.
local _, _, import = ...
local common, object = import "adapter/common", import "luasocket/object"

-- Wakeful's names for LuaSocket's.
local FLAGS = {
  broadcast = "broadcast",
  dontroute = "dont_route",
  keepalive = "keepalive",
  reuseaddr = "reuse_address",
  reuseport = "reuse_port",
  ["ip-multicast-loop"] = "multicast_loop",
  ["ipv6-multicast-loop"] = "multicast_loop",
  ["ipv6-v6only"] = "ipv6_only",
  ["tcp-nodelay"] = "nodelay",
}
local COUNTS = {
  ["ip-multicast-ttl"] = "multicast_ttl",
  ["ipv6-multicast-hops"] = "multicast_ttl",
  ["ipv6-unicast-hops"] = "ttl",
  ["recv-buffer-size"] = "receive_buffer",
  ["send-buffer-size"] = "send_buffer",
  ["tcp-defer-accept"] = "defer_accept",
  ["tcp-fastopen"] = "fast_open",
  ["tcp-keepcnt"] = "keepalive_count",
  ["tcp-keepidle"] = "keepalive_idle",
  ["tcp-keepintvl"] = "keepalive_interval",
}
local MEMBERSHIPS = {
  ["ip-add-membership"] = "join",
  ["ip-drop-membership"] = "leave",
  ["ipv6-add-membership"] = "join",
  ["ipv6-drop-membership"] = "leave",
}

-- What the kernel is not asked for, and its value before it is set.
local REMEMBERED = { linger = { on = false, timeout = 0 }, ["ip-multicast-if"] = "0.0.0.0" }

local options = {}

---@param value any
---@param expected string
local function check_type(value, expected)
  if type(value) ~= expected then
    common.bad_argument(2, "setoption", expected .. " expected, got " .. type(value))
  end
end

---@param interface any
---@return any interface nil for the system's choice
local function to_interface(interface)
  return interface ~= "*" and interface ~= "0.0.0.0" and interface ~= 0 and interface or nil
end

---@param name string
---@param value any
---@return string method, any, any
local function translate(name, value)
  if FLAGS[name] then
    check_type(value, "boolean")
    return "set_option", FLAGS[name], value
  elseif COUNTS[name] then
    return "set_option", COUNTS[name], math.floor(common.check_number(value, 2, "setoption"))
  elseif name == "tcp-fastopen-connect" then
    return "set_option", "fast_open_connect", common.check_number(value, 2, "setoption") ~= 0
  elseif name == "ip-multicast-if" then
    return "set_multicast_interface", to_interface(common.check_string(value, 2, "setoption"))
  elseif name ~= "linger" and not MEMBERSHIPS[name] then
    common.bad_argument(1, "setoption", "unsupported option `" .. name .. "'")
  end
  check_type(value, "table")
  if name ~= "linger" then
    check_type(value.multiaddr, "string")
    return MEMBERSHIPS[name], value.multiaddr, to_interface(value.interface)
  end
  check_type(value.on, "boolean")
  -- A longer linger would block the thread, and a close delivers in the background anyway.
  return "set_option",
    "reset_on_close",
    common.check_number(value.timeout, 2, "setoption") < 1 and value.on
end

---@param handle any
---@param name string
---@param value any
---@return any ok
local function apply(handle, name, value)
  local method, first, second = translate(name, value)
  if handle and not handle[method] then
    common.bad_argument(1, "setoption", "unsupported option `" .. name .. "'")
  end
  return handle and handle[method](handle, first, second)
end

---Gives an object's new socket the options of the one that it replaces.
function options.restore(self)
  for name, value in pairs(self.options or {}) do
    apply(self.handle, name, value)
  end
end

options.methods = {}

function options.methods:setoption(name, value)
  name = common.check_string(name, 1, "setoption")
  if not apply(self.handle, name, value) then
    return nil, "setsockopt failed"
  end
  self.options = self.options or {}
  self.options[name] = name == "linger" and { on = value.on, timeout = value.timeout } or value
  return 1.0
end

function options.methods:getoption(name)
  name = common.check_string(name, 1, "getoption")
  local own_name = FLAGS[name] or COUNTS[name] or name == "error" and name
  if not own_name and not REMEMBERED[name] then
    common.bad_argument(1, "getoption", "unsupported option `" .. name .. "'")
  elseif not self.handle then
    return nil, "getsockopt failed"
  elseif not own_name then
    local value = self.options and self.options[name] or REMEMBERED[name]
    return name == "linger" and { on = value.on, timeout = value.timeout } or value
  end
  local value, code = self.handle:get_option(own_name)
  if value == nil then
    return nil, "getsockopt failed"
  elseif name == "error" then
    return value and select(2, object.fail(value, code)) or nil
  end
  return COUNTS[name] and value + 0.0 or value
end

return options
