-- Python's iterators in Lua's `for`.
--
-- Lua closes only a loop's fourth value, and `for row in rows` gives it just one. So each task has
-- a list of its loops, and those that it has left are closed before it next calls Python, and at
-- the end of the block. If it waits before that, they begin to close meanwhile.
local native, iterate = ...

local wk = require "wakeful"
local current, defer, shield, spawn = wk.current, wk.defer, wk.shield, wk.spawn
local find_loop, set_iterator, is_looping = native.find_loop, native.set_iterator, native.is_looping
local count_loops, can_wait = native.count_loops, native.can_wait
local error, pcall, setmetatable = error, pcall, setmetatable

---@class wakeful.Iteration The functions of _iterators.py.
---@field advance function
---@field close function
---@field stop function begins to close, and keeps any error for `close`
---@field is_async boolean

---@class wakeful.Loop
---@field [1] table holds the coroutine, weakly, since a script may abandon it
---@field depth integer
---@field slot integer
---@field step function
---@field iteration wakeful.Iteration
---@field list table? that of the task which last took a step
---@field is_stopped boolean?

local WEAK_KEYS, WEAK_VALUES = { __mode = "k" }, { __mode = "v" }
local NO_TASK = {}

---@type table<userdata, wakeful.Iteration>
local iterations = setmetatable({}, WEAK_KEYS)
local lists = setmetatable({}, WEAK_KEYS)

---A loop over an iterable has an iterator of its own. Any other use shares one.
---@param object userdata
---@param is_loop boolean
---@return wakeful.Iteration
local function iteration_of(object, is_loop)
  local iteration = iterations[object]
  if not iteration then
    local advance, close, stop, is_async, is_iterator = iterate(object, is_loop)
    iteration = { advance = advance, close = close, stop = stop, is_async = is_async }
    iterations[object] = (is_iterator or not is_loop) and iteration or nil
  end
  return iteration
end

---@param iteration wakeful.Iteration
local function close(iteration)
  if iteration.is_async then
    shield(iteration.close)
  else
    iteration.close()
  end
end

---@param list table
---@param index integer
local function remove(list, index)
  for position = index, #list do
    list[position] = list[position + 1]
  end
  count_loops(-1)
end

---Closes the loops that have been left, innermost first. Raises one error, and reports others.
---@param list table
---@param only_stops boolean?
local function sweep(list, only_stops)
  local has_failed, failure = false, nil
  for index = #list, 1, -1 do
    local loop = list[index]
    if loop.list ~= list then
      remove(list, index)
    elseif not is_looping(loop[1][1], loop.depth, loop.slot, loop.step) then
      if not only_stops and (not loop.iteration.is_async or can_wait()) then
        remove(list, index)
        local ok, raised = pcall(close, loop.iteration)
        if not ok and has_failed then
          spawn(error, raised, 0)
        elseif not ok then
          has_failed, failure = true, raised
        end
      elseif not loop.is_stopped then
        loop.is_stopped = true
        loop.iteration.stop()
        if loop.iteration.is_async and list == lists[NO_TASK] then
          remove(list, index)
        end
      end
    end
  end
  if has_failed then
    error(failure, 0)
  end
end

---@param only_stops boolean?
local function close_finished(only_stops)
  local list = lists[current() or NO_TASK]
  if list and list[1] and not list.is_sweeping then
    list.is_sweeping = true
    local ok, failure = pcall(sweep, list, only_stops)
    list.is_sweeping = false
    if not ok then
      error(failure, 0)
    end
  end
end

---What still runs after its block is in a suspended coroutine, which another task may resume.
local function end_block()
  local list = lists[current()]
  local ok, failure = pcall(close_finished)
  list.is_deferred = false
  for index = #list, 1, -1 do
    if list[index].list == list then
      list[index].list = nil
    end
    remove(list, index)
  end
  if not ok then
    error(failure, 0)
  end
end

---@param loop wakeful.Loop
---@param task any
local function track(loop, task)
  local list = lists[task] or {}
  lists[task] = list
  -- A block whose cleanup has yet to run encloses this one.
  if task ~= NO_TASK and not list.is_deferred then
    defer(end_block)
    list.is_deferred = true
  end
  list[#list + 1] = loop
  count_loops(1)
  loop.list = list
end

function native.metatable.__call(object)
  local coroutine, depth, slot = find_loop(object)
  local iteration = iteration_of(object, coroutine ~= nil)
  if not coroutine then
    return iteration.advance()
  end
  local loop = { setmetatable({ coroutine }, WEAK_VALUES), depth = depth, slot = slot }
  loop.iteration = iteration
  function loop.step()
    local task = current() or NO_TASK
    if not loop.list or loop.list ~= lists[task] then
      track(loop, task)
    end
    return iteration.advance()
  end
  set_iterator(slot, loop.step)
  return loop.step()
end

function native.metatable.__close(object)
  close(iteration_of(object, false))
end

native.set_closer(close_finished)
