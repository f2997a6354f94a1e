-- ngx.ctx, ngx.thread, ngx.timer and ngx.semaphore.
--
-- A task stands for a request, so it has its own ngx.ctx. Light threads share their parent's.
local wk, native, import = ...
local common, log = import "adapter/common", import "ngx/log"
local attempt, check, misuse = common.attempt, common.check, native.misuse
local unpack = table.unpack or unpack

local thread, timer, semaphore = {}, {}, {}
local tasks = { thread = thread, timer = timer, semaphore = semaphore, is_exiting = false }

---@return {n: integer, [integer]: any}
local function pack(...)
  return { n = select("#", ...), ... }
end

---@param problem any
---@return boolean
local function is_cancellation(problem)
  return type(problem) == "table" and problem.kind == "cancelled" and select(2, native.block())
end

-- The keys in wk.context(). A child inherits both, and by the second knows the first is not its
-- own.
local REQUEST, OWNER = {}, {}

---@return {ctx: table}
function tasks.request()
  local task = wk.current() or misuse "ngx.ctx used outside a task; use it inside wakeful.run"
  local context = wk.context()
  if context[OWNER] ~= task then
    context[REQUEST], context[OWNER] = { ctx = {} }, task
  end
  return context[REQUEST]
end

---@class wakeful.ngx.Thread
---@field task wakeful.Task
---@field parent wakeful.Task
---@field outcome table? as from pcall, once it has ended
---@field waiter wakeful.Event?

---By the coroutine that stands for each, until it has been waited for or killed.
---@type table<thread, wakeful.ngx.Thread>
local threads = setmetatable({}, { __mode = "k" })

---What was started in one block.
---@class wakeful.ngx.Family
---@field threads table<wakeful.ngx.Thread, true> that still run
---@field has_timer boolean?

---@type table<integer, wakeful.ngx.Family>
local families = {}

---Threads outlive a block that returns, as in nginx, but not one that is cancelled.
---@param id integer
local function end_family(id)
  local family, stopped, _, is_cancelled = families[id], {}, native.block()
  families[id] = nil
  for member in pairs(is_cancelled and family.threads or {}) do
    member.task:cancel()
    stopped[#stopped + 1] = member
  end
  for _, member in ipairs(stopped) do
    local outcome = pack(wk.pcall(member.task.join, member.task))
    member.outcome = member.outcome or outcome
  end
  -- If the run ended before a timer's task had begun, its callback would never be told.
  if family.has_timer then
    wk.yield()
  end
end

---@return wakeful.ngx.Family
local function current_family()
  local id = native.block()
  if not families[id] then
    families[id] = { threads = {} }
    wk.defer(function()
      end_family(id)
    end)
  end
  return families[id]
end

function thread.spawn(fn, ...)
  if type(fn) ~= "function" then
    common.bad_argument(1, "spawn", "function expected, got " .. type(fn))
  end
  local self = { parent = wk.current() or misuse "ngx.thread.spawn called outside a task" }
  local request, family = tasks.request(), current_family()
  family.threads[self] = true
  self.task = wk.spawn_named("ngx.thread", function(...)
    local context = wk.context()
    context[REQUEST], context[OWNER] = request, wk.current()
    self.outcome = pack(wk.pcall(fn, ...))
    family.threads[self] = nil
    if not self.outcome[1] and not is_cancellation(self.outcome[2]) then
      log.write(log.NUMBERS.error, "lua user thread aborted: runtime error: ", self.outcome[2])
    end
    if self.waiter then
      self.waiter:set()
    end
  end, ...)
  local handle = coroutine.create(function() end)
  threads[handle] = self
  -- In nginx it runs at once, up to its first wait.
  common.give_way()
  return handle
end

---@param handle thread
---@return wakeful.ngx.Thread
local function reap(handle)
  local self = threads[handle]
  threads[handle] = nil
  coroutine.resume(handle) -- so that its status is "dead"
  return self
end

function thread.wait(...)
  local handles, waiter = pack(...), wk.event()
  if handles.n == 0 then
    misuse "at least one coroutine should be specified"
  end
  while true do
    local is_any_running = false
    for index = 1, handles.n do
      local self = threads[handles[index]]
      if type(handles[index]) ~= "thread" then
        common.bad_argument(index, "wait", "lua thread expected")
      elseif self and self.parent ~= wk.current() then
        misuse "only the parent coroutine can wait on the thread"
      elseif self and self.outcome then
        return unpack(reap(handles[index]).outcome, 1, self.outcome.n)
      elseif self then
        self.waiter, is_any_running = waiter, true
      end
    end
    if not is_any_running then
      return nil, "already waited or killed"
    end
    waiter:clear()
    waiter:wait()
  end
end

function thread.kill(handle)
  local self = threads[handle]
  if type(handle) ~= "thread" then
    common.bad_argument(1, "kill", "lua thread expected")
  elseif not self then
    return nil, "already waited or killed"
  elseif self.parent ~= wk.current() then
    return nil, "killer not parent"
  elseif reap(handle).outcome then
    return nil, "already terminated"
  end
  self.task:cancel()
  -- Its sockets are closed by the time this returns.
  if native.can_wait() then
    wk.shield(attempt, self.task.join, self.task)
  end
  return 1
end

local pending, running = 0, 0

---@param fn function
---@param is_premature boolean
local function run_callback(fn, is_premature, ...)
  running = running + 1
  local ok, problem = wk.pcall(fn, is_premature, ...)
  running = running - 1
  if not ok and not is_cancellation(problem) then
    log.write(log.NUMBERS.error, "lua entry thread aborted: runtime error: ", problem)
  end
end

local exiting = 0

---Nobody holds a timer's task, so only the end of the run cancels it. That is nginx's shutdown.
---@param deadline number
---@param period number?
---@param fn function
local function run_timer(deadline, period, fn, ...)
  while select(3, attempt(wk.sleep, deadline - wk.now())) ~= common.RAISED do
    if not period then
      pending = pending - 1
      return run_callback(fn, false, ...)
    end
    wk.spawn_named("ngx.timer", run_callback, fn, false, ...)
    deadline = wk.now() + period
  end
  pending, exiting, tasks.is_exiting = pending - 1, exiting + 1, true
  wk.shield(run_callback, fn, true, ...)
  exiting = exiting - 1
  tasks.is_exiting = exiting > 0
end

---@param name "at"|"every"
---@return 1?, string? message
local function start_timer(name, delay, fn, ...)
  delay = common.check_number(delay, 1, name)
  if type(fn) ~= "function" then
    common.bad_argument(2, name, "Lua function expected")
  elseif name == "every" and delay < 0.001 then
    misuse "delay cannot be zero"
  elseif tasks.is_exiting and delay > 0 then
    return nil, "process exiting"
  end
  if wk.current() then
    current_family().has_timer = true
  end
  pending = pending + 1
  local period = name == "every" and delay or nil
  wk.spawn_named("ngx.timer", run_timer, wk.now() + delay, period, fn, ...)
  return 1
end

function timer.at(...)
  return start_timer("at", ...)
end

function timer.every(...)
  return start_timer("every", ...)
end

function timer.pending_count()
  return pending
end

function timer.running_count()
  return running
end

local Semaphore = {}
Semaphore.__index = Semaphore

function semaphore.new(resources)
  resources = tonumber(resources or 0) or 0
  if resources < 0 then
    misuse "no negative number"
  end
  local permits = wk.semaphore(math.floor(resources))
  return setmetatable({ permits = permits, balance = math.floor(resources) }, Semaphore)
end

function Semaphore:wait(seconds)
  seconds = common.check_number(seconds, 1, "wait")
  if seconds < 0 then
    misuse "timeout must not be negative"
  end
  self.balance = self.balance - 1
  local ok, message, code = self.permits:try_acquire(), nil, nil
  if not ok and seconds > 0 then
    ok, message, code = common.within(seconds, self.permits.acquire, self.permits)
  end
  if not ok then
    self.balance = self.balance + 1
    check(nil, message, code)
    if seconds > 0 then
      return false, "timeout" -- as nginx does once it has waited
    end
    return nil, "timeout"
  end
  return true
end

function Semaphore:post(count)
  count = common.check_number(count, 1, "post", 1)
  if count < 1 then
    misuse "positive number required"
  end
  for _ = 1, count do
    self.balance = self.balance + 1
    self.permits:release()
  end
  return true
end

---Negative while tasks wait.
function Semaphore:count()
  return self.balance
end

return tasks
