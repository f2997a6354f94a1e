local wk = require "wakeful"
local support = require "support"
local run, run_paused = support.run, support.run_paused
local fails, kind_of = support.fails, support.kind_of

local function forever()
  wk.sleep(math.huge)
end

describe("wk.timeout", function()
  it("gives the function's results in time", function()
    run_paused(function(elapsed)
      assert.same({ 1, 2 }, {
        wk.timeout(5, function(...)
          wk.sleep(1)
          return ...
        end, 1, 2),
      })
      assert.equal(1, elapsed())
    end)
  end)

  it("is a cancellation inside and a timeout outside", function()
    run_paused(function(elapsed)
      local inside
      local problem = fails("^timeout after 2 s, at .*_spec.lua:%d+$", wk.timeout, 2, function()
        inside = kind_of(forever)
      end)
      assert.same({ "cancelled", "timeout", 2 }, { inside, problem.kind, elapsed() })
      assert.equal("got " .. problem.message, "got " .. problem)
      wk.sleep(1)
    end)
  end)

  it("is not swallowed by pcall, and every later wait raises too", function()
    run_paused(function(elapsed)
      local kinds = {}
      assert.equal("timeout", kind_of(wk.timeout, 1, function()
        for index = 1, 3 do
          kinds[index] = kind_of(wk.sleep, 100)
        end
        return "success"
      end))
      assert.same({ "cancelled", "cancelled", "cancelled" }, kinds)
      assert.equal(1, elapsed())
    end)
  end)

  it("lets other tasks run while a pcall loop swallows it", function()
    run_paused(function()
      assert.equal("timeout", kind_of(wk.timeout, 1, function()
        wk.pcall(forever)
        local other, channel = wk.spawn(type, 1), wk.channel(1000)
        while not other:done() do
          wk.pcall(channel.send, channel, 1)
        end
        assert.equal(0, #channel)
      end))
    end)
  end)

  it("becomes a timeout only at the one that expired", function()
    run_paused(function()
      local between
      assert.equal("timeout", kind_of(wk.timeout, 1, function()
        between = kind_of(wk.timeout, 100, forever)
      end))
      assert.equal("cancelled", between)
      assert.equal("timeout", wk.timeout(100, kind_of, wk.timeout, 1, forever))
    end)
  end)

  it("prefers a result that comes with the deadline", function()
    run_paused(function()
      local channel = wk.channel(1)
      wk.spawn(function()
        channel:send "value"
        wk.clock.advance(2)
      end)
      assert.equal("value", wk.timeout(1, channel.recv, channel))
    end)
  end)

  it("stops a task whose waits are always ready", function()
    run(function()
      local event = wk.event()
      event:set()
      assert.equal("timeout", kind_of(wk.timeout, 0.002, function()
        while true do
          event:wait()
        end
      end))
    end)
  end)

  it("lets a real error through", function()
    run_paused(function()
      fails("worse", wk.timeout, 1, function()
        wk.pcall(forever)
        error "worse"
      end)
    end)
  end)
end)

describe("wk.shield", function()
  it("holds a cancellation off until it ends", function()
    run_paused(function(elapsed)
      local shielded
      assert.equal("timeout", kind_of(wk.timeout, 1, function()
        shielded = wk.shield(function()
          assert.equal("timeout", kind_of(wk.timeout, 3, forever))
          return "finished"
        end)
        forever()
      end))
      assert.same({ "finished", 3 }, { shielded, elapsed() })
    end)
  end)
end)

describe("wk.defer", function()
  it("runs last first at the end of the innermost task, scope or timeout", function()
    local log, note = support.log()
    local function defer(entry)
      wk.defer(function()
        wk.yield()
        note(entry)
      end)
    end
    run(function()
      defer "task 2"
      wk.shield(defer, "task 1")
      wk.timeout(1000, defer, "timeout")
      wk.scope(function(scope)
        defer "scope"
        scope:spawn(defer, "child")
      end)
      note "end"
    end)
    assert.same({ "timeout", "child", "scope", "end", "task 1", "task 2" }, log)
  end)

  it("runs once, and may wait, when the task is cancelled again and again", function()
    run_paused(function(elapsed)
      local count = 0
      local task = wk.spawn(function()
        wk.defer(function()
          wk.sleep(5)
          count = count + 1
        end)
        forever()
      end)
      for _ = 1, 3 do
        wk.sleep(1)
        task:cancel()
      end
      assert.same({ "cancelled", 1, 6 }, { kind_of(task.join, task), count, elapsed() })
    end)
  end)

  it("raises its own error over a success or a cancellation, and runs the rest", function()
    run_paused(function()
      for _, body in ipairs { wk.yield, forever } do
        local log, note = support.log()
        fails("bad cleanup", wk.timeout, 1, function()
          wk.defer(function()
            note "rest"
          end)
          wk.defer(function()
            error "bad cleanup"
          end)
          body()
        end)
        assert.same({ "rest" }, log)
      end
    end)
  end)

  it("keeps the first error and reports the later one", function()
    local log, note = support.log()
    run(function()
      wk.on_error(note)
      fails("^first$", wk.timeout, 1000, function()
        wk.defer(function()
          error("second", 0)
        end)
        error("first", 0)
      end)
    end)
    assert.same({ "second" }, log)
  end)
end)

describe("wk.scope", function()
  it("joins its children, and theirs, and gives the body's results", function()
    run_paused(function(elapsed)
      assert.equal("body", wk.scope(function(scope)
        scope:spawn(function()
          wk.sleep(1)
          scope:spawn(wk.sleep, 2)
        end)
        return "body"
      end))
      assert.equal(3, elapsed())
    end)
  end)

  it("cancels the body and the rest at the first error, and raises it after cleanup", function()
    run_paused(function(elapsed)
      local value = {}
      assert.equal(value, select(2, wk.pcall(wk.scope, function(scope)
        scope:spawn(function()
          wk.defer(function()
            wk.sleep(2)
          end)
          forever()
        end)
        scope:spawn(function()
          wk.sleep(1)
          error(value)
        end)
        forever()
      end)))
      assert.equal(3, elapsed())
    end)
  end)

  it("cancels its children when the body fails", function()
    run(function()
      fails("body", wk.scope, function(scope)
        scope:spawn(forever)
        wk.yield()
        error "body"
      end)
    end)
  end)

  it("reports a second error, but not the first one twice", function()
    local log, note = support.log()
    run(function()
      wk.on_error(note)
      fails("^first$", wk.scope, function(scope)
        scope:spawn(function()
          wk.pcall(forever)
          error("second", 0)
        end)
        local failing = scope:spawn(error, "first", 0)
        wk.shield(failing.join, failing)
      end)
    end)
    assert.same({ "second" }, log)
  end)

  it("passes a timeout on to its children, even after the body has returned", function()
    run_paused(function()
      local child
      assert.equal("timeout", kind_of(wk.timeout, 1, wk.scope, function(scope)
        child = scope:spawn(forever)
      end))
      assert.is_true(child:done())
    end)
  end)

  it("cancels scopes that nest through many tasks", function()
    local function nest(depth, deepest)
      wk.scope(function(scope)
        scope:spawn(depth > 0 and nest or deepest, depth - 1, deepest)
        forever()
      end)
    end
    run(function()
      local reached = wk.event()
      local top = wk.spawn(nest, support.is_stressed and 20 or 5000, function()
        reached:set()
      end)
      reached:wait()
      top:cancel()
      assert.equal("cancelled", kind_of(top.join, top))
    end)
  end)

  it("ends quietly on scope:cancel, and goes on when only a child is cancelled", function()
    run(function()
      wk.scope(function(scope)
        scope:spawn(forever)
        scope:cancel()
        forever()
      end)
      assert.equal("on", wk.scope(function(scope)
        scope:spawn(forever):cancel()
        wk.yield()
        return "on"
      end))
    end)
  end)

  it("refuses a spawn after its end", function()
    run(function()
      local escaped = wk.scope(function(scope)
        return scope
      end)
      fails("the scope has ended", escaped.spawn, escaped, print)
    end)
  end)
end)

describe("wk.race", function()
  it("gives the index and results of the first, once the others have cleaned up", function()
    run_paused(function(elapsed)
      assert.same({ 2, "a", nil, n = 3 }, support.pack(wk.race(function()
        wk.defer(function()
          wk.sleep(1)
        end)
        forever()
      end, function()
        wk.sleep(1)
        return "a", nil
      end)))
      assert.equal(2, elapsed())
    end)
  end)

  it("raises the first error, and passes a cancellation on", function()
    run_paused(function()
      fails("lost", wk.race, forever, function()
        error "lost"
      end)
      assert.equal("timeout", kind_of(wk.timeout, 1, wk.race, forever, function()
        wk.pcall(forever)
      end))
      fails("function expected, got nil", wk.race)
    end)
  end)
end)

describe("wk.map", function()
  it("gives results in order, with at most `limit` at work", function()
    run_paused(function(elapsed)
      local function work(seconds, index)
        wk.sleep(seconds)
        return index * 10
      end
      assert.same({ 10, 20, 30, 40 }, wk.map({ 4, 1, 1, 3 }, work, { limit = 2 }))
      assert.equal(5, elapsed())
      assert.same({ 10, 20, 30 }, wk.map({ 2, 2, 2 }, work))
      assert.equal(7, elapsed())
      assert.same({}, wk.map({}, work))
      fails("limit must be a positive integer", wk.map, { 1 }, work, { limit = 0 })
      fails("unknown option 'limt'", wk.map, { 1 }, work, { limt = 1 })
    end)
  end)

  it("starts nothing more after an error", function()
    run(function()
      local log, note = support.log()
      fails("two", wk.map, { 1, 2, 3 }, function(item)
        note(item)
        assert(item ~= 2, "two")
      end, { limit = 1 })
      assert.same({ 1, 2 }, log)
    end)
  end)
end)

describe("wk.await", function()
  it("gives the first call's values, whether that comes at once or later", function()
    run(function()
      assert.same({ 1, nil, n = 2 }, support.pack(wk.await(function(done)
        done(1, nil)
        done(2)
      end)))
      assert.equal("later", wk.await(function(done)
        wk.spawn(done, "later")
      end))
    end)
  end)

  it("calls the cancel function once, and ignores a late callback", function()
    run_paused(function()
      local log, note = support.log()
      local late
      assert.equal("timeout", kind_of(wk.timeout, 1, function()
        local function start(done)
          note "start"
          late = done
          return function()
            wk.sleep(1)
            note "cancel"
          end
        end
        wk.pcall(wk.await, start)
        wk.await(start)
      end))
      late "ignored"
      assert.same({ "start", "cancel" }, log)
    end)
  end)

  it("takes a callback from outside any task", function()
    local callback
    local task = wk.spawn(wk.await, function(done)
      callback = done
    end)
    wk.tick()
    callback "from the host"
    wk.tick()
    assert.equal("from the host", task:join())
  end)
end)

describe("random cancellation", function()
  it("runs every cleanup once, and leaves no lock held", function()
    local seed = 20240
    local function random(range)
      seed = seed * 16807 % 2147483647
      return seed % range + 1
    end
    local open, mutex = 0, wk.mutex()
    local function work(depth)
      open = open + 1
      wk.defer(function()
        wk.sleep(random(2) - 1)
        open = open - 1
      end)
      local function deeper()
        return work(depth - 1)
      end
      local steps = {
        function() mutex:with(wk.sleep, random(3)) end,
        function() wk.pcall(wk.timeout, random(4), deeper) end,
        function() wk.race(deeper, deeper) end,
        function() wk.map({ 1, 2, 3 }, deeper, { limit = 2 }) end,
        function() wk.shield(deeper) end,
        function() wk.coroutine.wrap(deeper)() end,
      }
      steps[depth > 0 and random(#steps) or 1]()
    end
    run_paused(function()
      for _ = 1, support.is_stressed and 10 or 200 do
        local task = wk.spawn(work, 4)
        wk.sleep(random(6))
        task:cancel()
        local ok, problem = wk.pcall(task.join, task)
        assert.is_true(ok or problem.kind == "cancelled")
        assert.same({ 0, 1 }, { open, mutex:available() })
      end
    end)
  end)
end)
