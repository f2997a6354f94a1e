-- What a host may do to a script: Ctrl-C in a blocking call, an ignored SIGCHLD, a closed fd.
local wk = require "wakeful"
local io_support = require "io_support"
local support = require "support"

local owned, script = io_support.owned, io_support.script

--- Waits until the process is asleep in a system call, and has handled the signals sent so far.
---@param pid integer
local function await_sleep(pid)
  while true do
    local file = assert(io.open(("/proc/%d/status"):format(pid)))
    local status = file:read "*a"
    file:close()
    if status:match "State:%s*S" and status:match "ShdPnd:%s*0+\n" then
      return
    end
    wk.sleep(0.001)
  end
end

--- Starts a script whose task runs `source`, with a silent input, and presses Ctrl-C at it.
---@param presses integer
---@param source string
---@return wakeful.Child
local function interrupted(presses, source)
  local child = owned(wk.process.spawn(script([[
    io.stdout:setvbuf "no"
    print(select(2, pcall(wk.run, function() print "ready" ]] .. source .. " end)))",
    { stdin = "pipe", stdout = "pipe", stderr = "null" })))
  assert.equal("ready", child.stdout:read())
  for _ = 1, presses do
    await_sleep(child.pid)
    child:kill "INT"
  end
  return child
end

---@param fn async fun()
---@return fun()
local function limited(fn)
  return function()
    support.run(wk.timeout, 30, fn)
  end
end

describe("Ctrl-C in a blocking call #signals", function()
  for name, source in pairs {
    ["io.read"] = "io.read()",
    ["a loop around io.read"] = "while true do pcall(io.read) end",
    ["a read from io.popen"] = "held = io.popen 'exec cat' held:read()",
  } do
    it("stops " .. name .. " the second time", limited(function()
      local child = interrupted(2, source .. " print 'went on'")
      assert.equal("interrupted", child.stdout:read())
    end))
  end

  it("does not cut a read short the first time", limited(function()
    local child = interrupted(1, "print(io.read()) wk.sleep(math.huge)")
    await_sleep(child.pid)
    child.stdin:write "a line\n"
    assert.equal("a line\ninterrupted\n", child.stdout:read "a")
  end))

  it("goes to the interpreter if a C function does not return", limited(function()
    local child = interrupted(2, "io.popen('exec cat'):close()")
    assert.same({ signal = wk.signal.number "INT" }, child:wait())
  end))

  it("does not reach the interpreter later if the task did stop", limited(function()
    local child = owned(wk.process.spawn(script([[
      pcall(wk.run, function() print "ready" io.flush() io.read() end)
      wk.run(wk.sleep, 0.4)
      print "alive"]], { stdin = "pipe", stdout = "pipe" })))
    assert.equal("ready", child.stdout:read())
    for _ = 1, 2 do
      await_sleep(child.pid)
      child:kill "INT"
    end
    assert.equal("alive", child.stdout:read())
  end))
end)

describe("a program that inherits an ignored SIGCHLD #signals", function()
  it("gets a child's output, and its true exit code or none", limited(function()
    local command = script [[
      local result = assert(wk.run(wk.process.run, { "sh", "-c", "echo out; exit 3" }))
      io.write(result.stdout, tostring(result.code), " ", tostring(result.signal))]]
    local result = assert(wk.process.run { "env", "--ignore-signal=CHLD", support.unpack(command) })
    assert.is_true(result.stdout == "out\n3 nil" or result.stdout == "out\nnil nil", result.stderr)
  end))
end)

describe("wk.readable", function()
  it("fails when the stream is closed, and the peer sees the end", limited(function()
    local near, far = wk.unix.pair()
    local waiter = wk.spawn(wk.readable, near:fileno())
    wk.yield()
    near:close()
    assert.equal("", owned(far):read "a")
    io_support.failure("EBADF", waiter:join())
  end))
end)
