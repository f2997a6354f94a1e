-- A cancelled task ends, even if it catches every cancellation.
local wk = require "wakeful"
local support = require "support"

local function step()
  wk.sleep(1)
end

--- Runs `fn` under a timeout, and returns the reports and the timeout's kind of error.
local function stop(fn)
  local reports, kind = {}, nil
  support.run_paused(function()
    wk.on_error(function(_, report)
      reports[#reports + 1] = report
    end)
    kind = support.kind_of(wk.timeout, 2.5, fn)
  end)
  return reports, kind
end

local function loop(catch, ...)
  for _ = 1, 50000 do
    catch(...)
  end
  error "the loop was not stopped"
end

local LOOPS = {
  ["wk.pcall"] = function()
    loop(wk.pcall, step)
  end,
  ["loops in loops"] = function()
    loop(wk.pcall, loop, wk.pcall, loop, wk.pcall, step)
  end,
  ["a coroutine"] = function()
    loop(function()
      wk.coroutine.resume(coroutine.create(step))
    end)
  end,
  ["a loop in a coroutine"] = function()
    loop(wk.pcall, wk.coroutine.wrap(function()
      loop(wk.pcall, step)
    end))
  end,
  ["timeouts of its own"] = function()
    loop(wk.pcall, wk.timeout, 5, step)
  end,
  ["races"] = function()
    loop(wk.pcall, wk.race, step, step)
  end,
  ["scopes that fail"] = function()
    wk.pcall(wk.sleep, 5)
    loop(wk.pcall, wk.scope, function(scope)
      scope:spawn(step)
      error "failed"
    end)
  end,
  ["cleanup that waits in each"] = function()
    loop(wk.pcall, wk.timeout, 5, function()
      wk.defer(wk.yield)
      step()
    end)
  end,
  ["a shield after each"] = function()
    loop(function()
      wk.pcall(step)
      wk.shield(wk.yield)
    end)
  end,
}
if not support.is_stock_51 then
  LOOPS["xpcall"] = function()
    loop(xpcall, step, function(problem)
      return debug.traceback(tostring(problem))
    end)
  end
end

describe("a task that swallows its cancellations", function()
  for name, fn in pairs(LOOPS) do
    it("is stopped and reported once, with " .. name, function()
      local reports, kind = stop(fn)
      assert.same({ "timeout", 1 }, { kind, #reports })
      assert.matches("swallow_spec.lua:%d+: a loop swallowed 1000 cancellations", reports[1])
    end)
  end

  it("is reported at its loop", function()
    local line
    local reports = stop(function()
      line = debug.getinfo(1, "l").currentline + 1
      while true do wk.pcall(step) end
    end)
    assert.matches("swallow_spec.lua:" .. line .. ": a loop", reports[1])
  end)

  it("runs its cleanup, which may wait, and releases its locks", function()
    local mutex, log, note = wk.mutex(), support.log()
    local function clean(name)
      wk.defer(function()
        step()
        note(name)
      end)
    end
    stop(function()
      clean "outer"
      loop(wk.pcall, wk.timeout, 1000, function()
        if #log == 0 then
          clean "inner"
        end
        mutex:with(loop, wk.pcall, step)
      end)
    end)
    assert.same({ "inner", "outer" }, log)
    assert.equal(1, mutex:available())
  end)

  if support.has_close then
    it("runs its __close handlers", function()
      local open = 0
      local function guard()
        open = open + 1
        return setmetatable({}, { __close = function()
          wk.shield(wk.yield)
          wk.coroutine.wrap(type)(nil)
          open = open - 1
        end })
      end
      stop(support.compile([[
        local guard, loop, step = ...
        return function()
          local _ <close> = guard()
          loop(pcall, function()
            local _ <close> = guard()
            step()
          end)
        end]], guard, loop, step))
      assert.equal(0, open)
    end)
  end

  it("leaves the code around the loop its own cleanup", function()
    local mutex = wk.mutex()
    stop(function()
      mutex:acquire()
      local _, problem = wk.pcall(loop, wk.pcall, step)
      mutex:release()
      error(problem, 0)
    end)
    assert.equal(1, mutex:available())
  end)

  it("lets wk.run end", function()
    local log, note = support.log()
    support.run(function()
      wk.on_error(note)
      wk.spawn(loop, wk.pcall, step)
      wk.yield()
    end)
    assert.equal(1, #log)
  end)

  it("keeps the script's own hook", function()
    local function hook() end
    support.run_paused(function()
      wk.on_error(hook)
      debug.sethook(hook, "", 1000)
      support.kind_of(wk.timeout, 1, loop, wk.pcall, step)
      local after = { debug.gethook() }
      debug.sethook()
      assert.same({ hook, "", 1000 }, after)
    end)
  end)

  it("is left alone if it gives up by itself", function()
    local rounds = 0
    local reports, kind = stop(function()
      wk.sleep(2)
      for _ = 1, 1000 do
        wk.pcall(step)
        rounds = rounds + 1
      end
    end)
    assert.same({ {}, "timeout", 1000 }, { reports, kind, rounds })
  end)
end)
