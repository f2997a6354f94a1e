-- Calls everything but the I/O modules, which io_misuse_spec.lua covers, with random arguments.
local wk = require "wakeful"
local support = require "support"

local IO_NAMES = {}
for name in ([[tcp udp unix tls dns fs process signal readable writable stdin stdout stderr
  fdopen hash]]):gmatch "%a+" do
  IO_NAMES[name] = true
end

local NAMES = [[array await bytes channel clock context coroutine current defer dump dump_on_signal
  dump_tasks event fileno install interval map metrics mutex next_timeout now null object on_error
  pcall pool race run scope semaphore shield sleep spawn spawn_named test tick time timeout trace
  traceback version watchdog yield]]

-- These would change the rest of the run, write files, or start a thousand threads.
local UNCALLED = { install = true, on_error = true, pool = true, trace = true, watchdog = true }

local METHODS = {
  "acquire", "available", "cancel", "clear", "close", "done", "is_closed", "is_set", "join", "recv",
  "release", "send", "set", "spawn", "try_acquire", "try_recv", "try_send", "wait", "with",
}

local seed = 4711
local function random(range)
  seed = seed * 16807 % 2147483647
  return seed % range + 1
end

local function own_names()
  local names = {}
  for name in pairs(wk) do
    names[#names + 1] = not IO_NAMES[name] and name or nil
  end
  table.sort(names)
  return names
end

local function make_objects()
  local closed, interval = wk.channel(1), wk.interval(1)
  closed:close()
  interval:close()
  local ended_scope, ended_task = wk.run(wk.scope, function(scope)
    return scope, scope:spawn(type, 1)
  end)
  return {
    wk.channel(1), wk.channel(1, { shared = true }), closed, wk.semaphore(1), wk.mutex(),
    wk.event(), wk.interval(1), interval, ended_scope, ended_task,
  }
end

local function make_values(objects)
  local dead, cycle = coroutine.create(function() end), {}
  coroutine.resume(dead)
  cycle[1] = cycle
  local values = {
    true, false, 0, 1, -1, 0.5, 2 ^ 31, 2 ^ 63, -2 ^ 63, 1e300, 1 / 0, -1 / 0, 0 / 0, "", "1",
    "a\0b", {}, { 1, 2 }, { limit = -1, jump = 1, shared = 1 }, cycle, type, error, wk.yield,
    wk.current, function() end, dead, coroutine.create(function() end), io.stdin,
    setmetatable({}, { __index = error, __call = error, __tostring = error }),
  }
  for _, object in ipairs(objects) do
    values[#values + 1] = object
  end
  return values
end

local function make_functions(objects)
  local functions = { wk.clock.advance, wk.coroutine.resume, wk.coroutine.wrap }
  for _, name in ipairs(own_names()) do
    if type(wk[name]) == "function" and not UNCALLED[name] then
      functions[#functions + 1] = wk[name]
    end
  end
  for _, object in ipairs(objects) do
    functions[#functions + 1] = object
    for _, name in ipairs(METHODS) do
      functions[#functions + 1] = object[name]
    end
  end
  return functions
end

describe("the module", function()
  it("exports exactly the documented names", function()
    assert.equal(NAMES:gsub("%s+", " "), table.concat(own_names(), " "))
    for _, path in ipairs { "docs/lua.md", "bindings/lua/types/wakeful.lua" } do
      local file = assert(io.open(path))
      local text = file:read "*a"
      file:close()
      for name in NAMES:gmatch "%S+" do
        assert.is_truthy(text:find("wk%." .. name .. "%f[^%w_]"), name .. " is not in " .. path)
      end
    end
  end)

  it("names the function, the argument and the caller's line", function()
    support.fails("misuse_spec.lua:%d+: bad argument #2 to wakeful.timeout %(function expected",
      wk.run, function()
        wk.timeout(1)
      end)
    support.fails("wakeful.channel expected, got wakeful.event", wk.channel(1).close, wk.event())
    support.fails("function expected, got number", wk.on_error, 1)
  end)

  it("gives scripts no way to an object's finalizer", function()
    assert.equal("wakeful.channel", getmetatable(wk.channel(1)))
  end)

  it("answers wrong types and closed objects with errors, and stays sound", function()
    local previous = wk.on_error(function() end)
    wk.clock.pause()
    finally(function()
      wk.on_error(previous)
      wk.clock.resume()
    end)
    local objects = make_objects()
    local values, functions = make_values(objects), make_functions(objects)
    local refusals, calls = 0, support.is_stressed and 300 or 4000

    local function call(protected, ...)
      local arguments, count = { ... }, select("#", ...)
      arguments[count + 1] = functions[random(#functions)]
      local total = count + random(4)
      for position = count + 2, total do
        local pool = position == count + 2 and random(2) == 1 and objects or values
        arguments[position] = pool[random(#pool + 1)]
      end
      refusals = refusals + (protected(support.unpack(arguments, 1, total)) and 0 or 1)
    end

    for _ = 1, calls do
      call(pcall)
    end
    wk.run(function()
      for _ = 1, calls do
        call(wk.pcall, wk.timeout, 1)
      end
    end)
    assert.is_true(refusals > calls and refusals < 2 * calls)
    assert.equal("sound", support.run(wk.timeout, 1000, tostring, "sound"))
  end)
end)
