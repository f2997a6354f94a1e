-- Work that has finished is never reported as cancelled, and no error vanishes.
local wk = require "wakeful"
local support = require "support"
local run, run_paused = support.run, support.run_paused
local fails, kind_of = support.fails, support.kind_of

local function forever()
  wk.sleep(math.huge)
end

local function turns(count)
  for _ = 1, count do
    wk.yield()
  end
end

--- Takes a value and needs some more turns to hand it over, as a call of the host does.
local function slow_recv(channel)
  return wk.timeout(math.huge, function()
    wk.defer(function()
      turns(3)
    end)
    return channel:recv()
  end)
end

local function heartbeat()
  wk.defer(wk.yield)
  forever()
end

local WAYS = {
  ["a race"] = function(receive)
    return select(2, wk.race(receive, heartbeat))
  end,
  ["a race in a race"] = function(receive)
    return select(3, wk.race(heartbeat, function()
      return wk.race(receive, heartbeat)
    end))
  end,
  ["a map"] = function(receive)
    return wk.map({ 1 }, receive)[1]
  end,
  ["a scope that joins its child"] = function(receive)
    return wk.scope(function(scope)
      return scope:spawn(receive):join()
    end)
  end,
  ["a scope that its body cancels"] = function(receive)
    return wk.scope(function(scope)
      scope:spawn(heartbeat)
      local value = receive()
      scope:cancel()
      return value
    end)
  end,
  ["a scope that its child cancels"] = function(receive)
    local value
    wk.scope(function(scope)
      scope:spawn(function()
        value = receive()
        scope:cancel()
      end)
      forever()
    end)
    return value
  end,
  ["a scope whose other child is cancelled"] = function(receive)
    return wk.scope(function(scope)
      local other = scope:spawn(heartbeat)
      local value = receive()
      other:cancel()
      return value
    end)
  end,
  ["a callback"] = function(_, channel)
    return wk.await(function(done)
      local task = wk.spawn(function()
        done(channel:recv())
      end)
      return function()
        task:cancel()
      end
    end)
  end,
}

describe("a value that is received as the cancellation comes", function()
  for name, way in pairs(WAYS) do
    it("is kept by " .. name, function()
      run(function()
        for _, recv in ipairs { wk.channel().recv, slow_recv } do
          local endings = {}
          for delay = 0, 12 do
            local channel = wk.channel(1)
            local task = wk.spawn(wk.timeout, 1000, way, function()
              return recv(channel)
            end, channel)
            turns(6)
            channel:send "value"
            turns(delay)
            task:cancel()
            local ok, result = wk.pcall(task.join, task)
            assert.equal("value", ok and result or channel:try_recv(), "delay " .. delay)
            endings[ok] = true
          end
          assert.is_true(endings[true])
        end
      end)
    end)
  end

  it("leaves the cancellation to the next wait", function()
    run(function()
      local channel, log, note = wk.channel(1), support.log()
      local task = wk.spawn(function()
        note(select(2, wk.race(function()
          return slow_recv(channel)
        end, forever)))
        note(kind_of(wk.yield))
      end)
      channel:send "value"
      turns(2)
      task:cancel()
      assert.equal("cancelled", kind_of(task.join, task))
      assert.same({ "value", "cancelled" }, log)
    end)
  end)

  it("is given by a join whose task has ended", function()
    run(function()
      local joiner
      local worker = wk.spawn(function()
        turns(2)
        joiner:cancel()
        return "value"
      end)
      joiner = wk.spawn(worker.join, worker)
      assert.equal("value", joiner:join())
    end)
  end)
end)

describe("a scope's children that finish as it is cancelled", function()
  it("can be joined one after the other", function()
    run_paused(function()
      local function work(seconds)
        wk.shield(wk.sleep, seconds)
        return seconds
      end
      assert.same({ 3, 2, 4 }, { wk.timeout(1, wk.scope, function(scope)
        local a, b, c = scope:spawn(work, 3), scope:spawn(work, 2), scope:spawn(work, 4)
        return a:join(), b:join(), c:join()
      end) })
    end)
  end)
end)

describe("work that was cut short", function()
  it("lets a joiner go before the cleanup, which may need its lock", function()
    run_paused(function()
      local lock = wk.mutex()
      assert.equal("timeout", kind_of(wk.timeout, 1, wk.scope, function(scope)
        local child = scope:spawn(function()
          wk.defer(function()
            lock:with(wk.yield)
          end)
          wk.sleep(60)
        end)
        lock:with(child.join, child)
      end))
    end)
  end)

  it("stays a timeout when an outsider cancels it again", function()
    run_paused(function()
      assert.equal("timeout", kind_of(wk.timeout, 1, wk.scope, function(scope)
        local child = scope:spawn(function()
          wk.shield(wk.sleep, 3)
          forever()
        end)
        wk.spawn(function()
          wk.sleep(2)
          child:cancel()
        end)
      end))
    end)
  end)

  it("still fails a scope that is cancelled in reaction", function()
    run_paused(function()
      assert.equal("timeout", kind_of(wk.timeout, 1, wk.scope, function(scope)
        scope:spawn(function()
          wk.defer(function()
            scope:cancel()
          end)
          forever()
        end)
      end))
    end)
  end)

  it("ends a loop of scopes that cancel themselves", function()
    run_paused(function()
      assert.equal("timeout", kind_of(wk.timeout, 1, function()
        for _ = 1, 100 do
          wk.scope(function(scope)
            scope:spawn(wk.shield, wk.sleep, 0.3)
            wk.yield()
            scope:cancel()
          end)
        end
      end))
    end)
  end)

  for name, dismiss in pairs({
    itself = function(scope)
      scope:cancel()
    end,
    ["its child"] = function(_, child)
      child:cancel()
    end,
  }) do
    it("keeps the results of a scope that begins cancelled and cancels " .. name, function()
      run_paused(function()
        local channel, received = wk.channel(3), {}
        for message = 1, 3 do
          channel:send(message)
        end
        assert.equal("timeout", kind_of(wk.timeout, 1, function()
          wk.shield(wk.sleep, 2)
          for index = 1, 3 do
            received[index] = wk.timeout(nil, wk.scope, function(scope)
              local child = scope:spawn(forever)
              local message = wk.shield(channel.recv, channel)
              dismiss(scope, child)
              return message
            end)
          end
        end))
        assert.same({ { 1 }, 2 }, { received, channel:recv() })
      end)
    end)
  end

  it("does not hold up a timeout around the join of a cancelled task", function()
    run_paused(function(elapsed)
      wk.scope(function(scope)
        local task = scope:spawn(wk.shield, wk.sleep, 5)
        wk.yield()
        task:cancel()
        assert.same({ "timeout", 1 }, { kind_of(wk.timeout, 1, task.join, task), elapsed() })
      end)
    end)
  end)
end)

describe("a race's loser that finishes all the same", function()
  local function late(fn, ...)
    return wk.shield(function(...)
      wk.sleep(2)
      return fn(...)
    end, ...)
  end

  local function nap()
    wk.sleep(1)
    return "woke"
  end

  it("wins over one that only slept, if it has received or sent", function()
    run_paused(function()
      local channel = wk.channel(1)
      assert.same({ 2 }, { wk.race(nap, function()
        late(channel.send, channel, "value")
      end) })
      assert.same({ 2, "value" }, { wk.race(nap, function()
        return late(channel.recv, channel)
      end) })
    end)
  end)

  it("loses if it only slept too", function()
    run_paused(function()
      assert.same({ 1, "woke" }, { wk.race(nap, function()
        return late(nap)
      end) })
    end)
  end)

  it("has its error reported, when raising it would lose the winner's value", function()
    local log, note = support.log()
    run(function()
      wk.on_error(note)
      local channel = wk.channel(1)
      channel:send "value"
      assert.same({ 2, "value" }, { wk.race(function()
        wk.pcall(forever)
        error("late", 0)
      end, function()
        return channel:recv()
      end) })
    end)
    assert.same({ "late" }, log)
  end)
end)

describe("an error", function()
  local function reports_of(fn)
    local log, note = support.log()
    run(function()
      wk.on_error(note)
      fn()
    end)
    table.sort(log)
    return log
  end

  local function fail_later(message)
    wk.defer(function()
      error(message, 0)
    end)
  end

  it("in a scope's cleanup is reported when a child has failed", function()
    for _, rest in ipairs { type, forever } do
      assert.same({ "first cleanup", "second cleanup" }, reports_of(function()
        fails("^child$", wk.scope, function(scope)
          fail_later "first cleanup"
          fail_later "second cleanup"
          scope:spawn(error, "child", 0)
          rest(nil)
        end)
      end))
    end
  end)

  it("is reported even if the first one had the same message", function()
    assert.same({ "same" }, reports_of(function()
      fails("^same$", wk.scope, function(scope)
        scope:spawn(function()
          fail_later "same"
          forever()
        end)
        scope:spawn(error, "same", 0)
      end)
    end))
  end)

  it("of a child is reported when the scope's coroutine is abandoned", function()
    assert.same("child", reports_of(function()
      local ok = wk.coroutine.resume(coroutine.create(function()
        wk.scope(function(scope)
          scope:spawn(error, "child", 0)
          wk.pcall(forever)
          coroutine.yield()
        end)
      end))
      assert.is_false(ok)
    end)[2])
  end)

  it("of a child is reported when the scope's task is dropped", function()
    local log, note = support.log()
    local previous = wk.on_error(note)
    fails("deadlock", wk.run, wk.scope, function(scope)
      local event = wk.event()
      scope:spawn(wk.shield, event.wait, event)
      scope:spawn(error, "child", 0)
    end)
    wk.on_error(previous)
    assert.same({ "child" }, log)
  end)
end)
