-- wk.pool. A job has no upvalues, so each one requires the module for itself.
-- luacheck: ignore 431/wk 111/kept 113/kept
local io_support = require "io_support"
local support = require "support"
local wk = require "wakeful"

local fails, kind_of, pack = support.fails, support.kind_of, support.pack

--- A test that gets a pool, which must then close cleanly.
local function with_pool(threads, test, options)
  return function()
    support.run(function()
      local pool = wk.pool(threads, options)
      test(pool)
      assert.is_true(pool:close())
    end)
  end
end

local function new_log()
  return wk.channel(math.huge)
end

--- A job that waits until it is cancelled, and whose cleanup waits too.
local function idle(log)
  local wk = require "wakeful"
  wk.defer(function()
    wk.sleep(0.001)
    log:send "cleaned up"
  end)
  log:send "started"
  wk.sleep(math.huge)
end

--- A job that holds its worker until something comes on `gate`.
local function spin(log, gate)
  if jit then
    jit.off(true, true)
  end
  require("wakeful").defer(function()
    log:send "cleaned up"
  end)
  log:send "started"
  while not (gate and gate:try_recv()) do
    os.time()
  end
  return "finished"
end

--- A job whose work is in nested scopes, and holds the worker until something comes on `gate`.
local function spin_in_scopes(log, gate, place)
  local wk = require "wakeful"
  if jit then
    jit.off(true, true)
  end
  local function work(depth)
    if depth > 0 then
      return wk.scope(function(scope)
        scope:spawn(work, depth - 1)
      end)
    end
    log:send "started"
    while not gate:try_recv() do
      os.time()
    end
    log:send "finished"
  end
  if place == "shield" then
    wk.shield(work, 2)
  elseif place == "task" then
    wk.spawn(work, 2)
    wk.sleep(math.huge)
  else
    work(2)
  end
end

local function run_script(source)
  return support.run(function()
    return assert(wk.process.run { support.interpreter, "-", stdin = source })
  end)
end

describe("a job", function()
  it("gets copies of its arguments, and gives copies of its results", with_pool(2, function(pool)
    local data = { 1, 2.5, { text = "a\0\255", flag = false }, [true] = {} }
    local task = pool:spawn(function(...)
      return ...
    end, nil, data, nil)
    data[1] = "changed after the spawn"
    local results = pack(task:join())
    data[1] = 1
    assert.same({ n = 3, nil, data }, results)
    assert.equal(0, select("#", pool:call(function() end)))
    assert.equal(2, #pool)
  end))

  it("may be a module and a name, found by the parent's paths", function()
    local path = package.path
    package.path = "/nowhere/?.lua;" .. path
    local pool = wk.pool(1)
    package.path = path
    support.run(function()
      assert.same({ "/nowhere/?.lua;" .. path, package.cpath }, { pool:call(function()
        return package.path, package.cpath
      end) })
      assert.equal("abab", pool:spawn("string", "rep", "ab", 2):join())
      fails("module 'string' has no function 'nope'", pool.call, pool, "string", "nope")
      fails("module 'nope' not found", pool.call, pool, "nope", "nope")
    end)
    assert.is_true(pool:close())
  end)

  it("runs on every worker with `each`, whose globals last", with_pool(3, function(pool)
    for round = 1, 2 do
      local tasks = pool:each(function(step)
        kept = (kept or 0) + step
        return require("wakeful").worker, kept
      end, 10)
      assert.equal(3, #tasks)
      for number, task in ipairs(tasks) do
        assert.same({ number, 10 * round }, { task:join() })
      end
    end
    assert.same({}, { rawget(_G, "kept"), wk.worker })
  end))

  it("runs while another one computes", with_pool(2, function(pool)
    local log, gate = new_log(), new_log()
    local busy = pool:spawn(spin, log, gate)
    log:recv()
    pool:call(function(channel)
      channel:send(true)
    end, gate)
    assert.equal("finished", busy:join())
  end))

  it("has the whole of Wakeful, pools included", with_pool(1, function(pool)
    local server, port = io_support.listen()
    local task = pool:spawn(function(number)
      local wk = require "wakeful"
      local stream = wk.tcp.connect("127.0.0.1", number)
      stream:write(wk.pool(1):call("string", "upper", "nested\n"))
      stream:close()
    end, port)
    assert.equal("NESTED", io_support.owned(server:accept()):read())
    task:join()
  end))

  it("is refused with the names of its upvalues", with_pool(1, function(pool)
    local first, second = 1, 2
    fails("pool_spec.lua:%d+: .* the upvalues 'first', 'second';", function()
      pool:spawn(function()
        return tostring(first), second
      end)
    end)
    fails("the upvalue 'wk';", pool.each, pool, function()
      return function()
        return wk
      end
    end)
    fails("a C function", pool.spawn, pool, print)
    fails("function or module name expected", pool.spawn, pool)
    fails("string expected", pool.spawn, pool, "string")
  end))

  it("names the value that cannot be copied", with_pool(1, function(pool)
    local circle, holder = {}, wk.channel()
    circle[1] = circle
    holder:send(print)
    for _, value in ipairs { print, { print }, setmetatable({}, {}), io.stdout, pool, holder } do
      fails("argument #2 cannot be copied", pool.spawn, pool, "string", "len", 1, value)
    end
    fails("contains itself", pool.spawn, pool, "string", "len", circle)
    fails("result #2 cannot be copied", pool.call, pool, function()
      return 1, print
    end)
  end))
end)

describe("a job's error", function()
  it("is raised with the worker's traceback", with_pool(1, function(pool)
    local task = pool:spawn(function()
      local function deep_in_the_worker()
        error "broken"
      end
      deep_in_the_worker()
    end)
    local problem = fails("^[^\n]*pool_spec.lua:%d+: broken$", task.join, task)
    assert.matches("deep_in_the_worker", wk.traceback(problem))
  end))

  it("is a copy, or else has the fields that can be copied", with_pool(1, function(pool)
    assert.same({ false, { code = 7 } }, { wk.pcall(pool.call, pool, "_G", "error", { code = 7 }) })
    assert.same({ false, false }, { wk.pcall(pool.call, pool, "_G", "error", false) })
    local problem = fails("^an object$", pool.call, pool, function()
      error(setmetatable({ status = 404, retry = print }, { __tostring = function()
        return "an object"
      end }))
    end)
    assert.same({ 404 }, { problem.status, problem.retry })
    assert.equal("timeout", kind_of(pool.call, pool, function()
      local wk = require "wakeful"
      wk.timeout(0, wk.sleep, 60)
    end))
  end))

  it("is reported in the parent if nobody joins it, also from cleanup", function()
    local reports, add = support.log()
    local previous = wk.on_error(function(_, report)
      add(report)
    end)
    wk.run(function()
      local pool, log = wk.pool(1), new_log()
      pool:spawn(function(channel)
        local wk = require "wakeful"
        wk.defer(function()
          error "in cleanup"
        end)
        channel:send(true)
        wk.sleep(60)
      end, log)
      log:recv()
      pool:close()
    end)
    wk.on_error(previous)
    assert.equal(1, #reports)
    assert.matches("in cleanup\nstack traceback:.*pool_spec", reports[1])
  end)
end)

describe("a cancellation", function()
  it("runs the job's cleanup before the caller learns of it", with_pool(1, function(pool)
    local log = new_log()
    local task = pool:spawn(idle, log)
    log:recv()
    task:cancel()
    assert.equal("cancelled", kind_of(task.join, task))
    assert.equal("cleaned up", log:try_recv())
    assert.equal(2, wk.race(function()
      pool:call(idle, log)
    end, function()
      return log:recv()
    end))
    assert.equal("cleaned up", log:try_recv())
  end))

  it("withdraws a job that has not begun, and keeps a result", with_pool(1, function(pool)
    local log, gate = new_log(), new_log()
    local busy = pool:spawn(spin, log, gate)
    log:recv()
    assert.equal("timeout", kind_of(wk.timeout, 0.001, pool.call, pool, idle, log))
    busy:cancel()
    wk.yield()
    gate:send(true)
    assert.equal("finished", busy:join())
    pool:call(function() end)
    assert.same({ "cleaned up", 0 }, { log:try_recv(), #log })
  end, { grace = math.huge }))

  it("neither loses nor repeats a message", with_pool(2, function(pool)
    local channel, received, expected = wk.channel(1), {}, {}
    pool:spawn(function(out)
      for number = 1, 60 do
        require("wakeful").sleep(number % 3 * 0.001)
        out:send(number)
      end
    end, channel)
    for number = 1, 60 do
      expected[number] = number
      repeat
        local ok, value = wk.pcall(wk.timeout, 0.001 * (#expected % 3 + 1), pool.call, pool,
          function(source)
            return source:recv()
          end, channel)
        assert(ok or value.kind == "timeout", value)
        received[number] = ok and value
      until ok
    end
    assert.same(expected, received)
  end))

  it("stops a job that computes on past the grace", function()
    support.run(function()
      local pool, log = wk.pool(1, { grace = 0.01 }), new_log()
      local task = pool:spawn(spin, log)
      log:recv()
      task:cancel()
      assert.equal("cancelled", kind_of(task.join, task))
      assert.equal("cleaned up", log:try_recv())
      assert.equal(1, pool:call("string", "len", "a"))
      pool:close()
    end)
  end)

  it("ends a job as cancelled if it stops a child of its scope", function()
    support.run(function()
      local pool, log = wk.pool(1, { grace = 0.01 }), new_log()
      local task = pool:spawn(spin_in_scopes, log, new_log())
      log:recv()
      task:cancel()
      assert.equal("cancelled", kind_of(task.join, task))
      pool:close()
    end)
  end)

  for _, place in ipairs { "shield", "task" } do
    it("does not stop the child of a scope in a " .. place .. " of the job's", function()
      support.run(function()
        local pool, log, gate = wk.pool(1, { grace = 0 }), new_log(), new_log()
        local task = pool:spawn(spin_in_scopes, log, gate, place)
        log:recv()
        task:cancel()
        wk.sleep(0.05) -- past the grace, so the worker has been interrupted
        gate:send(true)
        wk.pcall(task.join, task)
        assert.equal("finished", wk.timeout(30, log.recv, log))
        pool:close()
      end)
    end)
  end

  if _VERSION >= "Lua 5.3" then
    it("stops it at once with a time slice", with_pool(1, function(pool)
      local log = new_log()
      local task = pool:spawn(spin, log)
      log:recv()
      task:cancel()
      assert.equal("cancelled", kind_of(task.join, task))
    end, { time_slice = 0.005, grace = math.huge }))
  end
end)

describe("closing a pool", function()
  it("cancels its jobs, lets their cleanup run, and refuses more", with_pool(2, function(pool)
    local log = new_log()
    local tasks = pool:each(idle, log)
    local caller = wk.spawn(function()
      return fails("pool's close", pool.call, pool, idle, log).code
    end)
    assert.same({ "started", "started", "started" }, { log:recv(), log:recv(), log:recv() })
    tasks[3] = pool:spawn(idle, log)
    assert.is_true(pool:close())
    assert.equal(3, #log)
    for _, task in ipairs(tasks) do
      assert.is_true(task:done())
      assert.equal("cancelled", kind_of(task.join, task))
    end
    assert.equal("ECLOSED", caller:join())
    fails("the pool is closed", pool.spawn, pool, idle)
  end))

  it("waits in a cancelled block too, while the parent serves the cleanup", function()
    support.run(function()
      local pool, log = wk.pool(1), wk.channel(1)
      pool:spawn(idle, log)
      log:recv()
      log:send "in the way"
      wk.scope(function(scope)
        scope:cancel()
        wk.spawn(log.recv, log)
        pool:close()
      end)
      assert.equal("cleaned up", log:try_recv())
    end)
  end)

  it("says so if cleanup outlasts the grace", function()
    support.run(function()
      local pool, log = wk.pool(1, { grace = 0.01 }), wk.channel(1)
      local task = pool:spawn(idle, log)
      log:recv()
      log:send "in the way"
      assert.equal("ETIMEOUT", select(3, pool:close()))
      assert.equal("cancelled", kind_of(task.join, task))
    end)
  end)

  it("stops a job that spins", function()
    support.run(function()
      local pool, log = wk.pool(1, { grace = 0.01 }), new_log()
      local task = pool:spawn(spin, log)
      log:recv()
      pool:close()
      assert.equal("cancelled", kind_of(task.join, task))
      assert.equal("cleaned up", log:try_recv())
    end)
  end)

  -- In a process of its own, since a slow machine may leave the worker behind.
  it("gives no result of a job whose shielded child it has to stop", function()
    local result = run_script [[
      local wk = require "wakeful"
      wk.run(function()
        local pool, started = wk.pool(1, { grace = 0 }), wk.channel()
        local task = pool:spawn(function(channel)
          local wk = require "wakeful"
          if jit then jit.off(true, true) end
          wk.shield(wk.scope, function(scope)
            scope:spawn(function()
              channel:send(true)
              while true do os.time() end
            end)
          end)
        end, started)
        started:recv()
        print(select(3, pool:close()), (wk.pcall(task.join, task)))
      end)]]
    assert.matches("^ETIMEOUT\tfalse", result.stdout)
  end)

  it("gives up on a worker that is blocked in C, and lets the program end #shell", function()
    local result = run_script [[
      local wk = require "wakeful"
      wk.run(function()
        local pool, started = wk.pool(1, { grace = 0 }), wk.signal.watch "USR1"
        local task = pool:spawn("os", "execute",
          "exec >/dev/null 2>&1; kill -USR1 $PPID; while kill -0 $PPID; do sleep 0.2; done")
        started:wait()
        print(select(3, pool:close()), select(2, wk.pcall(task.join, task)))
      end)]]
    assert.same({ 0, "" }, { result.code, result.stderr })
    assert.matches("^ETIMEOUT\t.*could not be stopped", result.stdout)
  end)

  it("happens when it is collected, but not while it has a job", function()
    support.run(function()
      local log, gate = new_log(), new_log()
      local task = wk.spawn(function()
        return wk.pool(1):spawn(function(channel, go)
          local wk = require "wakeful"
          wk.spawn(function()
            wk.defer(function()
              channel:send "cleaned up"
            end)
            channel:send "started"
            wk.sleep(math.huge)
          end)
          return go:recv()
        end, log, gate)
      end):join()
      log:recv()
      collectgarbage()
      gate:send "finished"
      assert.equal("finished", task:join())
      repeat
        collectgarbage()
      until wk.pcall(wk.timeout, 0.05, log.recv, log)
    end)
  end)

  it("happens at the end of the program", function()
    local source = [[
      local wk = require "wakeful"
      pool = wk.pool(2)
      wk.run(pool.call, pool, function()
        local wk = require "wakeful"
        wk.spawn(function()
          wk.defer(function()
            wk.sleep(0.01)
            io.write "cleaned up"
          end)
          wk.sleep(60)
        end)
        wk.yield()
      end)]]
    local result = run_script(source)
    assert.same({ 0, "cleaned up", "" }, { result.code, result.stdout, result.stderr })
    assert.equal(3, run_script(source .. " os.exit(3)").code)
  end)
end)

describe("a pool", function()
  it("checks its arguments", function()
    fails("integer from 1 to 1024", wk.pool, 0)
    fails("unknown option 'threads'", wk.pool, 1, { threads = 2 })
    fails("'grace' must be 0 or more", wk.pool, 1, { grace = 0 / 0 })
  end)

  it("shows its jobs in the dump, below their callers", with_pool(1, function(pool)
    local log = new_log()
    local task = pool:spawn(idle, log)
    log:recv()
    local by_id, job = {}, nil
    for _, entry in ipairs(wk.dump_tasks()) do
      by_id[entry.id] = entry
      job = entry.name == "job" and entry or job
    end
    local remote = by_id[job.awaits[1]]
    assert.equal("worker 1", remote.owner)
    assert.matches("pool_spec.lua$", remote.frames[1].file)
    task:cancel()
  end))

  it("is no deadlock while a job runs, and hides none when it is idle", function()
    local pool = wk.pool(1)
    support.run(pool.call, pool, "wakeful", "sleep", 0.01)
    fails("^deadlock", wk.run, wk.event().wait, wk.event())
    pool:close()
  end)

  it("holds a paused clock while a job runs", function()
    support.run_paused(function(elapsed)
      local pool = wk.pool(1)
      wk.timeout(60, pool.call, pool, "wakeful", "sleep", 0.01)
      assert.equal(0, elapsed())
      pool:close()
    end)
  end)
end)
