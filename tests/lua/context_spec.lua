-- wk.context, wk.time, wk.timeout without a limit, and tasks in wk.race.
local support = require "support"
local wk = require "wakeful"

local run, run_paused, fails = support.run, support.run_paused, support.fails

describe("wk.context", function()
  it("is the task's own table, of which a child gets a copy as it was at the spawn", function()
    run(function()
      local own, shared = wk.context(), {}
      own.id, own.shared = 1, shared
      local child = wk.spawn(function(...)
        local seen = wk.context().id
        wk.context().id = 3
        return seen, wk.spawn(wk.context):join(), select("#", ...)
      end, 1, 2, 3, 4, 5)
      own.id = 2
      local seen, grandchild, count = child:join()
      assert.same({ 1, 3, 2, 5 }, { seen, grandchild.id, own.id, count })
      assert.equal(shared, grandchild.shared)
      assert.equal(own, wk.timeout(60, wk.coroutine.wrap(function()
        return wk.context()
      end)))
      assert.equal(2, select(2, wk.race(wk.context)).id)
    end)
    assert.same({}, run(wk.context))
    fails("outside a task", wk.context)
  end)

  it("is there for cleanup, and goes with its task", function()
    local weak, seen = setmetatable({}, { __mode = "v" }), nil
    run(function()
      weak[1] = wk.context()
      wk.context().name = "kept"
      wk.defer(function()
        seen = wk.context().name
      end)
    end)
    collectgarbage()
    collectgarbage()
    assert.same({ "kept" }, { seen, weak[1] })
  end)
end)

describe("wk.time", function()
  it("follows the system's clock, even while the runtime's is paused", function()
    run_paused(function()
      local before = os.time()
      wk.sleep(86400)
      local time = wk.time()
      assert.is_true(before <= time and time < os.time() + 2)
    end)
  end)
end)

describe("wk.timeout(nil)", function()
  it("sets no limit, and is still a block", function()
    run_paused(function(elapsed)
      local entries, log = support.log()
      assert.equal("done", wk.timeout(nil, function(result)
        wk.defer(function()
          log "cleanup"
        end)
        wk.sleep(1e6)
        return result
      end, "done"))
      assert.same({ 1e6, "cleanup" }, { elapsed(), entries[1] })
      assert.equal("timeout", support.kind_of(wk.timeout, 1, wk.timeout, nil, wk.sleep, 2))
    end)
  end)
end)

describe("a task in wk.race", function()
  local function after(seconds, ...)
    wk.sleep(seconds)
    return ...
  end

  it("wins with its results, or loses and runs on", function()
    run_paused(function()
      local slow, quick = wk.spawn(after, 9, "slow"), wk.spawn(after, 1, "quick", "too")
      assert.same({ 2, "quick", "too" }, { wk.race(slow, quick) })
      assert.same({ 1 }, { wk.race(function()
        wk.sleep(1)
      end, slow) })
      assert.equal("slow", slow:join())
    end)
  end)

  it("raises its error", function()
    run_paused(function()
      fails("broken", wk.race, wk.spawn(error, "broken"), wk.spawn(after, 9))
      fails("task or function expected, got userdata", wk.race, wk.event())
    end)
  end)

  it("gives way to a contestant whose value would be lost", function()
    run(function()
      local gate = wk.event()
      local task = wk.spawn(function()
        return "kept"
      end)
      local index, value = wk.race(function()
        return wk.shield(function()
          gate:wait()
          return wk.spawn(tostring, 7):join()
        end)
      end, function()
        gate:set()
        wk.sleep(math.huge)
      end, task)
      assert.same({ 1, "7", "kept" }, { index, value, task:join() })
    end)
  end)
end)
