-- The pools of ngx.socket.tcp: idle connections, and the queue that `backlog` asks for.
--
-- - A connection is in at most one pool, and is probed as it leaves.
-- - A pool exists only while it holds a connection. Its list has the oldest first.
-- - While there is a pool, one task closes what expires. The end of wk.run cancels that task, which
--   then closes the rest.
local wk, _, import = ...
local common = import "adapter/common"
local check, within, huge = common.check, common.within, math.huge

-- Seconds. The first lets one sweep serve connections that expire close together.
local SWEEP_SLACK, RECLAIM_INTERVAL = 0.02, 0.1

local pool = {}

---@type table<string, {size: integer, [integer]: wakeful.ngx.Connection}>
local pools = {}
local sweeper, next_sweep, alarm = nil, huge, wk.event()

---Whether the peer has neither sent anything nor closed. The kernel is asked now.
---@param connection wakeful.ngx.Connection
---@return boolean
function pool.is_quiet(connection)
  local _, _, code = connection.stream:readable(0)
  return code == "ETIMEOUT"
end

---@param key string
---@param index integer
---@return wakeful.ngx.Connection
local function remove(key, index)
  local idle = pools[key]
  local connection = table.remove(idle, index)
  if not idle[1] then
    pools[key] = nil
  end
  return connection
end

---Closes the connections that have expired by `time`, and returns when the next one will.
---@param time number
---@return number
local function sweep(time)
  local soonest = huge
  for key, idle in pairs(pools) do
    for index = #idle, 1, -1 do
      if idle[index].expiry <= time then
        remove(key, index).stream:close()
      else
        soonest = math.min(soonest, idle[index].expiry)
      end
    end
  end
  return soonest
end

local function close_all()
  sweeper, next_sweep = nil, huge
  sweep(huge)
end

local function sweep_until_empty()
  wk.defer(close_all)
  next_sweep = sweep(wk.now())
  while next(pools) do
    alarm:clear()
    local pause = next_sweep < huge and math.max(next_sweep - wk.now(), 0) + SWEEP_SLACK or nil
    check(within(pause, alarm.wait, alarm))
    next_sweep = sweep(wk.now())
  end
end

---Adds a connection, whose `expiry` is set. A full pool closes its oldest.
---@param key string
---@param connection wakeful.ngx.Connection
---@param size integer of the pool, if it is new
function pool.put(key, connection, size)
  local idle = pools[key] or { size = size }
  pools[key] = idle
  idle[#idle + 1], connection.pool_size = connection, idle.size
  if #idle > idle.size then
    remove(key, 1).stream:close()
  end
  if not sweeper or sweeper:done() then
    sweeper = wk.spawn_named("ngx.socket pools", sweep_until_empty)
  elseif connection.expiry < next_sweep then
    alarm:set()
  end
end

---Takes the newest live connection with that TLS identity.
---@param key string
---@param identity string|false
---@return wakeful.ngx.Connection?
function pool.take(key, identity)
  local idle = pools[key]
  for index = idle and #idle or 0, 1, -1 do
    if idle[index].identity == identity then
      local connection = remove(key, index)
      if connection.expiry > wk.now() and pool.is_quiet(connection) then
        return connection
      end
      connection.stream:close()
    end
  end
end

---Whether the pool holds a live connection.
---@param key string
---@param counts_plain any false or nil for only those with TLS
---@return boolean
function pool.has_live(key, counts_plain)
  local idle = pools[key]
  for index = idle and #idle or 0, 1, -1 do
    if counts_plain or idle[index].identity then
      if pool.is_quiet(idle[index]) then
        return true
      end
      remove(key, index).stream:close()
    end
  end
  return false
end

---What the users of one pool have wanted of one server.
---@class wakeful.ngx.Usage
---@field identity string|false|nil the first
---@field is_mixed boolean? another has been wanted since

---A usage lasts as long as a socket or an idle connection refers to it, and a mixed one for good.
---@type table<string, wakeful.ngx.Usage>
local usages = setmetatable({}, { __mode = "v" })
pool.mixed_usages = {}

---@param key string
---@param address string
---@return wakeful.ngx.Usage
function pool.usage(key, address)
  local name = key .. "\0" .. address
  local usage = usages[name] or {}
  usages[name] = usage
  return usage
end

---@param usage wakeful.ngx.Usage
---@param identity string|false
function pool.note_identity(usage, identity)
  if usage.identity == nil then
    usage.identity = identity
  elseif usage.identity ~= identity then
    usage.is_mixed, pool.mixed_usages[usage] = true, true
  end
end

---@class wakeful.ngx.Limit
---@field size integer
---@field backlog integer
---@field holders table<table, wakeful.Task> the sockets that are connected, and their tasks
---@field count integer at least that of the holders
---@field queue wakeful.Event[]

---A limit lasts as long as a socket or an idle connection refers to it.
---@type table<string, wakeful.ngx.Limit>
local limits = setmetatable({}, { __mode = "v" })

---@param key string
---@param size integer
---@param backlog integer? makes the limit if there is none
---@return wakeful.ngx.Limit?
function pool.limit(key, size, backlog)
  local limit = limits[key]
  if not limit and backlog then
    local holders = setmetatable({}, { __mode = "k" })
    limit = { size = size, backlog = backlog, holders = holders, count = 0, queue = {} }
    limits[key] = limit
  end
  return limit
end

---nginx frees a request's places when it ends. Here the places of tasks that have ended, and of
---sockets that were collected, are found when one is needed.
---@param limit wakeful.ngx.Limit
---@return boolean
local function has_room(limit)
  if limit.count >= limit.size then
    limit.count = 0
    for socket, task in pairs(limit.holders) do
      if task:done() then
        limit.holders[socket] = nil
      else
        limit.count = limit.count + 1
      end
    end
  end
  return limit.count < limit.size
end

---@param limit wakeful.ngx.Limit
local function wake_first(limit)
  if limit.queue[1] then
    limit.queue[1]:set()
  end
end

---@param limit wakeful.ngx.Limit
---@param turn wakeful.Event
---@return true
local function wait_for_room(limit, turn)
  while limit.queue[1] ~= turn or not has_room(limit) do
    turn:clear()
    check(within(limit.queue[1] == turn and RECLAIM_INTERVAL or nil, turn.wait, turn))
  end
  return true
end

---Gets `socket` a place, in its turn. Fails as `within` does.
---@param limit wakeful.ngx.Limit
---@param socket table
---@param seconds number
---@return true?, any message, string? code
function pool.enter(limit, socket, seconds)
  local queue = limit.queue
  if queue[1] or not has_room(limit) then
    if #queue >= limit.backlog then
      return nil, "too many waiting connect operations"
    end
    local turn = wk.event()
    queue[#queue + 1] = turn
    local ok, message, code = within(seconds, wait_for_room, limit, turn)
    for index = 1, #queue do
      if queue[index] == turn then
        table.remove(queue, index)
        break
      end
    end
    wake_first(limit)
    if not ok then
      return nil, message, code
    end
  end
  limit.holders[socket], limit.count = wk.current(), limit.count + 1
  return true
end

---@param limit wakeful.ngx.Limit
---@param socket table
function pool.leave(limit, socket)
  if limit.holders[socket] then
    limit.holders[socket], limit.count = nil, limit.count - 1
    wake_first(limit)
  end
end

return pool
