-- Where a wait can and cannot cross, and what scripts can do to a task's coroutine.
local wk = require "wakeful"
local support = require "support"
local run, run_paused = support.run, support.run_paused
local fails, kind_of = support.fails, support.kind_of

local CANNOT_WAIT = _VERSION == "Lua 5.2" and "attempt to yield across" or "cannot wait here"

local function nap()
  wk.sleep(1)
  return true
end

describe("a wait", function()
  it("outside a task says so, at the caller's line", function()
    fails("coroutine_spec.lua:%d+: wakeful.sleep called outside a task", function()
      wk.sleep(1)
    end)
    fails("wakeful.timeout called outside a task", wk.timeout, 1, print)
    fails("wakeful.defer called outside a task", wk.defer, print)
  end)

  it("crosses wk.pcall", function()
    run_paused(function()
      assert.same({ true, true }, { wk.pcall(nap) })
    end)
  end)

  local crossings = {
    pcall = function()
      assert(select(2, assert(pcall(nap))))
    end,
    ["a metamethod"] = function()
      assert(setmetatable({}, { __index = nap }).field)
    end,
    ["a for-iterator"] = function()
      local count = 0
      for _ in wk.interval(1) do
        count = count + 1
        if count == 2 then
          break
        end
      end
    end,
  }
  for name, cross in pairs(crossings) do
    it("crosses " .. name .. ", except on Lua 5.1", function()
      run_paused(function(elapsed)
        if support.is_stock_51 then
          fails("yield across", cross)
          assert.equal(0, wk.metrics().timers)
        else
          cross()
          assert.equal(1, elapsed())
        end
      end)
    end)
  end

  local barriers = {
    ["table.sort"] = function(wait)
      return wk.pcall(table.sort, { 1, 2 }, wait)
    end,
    ["table.sort from a wk.coroutine"] = function(wait)
      return wk.pcall(table.sort, { 1, 2 }, function() wk.coroutine.wrap(wait)() end)
    end,
    ["string.gsub"] = function(wait)
      return wk.pcall(string.gsub, "x", "x", wait)
    end,
    require = function(wait)
      package.preload.waits, package.loaded.waits = wait, nil
      return wk.pcall(require, "waits")
    end,
    ["an error handler"] = function(wait)
      local _, results = xpcall(error, function()
        return { pcall(wait) }
      end)
      return results[1], results[2]
    end,
    ["a finalizer"] = function(wait)
      local ok, problem
      local function forget()
        support.finalizer(function()
          ok, problem = pcall(wait)
        end)
      end
      forget()
      collectgarbage()
      return ok, problem
    end,
  }
  for name, through in pairs(barriers) do
    -- Lua 5.1 finds a barrier outside the waiting coroutine itself, and words its own message.
    local expected = support.is_stock_51 and name:find "wk.coroutine" and "yield across"
      or CANNOT_WAIT
    it("cannot cross " .. name .. ", says so, and leaves nothing registered", function()
      run_paused(function()
        local channel = wk.channel(1)
        for _, wait in ipairs { nap, wk.yield, function() channel:recv() end } do
          local ok, problem = through(wait)
          assert.is_false(ok)
          assert.matches(expected, problem)
        end
        assert.equal(0, wk.metrics().timers)
        channel:try_send "value"
        assert.equal("value", channel:try_recv())
        assert.is_true(nap())
      end)
    end)
  end

  it("inside a plain coroutine names the fix", function()
    run(function()
      fails("wakeful.sleep called inside a plain coroutine.*wakeful.install", coroutine.wrap(nap))
    end)
  end)
end)

describe("wk.coroutine", function()
  local function count(last)
    for index = 1, last do
      wk.sleep(1)
      coroutine.yield(index)
    end
  end

  it("gives every item of a generator that waits, however deeply nested", function()
    run_paused(function(elapsed)
      local inner = wk.coroutine.wrap(count)
      local outer = wk.coroutine.wrap(function()
        while true do
          coroutine.yield(select(2, wk.pcall(inner, 3)))
        end
      end)
      assert.same({ 1, 2, 3, 3 }, { outer(), outer(), outer(), elapsed() })
    end)
  end)

  it("resumes as the stock one does, in a task and outside", function()
    local function check()
      local thread = wk.coroutine.create(function(first)
        error(coroutine.yield(first + 1, nil), 0)
      end)
      assert.same({ true, 2, nil, n = 3 }, support.pack(wk.coroutine.resume(thread, 1)))
      assert.same({ false, "end" }, { wk.coroutine.resume(thread, "end") })
      assert.same({ false, "cannot resume dead coroutine" }, { wk.coroutine.resume(thread) })
      wk.coroutine.wrap(function()
        assert.matches("non%-suspended", select(2, wk.coroutine.resume(coroutine.running())))
      end)()
    end
    check()
    run(check)
  end)

  it("refuses to nest without end", function()
    local function nest()
      wk.coroutine.wrap(nest)()
    end
    fails("stack overflow", nest)
  end)

  it("lets a timeout reach a wait inside", function()
    run_paused(function()
      assert.equal("timeout", kind_of(wk.timeout, 0.5, wk.coroutine.wrap(count), 3))
    end)
  end)

  it("can be handed from task to task between its yields", function()
    run_paused(function()
      local generator = wk.coroutine.wrap(count)
      assert.same({ 1, 2 }, { wk.spawn(generator, 2):join(), wk.spawn(generator):join() })
    end)
  end)

  it("refuses a yield out of a block, and runs the block's cleanup", function()
    run_paused(function()
      local log, note = support.log()
      local generator = wk.coroutine.wrap(function()
        wk.timeout(1, wk.scope, function(scope)
          scope:spawn(wk.sleep, math.huge)
          wk.defer(function()
            note "cleaned"
          end)
          coroutine.yield()
        end)
      end)
      fails("cannot yield out of", generator)
      assert.same({ "cleaned" }, log)
      wk.sleep(5)
      fails("after its timeout, scope or shield had ended", generator)
    end)
  end)

  it("becomes the global one with wk.install, also for those who hold the old table", function()
    local stock, resume, wrap = coroutine, coroutine.resume, coroutine.wrap
    local globals = package.loaded._G
    finally(function()
      globals.coroutine, stock.resume, stock.wrap = stock, resume, wrap -- luacheck: ignore
    end)
    wk.install()
    assert.equal(wk.coroutine, package.loaded._G.coroutine)
    run_paused(function()
      assert.equal(1, stock.wrap(count)(1))
    end)
  end)
end)

describe("a task's own coroutine", function()
  it("fails the task with a clear error if it yields, and cleanup runs", function()
    run_paused(function()
      local log, note = support.log()
      local task = wk.spawn(wk.timeout, 100, wk.scope, function(scope)
        scope:spawn(wk.sleep, math.huge)
        wk.defer(function()
          note(nap())
        end)
        coroutine.yield(1)
      end)
      fails("coroutine.yield called in a task", task.join, task)
      assert.same({ true }, log)
    end)
  end)

  for name, library in pairs { coroutine = coroutine, ["wk.coroutine"] = wk.coroutine } do
    it("raises a clear error in the task if " .. name .. ".resume resumes it", function()
      run_paused(function()
        local thread
        local task = wk.spawn(function()
          thread = coroutine.running()
          wk.sleep(100)
        end)
        wk.yield()
        local ok = library.resume(thread, "data")
        assert.equal(library == coroutine, ok)
        fails("resumed by hand", task.join, task)
      end)
    end)
  end
end)

if support.has_close then
  describe("a __close handler", function()
    local function guarded(on_close, body)
      return support.compile([[
        local on_close, body = ...
        return function() local _ <close> = setmetatable({}, {__close = on_close}) body() end
      ]], on_close, body)
    end

    it("runs when its task or wrapped coroutine fails, and can wait", function()
      run_paused(function(elapsed)
        local task = wk.spawn(guarded(nap, error))
        assert.is_false(pcall(task.join, task))
        assert.is_false(pcall(wk.coroutine.wrap(guarded(nap, error))))
        assert.equal(2, elapsed())
      end)
    end)

    it("runs on a cancellation, and needs wk.shield to wait", function()
      run_paused(function(elapsed)
        assert.equal("timeout", kind_of(wk.timeout, 0.1, guarded(nap, nap)))
        assert.equal(0, elapsed())
        assert.equal("timeout", kind_of(wk.timeout, 0.1, guarded(function()
          wk.shield(nap)
        end, nap)))
        assert.equal(1, elapsed())
      end)
    end)

    it("cannot wait under coroutine.close, which fails a waiting task clearly", function()
      run_paused(function()
        local thread
        local task = wk.spawn(guarded(nap, function()
          thread = coroutine.running()
          nap()
        end))
        wk.yield()
        assert.matches("cannot wait here", select(2, coroutine.close(thread)))
        fails("closed by hand", task.join, task)
      end)
    end)
  end)
end
