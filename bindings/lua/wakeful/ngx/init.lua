-- wakeful.ngx: the global `ngx`, as far as OpenResty's client libraries use it.
local wk, native, import = ...
local common, settings, log = import "adapter/common", import "ngx/settings", import "ngx/log"
local tasks, text, new_tcp = import "ngx/tasks", import "ngx/text", import "ngx/tcp"

local OPTIONS = { ca = "string", verify = "boolean", log_level = "string" }

---@param name string
local function refuse(name)
  native.misuse(name .. " is absent from wakeful.ngx, which has only what client libraries use")
end

---Has a name that `fields` lacks raise.
---@param name string
---@param fields table
---@return table fields
local function strict(name, fields)
  return setmetatable(fields, {
    __index = function(_, key)
      refuse(name .. "." .. tostring(key))
    end,
  })
end

---Libraries copy names of nginx's server side as they load, for functions that a client never
---calls. Those raise only when they are used.
---@param name string
---@return function
local function absent_function(name)
  return function()
    refuse(name)
  end
end

---@param name string
---@return table
local function absent_table(name)
  local function refuse_key(_, key)
    refuse(name .. "." .. tostring(key))
  end
  return setmetatable({}, { __index = refuse_key, __newindex = refuse_key })
end

---@param name string
---@return table
local function absent_module(name)
  return setmetatable({}, {
    __index = function(_, key)
      return absent_function(name .. "." .. tostring(key))
    end,
  })
end

---@return table?, string? message
local function connect(...)
  local socket = new_tcp()
  local ok, message = socket:connect(...)
  return ok and socket, message
end

---@param answer any
---@return fun(): any
local function constant(answer)
  return function()
    return answer
  end
end

local ngx = {
  null = native.get_null(),
  log = log.write,
  re = strict("ngx.re", import "ngx/re"),
  thread = strict("ngx.thread", tasks.thread),
  timer = strict("ngx.timer", tasks.timer),
  semaphore = strict("ngx.semaphore", tasks.semaphore),
  socket = strict("ngx.socket", {
    tcp = new_tcp,
    stream = new_tcp,
    udp = import "ngx/udp",
    connect = connect,
  }),
  -- The versions are those of the nginx that the tests compare with.
  config = strict("ngx.config", {
    debug = false,
    subsystem = "http",
    nginx_version = 1022001,
    ngx_lua_version = 10023,
    nginx_configure = constant "",
    prefix = constant "./",
  }),
  worker = strict("ngx.worker", {
    pid = wk.process.pid,
    id = constant(0),
    count = constant(1),
    exiting = function()
      return tasks.is_exiting
    end,
  }),
  update_time = function() end,
  OK = 0,
  ERROR = -1,
  AGAIN = -2,
  DONE = -4,
  DECLINED = -5,
}

local HTTP_STATUSES = [[
  CONTINUE=100 SWITCHING_PROTOCOLS=101 OK=200 CREATED=201 ACCEPTED=202 NO_CONTENT=204
  PARTIAL_CONTENT=206 SPECIAL_RESPONSE=300 MOVED_PERMANENTLY=301 MOVED_TEMPORARILY=302 SEE_OTHER=303
  NOT_MODIFIED=304 TEMPORARY_REDIRECT=307 PERMANENT_REDIRECT=308 BAD_REQUEST=400 UNAUTHORIZED=401
  PAYMENT_REQUIRED=402 FORBIDDEN=403 NOT_FOUND=404 NOT_ALLOWED=405 NOT_ACCEPTABLE=406
  REQUEST_TIMEOUT=408 CONFLICT=409 GONE=410 UPGRADE_REQUIRED=426 TOO_MANY_REQUESTS=429 CLOSE=444
  ILLEGAL=451 INTERNAL_SERVER_ERROR=500 METHOD_NOT_IMPLEMENTED=501 BAD_GATEWAY=502
  SERVICE_UNAVAILABLE=503 GATEWAY_TIMEOUT=504 VERSION_NOT_SUPPORTED=505 INSUFFICIENT_STORAGE=507]]

for name, status in HTTP_STATUSES:gmatch "([%u_]+)=(%d+)" do
  ngx["HTTP_" .. name] = tonumber(status)
end
for name, value in pairs(text) do
  ngx[name] = value
end
for name, number in pairs(log.NUMBERS) do
  ngx[name == "error" and "ERR" or name:upper()] = number
end
for name in ("print say flush eof exit exec redirect send_headers on_abort"):gmatch "%S+" do
  ngx[name] = absent_function("ngx." .. name)
end
for name in ("var header shared arg"):gmatch "%S+" do
  ngx[name] = absent_table("ngx." .. name)
end
for name in ("req resp location"):gmatch "%S+" do
  ngx[name] = absent_module("ngx." .. name)
end

function ngx.sleep(seconds)
  seconds = common.check_number(seconds, 1, "sleep")
  if seconds < 0 then
    native.misuse(('invalid sleep duration "%s"'):format(seconds))
  end
  wk.sleep(seconds)
end

function ngx.now()
  return math.floor(wk.time() * 1000) / 1000
end

function ngx.time()
  return math.floor(wk.time())
end

function ngx.today()
  return os.date("%Y-%m-%d", ngx.time())
end

function ngx.localtime()
  return os.date("%Y-%m-%d %H:%M:%S", ngx.time())
end

function ngx.utctime()
  return os.date("!%Y-%m-%d %H:%M:%S", ngx.time())
end

---A timer is nginx's phase that has sockets and no request.
function ngx.get_phase()
  return wk.current() and "timer" or "init"
end

setmetatable(ngx, {
  __index = function(_, key)
    if key ~= "ctx" then
      refuse("ngx." .. tostring(key))
    end
    return tasks.request().ctx
  end,
  __newindex = function(_, key, value)
    rawset(key == "ctx" and tasks.request() or ngx, key, value)
  end,
})

local base64 = strict("ngx.base64", {})

function base64.encode_base64url(data)
  return (text.encode_base64(data, true):gsub("[+/]", { ["+"] = "-", ["/"] = "_" }))
end

function base64.decode_base64url(encoded)
  local standard = encoded:gsub("[-_+/]", { ["-"] = "+", _ = "/", ["+"] = "?", ["/"] = "?" })
  local data = text.decode_base64(standard)
  if not data then
    return nil, "invalid input"
  end
  return data
end

---@param fields table
local function clear_table(fields)
  for key in next, fields do
    rawset(fields, key, nil)
  end
end

local adapter = {}

---@param options wakeful.ngx.Settings?
---@return table ngx
function adapter.install(options)
  options = common.check_options(options, OPTIONS)
  if options.log_level and not log.NUMBERS[options.log_level] then
    common.bad_argument(1, "install", "unknown log level '" .. options.log_level .. "'")
  end
  for name, value in pairs(options) do
    settings[name] = value
  end
  wk.install()
  rawset(_G, "ngx", ngx)
  -- These libraries are written for LuaJIT, which has all three.
  rawset(_G, "unpack", rawget(_G, "unpack") or table.unpack)
  for name, fallback in pairs { new = native.new_table, clear = clear_table } do
    local module = "table." .. name
    package.loaded[module] = package.preload[module] and require(module) or fallback
    rawset(table, name, package.loaded[module])
  end
  package.loaded.ngx, package.loaded["ngx.semaphore"] = ngx, ngx.semaphore
  package.loaded["ngx.base64"] = base64
  for name, module in pairs(import "ngx/ssl") do
    package.loaded[name] = strict(name, module)
  end
  return ngx
end

return adapter
