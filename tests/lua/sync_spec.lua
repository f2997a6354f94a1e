local wk = require "wakeful"
local support = require "support"
local run, run_paused = support.run, support.run_paused
local fails, kind_of = support.fails, support.kind_of

describe("a channel", function()
  it("carries any value as itself, in order", function()
    run(function()
      local channel = wk.channel(2)
      local values = { 1, 1.5, 2 ^ 53, -0.0, false, "text", "\255\0", {}, print, channel }
      wk.spawn(function()
        for _, value in ipairs(values) do
          assert.is_true(channel:send(value))
        end
        channel:close()
      end)
      for _, value in ipairs(values) do
        local received = channel:recv()
        assert.is_true(rawequal(value, received))
        assert.equal(tostring(value), tostring(received))
      end
      assert.is_nil(channel:recv())
    end)
  end)

  it("makes a sender wait while it is full", function()
    run_paused(function(elapsed)
      local channel = wk.channel(1)
      wk.spawn(function()
        wk.sleep(5)
        channel:recv()
      end)
      channel:send(1)
      assert.equal("EFULL", select(3, channel:try_send(2)))
      channel:send(2)
      assert.same({ 5, 1, 2 }, { elapsed(), #channel, channel:try_recv() })
      assert.equal("EEMPTY", select(3, channel:try_recv()))
    end)
  end)

  it("fails senders once it is closed, and gives what it holds first", function()
    run(function()
      local channel = wk.channel(1)
      channel:send "kept"
      wk.spawn(channel.close, channel)
      assert.equal("ECLOSED", select(3, channel:send "refused"))
      assert.is_true(channel:is_closed())
      assert.equal("kept", channel:recv())
      assert.is_nil(channel:recv())
    end)
  end)

  it("loses no value to a receiver that is cancelled after it was chosen", function()
    run(function()
      local channel = wk.channel(1)
      local first, second = wk.spawn(channel.recv, channel), wk.spawn(channel.recv, channel)
      wk.yield()
      channel:send "value"
      first:cancel()
      assert.equal("value", second:join())
    end)
  end)

  it("sends nothing for a cancelled sender", function()
    run_paused(function()
      local channel = wk.channel(1)
      channel:send(1)
      assert.equal("timeout", kind_of(wk.timeout, 1, channel.send, channel, {}))
      assert.same({ 1, 0 }, { channel:recv(), #channel })
    end)
  end)

  it("refuses nil and a capacity below one", function()
    local channel = wk.channel(1)
    fails("cannot send nil", channel.try_send, channel, nil)
    fails("integer from 1 to", wk.channel, 0)
    fails("integer from 1 to", wk.channel, 1.5)
  end)

  it("refuses a misspelt option, as the clock does", function()
    fails("unknown option 'shard'", wk.channel, 1, { shard = true })
    fails("option 'shared' must be a boolean", wk.channel, 1, { shared = "no" })
    fails("unknown option 'jmp'", wk.clock.pause, { jmp = false })
  end)

  it("frees its values when it is forgotten", function()
    local seen = setmetatable({}, { __mode = "v" })
    collectgarbage "stop"
    seen[1] = {}
    wk.channel(1):try_send(seen[1])
    collectgarbage "restart"
    collectgarbage()
    collectgarbage()
    assert.is_nil(seen[1])
  end)

  it("is collected although its values lead back to it", function()
    local seen = setmetatable({}, { __mode = "v" })
    run(function()
      local channel = wk.channel(1)
      local value = { channel }
      seen[1] = value
      local sender = wk.spawn(channel.send, channel, value)
      channel:send {}
      wk.yield()
      channel:recv()
      assert.is_true(sender:join())
    end)
    for _ = 1, 3 do
      collectgarbage()
    end
    assert.is_nil(seen[1])
  end)

  it("keeps no value that was received, refused or cancelled", function()
    local channel, seen = wk.channel(1), setmetatable({}, { __mode = "k" })
    local function new()
      local value = {}
      seen[value] = true
      return value
    end
    run_paused(function()
      channel:send(new())
      assert.is_nil((channel:try_send(new())))
      assert.equal("timeout", kind_of(wk.timeout, 1, channel.send, channel, new()))
      local sender = wk.spawn(channel.send, channel, new())
      wk.yield()
      channel:close()
      assert.is_nil((sender:join()))
      assert.is_true(seen[channel:recv()])
    end)
    for _ = 1, 3 do
      collectgarbage()
    end
    assert.is_nil(next(seen))
    assert.is_true(channel:is_closed())
  end)

  it("keeps its values apart through bursts", function()
    local channel = wk.channel(math.huge)
    for _, count in ipairs { 1000, 1, 300, 2 } do
      for number = 1, count do
        channel:try_send { number }
      end
      for number = 1, count do
        assert.equal(number, channel:try_recv()[1])
      end
    end
  end)
end)

describe("a shared channel", function()
  local function copy(value)
    local channel = wk.channel(1, { shared = true })
    channel:try_send(value)
    return channel:try_recv()
  end

  local function nest(depth, width, leaf)
    local value = { leaf }
    for _ = 2, depth do
      value = { value, width > 1 and value or nil }
    end
    return value
  end

  it("copies tables", function()
    local value = { list = { 1, 2.5, "é", "\255" }, [5] = true, holes = { 1, nil, 3 }, empty = {} }
    assert.same(value, copy(value))
    assert.not_equal(value, copy(value))
    assert.same(nest(200, 1), copy(nest(200, 1)))
  end)

  it("takes over the values and waiters of a channel that is sent on it", function()
    run(function()
      local full, empty, value = wk.channel(1), wk.channel(1), { "first" }
      full:send(value)
      local sender, receiver = wk.spawn(full.send, full, { "second" }), wk.spawn(empty.recv, empty)
      wk.yield()
      assert.equal(full, copy(full))
      copy(empty):send "third"
      assert.same({ value, { "second" }, "third" }, { full:recv(), full:recv(), receiver:join() })
      assert.is_true(sender:join())
    end)
  end)

  it("refuses what cannot be copied, and says why", function()
    local cycle = {}
    cycle.self = cycle
    fails("contains itself", copy, cycle)
    fails("deeper than the limit of 200", copy, nest(201, 1))
    fails("same parts too often", copy, nest(60, 2, ("x"):rep(2 ^ 20)))
    fails("carries only data", copy, { print })
  end)
end)

describe("a semaphore", function()
  it("serves waiters in order, and passes on the permit of a cancelled one", function()
    run(function()
      local semaphore = wk.semaphore(0)
      local log, note = support.log()
      local tasks = {}
      for index = 1, 3 do
        tasks[index] = wk.spawn(semaphore.with, semaphore, note, index)
      end
      wk.yield()
      assert.is_false(semaphore:try_acquire())
      semaphore:release()
      tasks[1]:cancel()
      tasks[3]:join()
      assert.same({ 2, 3 }, log)
      assert.equal(1, semaphore:available())
    end)
  end)
end)

describe("a mutex", function()
  it("is held across waits, and released after an error or a timeout", function()
    run_paused(function(elapsed)
      local mutex = wk.mutex()
      wk.map({ 1, 2, 3 }, function()
        mutex:with(wk.sleep, 1)
      end)
      assert.equal(3, elapsed())
      fails("inside", mutex.with, mutex, error, "inside")
      assert.equal("timeout", kind_of(wk.timeout, 1, mutex.with, mutex, wk.sleep, 9))
      assert.equal("1", mutex:with(tostring, 1))
      fails("not locked", mutex.release, mutex)
    end)
  end)
end)

describe("an event", function()
  it("wakes every waiter, even if it is cleared at once", function()
    run(function()
      local event = wk.event()
      local first, second = wk.spawn(event.wait, event), wk.spawn(event.wait, event)
      wk.yield()
      event:set()
      assert.is_true(event:is_set())
      event:clear()
      assert.same({ true, true, false }, { first:join(), second:join(), event:is_set() })
    end)
  end)
end)

if support.has_close then
  describe("a to-be-closed variable", function()
    it("closes a channel, cancels a task, releases a lock, sets an event", function()
      run(function()
        local channel, task = wk.channel(1), wk.spawn(wk.sleep, math.huge)
        local mutex, event, tick = wk.mutex(), wk.event(), wk.interval(1000)
        support.compile([[
          local objects = {...}
          for index = 1, #objects do local _ <close> = objects[index] end
        ]], channel, task, mutex:acquire(), event, tick)
        assert.same({ true, 1, true }, { channel:is_closed(), mutex:available(), event:is_set() })
        assert.is_nil(tick())
        assert.equal("cancelled", kind_of(task.join, task))
      end)
    end)
  end)
end
