-- wakeful.luasocket: stands in for LuaSocket's C modules and for LuaSec's `ssl`.
local wk, _, import = ...
local common, object = import "adapter/common", import "luasocket/object"
local stream, datagram = import "luasocket/stream", import "luasocket/datagram"
local ssl = import "luasocket/ssl"

local OPTIONS = { ca = "string", verify = "boolean" }

-- LuaSocket's modules that take `protect` and `newtry` as they load, in the order of their needs.
local PROTOCOLS = { "socket.tp", "socket.http", "socket.smtp", "socket.ftp", "ssl.https" }

local Failure = { __metatable = false }

local core = {
  _VERSION = "LuaSocket 3.0.0",
  _DATAGRAMSIZE = datagram.DEFAULT_SIZE,
  _SETSIZE = 1024,
  _SOCKETINVALID = -1,
  connect = stream.connect,
  dns = import("luasocket/dns").module,
  gettime = wk.time,
  select = import "luasocket/select",
}

---@param new fun(family: string?): table?, string?
---@param family string?
---@return fun(): table?, string?
local function constructor(new, family)
  return function()
    return new(family)
  end
end

for suffix, family in pairs { [""] = false, ["4"] = "ipv4", ["6"] = "ipv6" } do
  core["tcp" .. suffix] = constructor(stream.new, family or nil)
  core["udp" .. suffix] = constructor(datagram.new, family or nil)
end

local unix = { stream = constructor(stream.new, "unix"), dgram = constructor(datagram.new, "unix") }
unix.tcp, unix.udp, unix.__call = unix.stream, unix.dgram, unix.stream
setmetatable(unix, unix)

function core.sleep(seconds)
  wk.sleep(math.max(common.check_number(seconds, 1, "sleep"), 0))
end

function core.skip(count, ...)
  count = math.floor(common.check_number(count, 1, "skip"))
  return select(math.min(math.max(count, 0), select("#", ...)) + 1, ...)
end

function core.newtry(finalize)
  return function(...)
    if ... then
      return ...
    elseif finalize then
      finalize()
    end
    error(setmetatable({ (select(2, ...)) }, Failure))
  end
end

---A cancellation passes by the finalizers of `newtry`. So the socket that it was raised on is
---closed here, if this call has made it.
---@param made_before integer
---@param ok boolean
---@return any ...
local function end_protected(made_before, ok, ...)
  if ok then
    return ...
  end
  local problem = ...
  -- This also knows the failures of a `try` that the real LuaSocket made before `install`.
  if type(problem) == "table" and getmetatable(problem) == false then
    return nil, problem[1]
  end
  local interrupted = problem ~= nil and object.interrupted[problem]
  if interrupted and interrupted.serial > made_before then
    interrupted:close()
  end
  error(problem, 0)
end

function core.protect(fn)
  return function(...)
    return end_protected(object.count, wk.pcall(fn, ...))
  end
end

---A module that was loaded on the real LuaSocket has a `protect` that cannot wait. It is loaded
---again, with its settings, and the old table then leads to the new one.
---@param name string
local function reload(name)
  local old = package.loaded[name]
  if type(old) ~= "table" then
    return
  end
  package.loaded[name] = nil
  local new = require(name)
  for key, value in pairs(old) do
    if type(value) ~= "function" and type(value) ~= "table" then
      new[key] = value
    end
    old[key] = nil
  end
  setmetatable(old, { __index = new, __newindex = new })
end

local adapter, is_installed = {}, false

---@param options {ca: string?, verify: boolean?}?
function adapter.install(options)
  for name, value in pairs(common.check_options(options, OPTIONS)) do
    ssl.settings[name] = value
  end
  if is_installed then
    return
  end
  is_installed = true
  wk.install()
  common.provide("socket.core", core)
  common.provide("socket.unix", unix)
  common.provide("ssl", ssl.module)
  for _, name in ipairs(PROTOCOLS) do
    reload(name)
  end
end

return adapter
