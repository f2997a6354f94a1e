-- What the TCP and UDP sockets of ngx.socket share.
local _, native, import = ...
local common = import "adapter/common"
local concat, flatten, next, type = table.concat, native.flatten, next, type

local socket = { DEFAULT_TIMEOUT = 60 }

local OWN_MESSAGES = { ECLOSED = "closed", EEOF = "closed", ETIMEOUT = "timeout" }

---Returns a failure in nginx's words, or raises it if it was raised.
---@param message any
---@param code string?
---@param host string? that was looked up
---@return nil, string
function socket.fail(message, code, host)
  common.check(nil, message, code)
  if code == "EDNS" then
    return nil, host .. " could not be resolved (3: Host not found)"
  end
  local text = common.SYSTEM_MESSAGES[code]
  return nil, OWN_MESSAGES[code] or text and text:lower() or message
end

---@param milliseconds any 0 is the default
---@return number seconds
function socket.to_seconds(milliseconds)
  local whole = common.truncate(tonumber(milliseconds or 0) or 0)
  if not (whole >= 0 and whole < 2 ^ 31) then
    native.misuse "bad timeout value"
  end
  return whole > 0 and whole / 1000 or socket.DEFAULT_TIMEOUT
end

---@param fragments table
---@return boolean
local function is_flat(fragments)
  for index = 1, #fragments do
    local kind = type(fragments[index])
    if kind ~= "string" and kind ~= "number" then
      return false
    end
  end
  return #fragments > 0 and next(fragments, #fragments) == nil
end

-- LuaJIT compiles that check and table.concat, which is much faster than its C API.
local is_compiled = jit ~= nil

---@param data any the argument of `send`
---@return string
function socket.to_bytes(data)
  local kind = type(data)
  if kind == "string" then
    return data
  elseif kind == "table" and is_compiled and is_flat(data) then
    return concat(data)
  elseif kind == "table" or kind == "number" then
    return flatten(data)
  elseif kind ~= "boolean" and kind ~= "nil" then
    local expected = "string, number, boolean, nil, or array table"
    common.bad_argument(1, "send", expected .. " expected, got " .. kind)
  end
  return tostring(data)
end

---@class wakeful.ngx.Target
---@field path string? of a Unix socket, which has no host or port
---@field host string?
---@field port integer?

---@param host string
---@param port any
---@return wakeful.ngx.Target?, string? message
function socket.parse_target(host, port)
  port = tonumber(port or false)
  port = port and common.truncate(port)
  if port and not (port >= 0 and port <= 65535) then
    return nil, "bad port number: " .. port
  elseif host:sub(1, 5):lower() == "unix:" then
    return { path = host:sub(6) }
  elseif not port then
    return nil, "missing the port number"
  elseif host == "" then
    return nil, 'failed to parse host name "": no host'
  end
  return { host = host:match "^%[(.*)%]$" or host, port = port }
end

return socket
