-- Timeouts, scopes, shields and cleanup. native/task/block.c keeps the blocks; this side makes
-- the protected calls, which C cannot do on every Lua if they are to wait.
--
-- An outcome is `true, results...` or `false, failure`, where a failure carries its traceback.
local wk, native = ...
local protect, note_error, report = native.protect, native.note_error, native.report
local enter_timeout, enter_scope, enter_shield = native.timeout, native.scope, native.shield
local leave, join_children, innermost = native.leave, native.join_children, native.innermost
local conclude, is_same_error = native.conclude, native.is_same_error
local find_defer_target, is_cancellation = native.defer, native.is_cancellation

---Each block's cleanup functions, by its id.
---@type table<integer, function[]>
local deferred = {}

local function shield(fn, ...)
  local id = enter_shield(fn)
  return leave(id, protect(fn, note_error, ...))
end

---Runs a block's cleanup, and returns the block's outcome after that. The first real error wins,
---and later ones are reported.
---@param id integer
---@param ok boolean
---@return boolean ok, any ...
local function run_deferred(id, ok, ...)
  local list = deferred[id]
  local cleanup = list and list[#list]
  if not cleanup then
    deferred[id] = nil
    return ok, ...
  end
  list[#list] = nil
  local cleaned, failure = protect(shield, note_error, cleanup)
  if not cleaned then
    if ok or is_cancellation((...)) then
      return run_deferred(id, false, failure)
    elseif not is_cancellation(failure) then
      report(failure)
    end
  end
  return run_deferred(id, ok, ...)
end

---@param id integer
---@param ... any the outcome
---@return any ...
local function end_block(id, ...)
  if deferred[id] then
    return leave(id, run_deferred(id, ...))
  end
  return leave(id, ...)
end

---@param id integer
---@param ... any the outcome of the body
---@return any ...
local function end_scope(id, ...)
  local failure = join_children(id, ...)
  if failure then
    return end_block(id, false, failure)
  end
  return end_block(id, ...)
end

-- Where C can wait across a protected call, native/api/blocks.c has this.
wk.timeout = wk.timeout or function(seconds, fn, ...)
  local id = enter_timeout(seconds, fn)
  return end_block(id, protect(fn, note_error, ...))
end

function wk.scope(fn, ...)
  local scope, id = enter_scope(fn)
  return end_scope(id, protect(fn, note_error, scope, ...))
end

wk.shield = shield

function wk.defer(fn)
  local id = find_defer_target(fn)
  local list = deferred[id]
  if list then
    list[#list + 1] = fn
  else
    deferred[id] = { fn }
  end
end

---Fails the blocks inside `outer`, or all but the task's own, whose coroutine will not end them.
---@param outer integer?
---@param failure any
---@return integer id of the block that is innermost now
local function abandon_blocks(outer, failure)
  local id, is_root = innermost()
  while id ~= outer and not is_root do
    local ok, raised = protect(end_scope, note_error, id, false, failure)
    if not ok and not is_cancellation(raised) and not is_same_error(raised, failure) then
      report(raised)
    end
    local last = id
    id, is_root = innermost()
    if id == last then
      leave(id, true)
    end
  end
  return id
end

---@param id integer
---@param ... any the outcome
local function end_task(id, ...)
  if deferred[id] then
    return conclude(run_deferred(id, ...))
  end
  return conclude(...)
end

---Ends a task whose own coroutine cannot go on.
---@param failure any
function native.task_rescue(failure)
  return end_task(abandon_blocks(nil, failure), false, failure)
end

-- Where the body is not in C, it is the protected call alone, which leaves a task the most stack.
native.task_body, native.end_task = native.task_body or protect, end_task
native.deferred, native.run_deferred, native.abandon_blocks = deferred, run_deferred, abandon_blocks
