-- What only a whole process can show: Ctrl-C, the default report, and lua_close.
local wk = require "wakeful"
local support = require "support"

local PRELUDE = [[
  io.stdout:setvbuf "no"
  wk = require "wakeful"
]]

local function command(source)
  return { support.interpreter, "-e", PRELUDE .. source }
end

local function outcome_of(source)
  return support.run(function()
    return assert(wk.process.run(command(source)))
  end)
end

--- Sends SIGINT for each line "press" that the script prints, and gives its other lines.
local function interrupt(source)
  return support.run(function()
    local options = command(source)
    options.stdout = "pipe"
    local child, lines = assert(wk.process.spawn(options)), {}
    wk.defer(function()
      child:close()
    end)
    local line = child.stdout:read "l"
    while line do
      if line == "press" then
        support.interrupt(child)
      else
        lines[#lines + 1] = line
      end
      line = child.stdout:read "l"
    end
    child:wait()
    return lines
  end)
end

describe("Ctrl-C", function()
  it("cancels every task, runs cleanup and raises", function()
    assert.same({ "other cleaned", "main cleaned", "cancelled interrupted" }, interrupt [[
      local _, problem = pcall(wk.run, function()
        local other = wk.spawn(function()
          wk.defer(function() print "other cleaned" end)
          print "press"
          wk.sleep(math.huge)
        end)
        wk.defer(function() wk.pcall(other.join, other) print "main cleaned" end)
        wk.sleep(math.huge)
      end)
      print(problem.kind .. " " .. problem)
    ]])
  end)

  it("stops at once the second time, and leaves the module usable", function()
    assert.same({ "interrupted", "again" }, interrupt [[
      print(select(2, pcall(wk.run, function()
        wk.defer(function() print "press" wk.sleep(math.huge) end)
        print "press"
        wk.sleep(math.huge)
      end)))
      wk.run(print, "again")
    ]])
  end)

  it("stops cleanup that never waits, the second time", function()
    assert.same({ "interrupted" }, interrupt [[
      if jit then jit.off() end
      print(select(2, pcall(wk.run, function()
        wk.defer(function() print "press" while true do end end)
        print "press"
        wk.sleep(math.huge)
      end)))
    ]])
  end)

  it("stops a task that never waits, even in a pcall loop, if it is repeated #shell", function()
    assert.same({ "interrupted" }, interrupt [[
      if jit then jit.off() end
      print(select(2, pcall(wk.run, function()
        for _ = 1, 2 do wk.pcall(function() io.popen "kill -INT $PPID":close() end) end
        while true do wk.pcall(function() while true do end end) end
      end)))
    ]])
  end)

  it("is left to a script that watches it", function()
    assert.same({ "handled" }, interrupt [[
      wk.run(function()
        local watch = wk.signal.watch "INT"
        print "press"
        watch:wait()
        wk.sleep(0.01)
        print "handled"
      end)
    ]])
  end)

  it("is the interpreter's again after wk.run", function()
    local lines = interrupt [[
      if jit then jit.off() end
      wk.run(wk.yield)
      print(select(2, pcall(function() print "press" while true do end end)))
    ]]
    assert.matches("interrupted!", lines[1])
  end)
end)

describe("an error that nobody joins", function()
  it("goes to standard error, and the program goes on", function()
    local outcome = outcome_of [[
      wk.run(function() wk.spawn(error, "lost") wk.yield() end) print "on"
    ]]
    assert.same({ 0, "on\n" }, { outcome.code, outcome.stdout })
    assert.matches("^wakeful: unhandled error in task .-:%d+: lost\nstack trace", outcome.stderr)
  end)

  it("goes there too if the handler fails", function()
    local outcome = outcome_of [[
      wk.on_error(function() error "bad handler" end)
      wk.run(function() wk.spawn(error, "lost") wk.yield() end)
    ]]
    assert.matches("lost.*bad handler", outcome.stderr)
  end)

  it("is reported when the state closes, at the latest", function()
    assert.matches("lost", outcome_of([[held = wk.spawn(error, "lost") wk.tick()]]).stderr)
  end)
end)

describe("lua_close", function()
  it("drops waiting tasks and runs none of their code", function()
    local outcome = outcome_of [[
      local channel, mutex = wk.channel(1), wk.mutex()
      local server = wk.tcp.listen("127.0.0.1", 0)
      channel:try_send {}
      mutex:try_acquire()
      for _, wait in ipairs {
        function() channel:send {} end, function() mutex:acquire() end,
        function() wk.event():wait() end, function() server:accept() end,
        function() wk.timeout(100, wk.race, wk.coroutine.wrap(function() wk.sleep(9) end)) end,
      } do
        wk.spawn(function() wk.defer(function() print "ran" end) wait() end)
      end
      while wk.tick() do end
      wk.spawn(print, "ran")
    ]]
    assert.same({ 0, "", "" }, { outcome.code, outcome.stdout, outcome.stderr })
  end)

  it("gives a finalizer that comes after the module's an error", function()
    local script = [[
      local wk, channel
      local function late()
        print(select(2, pcall(wk.spawn, print)))
        print(select(2, pcall(wk.run, print)))
        print(select(2, pcall(wk.channel, 1)))
        print(select(2, pcall(channel.try_send, channel, 1)))
      end
      keep = newproxy and newproxy(true) or setmetatable({}, {__gc = late})
      if newproxy then getmetatable(keep).__gc = late end
      wk = require "wakeful"
      channel = wk.channel(1)
    ]]
    local outcome = support.run(wk.process.run, { support.interpreter, "-e", script })
    assert.equal(0, outcome.code)
    assert.equal(4, select(2, outcome.stdout:gsub("closed[^\n]*\n", "")))
  end)

  if _VERSION ~= "Lua 5.1" then
    it("is safe from inside a task, through os.exit", function()
      local outcome = outcome_of [[
        wk.run(function() wk.spawn(wk.sleep, 9) wk.yield() wk.timeout(9, os.exit, 3, true) end)
      ]]
      assert.same({ 3, "" }, { outcome.code, outcome.stderr })
    end)
  end
end)
