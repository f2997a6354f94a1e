-- wk.watchdog, wk.dump_on_signal and wk.trace. They reach threads, signals and files, so a state
-- without I/O has none of them.
local wk, native = ...
local protect, note_error, rethrow = native.protect, native.note_error, native.rethrow
local new_watchdog, new_dumper, new_trace = native.watchdog, native.dump_on_signal, native.trace
local error = error

---@class wakeful.Monitor
---@field close fun(self: wakeful.Monitor): string? what went wrong

---What is running: the watchdog, and by its number each signal's dumper.
---@type table<string|integer, wakeful.Monitor>
local running = {}

---@param key string|integer
---@param monitor wakeful.Monitor?
local function replace(key, monitor)
  if running[key] then
    running[key]:close()
  end
  running[key] = monitor
end

function wk.watchdog(seconds)
  replace("watchdog", nil) -- first, since only one at a time gets the sampler's signal
  if seconds ~= false then
    replace("watchdog", new_watchdog(seconds))
  end
end

function wk.dump_on_signal(name)
  local dumper, number = new_dumper(name)
  replace(number, dumper)
end

---@param trace wakeful.Monitor
---@param path string
---@param ok boolean
---@return any ...
local function end_trace(trace, path, ok, ...)
  local problem = trace:close()
  if not ok then
    rethrow((...))
  elseif problem then
    error("wakeful.trace: " .. path .. ": " .. problem, 0)
  end
  return ...
end

function wk.trace(path, fn, ...)
  return end_trace(new_trace(path, fn), path, protect(fn, note_error, ...))
end
