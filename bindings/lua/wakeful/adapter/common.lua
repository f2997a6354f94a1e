-- What both adapters share: waits that do not raise, arguments, and the replacing of modules.
--
-- An adapter must put its connection in order before a cancellation passes. So it waits through
-- `attempt` or `within`, which turn what is raised into a failure, and raises that again
-- afterwards.
local wk, native = ...
local error, select, tonumber, type = error, select, tonumber, type
local protect, timeout, misuse = wk.pcall, wk.timeout, native.misuse

local common = {}

---The code of a failure whose message is the value that was raised.
local RAISED = "raised"
common.RAISED = RAISED

---@param ok boolean
---@return any ...
local function to_failure(ok, ...)
  if ok then
    return ...
  end
  return nil, (...), RAISED
end

---@param fn function
---@return any ... the results of `fn`, or nil, what it raised, and RAISED
function common.attempt(fn, ...)
  return to_failure(protect(fn, ...))
end

---@param last_cancellation integer the task's, before the call
---@param ok boolean
---@return any ...
local function note_timeout(last_cancellation, ok, ...)
  if not ok and type((...)) == "table" and (...).kind == "timeout" then
    -- The library gets this as a result, so it casts no doubt on the task's other connections.
    native.forget_cancellation(last_cancellation)
    return nil, "timeout", "ETIMEOUT"
  end
  return to_failure(ok, ...)
end

---`attempt` with a time limit, whose expiry is the failure "ETIMEOUT".
---@param seconds number?
---@param fn function
---@return any ...
function common.within(seconds, fn, ...)
  local _, last_cancellation = native.cancellations()
  return note_timeout(last_cancellation, protect(timeout, seconds, fn, ...))
end

---Passes on the results of `attempt` or `within`, but raises what they have caught.
---@return any ...
function common.check(...)
  if ... == nil and select(3, ...) == RAISED then
    error((select(2, ...)), 0)
  end
  return ...
end

---Lets other tasks run where that is possible. A loop that polls would otherwise starve them.
function common.give_way()
  if native.can_wait() then
    wk.yield()
  end
end

---Programs compare these, and both interfaces take them from the C library.
---@type table<string, string>
common.SYSTEM_MESSAGES = {
  EACCES = "Permission denied",
  EADDRINUSE = "Address already in use",
  EADDRNOTAVAIL = "Cannot assign requested address",
  EAFNOSUPPORT = "Address family not supported by protocol",
  EAGAIN = "Resource temporarily unavailable",
  EALREADY = "Operation already in progress",
  EBADF = "Bad file descriptor",
  ECONNABORTED = "Software caused connection abort",
  ECONNREFUSED = "Connection refused",
  ECONNRESET = "Connection reset by peer",
  EDESTADDRREQ = "Destination address required",
  EHOSTUNREACH = "No route to host",
  EINVAL = "Invalid argument",
  EMFILE = "Too many open files",
  EMSGSIZE = "Message too long",
  ENETUNREACH = "Network is unreachable",
  ENOENT = "No such file or directory",
  ENOTCONN = "Transport endpoint is not connected",
  EPERM = "Operation not permitted",
  EPIPE = "Broken pipe",
  EPROTOTYPE = "Protocol wrong type for socket",
  ETIMEDOUT = "Connection timed out",
}

---@param position integer
---@param name string
---@param reason string
function common.bad_argument(position, name, reason)
  misuse("bad argument #" .. position .. " to '" .. name .. "' (" .. reason .. ")")
end

---Takes a number too, as a C function does.
---@param value any
---@param position integer
---@param name string
---@return string
function common.check_string(value, position, name)
  if type(value) == "string" then
    return value
  elseif type(value) ~= "number" then
    common.bad_argument(position, name, "string expected, got " .. type(value))
  end
  return value .. ""
end

---Takes a numeral too, as a C function does.
---@param value any
---@param position integer
---@param name string
---@param default number? for nil
---@return number
function common.check_number(value, position, name, default)
  local number = value == nil and default or tonumber(value or false)
  if not number or number ~= number then
    local actual = number and "nan" or type(value)
    common.bad_argument(position, name, "number expected, got " .. actual)
  end
  return number
end

---Rounds towards zero, as C does.
---@param number number
---@return integer
function common.truncate(number)
  return number < 0 and math.ceil(number) or math.floor(number)
end

---@param options any
---@param types table<string, string> of the options that there are
---@return table
function common.check_options(options, types)
  if options ~= nil and type(options) ~= "table" then
    common.bad_argument(1, "install", "table expected, got " .. type(options))
  end
  for name, value in pairs(options or {}) do
    if not types[name] then
      common.bad_argument(1, "install", "unknown option '" .. tostring(name) .. "'")
    elseif type(value) ~= types[name] then
      common.bad_argument(1, "install", "option '" .. name .. "' must be a " .. types[name])
    end
  end
  return options or {}
end

---@param host string
---@return "ipv4"|"ipv6"|nil family nil for a name
function common.family_of(host)
  return host:find "^%d+%.%d+%.%d+%.%d+$" and "ipv4" or host:find(":", 1, true) and "ipv6" or nil
end

---Makes `module` what `require(name)` returns. One that is loaded already is changed in place, so
---that those who hold it get the change too.
---@param name string
---@param module table
function common.provide(name, module)
  local loaded = package.loaded[name]
  if type(loaded) ~= "table" then
    package.loaded[name] = module
    return
  end
  for key, value in pairs(module) do
    loaded[key] = value
  end
end

return common
