---@meta wakeful
-- Annotations for the Lua language server: add this folder to `workspace.library`.

---@class wakeful
local wk = {}

---The version of Wakeful, as major.minor.patch.
---@type string
wk.version = nil

---What a cancellation, a timeout or a failed future of the host raises.
---@class wakeful.Error
---@field kind "cancelled"|"timeout"|"error"
---@field code string
---@field message string

---A function that runs beside the others. It lives until it ends, whoever holds it.
---@class wakeful.Task
local Task = {}

---Waits for the task's end, and returns its results or raises its error.
---@async
---@return any ...
function Task:join() end

---Asks the task to stop. Its cleanup still runs.
function Task:cancel() end

---Returns true once the task has ended, in whatever way.
---@return boolean
function Task:done() end

---Runs `fn` as the main task. Then cancels and joins the tasks that are left.
---@param fn async fun(...): ...
---@param ... any
---@return any ...
function wk.run(fn, ...) end

---Queues `fn` as a new task.
---@param fn async fun(...): ...
---@param ... any
---@return wakeful.Task
function wk.spawn(fn, ...) end

---`wk.spawn` with a name for dumps and reports.
---@param name string
---@param fn async fun(...): ...
---@param ... any
---@return wakeful.Task
function wk.spawn_named(name, fn, ...) end

---Returns the running task, or nil outside any task.
---@return wakeful.Task? task the running one
function wk.current() end

---The running task's own table. A task starts with a shallow copy of its spawner's.
---@return table
function wk.context() end

---Lets the other tasks run.
---@async
function wk.yield() end

---Waits for at least `seconds`. The resolution is 1 ms.
---@async
---@param seconds number
function wk.sleep(seconds) end

---Returns the runtime's time, which a paused clock stops.
---@return number seconds on a monotonic clock
function wk.now() end

---Returns the system's time. That is never paused, and may be set back.
---@return number seconds since 1970, on the system's clock
function wk.time() end

---Call it to wait for the next tick. It returns the time that was due, or nil once closed.
---@class wakeful.Interval
---@overload async fun(): number?
local Interval = {}

---Ends the interval.
function Interval:close() end

---Ticks now and then every period. Missed ticks are skipped.
---@param seconds number
---@return wakeful.Interval
function wk.interval(seconds) end

---Calls `fn`, and cancels it after `seconds`. Then it raises the kind "timeout".
---@async
---@param seconds number? nil for no limit
---@param fn async fun(...): ...
---@param ... any
---@return any ...
function wk.timeout(seconds, fn, ...) end

---Calls `fn`, and keeps cancellations from outside away from it.
---@async
---@param fn async fun(...): ...
---@param ... any
---@return any ...
function wk.shield(fn, ...) end

---Calls `fn`, shielded, at the end of the innermost task, scope or timeout. Last first.
---@param fn async fun()
function wk.defer(fn) end

---`pcall`, through which a wait can pass on Lua 5.1 too.
---@async
---@param fn async fun(...): ...
---@param ... any
---@return boolean ok, any ...
function wk.pcall(fn, ...) end

---What `wk.scope` passes to its function.
---@class wakeful.Scope
local Scope = {}

---Queues `fn` as a child, which is joined and cancelled with the scope.
---@param fn async fun(...): ...
---@param ... any
---@return wakeful.Task
function Scope:spawn(fn, ...) end

---Cancels the body and the children. `wk.scope` then raises nothing.
function Scope:cancel() end

---Calls `fn` and joins the scope's children. The first error cancels the rest and is raised.
---@async
---@param fn async fun(scope: wakeful.Scope, ...): ...
---@param ... any
---@return any ...
function wk.scope(fn, ...) end

---Runs the functions at once, and cancels the others when one ends. A task that loses runs on.
---@async
---@param ... (async fun(): ...)|wakeful.Task
---@return integer index, any ...
function wk.race(...) end

---Calls `fn` for each item, each in a task, and returns the results in order.
---@async
---@generic Item, Result
---@param list Item[]
---@param fn async fun(item: Item, index: integer): Result
---@param options? {limit?: integer}
---@return Result[]
function wk.map(list, fn, options) end

---Waits for a callback. `start` may return a function that calls the work off.
---@async
---@param start fun(done: fun(...)): function?
---@return any ... what `done` was first called with
function wk.await(start) end

---A queue between tasks. `#channel` is the number of values that it holds.
---@class wakeful.Channel
---@operator len: integer
local Channel = {}

---Waits for room. Fails with "ECLOSED".
---@async
---@param value any not nil
---@return true? ok, string? message, string? code
function Channel:send(value) end

---Waits for the oldest value. A cancelled call has taken none.
---@async
---@return any value nil once the channel is closed and empty
function Channel:recv() end

---Fails with "EFULL" or "ECLOSED".
---@param value any not nil
---@return true? ok, string? message, string? code
function Channel:try_send(value) end

---Fails with "EEMPTY" or "ECLOSED".
---@return any value, string? message, string? code
function Channel:try_recv() end

---Refuses later sends. Receivers still get the values that are left.
function Channel:close() end

---Returns true once the channel is closed, even if it still holds values.
---@return boolean
function Channel:is_closed() end

---Makes a queue between tasks. Each value goes to one receiver.
---@param capacity? number 1 by default; `math.huge` for no limit
---@param options? {shared?: boolean} a shared channel carries copies
---@return wakeful.Channel
function wk.channel(capacity, options) end

---Worker threads, each with a Lua state of its own. A job is a function without upvalues, or the
---name of a module and then that of its function. Arguments and results are copied.
---@class wakeful.Pool
---@operator len: integer
local Pool = {}

---Runs the job on the least loaded worker.
---@param job function|string
---@param ... any
---@return wakeful.Task
function Pool:spawn(job, ...) end

---Runs the job on every worker.
---@param job function|string
---@param ... any
---@return wakeful.Task[]
function Pool:each(job, ...) end

---Runs the job on the least loaded worker and waits for it. A cancellation reaches the job.
---@async
---@param job function|string
---@param ... any
---@return any ...
function Pool:call(job, ...) end

---Cancels the workers' tasks and waits for the threads. Fails if the grace cut something short.
---@async
---@return true? ok, string? message, string? code
function Pool:close() end

---Starts worker threads, each with a runtime and a Lua state of its own.
---@param threads? integer one for each processor by default
---@param options? {grace?: number, time_slice?: number}
---@return wakeful.Pool
function wk.pool(threads, options) end

---In a pool's worker, its number, from 1.
---@type integer?
wk.worker = nil

---A semaphore or a mutex.
---@class wakeful.Lock
local Lock = {}

---Waits its turn for a permit.
---@async
---@return wakeful.Lock self which a to-be-closed variable releases
function Lock:acquire() end

---Takes a permit, or returns false where `acquire` would wait.
---@return wakeful.Lock|false
function Lock:try_acquire() end

---Puts a permit back.
function Lock:release() end

---Returns the number of permits that are free.
---@return integer permits
function Lock:available() end

---Calls `fn` between an acquire and a release.
---@async
---@param fn async fun(...): ...
---@param ... any
---@return any ...
function Lock:with(fn, ...) end

---Makes a lock that `permits` holders can have at once.
---@param permits integer
---@return wakeful.Lock
function wk.semaphore(permits) end

---Makes a lock for one holder at a time.
---@return wakeful.Lock
function wk.mutex() end

---A flag that tasks can wait for.
---@class wakeful.Event
local Event = {}

---Waits until the event is set.
---@async
---@return true
function Event:wait() end

---Ends every wait, and every later one until `clear`.
function Event:set() end

---Makes later waits wait again.
function Event:clear() end

---Returns true between `set` and `clear`.
---@return boolean
function Event:is_set() end

---Makes a flag that tasks can wait for. It starts clear.
---@return wakeful.Event
function wk.event() end

---The `coroutine` library, with coroutines that can wait.
wk.coroutine = coroutine

---Makes `wk.coroutine` the global one, and has `debug.traceback` show where an error began.
function wk.install() end

---Sets the handler of errors that nobody joins. With nil they go to standard error.
---@param handler? fun(error: any, report: string)
---@return function? previous
function wk.on_error(handler) end

---As `debug.traceback`, but from where the error began, and for an error of any type.
---@param problem? any
---@param level? integer
---@return string
---@overload fun(co: thread, problem?: any, level?: integer): string
function wk.traceback(problem, level) end

---Makes a test case, which runs `fn` as `wk.run` does. It also fails if a task failed that nobody
---joined, and it leaves the clock paused or running as it was.
---@param fn function
---@param options? {paused?: boolean}
---@return fun(...)
function wk.test(fn, options) end

---Describes the state's tasks as text.
---@return string text a tree of which task waits for which, where, and on what
function wk.dump() end

---@class wakeful.TaskInfo
---@field id integer
---@field name string
---@field owner? string the name of its Lua state
---@field site? string where it was spawned
---@field state "waiting"|"ready"|"running"
---@field waited? number seconds
---@field frames {file: string, line?: integer, ["function"]?: string}[] outermost first
---@field waits {kind: string, detail?: string, holder?: integer}[]
---@field awaits integer[] the ids of the tasks that it waits for

---Describes the state's tasks as a list of tables.
---@return wakeful.TaskInfo[] tasks what `wk.dump` shows
function wk.dump_tasks() end

---Writes a dump to standard error whenever the signal comes, even while a task blocks the loop.
---@param signal string such as "USR1"
function wk.dump_on_signal(signal) end

---Writes the task and its line to standard error whenever one holds the loop for that long.
---@param seconds number|false false stops it
function wk.watchdog(seconds) end

---Calls `fn`, and records each poll, wake and sleep meanwhile as Chrome's trace JSON.
---@param path string
---@param fn function
---@return any ... the results of `fn`
function wk.trace(path, fn, ...) end

---@class wakeful.Histogram
---@field count integer
---@field sum number seconds
---@field buckets {bound: number, count: integer}[] how many times were at most each bound

---Returns the runtime's counters and two histograms, which the first call starts.
---@return {poll_time: wakeful.Histogram, wake_delay: wakeful.Histogram, [string]: number}
function wk.metrics() end

---Runs ready tasks for up to `budget` seconds, or else one pass over them. Never blocks.
---@param budget? number
---@return boolean busy whether work remains
---@return number? timeout seconds until the next tick is due
---@return string? overran the task that went past the budget
function wk.tick(budget) end

---Returns the fd for a host's main loop to poll.
---@return integer fd readable when a tick is due, except for timers
function wk.fileno() end

---Returns how long a host's main loop may sleep, or nil if there is no timer.
---@return number? seconds until the next tick is due
function wk.next_timeout() end

wk.clock = {}

---Stops the clock. It then jumps to the next timer whenever no task can run.
---@param options? {jump?: boolean}
function wk.clock.pause(options) end

---Moves a paused clock forward.
---@param seconds number
function wk.clock.advance(seconds) end

---Lets a paused clock run again, from where it stands.
function wk.clock.resume() end

---Nil on the host's side, where a table needs a value.
---@type lightuserdata
wk.null = ...

---Makes the table a list for the host, whatever else it has. Its gaps are nils there.
---@generic T: table
---@param t? T
---@return T
function wk.array(t) end

---Makes the table a map for the host, even if it is empty or has functions or a metatable.
---@generic T: table
---@param t? T
---@return T
function wk.object(t) end

---Wraps a string that is bytes for the host, even if it is valid UTF-8. `tostring` unwraps it.
---@param s string
---@return userdata
function wk.bytes(s) end

---Only in a Python host: as the last argument of a Python function, passes the fields as keywords.
---@param t table<string, any>
---@return userdata
function wk.keywords(t) end

return wk
