-- Takes jobs from the Redis list "jobs" with lua-resty-redis, several at a time. A job is a number,
-- and its square goes to "results"; one that fails or takes too long goes to "failed". Ctrl-C puts
-- the jobs in hand back. With "drain" it ends once the list is empty.
-- Usage: [WORKERS=4] [TIMEOUT=10] lua worker.lua [PORT [drain]]
local ngx = require("wakeful.ngx").install()
local wk = require "wakeful"
local redis = require(pcall(require, "resty.redis") and "resty.redis" or "nginx.redis") -- Debian's

local PORT, DRAINS = tonumber(arg[1] or 6379), arg[2] == "drain"
local WORKERS = tonumber(os.getenv "WORKERS" or 4)
local TIMEOUT = tonumber(os.getenv "TIMEOUT" or 10)

---Runs one command on a connection from the pool.
---@param command string
---@return any reply
local function call(command, ...)
  local client = redis:new()
  assert(client:connect("127.0.0.1", PORT))
  local reply = assert(client[command](client, ...))
  client:set_keepalive()
  return reply
end

---Takes the job off "running" and adds `value` to `list`, in one step.
---@param job string
---@param list string
---@param value string
local function settle(job, list, value)
  local script = "redis.call('lrem', KEYS[1], 1, ARGV[1]) redis.call('rpush', KEYS[2], ARGV[2])"
  call("eval", script, 2, "running", list, job, value)
end

---@param job string
---@return string
local function perform(job)
  wk.sleep(0.01) -- stands for a request to some other service
  return ("%d"):format(assert(tonumber(job), "not a number") ^ 2)
end

---@return boolean found
local function handle_next()
  -- The shield keeps a cancellation from coming between Redis's move and its reply.
  local job = wk.shield(call, "blmove", "jobs", "running", "right", "left", 0.2)
  if job == ngx.null then
    return false
  end
  local list, value = "jobs", job
  wk.defer(function()
    settle(job, list, value)
  end)
  local ok, result = wk.pcall(wk.timeout, TIMEOUT, perform, job)
  if ok then
    list, value = "results", result
  elseif result.kind ~= "cancelled" then
    list = "failed"
  end
  return true
end

local function work()
  repeat
    local found = wk.scope(handle_next)
    wk.yield() -- where a cancellation that the shield held off is raised
  until DRAINS and not found
end

wk.run(wk.scope, function(scope)
  for _ = 1, WORKERS do
    scope:spawn(work)
  end
end)
