-- What the specs share. With WAKEFUL_GC_STRESS set, the collector runs almost without a pause.
local assert = require "luassert"
local wk = require "wakeful"

local support = {
  unpack = table.unpack or unpack,
  is_luajit = jit ~= nil,
  is_stock_51 = _VERSION == "Lua 5.1" and jit == nil,
  is_windows = package.config:sub(1, 1) == "\\",
  has_close = _VERSION >= "Lua 5.4",
  is_stressed = os.getenv "WAKEFUL_GC_STRESS" ~= nil,
  interpreter = os.getenv "WAKEFUL_TEST_LUA" or arg[-1],
}

local function set_pause(percent)
  if _VERSION >= "Lua 5.5" then
    collectgarbage("param", "pause", percent)
  else
    collectgarbage("setpause", percent)
  end
end

-- Leaves the framework's own work between tests at full speed.
local function stressed(fn, ...)
  if not support.is_stressed then
    return fn(...)
  end
  if support.has_close then
    collectgarbage "incremental"
  end
  set_pause(50)
  collectgarbage()
  local results = support.pack(pcall(fn, ...))
  set_pause(200)
  if not results[1] then
    error(results[2], 0)
  end
  return support.unpack(results, 2, results.n)
end

function support.pack(...)
  return { n = select("#", ...), ... }
end

--- wk.run, which also fails if a task's error goes unjoined or a task or timer is left.
function support.run(fn, ...)
  local reports = {}
  local previous = wk.on_error(function(_, report)
    reports[#reports + 1] = report
  end)
  local results = support.pack(pcall(stressed, wk.run, fn, ...))
  wk.on_error(previous)
  if not results[1] then
    error(results[2], 0)
  end
  assert.same({}, reports)
  assert.equal("", wk.dump())
  return support.unpack(results, 2, results.n)
end

--- support.run on a clock that jumps to the next timer. `fn` gets a function that gives the
--- whole seconds since the start.
function support.run_paused(fn)
  wk.clock.pause()
  local start = wk.now()
  local results = support.pack(pcall(support.run, fn, function()
    return math.floor(wk.now() - start + 0.5)
  end))
  wk.clock.resume()
  if not results[1] then
    error(results[2], 0)
  end
  assert.equal(0, wk.metrics().timers)
  return support.unpack(results, 2, results.n)
end

--- Asserts that the call raises an error whose text matches `pattern`, and gives the error.
function support.fails(pattern, fn, ...)
  local ok, problem = wk.pcall(fn, ...)
  assert.is_false(ok, "expected an error that matches: " .. pattern)
  assert.matches(pattern, tostring(problem))
  return problem
end

--- The `kind` of the error that the call raises.
function support.kind_of(fn, ...)
  local ok, problem = wk.pcall(fn, ...)
  assert.is_false(ok, "expected an error")
  return type(problem) == "table" and problem.kind or problem
end

--- Does to a child what Ctrl-C in its terminal would.
function support.interrupt(child)
  if support.is_windows then
    assert(require("helper").press(child.pid))
  else
    child:kill "INT"
  end
end

--- A list, and a function that adds to it.
function support.log()
  local entries = {}
  return entries, function(entry)
    entries[#entries + 1] = entry
  end
end

--- Compiles source that not every Lua can parse, such as `<close>`.
function support.compile(source, ...)
  return assert((loadstring or load)(source))(...)
end

--- An object that calls `fn` when it is collected.
function support.finalizer(fn)
  if newproxy then
    local proxy = newproxy(true)
    getmetatable(proxy).__gc = fn
    return proxy
  end
  return setmetatable({}, { __gc = fn })
end

return support
