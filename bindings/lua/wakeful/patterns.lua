-- What is built from scopes, events and locks: race, map, await and `with`.
local wk, native = ...
local getmetatable, select, type, unpack = getmetatable, select, type, table.unpack or unpack
local scope, shield, defer, semaphore = wk.scope, wk.shield, wk.defer, wk.semaphore
local protect, note_error, rethrow = native.protect, native.note_error, native.rethrow
local progress, report, is_cancellation = native.progress, native.report, native.is_cancellation
local new_await_event, misuse, check_options = native.await, native.misuse, native.check_options

---@return {n: integer, [integer]: any}
local function pack(...)
  return { n = select("#", ...), ... }
end

---@param name string
---@param position integer
---@param expected string
---@param value any
local function check_type(name, position, expected, value)
  if type(value) ~= expected then
    misuse("bad argument #" .. position .. " to " .. name .. " (" .. expected .. " expected, got "
      .. type(value) .. ")")
  end
end

-- What would be lost with a contestant's outcome. One that has only slept has no claim, and a task
-- keeps its results for a later join.
local NO_CLAIM, CAN_BE_JOINED, HAS_ACTED, HAS_VALUE = 0, 1, 2, 3

---@param value any
---@return boolean
local function is_task(value)
  return type(value) == "userdata" and getmetatable(value) == "wakeful.task"
end

function wk.race(...)
  local count, contestants = select("#", ...), { ... }
  for index = 1, count > 0 and count or 1 do
    if type(contestants[index]) ~= "function" and not is_task(contestants[index]) then
      check_type("wakeful.race", index, "task or function", contestants[index])
    end
  end
  local winner, best_claim, has_value = nil, NO_CLAIM, false
  local ok, failure = protect(scope, note_error, function(race)
    -- A loser gets here too, if its work had taken effect before the cancellation reached it.
    local function finish(index, ...)
      local was_cancelled, has_acted = progress()
      if was_cancelled then
        return
      end
      local claim = is_task(contestants[index]) and CAN_BE_JOINED
        or not has_acted and NO_CLAIM or ... == nil and HAS_ACTED or HAS_VALUE
      if not winner or claim > best_claim then
        winner, best_claim, has_value = pack(index, ...), claim, has_acted and ... ~= nil
      end
      race:cancel()
    end
    local function compete(index)
      local contestant = contestants[index]
      if is_task(contestant) then
        finish(index, contestant:join())
      else
        finish(index, contestant())
      end
    end
    for index = 1, count do
      race:spawn(compete, index)
    end
  end)
  if not ok then
    if not has_value then
      rethrow(failure)
    elseif not is_cancellation(failure) then
      report(failure)
    end
  end
  if winner then
    return unpack(winner, 1, winner.n)
  end
end

---@param options any
---@param count integer
---@return integer
local function check_limit(options, count)
  if options ~= nil then
    check_type("wakeful.map", 3, "table", options)
    check_options("limit", options)
  end
  local limit = options and options.limit or 1 / 0
  if type(limit) ~= "number" or limit < 1 or (limit ~= 1 / 0 and limit % 1 ~= 0) then
    misuse("bad argument #3 to wakeful.map (limit must be a positive integer)")
  end
  return limit < count and limit or count
end

function wk.map(list, fn, options)
  check_type("wakeful.map", 1, "table", list)
  check_type("wakeful.map", 2, "function", fn)
  local count, results = #list, {}
  local permits = semaphore(check_limit(options, count))
  local function release()
    permits:release()
  end
  local function apply(item, index)
    defer(release)
    results[index] = fn(item, index)
  end
  scope(function(map)
    for index = 1, count do
      permits:acquire()
      map:spawn(apply, list[index], index)
    end
  end)
  return results
end

function wk.await(start)
  local event, results = new_await_event(start), nil
  local cancel = start(function(...)
    results = results or pack(...)
    event:set()
  end)
  local ok, failure = protect(event.wait, note_error, event)
  if ok then
    return unpack(results, 1, results.n)
  end
  if type(cancel) == "function" then
    shield(cancel)
  end
  rethrow(failure)
end

---@param lock wakeful.Lock
---@param ok boolean
---@return any ...
local function release_after(lock, ok, ...)
  lock:release()
  if ok then
    return ...
  end
  rethrow((...))
end

local acquire = native.mutex_methods.acquire

local function with(lock, fn, ...)
  check_type("with", 2, "function", fn)
  acquire(lock)
  return release_after(lock, protect(fn, note_error, ...))
end

native.mutex_methods.with, native.semaphore_methods.with = with, with
