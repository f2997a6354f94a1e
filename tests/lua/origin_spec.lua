-- Tracebacks that keep an error's origin, and wk.test.
local support = require "support"
local wk = require "wakeful"
local run, fails = support.run, support.fails

---How a traceback names the first line of `fn`.
local function line_of(fn)
  return "origin_spec.lua:" .. debug.getinfo(fn, "S").linedefined .. ":"
end

local function assert_shows(text, ...)
  for _, fn in ipairs { ... } do
    assert.matches(line_of(fn), text, 1, true)
  end
end

local function raise(problem) error(problem, 0) end
local function caller(problem) raise(problem) end
local function joiner(problem) wk.spawn(caller, problem):join() end
local function stuck() wk.sleep(60) end

local wrappers = {
  timeout = function(problem) wk.timeout(9, caller, problem) end,
  scope = function(problem) wk.scope(function() caller(problem) end) end,
  child = function(problem) wk.scope(function(scope) scope:spawn(caller, problem) end) end,
  shield = function(problem) wk.shield(caller, problem) end,
  with = function(problem) wk.mutex():with(caller, problem) end,
  map = function(problem) wk.map({ problem }, caller) end,
  race = function(problem) wk.race(function() caller(problem) end, stuck) end,
  wrap = function(problem) wk.coroutine.wrap(caller)(problem) end,
  join = joiner,
}

describe("wk.traceback", function()
  for name, wrapper in pairs(wrappers) do
    it("shows the frames inside " .. name .. " for a caught error", function()
      run(function()
        for _, problem in ipairs { name, { name }, 42 } do
          local _, caught = wk.pcall(wrapper, problem)
          assert.equal(problem, caught)
          wk.spawn(wk.yield):join()
          assert_shows(wk.traceback(caught), raise, caller)
        end
      end)
    end)

    if not support.is_stock_51 then -- where a wait cannot cross xpcall
      it("shows the frames inside " .. name .. " as a handler", function()
        run(function()
          local _, text = xpcall(wrapper, wk.traceback, "boom")
          assert.matches("^boom\nstack traceback:", text)
          assert_shows(text, raise, caller, wrapper)
        end)
      end)
    end
  end

  it("shows each task that an error has passed through, and the caller of wk.run", function()
    local function main() wk.spawn(joiner, "boom"):join() end
    local function program() wk.run(main) end
    assert_shows(select(2, xpcall(program, wk.traceback)), caller, joiner, main, program)
    assert_shows(wk.traceback(select(2, pcall(program))), caller, joiner, main)
  end)

  it("keeps the origins of equal messages apart", function()
    local function other() error("boom", 0) end
    run(function()
      wk.pcall(wk.shield, caller, "boom")
      local _, text = xpcall(other, wk.traceback)
      assert_shows(text, other)
      assert.is_nil(text:find(line_of(caller), 1, true))

      local texts = wk.map({ caller, other }, function(fn)
        local _, caught = wk.pcall(wk.shield, fn, "boom")
        wk.yield()
        return wk.traceback(caught)
      end)
      assert_shows(texts[1], caller)
      assert_shows(texts[2], other)
    end)
  end)

  it("stays short over a long chain of joins", function()
    local function chain(length)
      if length == 0 then
        caller "boom"
      end
      wk.spawn(chain, length - 1):join()
    end
    local text = wk.traceback(select(2, pcall(wk.run, chain, 500)))
    assert_shows(text, caller)
    assert.is_true(#text < 16384)
  end)

  it("does not keep an error alive", function()
    local errors = setmetatable({}, { __mode = "k" })
    run(function()
      local problem = {}
      errors[problem] = true
      wk.pcall(joiner, problem)
    end)
    collectgarbage()
    collectgarbage()
    assert.is_nil(next(errors))
  end)

  it("is debug.traceback after wk.install, which passes on what is no string", function()
    local stock = { debug.traceback, coroutine, coroutine.resume, coroutine.wrap }
    finally(function()
      -- luacheck: push ignore 122
      debug.traceback, _G.coroutine, stock[2].resume, stock[2].wrap = support.unpack(stock)
      -- luacheck: pop
    end)
    wk.install()
    local function program(problem)
      return select(2, xpcall(function() wk.run(caller, problem) end, debug.traceback))
    end
    assert_shows(program "boom", caller)
    assert.equal(stock, program(stock))
    local suspended = coroutine.create(stuck)
    assert.equal("note\nstack traceback:", debug.traceback(suspended, "note"))
    assert.matches("^stack traceback:\n[^\n]*origin_spec", debug.traceback())
  end)
end)

describe("a timeout", function()
  local shapes = {
    plain = stuck,
    ["under a longer one"] = function() wk.timeout(99, stuck) end,
    ["in a scope"] = function() wk.scope(stuck) end,
    ["that was caught"] = function() wk.pcall(stuck) end,
    ["in a coroutine"] = function() wk.coroutine.wrap(stuck)() end,
  }
  for name, shape in pairs(shapes) do
    it("says how long it was and where it cut off a wait " .. name, function()
      support.run_paused(function()
        local _, problem = wk.pcall(wk.timeout, 2.5, shape)
        assert.equal("timeout", problem.kind)
        assert.matches("^timeout after 2.5 s, at ", tostring(problem))
        assert.matches(line_of(stuck), tostring(problem) .. ":", 1, true)
        assert_shows(wk.traceback(problem), stuck)
      end)
    end)
  end
end)

describe("the report of a table error", function()
  local function report_of(problem)
    local text
    local previous = wk.on_error(function(_, report) text = report end)
    wk.run(function()
      wk.spawn(raise, problem)
      wk.yield()
    end)
    wk.on_error(previous)
    return text:match "^unhandled error in task %S+ ([^\n]*)"
  end

  it("has its fields, in order", function()
    assert.equal('{1 = true, code = 42, detail = {why = "full"}}',
      report_of { true, detail = { why = "full" }, code = 42 })
    assert.equal("{}", report_of {})
    assert.equal("mine", report_of(setmetatable({ 1 }, { __tostring = function()
      return "mine"
    end })))
  end)

  it("is short for a cycle, a long list or a long string", function()
    local cycle, list = {}, {}
    cycle.self = cycle
    for index = 1, 1000 do
      list[index] = ("x"):rep(1000)
    end
    assert.equal("{self = {self = {...}}}", report_of(cycle))
    assert.matches('x%.%.%.", %.%.%.}$', report_of(list))
    assert.is_true(#report_of(list) < 4096)
  end)
end)

describe("wk.test", function()
  local function clock_is_paused()
    return (pcall(wk.clock.advance, 0))
  end

  it("runs a test that waits", wk.test(function()
    local start = wk.now()
    wk.sleep(3600)
    assert.is_true(wk.now() - start > 3599)
  end, { paused = true }))

  it("fails when a task failed that nobody joined", function()
    local function test()
      wk.spawn(caller, "unobserved")
      wk.yield()
    end
    assert_shows(fails("unobserved", wk.test(test)), caller)
    fails("unobserved.*failed too: own", wk.test(function()
      test()
      error("own", 0)
    end))
    wk.test(function() assert.is_false((wk.pcall(joiner, "observed"))) end)()
  end)

  it("raises the test's own error as it is", function()
    local problem = {}
    assert.equal(problem, select(2, pcall(wk.test(caller), problem)))
  end)

  it("restores the clock and the error handler", function()
    local previous = wk.on_error(print)
    assert.is_false((pcall(wk.test(caller, { paused = true }), "boom")))
    assert.is_false(clock_is_paused())
    wk.test(wk.clock.pause)()
    assert.is_false(clock_is_paused())
    wk.clock.pause()
    wk.test(wk.clock.resume)()
    assert.is_true(clock_is_paused())
    wk.clock.resume()
    assert.equal(print, wk.on_error(previous))
  end)

  it("refuses what is no test", function()
    fails("function expected", wk.test, "name")
    fails("unknown option 'pause'", wk.test, stuck, { pause = true })
  end)

  it("does not jump over a timeout while a child is at work #shell", wk.test(function()
    local start = wk.now()
    local command = { "sh", "-c", "sleep 0.05; echo one; sleep 0.05" }
    assert.equal("one\n", wk.timeout(60, wk.process.run, command).stdout)
    assert.is_true(wk.now() - start < 60)
    local child = assert(wk.process.spawn { "sh", "-c", "sleep 0.05; echo two; cat",
      stdin = "pipe", stdout = "pipe" })
    assert.equal("two", wk.timeout(60, child.stdout.read, child.stdout, "l"))
    wk.sleep(3600) -- nothing waits for the child now
    child.stdin:close()
    assert.equal(0, wk.timeout(60, child.wait, child).code)
  end, { paused = true }))
end)
