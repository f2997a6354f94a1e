-- Dumps, the watchdog, the dump on a signal, traces and histograms.
local assert = require "luassert"
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local run, fails = support.run, support.fails

local function task_named(name)
  for _, task in ipairs(wk.dump_tasks()) do
    if task.name == name then
      return task
    end
  end
end

--- Runs a script until its standard error has a line that matches, and gives all that it wrote.
local function stderr_until(pattern, source, when_started)
  local child = assert(wk.process.spawn(io_support.script(source, {
    stdin = "pipe", stdout = "pipe", stderr = "pipe",
  })))
  wk.defer(function()
    child:kill "KILL"
    child:wait()
  end)
  if when_started then
    assert(child.stdout:read "l")
    when_started(child)
  end
  local lines = {}
  wk.timeout(60, function()
    repeat
      lines[#lines + 1] = assert(child.stderr:read "l", table.concat(lines, "\n"))
    until lines[#lines]:match(pattern)
  end)
  return table.concat(lines, "\n")
end

describe("wk.dump", function()
  it("shows none of the text of a chunk that has no name", function()
    run(function()
      local source = "local _, wk = 'hunter2', ...; return (wk.spawn(wk.sleep, 1000))"
      local task = (rawget(_G, "loadstring") or load)(source)(wk)
      wk.yield()
      local text = wk.dump()
      task:cancel()
      assert.matches("spawned at (a string):1", text, 1, true)
      assert.not_matches("hunter2", text)
    end)
  end)

  it("tells apart the sites of scripts that spawn from the same line", function()
    run(function()
      local tasks, expected = {}, {}
      for _, script in ipairs { "ab", "cd", "a", "ab" } do
        for line = 1, 40 do
          local source = ("\n"):rep(line - 1) .. "local wk = ... return (wk.spawn(wk.sleep, 1000))"
          local spawn = (rawget(_G, "loadstring") or load)(source, "=" .. script)
          for _ = 1, 2 do
            tasks[#tasks + 1] = spawn(wk)
            expected[#expected + 1] = script .. ":" .. line
          end
        end
      end
      collectgarbage()
      local sites = {}
      for _, task in ipairs(wk.dump_tasks()) do
        if task.name ~= "main" then
          sites[#sites + 1] = task.site
        end
      end
      for _, task in ipairs(tasks) do
        task:cancel()
      end
      table.sort(sites)
      table.sort(expected)
      assert.same(expected, sites)
    end)
  end)

  it("is a tree with each task's name, site, frames and wait", function()
    run(function()
      local function nap()
        wk.timeout(500, wk.sleep, 1000)
        return true
      end
      wk.spawn_named("parent", function()
        wk.scope(function(scope)
          scope:spawn(function()
            wk.coroutine.wrap(function()
              nap()
            end)()
          end)
        end)
      end)
      wk.sleep(0.001)
      wk.yield()
      local text = wk.dump()
      assert.matches("^%- main: running\n", text)
      assert.matches("\n%- parent: waiting on inspect_spec.lua:%d+ for [%d.]+ m?s\n"
        .. "    spawned at [^\n]*inspect_spec.lua:%d+\n", text)
      assert.matches("\n  %- inspect_spec.lua:%d+: waiting on sleep %(due in %d+.%d s%), "
        .. "timeout %(due in 4%d%d.%d s%)", text)
      assert.matches("inspect_spec.lua:%d+ in nap\n", text)
    end)
  end)

  it("leads through every coroutine between the task and its wait", function()
    run(function()
      local function nest(depth)
        if depth == 0 then
          wk.sleep(1000)
        else
          wk.coroutine.wrap(nest)(depth - 1)
        end
        return depth
      end
      wk.spawn_named("nested", nest, 3)
      wk.yield()
      assert.equal(4, #task_named("nested").frames)
    end)
  end)

  it("shows a lock's holder, a channel's fill, a peer and a pid, and no value", function()
    run(function()
      local mutex, channel = wk.mutex(), wk.channel(2)
      local near, far = io_support.connection()
      local child = assert(wk.process.spawn(io_support.foreign { "sleep", "100" }))
      local owner = wk.spawn_named("owner", mutex.with, mutex, function()
        for _ = 1, 3 do
          channel:send "hunter2"
        end
      end)
      wk.spawn_named("rival", mutex.acquire, mutex)
      wk.spawn_named("reader", near.read, near, "l")
      wk.spawn_named("reaper", child.wait, child)
      wk.yield()
      local text = wk.dump()
      assert.matches("owner: waiting on send %(channel 0x?%x+, 2 of 2 queued%)", text)
      assert.matches("rival: waiting on mutex (held by owner)", text, 1, true)
      assert.matches("peer 127.0.0.1:" .. select(2, far:address()) .. ")", text, 1, true)
      assert.matches("reaper: waiting on process %(pid %d+%)", text)
      assert.is_nil(text:find "hunter2")
      assert.equal(task_named("owner").id, task_named("rival").waits[1].holder)
      owner:cancel()
      child:kill "KILL"
    end)
  end)

  it("groups equal stacks, and lists each task in the structured form", function()
    run(function()
      local event = wk.event()
      local first
      for index = 1, 50 do
        local task = wk.spawn_named("worker " .. index, event.wait, event)
        first = first or task
      end
      wk.spawn_named("boss", first.join, first)
      assert.equal("ready", task_named("boss").state)
      wk.yield()
      assert.matches("- 49 tasks with the same stack\n", wk.dump(), 1, true)
      assert.equal(52, #wk.dump_tasks())
      local boss = task_named "boss"
      assert.same({ task_named("worker 1").id }, boss.awaits)
      assert.is_true(boss.waited >= 0)
    end)
  end)
end)

describe("wk.watchdog", function()
  it("names the line of a loop that never ends #signals", function()
    run(function()
      local text = stderr_until("in spin$", [[wk.watchdog(0.25)
        local function spin()
          while os.clock() > -1 do end
        end
        wk.run(function() wk.spawn_named("hog", function() spin() end):join() end)]])
      assert.matches("the loop has been held for [^\n]* by:\n%- hog: running", text)
      assert.matches("%(command line%):3 in spin$", text)
    end)
  end)

  it("names the line of a loop that calls nothing #signals", function()
    run(function()
      -- On a loaded machine the script may get no CPU time while it is sampled, so it tries again.
      stderr_until("%(command line%):6", [[wk.watchdog(0.02) if jit then jit.off() end
        wk.run(function()
          local count = 0
          for round = 1, 1e9 do
            wk.yield()
            while count < round * 2e7 do count = count + 1 end
          end
        end)]])
    end)
  end)

  it("names the line of a call that blocks #signals", function()
    run(function()
      local text = stderr_until("in read$", [[wk.watchdog(0.25)
        wk.run(function()
          io.read()
        end)]])
      assert.matches("%(command line%):3[^\n]*\n +%[C%] in read$", text)
    end)
  end)

  it("refuses what is no time, and stops with false", function()
    fails("must be positive", wk.watchdog, 0)
    fails("number of seconds expected", wk.watchdog, "soon")
    wk.watchdog(1000)
    wk.watchdog(false)
  end)
end)

describe("wk.dump_on_signal", function()
  it("answers while a task blocks the loop #signals", function()
    run(function()
      local text = stderr_until("^%- sleeper", [[wk.dump_on_signal "USR1"
        wk.run(function()
          wk.spawn_named("sleeper", wk.sleep, 1000)
          wk.yield()
          print "started" io.stdout:flush()
          io.read()
        end)]], function(child)
        child:kill "USR1"
      end)
      assert.matches("- main: running", text, 1, true)
      assert.matches("sleeper: waiting on sleep", text)
    end)
  end)

  it("refuses what cannot be caught", function()
    fails("no such signal", wk.dump_on_signal, "NOPE")
    fails("cannot be caught", wk.dump_on_signal, "KILL")
  end)
end)

describe("wk.trace", function()
  local function work()
    wk.spawn_named('a "b"\n', wk.sleep, 0.001):join()
    return 1, nil, 3
  end

  it("records polls, wakes and sleeps, inside a task or around wk.run", function()
    local path = os.tmpname()
    local function check(...)
      assert.same({ 1, nil, 3, n = 3 }, support.pack(...))
      local file = assert(io.open(path))
      local text = file:read "*a"
      file:close()
      for _, part in ipairs { '"a \\u0022b\\u0022\\u000a"', '"ph":"s"', '"ph":"f"', "]}\n" } do
        assert.matches(part, text, 1, true)
      end
    end
    check(run(wk.trace, path, work))
    check(wk.trace(path, run, work))
    local problem = {}
    assert.equal(problem, select(2, wk.pcall(wk.trace, path, error, problem)))
    os.remove(path)
    fails("/no/such/trace.json", wk.trace, "/no/such/trace.json", work)
  end)
end)

describe("wk.metrics", function()
  it("has histograms of poll times and wake delays", function()
    local before = wk.metrics()
    run(wk.yield)
    local after = wk.metrics()
    assert.equal(after.polls - before.polls, after.poll_time.count - before.poll_time.count)
    assert.is_true(after.wake_delay.count >= before.wake_delay.count + 2)
    local buckets = after.poll_time.buckets
    assert.same({ bound = math.huge, count = after.poll_time.count }, buckets[#buckets])
  end)
end)
