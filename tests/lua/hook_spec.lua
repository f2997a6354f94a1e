-- Debug hooks reach tasks. tests/lua/host/test_slices.c has them under a time slice.
local wk = require "wakeful"

local function covered()
  return 1
end

local LINE = debug.getinfo(covered, "S").linedefined + 1
local SOURCE = debug.getinfo(covered, "S").source

if jit then
  jit.off() -- compiled code ignores hooks
end

describe("a debug hook", function()
  local hits

  local function count(_, line)
    if line == LINE and debug.getinfo(2, "S").source == SOURCE then
      hits = hits + 1
    end
  end

  before_each(function()
    hits = 0
  end)

  after_each(function()
    debug.sethook()
  end)

  it("reaches tasks, their children and their blocks", function()
    debug.sethook(count, "l")
    wk.run(function()
      covered()
      wk.spawn(covered):join()
      wk.timeout(9, function()
        wk.yield()
        covered()
      end)
    end)
    assert.equal(3, hits)
  end)

  it("reaches tasks that exist already, and leaves them when it is removed", function()
    local go_on = wk.channel(1)
    local task = wk.spawn(function()
      while go_on:recv() do
        covered()
      end
    end)
    local function step()
      go_on:try_send(true)
      repeat until not wk.tick()
      return hits
    end
    assert.equal(0, step())
    debug.sethook(count, "l")
    assert.equal(1, step())
    debug.sethook(function() end, "l")
    assert.equal(1, step())
    debug.sethook(count, "l")
    assert.equal(2, step())
    debug.sethook()
    assert.equal(2, step())
    go_on:close()
    wk.run(task.join, task)
  end)

  it("that a task sets reaches the tasks that it spawns", function()
    wk.run(function()
      debug.sethook(count, "l")
      wk.spawn(covered):join()
      debug.sethook()
      wk.spawn(covered):join()
    end)
    assert.equal(1, hits)
  end)

  it("reaches wk.coroutine.wrap through a replaced coroutine.create, as luacov sets it", function()
    local create = coroutine.create
    finally(function()
      coroutine.create = create -- luacheck: ignore 122
    end)
    function coroutine.create(fn) -- luacheck: ignore 122
      local co = create(fn)
      debug.sethook(co, count, "l")
      return co
    end
    debug.sethook(count, "l")
    wk.run(function()
      wk.coroutine.wrap(covered)()
    end)
    assert.equal(1, hits)
  end)

  it("can stop at a line, read locals and talk to a debugger's coroutine", function()
    local seen = {}
    local debugger = coroutine.wrap(function(value)
      while true do
        seen[#seen + 1] = value
        value = coroutine.yield()
      end
    end)
    local function debugged(secret)
      wk.yield()
      return secret
    end
    local breakpoint = debug.getinfo(debugged, "S").linedefined + 2
    debug.sethook(function(event, line)
      if event == "line" and line == breakpoint and debug.getinfo(2, "S").source == SOURCE then
        debugger(select(2, debug.getlocal(2, 1)))
      end
    end, "crl")
    wk.run(wk.map, { "a", "b" }, debugged)
    assert.same({ "a", "b" }, seen)
  end)
end)
