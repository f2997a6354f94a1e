local wk = require "wakeful"
local support = require "support"
local run, run_paused = support.run, support.run_paused
local fails, kind_of = support.fails, support.kind_of

describe("wk.run", function()
  it("passes arguments and gives all results, nil ones too", function()
    local function echo(...)
      wk.yield()
      return ...
    end
    assert.same({ n = 0 }, support.pack(wk.run(echo)))
    assert.same({ n = 1 }, support.pack(wk.run(echo, nil)))
    assert.same({ 1, nil, 3, n = 4 }, support.pack(wk.run(echo, 1, nil, 3, nil)))
  end)

  it("passes hundreds of values", function()
    local values = {}
    for index = 1, 500 do
      values[index] = index
    end
    assert.same(values, { wk.run(wk.timeout, 1000, support.unpack, values) })
    assert.equal(500, wk.run(select, "#", support.unpack(values)))
  end)

  it("raises the function's error as the same value, and works again", function()
    for _, value in ipairs { {}, "text", false, 7 } do
      assert.equal(tostring(value), tostring(select(2, pcall(run, error, value, 0))))
    end
    assert.same(support.pack(pcall(error)), support.pack(pcall(run, error)))
  end)

  it("cancels and joins the tasks that are left", function()
    local log, note = support.log()
    run_paused(function()
      wk.spawn(function()
        wk.defer(function()
          wk.sleep(5)
          note "cleaned"
          wk.spawn(wk.sleep, math.huge)
        end)
        wk.sleep(math.huge)
      end)
      wk.yield()
    end)
    assert.same({ "cleaned" }, log)
  end)

  it("lets cleanup use tasks of its own while it winds down", function()
    local result
    run_paused(function()
      wk.spawn(function()
        wk.defer(function()
          result = wk.spawn(function()
            wk.sleep(1)
            return "served"
          end):join()
        end)
        wk.sleep(math.huge)
      end)
      wk.yield()
    end)
    assert.equal("served", result)
  end)

  it("refuses to nest", function()
    run(function()
      fails("wakeful.run called inside a task", wk.run, print)
      fails("wakeful.tick called inside a task", wk.tick)
    end)
  end)

  it("raises a deadlock with the dump, after cleanup", function()
    local log, note = support.log()
    local problem = fails("deadlock", run, function()
      wk.defer(function()
        note "cleaned"
      end)
      wk.spawn_named("reader", function()
        wk.channel(1):recv()
      end):join()
    end)
    assert.matches("reader: waiting on recv .-spawned at .-task_spec.lua:%d+", problem)
    assert.matches("main: waiting on reader", problem)
    assert.same({ "cleaned" }, log)
  end)

  it("raises when the cleanup deadlocks too", function()
    fails("deadlock", run, function()
      wk.defer(function()
        wk.event():wait()
      end)
      wk.event():wait()
    end)
  end)
end)

describe("a task", function()
  it("starts after its spawner waits, in the order of spawning", function()
    local log, note = support.log()
    run(function()
      wk.spawn(note, "first")
      local last = wk.spawn(note, "second")
      note "spawner"
      assert.is_false(last:done())
      last:join()
      assert.is_true(last:done())
    end)
    assert.same({ "spawner", "first", "second" }, log)
  end)

  it("gives its results to every joiner, again and again", function()
    run_paused(function()
      local task = wk.spawn(function()
        wk.sleep(1)
        return "a", "b"
      end)
      local other = wk.spawn(task.join, task)
      assert.same({ "a", "b" }, { task:join() })
      assert.same({ "a", "b" }, { task:join() })
      assert.same({ "a", "b" }, { other:join() })
    end)
  end)

  it("gives its error to a late joiner as the same value, and no report", function()
    run_paused(function()
      local value = {}
      local task = wk.spawn(error, value)
      wk.sleep(60)
      assert.equal(value, select(2, wk.pcall(task.join, task)))
    end)
  end)

  it("lives on when nobody holds it", function()
    run_paused(function()
      local finished = wk.event()
      wk.spawn(function()
        wk.sleep(1)
        finished:set()
      end)
      wk.yield()
      collectgarbage()
      assert.is_true(finished:wait())
    end)
  end)

  it("lets go of what it held once it has ended", function()
    local seen = setmetatable({}, { __mode = "k" })
    local task = run(function()
      local inner = wk.spawn(function(argument)
        seen[argument], seen[coroutine.running()] = true, true
        wk.yield()
      end, {})
      inner:join()
      return inner
    end)
    collectgarbage()
    assert.is_nil(next(seen))
    assert.is_true(task:done())
  end)

  it("returns a result of any type to each join", function()
    run(function()
      for _, value in ipairs { true, false, 0, 1, -2.5, 2 ^ 53, "text", print } do
        local task = wk.spawn(function() return value end)
        assert.same({ value }, { task:join() })
        assert.same({ value }, { task:join() })
      end
      assert.equal(0, select("#", wk.spawn(function() end):join()))
      assert.equal(1, select("#", wk.spawn(function() return nil end):join()))
    end)
  end)

  it("has a coroutine of its own, which is dead afterwards", function()
    local seen = {}
    run(function()
      for _ = 1, 3 do
        wk.spawn(function()
          local thread = coroutine.running()
          seen[thread] = (seen[thread] or 0) + 1
        end):join()
        assert.equal(2, wk.spawn(function(one, _, two) return two or one end, 1, nil, 2):join())
      end
      for thread, uses in pairs(seen) do
        assert.same({ "dead", 1 }, { coroutine.status(thread), uses })
      end
    end)
  end)

  it("never calls its function if it is cancelled first", function()
    run(function()
      local task = wk.spawn(error, "ran")
      task:cancel()
      assert.equal("cancelled", kind_of(task.join, task))
    end)
  end)

  it("keeps its result if it is cancelled after its end", function()
    run(function()
      local task = wk.spawn(tostring, 1)
      task:join()
      task:cancel()
      assert.equal("1", task:join())
    end)
  end)

  it("runs on when its joiner is cancelled", function()
    run_paused(function(elapsed)
      local task = wk.spawn(wk.sleep, 10)
      assert.equal("timeout", kind_of(wk.timeout, 1, task.join, task))
      task:join()
      assert.equal(10, elapsed())
    end)
  end)

  it("cannot join itself", function()
    run(function()
      fails("cannot join itself", wk.current().join, wk.current())
    end)
  end)

  it("cannot starve the others with waits that are always ready", function()
    run(function()
      local ended, event, channel = wk.spawn(type, 1), wk.event(), wk.channel(math.huge)
      event:set()
      ended:join()
      local steps = { { ended.join, ended }, { event.wait, event }, { channel.send, channel } }
      for _, step in ipairs(steps) do
        local other = wk.spawn(type, 1)
        while not other:done() do
          step[1](step[2], true)
        end
      end
    end)
  end)
end)

describe("an error that nobody joins", function()
  local function reports_of(fn)
    local reports = {}
    local previous = wk.on_error(function(value, text)
      reports[#reports + 1] = { value = value, text = text }
    end)
    finally(function()
      wk.on_error(previous)
    end)
    wk.run(fn, reports)
    return reports
  end

  it("is reported once, with its traceback and where the task was spawned", function()
    local value, line = {}, nil
    local function explode()
      error(value)
    end
    local reports = reports_of(function()
      line = debug.getinfo(1, "l").currentline + 1
      wk.spawn(function()
        wk.timeout(1000, function()
          explode()
        end)
      end)
      wk.yield()
    end)
    collectgarbage()
    assert.equal(1, #reports)
    assert.equal(value, reports[1].value)
    assert.matches("in task .-task_spec.lua:" .. line .. ":", reports[1].text)
    assert.matches("stack traceback:.*explode", reports[1].text)
  end)

  it("is reported while an idle program still runs", function()
    assert.equal(1, #reports_of(function(reports)
      wk.spawn(error, "lost")
      while #reports == 0 do
        wk.sleep(0.05)
      end
    end))
  end)

  it("is reported at the end of wk.run if its handle is still held", function()
    local held
    assert.equal(1, #reports_of(function()
      held = wk.spawn(error, "lost")
      wk.yield()
    end))
    assert.is_true(held:done())
  end)

  it("is reported for the last of a chain of joiners only", function()
    local reports = reports_of(function()
      local first = wk.spawn(error, "passed on")
      local second = wk.spawn_named("second", first.join, first)
      while not second:done() do
        wk.yield()
      end
      assert.is_false(wk.pcall(first.join, first))
    end)
    assert.equal(1, #reports)
    assert.matches("in task second .*passed on", reports[1].text)
  end)

  it("includes a cancellation that escaped from another task's join", function()
    assert.equal("cancelled", reports_of(function()
      local victim = wk.spawn(wk.sleep, math.huge)
      local joiner = wk.spawn(victim.join, victim)
      victim:cancel()
      while not joiner:done() do
        wk.yield()
      end
    end)[1].value.kind)
  end)
end)

describe("time", function()
  it("never ends a sleep early", function()
    run(function()
      local start = wk.now()
      wk.sleep(0.005)
      assert.is_true(wk.now() - start >= 0.00499999)
    end)
  end)

  it("refuses NaN and takes a negative delay as none", function()
    run(function()
      fails("bad argument #1 to wakeful.sleep.*NaN", wk.sleep, 0 / 0)
      fails("NaN", wk.timeout, 0 / 0, print)
      wk.sleep(-1)
    end)
  end)

  it("ticks an interval without drift, and skips what was missed", function()
    run_paused(function(elapsed)
      local tick, times = wk.interval(10), {}
      for _, work in ipairs { 3, 3, 25, 0, 0 } do
        tick()
        times[#times + 1] = elapsed()
        wk.sleep(work)
      end
      assert.same({ 0, 10, 20, 45, 50 }, times)
      assert.equal("timeout", kind_of(wk.timeout, 1, tick))
      tick:close()
      assert.is_nil(tick())
    end)
  end)

  it("moves a paused clock only by hand if it may not jump", function()
    fails("call wakeful.clock.pause", wk.clock.advance, 1)
    wk.clock.pause { jump = false }
    finally(wk.clock.resume)
    local task = wk.spawn(wk.sleep, 100)
    wk.tick()
    wk.clock.advance(99)
    wk.tick()
    assert.is_false(task:done())
    wk.clock.advance(1.01)
    wk.tick()
    assert.is_true(task:done())
  end)
end)

describe("wk.tick", function()
  it("runs tasks that were spawned outside, and says when it is due again", function()
    local task = wk.spawn(wk.sleep, 1000)
    assert.equal(0, wk.next_timeout())
    repeat
    until not wk.tick(0.01)
    local busy, timeout = wk.tick(0.01)
    assert.is_false(busy)
    assert.is_true(timeout > 0 and timeout <= 1000.01)
    task:cancel()
    repeat
    until not wk.tick(0.01)
    assert.is_true(task:done())
    assert.is_nil(wk.next_timeout())
    assert.is_true(wk.fileno() >= 0)
  end)

  it("stops when the budget is spent, and names the task that overran", function()
    local log, note = support.log()
    wk.spawn_named("hog", function()
      local start = wk.now()
      repeat
      until wk.now() - start > 0.005
    end)
    wk.spawn(note, "later")
    local busy, _, overran = wk.tick(0.001)
    assert.is_true(busy)
    assert.matches("^hog", overran)
    assert.same({}, log)
    wk.tick()
    assert.same({ "later" }, log)
  end)
end)

describe("wk.dump and wk.metrics", function()
  it("show each task's name, wait and stack, and count them", function()
    run(function()
      local function nap()
        wk.sleep(1000)
      end
      wk.spawn_named("sleeper", function()
        nap()
      end)
      wk.yield()
      assert.matches("sleeper: waiting on sleep.*nap", wk.dump())
      assert.matches("main: running", wk.dump())
      assert.equal(2, wk.metrics().live_tasks)
      assert.equal(1, wk.metrics().timers)
    end)
  end)
end)
