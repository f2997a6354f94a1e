-- The waits that have a short way of their own must behave like all the others.
local wk = require "wakeful"
local support = require "support"
local run, fails = support.run, support.fails

local waits = {
  yield = function()
    for _ = 1, 1000 do
      wk.yield()
    end
  end,
  recv = function()
    wk.channel():recv()
  end,
}

for name, wait in pairs(waits) do
  describe("a task that waits in " .. name, function()
    it("takes nothing from a resume by hand as the wait's end", function()
      run(function()
        local thread
        local task = wk.spawn(function()
          thread = coroutine.running()
          wait()
        end)
        wk.yield()
        local _, yielded = coroutine.resume(thread, true, true)
        coroutine.resume(thread, yielded, yielded)
        fails("resumed by hand", task.join, task)
      end)
    end)

    it("can be cancelled, also inside a coroutine", function()
      run(function()
        for _, task in ipairs { wk.spawn(wait), wk.spawn(wk.coroutine.wrap(wait)) } do
          wk.yield()
          task:cancel()
          assert.equal("cancelled", support.kind_of(task.join, task))
        end
      end)
    end)
  end)
end

describe("a wait that suspends", function()
  local function check_results()
    local channel = wk.channel()
    assert.equal(0, select("#", wk.yield()))
    for _, value in ipairs { 7, 0.5, true, false, "text", {} } do
      wk.spawn(channel.send, channel, value)
      assert.same({ value, "end" }, { channel:recv(), "end" })
    end
    wk.spawn(channel.send, channel, 1)
    assert.equal(1, select("#", channel:recv()))
    wk.spawn(channel.close, channel)
    assert.equal(1, select("#", channel:recv()))
  end

  it("gives its results and no others", function()
    run(check_results)
  end)

  it("does so inside a coroutine too", function()
    run(wk.coroutine.wrap(check_results))
  end)
end)

if support.has_close then
  describe("a channel", function()
    it("may be collected while the waits of closed coroutines are still queued on it", function()
      run(function()
        local threads, tasks = {}, {}
        for index, channel in ipairs { wk.channel(), wk.channel() } do
          for receiver = 2 * index - 1, 2 * index do
            tasks[receiver] = wk.spawn(function(source)
              threads[receiver] = coroutine.running()
              source:recv()
            end, channel)
          end
        end
        wk.yield()
        for _, thread in ipairs(threads) do
          coroutine.close(thread) -- luacheck: ignore
        end
        collectgarbage()
        collectgarbage()
        for _, task in ipairs(tasks) do
          task:cancel()
          assert.is_false(pcall(task.join, task))
        end
      end)
    end)
  end)
end
